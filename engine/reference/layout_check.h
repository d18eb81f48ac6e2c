// Checks a Plan's outputs against what the bound Graph asks for, before any value is computed.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

/// A report of wrong where an output has another shape, type, strides or place than the Graph asks for; else nothing.
std::optional<CheckReport> findLayoutFaults(const Graph& graph, const Plan& plan, const std::string& ran);

/// The first segment that writes the buffer of the Plan's output.
std::optional<int> segmentWriting(const Plan& plan, size_t output);

} // namespace fuselens
