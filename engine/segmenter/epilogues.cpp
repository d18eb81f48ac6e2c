#include "engine/segmenter/epilogues.h"

#include "engine/schedulers/cost_model.h"
#include "engine/schedulers/product_demands.h"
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

double libraryUs(const Context& context, NodeId product) {
    return estimateKernel(context.target, demandOfLibraryProduct(context, product)).us;
}

double separateEpilogueUs(Context context, std::span<const Program> programs, NodeId product) {
    context.open = nullptr; // The estimate is for the hints, and must fix no size.
    const KernelDemand demand = demandOf(context, scheduleKernel(context, {programs.begin(), programs.end()}, {}));
    const double cachedBytes = bytesLeftInCache(context.target, double(tensorBytes(context, product)));
    const double leftBytes = bytesLeftInCache(context.target, demand.storedBytes);
    return estimateKernel(context.target, demand, {.cachedBytes = cachedBytes, .leftBytes = leftBytes}).us;
}

Trial tryEpilogue(const Context& context, const Region& region, KernelProducts products) {
    const NodeId product = products.tiled;
    Trial trial{.lowered = lowerEpilogue(context, region, products)};
    if (trial.lowered.refusal)
        return trial;
    const std::optional<double> us = tensorCoreUs(context, products, trial.lowered.programs[0]);
    trial.estimate.us = us.value_or(0);
    if (!us)
        trial.lowered.refusal = {fmt::format("cuBLASLt computes {}, since no tile of a generated kernel fits this GPU.",
                                             mention(context.graph, product)),
                                 {product}};
    return trial;
}

std::optional<Refusal> refuseSmallGain(const Context& context, KernelProducts products, double togetherUs,
                                       double apartUs, bool leavesLibrary) {
    // A product leaves cuBLASLt only for this share of the time, since the estimates are off by about 6%. Less would
    // sometimes lose to the library, and more would leave gains to `tune`.
    constexpr double leastGain = 0.09;
    // A pair under `wgmma` saves one pass through memory at any depth, which is seldom so large a share of a deep
    // product. The usual margin would refuse most pairs, though all that were timed and passed this one were faster.
    constexpr double leastGainOfPair = 0.02;
    const Graph& graph = context.graph;
    const bool isPair = products.shallow != noNode;
    const bool isWgmmaPair =
        isPair && context.target.arch == hopperArch && matrixProductOf(context, products.tiled).hasAlignedOperands();
    if (togetherUs <= (leavesLibrary ? 1 - (isWgmmaPair ? leastGainOfPair : leastGain) : 1) * apartUs)
        return std::nullopt;
    return Refusal{fmt::format("One kernel for {} and {} would be {} than two (an estimated {:.1f} µs against {:.1f}).",
                               mention(graph, products.tiled),
                               isPair ? mention(graph, products.shallow) : "its epilogue",
                               togetherUs > apartUs ? "slower" : "hardly faster", togetherUs, apartUs),
                   products.nodes()};
}

} // namespace fuselens
