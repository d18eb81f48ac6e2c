// Runs a Graph on the CPU, op by op in its declared types. Reductions and products are rounded once, from float64.
#pragma once

#include "engine/runtime/executor.h"

namespace fuselens {

/// A dense result with the node's type and shape, so a complex one has a last axis of 2.
struct HostTensor {
    DType type = DType::Float;
    Shape sizes;
    Shape strides; ///< They follow the output's `order`, or else are row-major.
    std::vector<std::byte> bytes;
};

/// The arguments are in host memory. Gives a tensor for each of the Graph's outputs, returned or not, and then
/// overwrites the inputs that the outputs name. Throws ErrorKind::Missing where the host's memory is too small.
std::vector<HostTensor> evaluate(const Graph& graph, std::span<const CallArgument> arguments,
                                 GeneratorState generator = {});

} // namespace fuselens
