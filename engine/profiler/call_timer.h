// What a warm call costs the host. No ActivityTrace may be alive, since CUPTI slows every launch.
#pragma once

#include "engine/runtime/device.h"

namespace fuselens {

struct CallPhase {
    std::string name;
    std::function<void()> work;
};

/// The median microseconds of each phase of a call, which do not include waiting for the Device.
std::map<std::string, double> timeWarmCalls(Device& device, const std::vector<CallPhase>& phases);

} // namespace fuselens
