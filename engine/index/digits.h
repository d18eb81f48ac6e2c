// Recovers remainders from the normal form, in which x mod c is spread over two terms whose ranges alone say little.
#pragma once

#include "engine/index/algebra.h"

namespace fuselens {

/// Fills in the digits and the range of a form that has its terms and constant.
void findDigits(const IndexAlgebra& algebra, Form& form);

} // namespace fuselens
