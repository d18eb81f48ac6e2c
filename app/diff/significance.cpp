#include "app/diff/significance.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace fuselens {
namespace {

/// The exact count takes time in the square of the pairs. Past this many, the normal curve is close and errs towards
/// caution in the far tail.
constexpr size_t maxExactPairs = 2500;

/// Returns the share of all orderings of the two sets in which at most `losses` pairs have `after` below `before`.
double chanceOfAtMost(size_t losses, size_t beforeCount, size_t afterCount) {
    const auto pairs = static_cast<double>(beforeCount * afterCount);
    if (beforeCount * afterCount > maxExactPairs) {
        const double deviation = std::sqrt(pairs * static_cast<double>(beforeCount + afterCount + 1) / 12);
        return std::erfc((pairs / 2 - static_cast<double>(losses) - 0.5) / deviation / std::sqrt(2.0)) / 2;
    }
    // chance[m][u], for m befores and the n afters so far: the largest sample is either a before, which beats all n, or
    // an after, which loses to none.
    std::vector<double> noLosses(losses + 1);
    noLosses[0] = 1;
    std::vector<std::vector<double>> chance(beforeCount + 1, noLosses);
    for (size_t n = 1; n <= afterCount; ++n) {
        for (size_t m = 1; m <= beforeCount; ++m) {
            const double beforeIsLargest = static_cast<double>(m) / static_cast<double>(m + n);
            for (size_t u = 0; u <= losses; ++u)
                chance[m][u] =
                    (1 - beforeIsLargest) * chance[m][u] + (u >= n ? beforeIsLargest * chance[m - 1][u - n] : 0);
        }
    }
    return std::accumulate(chance.back().begin(), chance.back().end(), 0.0);
}

} // namespace

double mannWhitneyPValue(std::span<const double> before, std::span<const double> after) {
    std::vector<double> sorted(before.begin(), before.end());
    std::ranges::sort(sorted);
    size_t halfLosses = 0;
    for (const double sample : after) {
        const auto [firstTied, firstAbove] = std::equal_range(sorted.begin(), sorted.end(), sample);
        halfLosses += (firstAbove - firstTied) + 2 * (sorted.end() - firstAbove);
    }
    return chanceOfAtMost((halfLosses + 1) / 2, before.size(), after.size());
}

bool isWithinNoise(std::span<const double> before, std::span<const double> after) {
    constexpr double maxPValue = 0.01; // The gate has many cases, and so asks for a smaller one.
    return 2 * std::min(mannWhitneyPValue(before, after), mannWhitneyPValue(after, before)) > maxPValue;
}

double minPValue(size_t beforeCount, size_t afterCount) {
    return chanceOfAtMost(0, beforeCount, afterCount);
}

} // namespace fuselens
