// The two functions of CUDA's math library that the C library lacks and that have no closed form.
#include "tests/emulator/host/intrinsics.h"

#include <cmath>
#include <numbers>

namespace {

/// Newton's method doubles the right digits at each step, and both starting points are near enough for this many.
constexpr int steps = 8;

long double erfSlope(long double y) {
    return 2 * std::numbers::inv_sqrtpi_v<long double> * std::exp(-y * y);
}

} // namespace

double emulatedErfinv(double x) {
    if (!(std::abs(x) <= 0.5))
        return std::copysign(emulatedErfcinv(1 - std::abs(x)), x);
    long double y = x;
    for (int step = 0; step < steps; ++step)
        y -= (std::erf(y) - x) / erfSlope(y);
    return std::copysign(static_cast<double>(y), x);
}

double emulatedErfcinv(double x) {
    if (!(x >= 0 && x <= 2))
        return NAN;
    if (x > 1.5)
        return -emulatedErfcinv(2 - x);
    if (x >= 0.5)
        return emulatedErfinv(1 - x);
    if (x == 0)
        return INFINITY;
    // In the tail it is the logarithm that is nearly linear.
    long double y = std::sqrt(-std::log(x));
    for (int step = 0; step < steps; ++step)
        y += std::log(std::erfc(y) / x) * std::erfc(y) / erfSlope(y);
    return static_cast<double>(y);
}
