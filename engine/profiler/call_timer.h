// Measures the host's time for a warm call. No ActivityTrace may be alive, since CUPTI slows every launch.
#pragma once

#include "engine/runtime/device.h"

namespace fuselens {

struct CallPhase {
    std::string name;
    std::function<void()> work;
};

/// Returns the median microseconds of each phase of a call. Waiting for the Device is not included.
std::map<std::string, double> timeWarmCalls(Device& device, const std::vector<CallPhase>& phases);

} // namespace fuselens
