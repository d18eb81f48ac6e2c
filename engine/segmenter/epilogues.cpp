#include "engine/segmenter/epilogues.h"

#include "engine/lowering/epilogue.h"
#include "engine/schedulers/tensor_core.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {

bool canTakeEpilogue(const Context& context, NodeId id) {
    constexpr int firstArchWithMma = 80;
    const Layout& layout = context.layouts[id];
    const bool isOpenToChoice = layout.implementation == Implementation::Library && !layout.isChosen;
    // A product with open sizes has no other candidate than the library, though its hints may have.
    const Graph& graph = context.open != nullptr ? context.open->graph : context.graph;
    return context.target.arch >= firstArchWithMma &&
           (isOpenToChoice || layout.implementation == Implementation::TensorCore) &&
           std::ranges::count(candidatesFor(graph, graph[id]), Implementation::TensorCore) > 0;
}

Trial tryEpilogue(const Context& context, const Region& region, NodeId product, double apartUs) {
    Trial trial{.lowered = lowerEpilogue(context, region, product)};
    std::optional<Refusal>& refusal = trial.lowered.refusal;
    if (refusal)
        return trial;
    const std::optional<double> us =
        tensorCoreUs(context, matrixProductOf(context, product), trial.lowered.programs[0]);
    trial.estimate.us = us.value_or(0);
    if (!us)
        refusal = {fmt::format("cuBLASLt computes {}, since no tile of a generated kernel fits this GPU.",
                               mention(context.graph, product)),
                   {product}};
    else if (*us > apartUs)
        refusal = {fmt::format("One kernel for {} and its epilogue would be slower than two (an estimated {:.1f} µs "
                               "against {:.1f}).",
                               mention(context.graph, product), *us, apartUs),
                   {product}};
    return trial;
}

} // namespace fuselens
