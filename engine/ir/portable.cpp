#include "engine/ir/portable.h"

#include <numbers>

namespace fuselens::portable {
namespace {

// Newton's method doubles the digits in each step, and starts with at least one.
constexpr int newtonSteps = 7;

double erfSlope(double x) {
    return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
}

} // namespace

double erfinv(double y) {
    if (std::abs(y) > 0.5)
        return std::copysign(erfcinv(1 - std::abs(y)), y);
    double x = y / erfSlope(0);
    for (int step = 0; step < newtonSteps && x != 0; ++step)
        x -= (std::erf(x) - y) / erfSlope(x);
    return x;
}

double erfcinv(double y) {
    if (!(y >= 0 && y <= 2))
        return notANumber();
    if (y > 1.5)
        return -erfcinv(2 - y);
    if (y >= 0.5)
        return erfinv(1 - y);
    if (y == 0)
        return infinite();
    // The tail is solved in logarithms, where it is nearly a parabola.
    const double depth = -std::log(y);
    double x = std::sqrt(depth - 0.5 * std::log(std::numbers::pi * depth));
    for (int step = 0; step < newtonSteps && std::erfc(x) > 0; ++step)
        x += (std::log(std::erfc(x)) + depth) * std::erfc(x) / erfSlope(x);
    return x;
}

} // namespace fuselens::portable
