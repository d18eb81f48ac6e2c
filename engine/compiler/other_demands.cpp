#include "engine/compiler/other_demands.h"

#include "engine/plan/peak_rates.h"

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// A large product reaches this share of the peak rate. Under such a load the GPU also lowers its clock.
constexpr double productEfficiency = 0.8;
/// cuBLASLt's smallest tile that still runs at full rate has this side. Fewer such tiles than SMs leave SMs idle.
constexpr int64_t productTileSide = 64;
/// A tile's pipeline takes as long to fill and drain as this many terms take.
constexpr int64_t pipelineTerms = 64;

double peakFlopsOf(const Target& target, const Node& product) {
    const PeakRates peak = peakRatesOf(target);
    // The GPUs that have the fastest tensor cores also use them for float64, at the plain rate of float32.
    constexpr double slowDoubleRatio = 64;
    if (product.type == DType::Double)
        return peak.flopsPerUs / (peak.tf32FlopsPerUs > peak.flopsPerUs ? 1 : slowDoubleRatio);
    if (product.type == DType::Float)
        return product.allowsTf32 ? peak.tf32FlopsPerUs : peak.flopsPerUs;
    return peak.tensorFlopsPerUs;
}

} // namespace

double flopsOfProduct(const Graph& graph, NodeId product) {
    const Node& node = graph[product];
    return 2 * static_cast<double>(elementCount(node.shape)) *
           static_cast<double>(graph[node.operands[0]].shape.back());
}

KernelDemand demandOfProduct(const Context& context, NodeId product) {
    const Node& node = context.graph[product];
    const int64_t columns = node.shape.back();
    const int64_t rows = node.shape[node.shape.size() - 2];
    const int64_t terms = context.graph[node.operands[0]].shape.back();
    const int64_t tiles = elementCount(node.shape) / (rows * columns) * ceilDiv(rows, productTileSide) *
                          ceilDiv(columns, productTileSide);
    // Where tiles are few and sums are long, the library splits each sum over several SMs.
    constexpr int64_t termsWorthASplit = 512;
    const double workers =
        std::min<double>(static_cast<double>(tiles) * static_cast<double>(ceilDiv(terms, termsWorthASplit)),
                         context.target.multiprocessors);
    const double paddedFlops = 2.0 * static_cast<double>(tiles) * productTileSide * productTileSide *
                               static_cast<double>(terms + pipelineTerms);

    KernelDemand demand{.launch = {.blocks = context.target.multiprocessors},
                        .storedBytes = static_cast<double>(tensorBytes(context, product)),
                        .productUs = paddedFlops / (productEfficiency * peakFlopsOf(context.target, node)) *
                                     context.target.multiprocessors / workers,
                        .flops = flopsOfProduct(context.graph, product),
                        .chains = {{.blocks = 1, .memoryWaits = 4}}};
    for (const NodeId operand : node.operands)
        demand.loadedBytes += static_cast<double>(tensorBytes(context, operand));
    return demand;
}

std::vector<KernelDemand> demandsOfTemplate(const TemplateKernels& emitted) {
    std::vector<KernelDemand> demands;
    for (size_t i = 0; i < emitted.launches.size(); ++i) {
        const KernelReport& kernel = emitted.kernels[emitted.launches[i].kernel];
        const LaunchWork& work = emitted.work[i];
        const auto elements = static_cast<double>(work.elements);
        const auto blocks = static_cast<double>(kernel.grid[0]);
        const double instructions = elements * work.instructionsPerElement;
        demands.push_back({.launch = {kernel.grid[0], static_cast<int>(kernel.block[0])},
                           .sharedBytes = kernel.sharedBytes,
                           .loadedBytes = elements * work.loadedBytesPerElement,
                           .storedBytes = elements * work.storedBytesPerElement,
                           .instructions = instructions / warpThreads,
                           .chains = {{.blocks = blocks,
                                       .memoryWaits = 2,
                                       .instructions = instructions / blocks / static_cast<double>(kernel.block[0])}}});
    }
    return demands;
}

} // namespace fuselens
