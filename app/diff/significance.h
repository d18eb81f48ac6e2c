// Whether one set of timing samples really lies above another.
#pragma once

#include <span>

namespace fuselens {

/// Returns the one-sided p-value: the chance that `after` would rank this far above `before` if both came from
/// one distribution. It assumes no shape, so outliers do no harm. It is exact for small sets. A tie, which a coarse
/// timer makes common, counts as half a win.
double mannWhitneyPValue(std::span<const double> before, std::span<const double> after);

/// Whether chance could well explain how two runs of one fusion differ, in either direction.
bool isWithinNoise(std::span<const double> before, std::span<const double> after);

/// Returns the least that `mannWhitneyPValue` can give for sets of these sizes.
double minPValue(size_t beforeCount, size_t afterCount);

} // namespace fuselens
