// The estimates and floors that a Report shows, for each segment and for the whole fusion.
#pragma once

#include "engine/compiler/compile_segment.h"

namespace fuselens {

PeakRates peakRatesOf(const Target& target);

/// Fills in the segment's Cost, and what its kernels' accesses say of their tensors.
void describeCost(const Context& context, const Segment& segment, CompiledSegment& compiled);

/// Needs the Plan's segments, compulsory bytes and peak rates.
Cost costOfFusion(const Context& context, const Plan& plan);

} // namespace fuselens
