// Indices as C expressions. They are right in unsigned arithmetic whenever the whole index is not negative: sums may
// wrap on the way, but nothing negative is ever divided or compared.
#pragma once

#include "engine/index/algebra.h"

namespace fuselens {

/// Gives the text of an open size, which is not negative. A kernel has a faster form for a divisor.
using SizeSpelling = std::function<std::string(Size size, bool isDivisor)>;

/// Without a `spelling`, an open size stands as its formula.
std::string indexText(const IndexAlgebra& algebra, Index x, const SizeSpelling& spelling = {});
/// Returns the text of the condition x ≥ 0.
std::string conditionText(const IndexAlgebra& algebra, Index x, const SizeSpelling& spelling = {});
/// Every number that the text of `x`, or of its condition, divides, compares or yields is at most one of these.
std::vector<Size> magnitudesOf(const IndexAlgebra& algebra, Index x);

} // namespace fuselens
