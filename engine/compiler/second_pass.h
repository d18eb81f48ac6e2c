// Finds the inputs that any compiler must read twice: their elements are needed again after a reduction over more of
// them than the chip can hold. A large batch norm is the usual case. It looks at the Graph alone, so no cut changes it.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

double secondPassBytes(const Context& context);

} // namespace fuselens
