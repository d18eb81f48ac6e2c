// A call on the CPU: the reference interpreter computes what the kernels would, into the memory where they would put
// it.
#pragma once

#include "engine/runtime/executor.h"

namespace fuselens {

/// The arguments are those of Executor::run, with host addresses. `plan` was made from `graph`.
void interpretCall(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                   GeneratorState generator, std::span<const DevicePointer> outputs);

} // namespace fuselens
