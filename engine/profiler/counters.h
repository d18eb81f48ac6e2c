// Reads the GPU's hardware counters for each kernel of an execution, through CUPTI's range profiler.
#pragma once

#include "engine/report/report.h"
#include "engine/runtime/device.h"

#include <functional>

namespace fuselens {

/// Gives each kernel of `timing` the counters of `counterNames` that this GPU has. They do not fit one pass, so
/// `execute` is called several times, each with L2 flushed, as when it was timed. No ActivityTrace may be alive.
/// Throws ErrorKind::Missing if the counters are denied or unsupported, and says what to do about it.
void addCounters(Timing& timing, Device& device, const std::function<void()>& execute);

} // namespace fuselens
