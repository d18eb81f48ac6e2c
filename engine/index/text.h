// Indices as C expressions. They are right in unsigned arithmetic whenever the whole index is not negative: sums may
// wrap on the way, but nothing negative is ever divided or compared.
#pragma once

#include "engine/index/algebra.h"

namespace fuselens {

std::string indexText(const IndexAlgebra& algebra, Index x);
/// Returns the text of the condition x ≥ 0.
std::string conditionText(const IndexAlgebra& algebra, Index x);
/// Returns a bound on every number that the text of `x`, or of its condition, divides, compares or yields.
int64_t largestMagnitude(const IndexAlgebra& algebra, Index x);

} // namespace fuselens
