// Calls at a batch size that a fusion has not had before.
#pragma once

#include "engine/bind/open_batch.h"
#include "engine/tuning/compile_plan.h"

namespace fuselens {

struct OpenPlan {
    Plan plan;               ///< It has a `batch`.
    std::vector<int> inputs; ///< These inputs have the batch as their first axis.
};

/// Compiles a Plan that serves these inputs at any batch size, if there can be one. `bound` is their Graph.
std::optional<OpenPlan> compileForAnyBatch(const Definition& definition, std::span<const InputDescription> inputs,
                                           const Graph& bound, PlanOptions options, KernelCompiler& compiler);

/// The Case's inputs with one less in the batch, so that they fit the same memory. They are absent if it has no batch.
std::optional<std::vector<InputDescription>> withSmallerBatch(const Case& source);

} // namespace fuselens
