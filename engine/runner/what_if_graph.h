// The part of a what-if that changes the Graph: cuts, layouts, TF32, and a `segment_set` that is taken out.
#pragma once

#include "engine/bind/inputs.h"
#include "engine/ir/graph.h"

#include <span>

namespace fuselens {

/// Throws Error(BadInput), with the reason, for a choice that cannot be followed.
Graph bindWhatIf(const Definition& original, std::span<const InputDescription> inputs, const WhatIf& whatIf);

/// Returns the value, and the values that a `segment_set` makes equal to it. A cut may carry any of them.
std::vector<int> valuesAcrossBoundary(const Definition& definition, int value);

} // namespace fuselens
