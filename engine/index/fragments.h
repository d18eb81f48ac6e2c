// Which thread holds which element of a tensor-core operand. The layouts are data, so that generated kernels and the
// emulator read the same ones; a test on the GPU holds them to the hardware.
#pragma once

#include "engine/index/algebra.h"

#include <array>

namespace fuselens {

/// One term of a coordinate: stride · (source div divisor mod modulus). A modulus of 0 takes no remainder.
struct FragmentDigit {
    enum Source { Thread, Element };
    Source source = Thread;
    int divisor = 1;
    int modulus = 0;
    int stride = 0;
};

struct FragmentLayout {
    std::array<FragmentDigit, 3> row;
    std::array<FragmentDigit, 3> column;
};

/// The sums of `mma.sync` and `wgmma`. Each warp holds 16 rows, and each four of a thread's elements lie in the next 8
/// columns. The left operand has this layout too, so sums that are narrowed in pairs feed the next product directly.
constexpr FragmentLayout sumFragment = {
    {{{FragmentDigit::Thread, 32, 0, 16}, {FragmentDigit::Thread, 4, 8, 1}, {FragmentDigit::Element, 2, 2, 8}}},
    {{{FragmentDigit::Element, 4, 0, 8}, {FragmentDigit::Thread, 1, 4, 2}, {FragmentDigit::Element, 1, 2, 1}}}};

/// The right operand of `mma.sync`, which has 16 rows and 8 columns.
constexpr FragmentLayout rightFragment = {
    {{{FragmentDigit::Element, 2, 0, 8}, {FragmentDigit::Thread, 1, 4, 2}, {FragmentDigit::Element, 1, 2, 1}}},
    {{{FragmentDigit::Thread, 4, 8, 1}}}};

/// The row or column, as `digits` says, of a thread's element.
constexpr int coordinateOf(const std::array<FragmentDigit, 3>& digits, int thread, int element) {
    int coordinate = 0;
    for (const FragmentDigit& digit : digits) {
        const int quotient = (digit.source == FragmentDigit::Thread ? thread : element) / digit.divisor;
        coordinate += digit.stride * (digit.modulus == 0 ? quotient : quotient % digit.modulus);
    }
    return coordinate;
}

Index coordinateOf(IndexAlgebra& algebra, const std::array<FragmentDigit, 3>& digits, Index thread, Index element);

} // namespace fuselens
