// Gives a Program other rows and columns, so that a scheduler can walk the same elements in another order. None of this
// applies to a Program that gathers.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

bool gathers(const Program& program);

/// Moves a flat Program into `space`, by substituting `position` for its column.
Program reframed(IndexAlgebra& algebra, Program flat, const IterationSpace& space, Index position);

/// Turns a Program whose only reductions run along rows, in one stage, into one that reduces down columns.
Program withRowsAsColumns(IndexAlgebra& algebra, Program program);

} // namespace fuselens
