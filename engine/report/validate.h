// Checks that every index in a value points at something, so that views need not. Throws Error(BadInput).
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Covers the inputs' storages, ranks and sizes. What the statements mean is for `bind` to judge.
void validate(const Case& source);
/// Covers op, segment and input numbers, kernel source lines, and that operands precede their users.
void validate(const FusionReport& fusion);
void validate(const ModelReport& model, size_t fusionCount);
void validate(const Report& report);

} // namespace fuselens
