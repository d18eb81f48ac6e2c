// A Program as text, for people and for tests. Tensors, scalars and values are numbered within the Program, and no
// script line appears, so equal layers of a model print equal text.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

/// The iteration space, then a line for each tensor, each value and each store.
std::string programText(const Context& context, const Program& program);

} // namespace fuselens
