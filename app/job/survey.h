// What a machine has of all that Fuselens uses, as its own readers and runners would find it.
#pragma once

#include "app/job/conversation.h"
#include "app/job/hosts.h"

namespace fuselens {

struct Finding {
    std::string part; ///< "driver", "NVRTC"
    bool isUsable = false;
    std::string text; ///< Its version and place; or what is wrong, and how to mend that.
    /// Nothing can be inspected without it.
    bool isEssential = false;
};

/// Of this machine. A probe that crashes or hangs becomes a Finding too.
std::vector<Finding> surveyMachine(const Hosts& hosts, const Supervision& supervision);

} // namespace fuselens
