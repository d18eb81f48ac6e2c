// Finds which of Fuselens's dependencies a machine has, by looking as its own readers and runners would.
#pragma once

#include "app/job/conversation.h"
#include "app/job/hosts.h"

namespace fuselens {

struct SurveyResult {
    std::string part; ///< A name such as "driver" or "NVRTC".
    bool isUsable = false;
    std::string text; ///< Its version and place; or what is wrong, and how to mend that.
    /// Nothing can be inspected without it.
    bool isEssential = false;
};

/// Surveys this machine. A probe that crashes or hangs becomes a SurveyResult too.
std::vector<SurveyResult> surveyMachine(const Hosts& hosts, const Supervision& supervision);

} // namespace fuselens
