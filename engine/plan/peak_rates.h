// The rates that no kernel exceeds on a GPU, and the time of a plain copy there.
#pragma once

#include "engine/plan/target.h"
#include "engine/report/report.h"

namespace fuselens {

/// The SMs' clock. An architecture is taken to run at that of its best known GPU.
double cyclesPerUs(const Target& target);
PeakRates peakRatesOf(const Target& target);

/// The least that a kernel takes, besides waiting for memory: its start and its tail.
constexpr double launchUs = 1.4;

/// Of so many stored bytes, returns those that are still in L2 at the end, and so cost no time in memory.
double bytesLeftInCache(const Target& target, double storedBytes);
/// Estimates the time of a plain copy that moves so many bytes, loads and stores together.
double copyUs(const Target& target, double bytes);

} // namespace fuselens
