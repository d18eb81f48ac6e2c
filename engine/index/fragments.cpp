#include "engine/index/fragments.h"

namespace fuselens {

Index coordinateOf(IndexAlgebra& algebra, const std::array<FragmentDigit, 3>& digits, Index thread, Index element) {
    Index coordinate;
    for (const FragmentDigit& digit : digits) {
        const Index quotient =
            algebra.floorDiv(digit.source == FragmentDigit::Thread ? thread : element, digit.divisor);
        const Index value = digit.modulus == 0 ? quotient : algebra.mod(quotient, digit.modulus);
        coordinate = algebra.add(coordinate, value, digit.stride);
    }
    return coordinate;
}

} // namespace fuselens
