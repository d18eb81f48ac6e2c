// Kernel time as Fuselens measures it: the sum of the durations that CUPTI records for one execution, with L2 flushed
// before each. The gaps between launches do not count.
#pragma once

#include "launcher.h"

/// Prints the median of `samples` executions, and of each launch. `folder` holds flush_cache.cubin.
void printTimes(const Launcher& launcher, const Arguments& arguments, int samples, const std::string& folder);
