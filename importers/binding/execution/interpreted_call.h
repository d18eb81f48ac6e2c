// Executes a call on the CPU. The reference interpreter writes its results where the kernels would write theirs.
#pragma once

#include "engine/runtime/executor.h"

namespace fuselens {

/// The arguments are those of Executor::run, with host addresses. `plan` was made from `graph`.
void interpretCall(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                   GeneratorState generator, std::span<const DevicePointer> outputs);

} // namespace fuselens
