// Where the ticks of a chart's axis go.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace fuselens {

/// Returns 0 and the multiples of a round step up to `largest`. There is at least one step, and there are at most
/// `maxTicks` or 3, whichever is more.
inline std::vector<double> ticksUpTo(double largest, int maxTicks) {
    if (!std::isfinite(largest) || largest <= 0)
        return {0};
    const double rough = largest / std::max(maxTicks, 3);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    std::vector<double> ticks;
    for (int i = 0; step > 0 && i * step <= largest; ++i)
        ticks.push_back(i * step);
    return ticks;
}

} // namespace fuselens
