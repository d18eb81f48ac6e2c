// A script's integer arithmetic on open sizes, as formulas. Other arithmetic on them has no formula: it is done in the
// kernels, and fixes the sizes only if its result shapes the Graph.
#pragma once

#include "engine/bind/inference.h"

namespace fuselens {

/// Works out whether a scalar op's `result` follows an open size, and its formula if it has one.
void followOpenSizes(std::string_view op, std::span<const ValueInfo* const> operands, ValueInfo& result);

/// Fixes the open sizes that a scalar is computed from.
void fixOpenSizes(const Inference& values, const ValueInfo& scalar);

} // namespace fuselens
