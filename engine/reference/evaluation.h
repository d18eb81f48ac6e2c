// Evaluates a Graph node by node on a Machine. It shares nothing with the index algebra or the schedulers.
#pragma once

#include "engine/reference/tensor_ops.h"
#include "engine/runtime/executor.h"

#include <set>

namespace fuselens {

/// A Graph with its arguments, whose tensors are in the Machine's memory.
struct Evaluation {
    Machine& machine;
    const Graph& graph;
    std::span<const CallArgument> arguments;
    GeneratorState generator;
    /// A Plan's Graph has its contractions decided, so its kernels must round each add and multiply exactly as written.
    bool roundsAsWritten = false;
};

using NodeVisitor = std::function<void(NodeId, const Tensor&)>;

/// Computes what the `wanted` nodes need, and shows each of them to `visit`, in order. A value is freed after its last
/// use unless `visit` keeps it. Indices are clamped as in the kernels; requireIndicesInRange() reports them.
void evaluateNodes(const Evaluation& evaluation, Arithmetic arithmetic, const std::set<NodeId>& wanted,
                   const NodeVisitor& visit, uint64_t jitterSeed = 0);

/// The Graph's outputs in the declared types, each exact. They may be views of the arguments.
std::vector<Tensor> interpretOutputs(const Evaluation& evaluation);

} // namespace fuselens
