// Plans a fusion once for many sizes of its inputs.
#pragma once

#include "engine/bind/open_inputs.h"
#include "engine/tuning/compile_plan.h"

namespace fuselens {

struct OpenFusion {
    OpenInputs inputs;
    Graph graph; ///< This is the Graph before the passes.
    Plan plan;   ///< It has `open`.

    /// Whether the Plan is right for these inputs, but for the scalars that are pinned and not open. If so, `values`
    /// holds their sizes.
    bool serves(std::span<const InputDescription> call, SizeValues& values) const;
    /// Says why it does not serve them, or nothing if it does.
    std::string refusalOf(std::span<const InputDescription> call) const;
};

/// With no `compiler`, the kernels are written but not compiled.
OpenFusion planOpenFusion(const Definition& definition, OpenInputs inputs, PlanOptions options,
                          KernelCompiler* compiler);

/// The Case's inputs with one less in the batch, so that they fit the same memory. The batch is the first leading size
/// that is declared as −1. They are absent if there is none, or if the fusion takes no other size there.
std::optional<CallDescription> withSmallerBatch(const Case& source);

} // namespace fuselens
