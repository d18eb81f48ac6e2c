#include "engine/schedulers/product_demands.h"

#include "engine/ir/products.h"
#include "engine/lowering/epilogue.h"
#include "engine/plan/peak_rates.h"
#include "engine/schedulers/staging.h"

#include <algorithm>

namespace fuselens {
namespace {

// All the constants are fitted to timings on Hopper, of products from 16 to 8,192 terms deep.

/// cuBLASLt's kernels reach this share of the peak rate between the start and the end of a tile.
constexpr double libraryShareOfPeak = 0.86;
/// Where the rows of a 16-bit matrix do not start at multiples of 16 bytes, cuBLASLt has only kernels of older GPUs.
/// The first share is measured at odd lengths. The second, for even ones, is a guess on the fast side.
constexpr double oddLibraryShareOfPeak = 0.1;
constexpr double unalignedLibraryShareOfPeak = 0.4;
/// The tensor cores stand still while an SM stores results, or loads a residual, at this rate.
constexpr double libraryResultBytesPerCycle = 20;
/// The first operands take this long to arrive, and the last results to leave.
constexpr double libraryRampUs = 1.5;
/// cuBLASLt's smallest tile that still runs at full rate has this side. Fewer such tiles than SMs leave SMs idle.
constexpr int64_t libraryTileSide = 64;
/// Where tiles are few and sums are long, the library gives each SM this many terms of a sum.
constexpr int64_t termsWorthASplit = 512;

// The generated kernels.
constexpr double lanesPerSm = 128;
constexpr double wgmmaShareOfPeak = 0.88;
/// Each `wgmma` takes as much longer as this many more columns would, which favours wide instructions.
constexpr double wgmmaExtraColumns = 5;
constexpr double mmaShareOfPeak = 0.7;
/// `mma.sync` gets no more than this from the wider tensor cores of sm_90 and later.
constexpr double mostMmaFlopsPerCycle = 1420;
constexpr double operandBytesPerCycle = 60;
/// TMA takes this many times as long to fill a row of a tile with zeros as to load it.
constexpr int64_t missingRowSlowdown = 4;
/// Operands whose runs are not aligned are loaded element by element, this many times slower.
constexpr double unalignedSlowdown = 14;
/// The tensor cores stand still while a tile is rounded and stored: for this long, and this much more for each column.
constexpr double handOverCycles = 600;
constexpr double handOverCyclesPerColumn = 4.5;
/// They also lose this many cycles for each byte that the epilogue loads.
constexpr double streamedByteCycles = 0.02;
/// Of the products and the epilogue's instructions, this share of the shorter adds to the longer instead of
/// overlapping it. So a costly epilogue is not free even beside a deep product.
constexpr double unhiddenShare = 0.53;
/// Beside the epilogue's own instructions, an element takes this many to be rounded, moved and addressed.
constexpr double instructionsPerElement = 7;
/// Where rows are no whole vectors, elements are stored one by one. That takes as long as this many instructions.
constexpr double raggedInstructionsPerElement = 100;
/// The epilogue runs at half of the issue rate with this many threads. More hide more of each other's latencies.
constexpr double threadsForHalfRate = 21;
constexpr double epilogueStartCycles = 320;
/// A warp waits this long for what it loads from memory.
constexpr double loadLatencyCycles = 1200;
constexpr double rampUs = 0.5;
constexpr int instructionDepth = 16;
/// For each element and each instruction's depth of a shallow product, an operand costs this many instructions if it is
/// loaded in vectors, and this many otherwise.
constexpr double shallowVectorInstructions = 0.5;
constexpr double shallowScalarInstructions = 1.5;
/// resources/device/product_shallow.cuh loads the operands of this many instructions' depths before it waits.
constexpr int shallowStepsAhead = 2;
/// It then waits this long, since such small operands stay in the caches.
constexpr double shallowLatencyCycles = 300;
/// A shallow product holds up the tiled one for this many cycles, for each element and each instruction's depth. The
/// epilogue's other instructions overlap that.
constexpr double shallowStallCycles = 0.135;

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

double libraryShareOf(const Context& context, NodeId id) {
    if (!isNarrow(context.graph[id].type))
        return libraryShareOfPeak;
    const MatrixProduct product = matrixProductOf(context, id);
    const int64_t lengths =
        product.left.leading | product.right.leading | (product.columns() > 1 ? product.columns() : 0);
    return lengths % maxLanes == 0 ? libraryShareOfPeak
           : lengths % 2 == 0      ? unalignedLibraryShareOfPeak
                                   : oddLibraryShareOfPeak;
}

} // namespace

KernelDemand demandOfLibraryProduct(const Context& context, NodeId product) {
    const Target& target = context.target;
    const Node& node = context.graph[product];
    const int64_t columns = node.shape.back();
    const int64_t rows = node.shape[node.shape.size() - 2];
    const int64_t terms = context.graph[node.operands[0]].shape.back();
    const int64_t tiles = elementCount(node.shape) / (rows * columns) * ceilDiv(rows, libraryTileSide) *
                          ceilDiv(columns, libraryTileSide);
    const double workers =
        std::min<double>(double(tiles) * double(ceilDiv(terms, termsWorthASplit)), target.multiprocessors);
    const double paddedFlops = 2.0 * double(tiles) * libraryTileSide * libraryTileSide * double(terms);
    const double flopsPerWorkerUs =
        libraryShareOf(context, product) * peakFlopsOf(target, node) / target.multiprocessors;
    const auto resultBytes = double(tensorBytes(context, product));
    const double resultCycles =
        (residualOf(context.graph, node) == noNode ? 1 : 2) * resultBytes / libraryResultBytesPerCycle;

    KernelDemand demand{.launch = {.blocks = target.multiprocessors},
                        .storedBytes = resultBytes,
                        .productUs = libraryRampUs +
                                     (paddedFlops / flopsPerWorkerUs + resultCycles / cyclesPerUs(target)) / workers,
                        .flops = 2 * double(elementCount(node.shape)) * double(terms)};
    for (const NodeId operand : node.operands)
        demand.loadedBytes += double(tensorBytes(context, operand));
    return demand;
}

TileCosts::TileCosts(const Context& context, KernelProducts products, const Program& epilogue)
    : m_target(context.target), m_product(matrixProductOf(context, products.tiled)) {
    const Footprint footprint = footprintOf(context, epilogue);
    m_instructions = footprint.operations / double(epilogue.space.elements()) + instructionsPerElement +
                     (m_product.columns() % maxLanes == 0 ? 0 : raggedInstructionsPerElement);
    for (const ValueId id : footprint.streamed)
        m_streamedBytes += products.isElement(epilogue[id]) ? 0 : bytesOf(epilogue[id].type);
    std::map<NodeId, int64_t> loaded;
    addLoadedBytes(context, epilogue, loaded);
    m_loadedBytes = double(m_product.operandElements() * matrixElementBytes);
    m_storedBytes = double(footprint.bytes);
    for (const auto& [id, bytes] : loaded) {
        m_loadedBytes += products.contains(id) ? 0 : double(bytes);
        m_storedBytes -= double(bytes);
    }
    if (products.shallow == noNode)
        return;
    const MatrixProduct& shallow = m_shallow.emplace(matrixProductOf(context, products.shallow));
    const int64_t steps = ceilDiv(shallow.depth, instructionDepth);
    for (const MatrixOperand& operand : {shallow.left, shallow.right})
        m_instructions +=
            double(steps) * (shallow.hasTermVectors(operand) ? shallowVectorInstructions : shallowScalarInstructions);
    m_shallowWaits = double(ceilDiv(steps, shallowStepsAhead));
    m_loadedBytes += double(shallow.operandElements() * matrixElementBytes);
}

double TileCosts::productCycles(const TensorCoreSchedule& schedule) const {
    const double peak = peakRatesOf(m_target).tensorFlopsPerUs / m_target.multiprocessors / cyclesPerUs(m_target);
    const double rate =
        schedule.usesWgmma ? wgmmaShareOfPeak * peak : std::min(mmaShareOfPeak * peak, mostMmaFlopsPerCycle);
    const double columns = schedule.tileColumns + (schedule.usesWgmma ? schedule.parts * wgmmaExtraColumns : 0);
    return 2 * schedule.tileRows * columns * double(roundUp(m_product.depth, instructionDepth)) / rate;
}

double TileCosts::loadCycles(const TensorCoreSchedule& schedule) const {
    const int64_t missingRows = schedule.usesWgmma ? schedule.tileRows - rowsOf(schedule) : 0;
    const int64_t lines =
        schedule.tileRows + (missingRowSlowdown - 1) * missingRows + schedule.tileColumns / schedule.cluster;
    return double(lines * m_product.depth * matrixElementBytes) / operandBytesPerCycle *
           (m_product.hasAlignedOperands() ? 1 : unalignedSlowdown);
}

int64_t TileCosts::rowsOf(const TensorCoreSchedule& schedule) const {
    return std::min<int64_t>(schedule.tileRows, m_product.rows());
}

double TileCosts::issueCycles(const TensorCoreSchedule& schedule) const {
    return double(rowsOf(schedule) * schedule.tileColumns) * m_instructions / lanesPerSm;
}

double TileCosts::streamedBytesOf(const TensorCoreSchedule& schedule) const {
    return double(rowsOf(schedule) * schedule.tileColumns * m_streamedBytes);
}

double TileCosts::epilogueCycles(const TensorCoreSchedule& schedule, int threads) const {
    const int64_t squares = ceilDiv(rowsOf(schedule), shallowSquareSide) * (schedule.tileColumns / shallowSquareSide);
    return epilogueStartCycles + issueCycles(schedule) * (1 + threadsForHalfRate / threads) +
           streamedBytesOf(schedule) / (threads * epilogueBytesAhead) * loadLatencyCycles +
           double(ceilDiv(squares, threads / warpThreads)) * m_shallowWaits * shallowLatencyCycles;
}

KernelDemand TileCosts::demandOf(const TensorCoreSchedule& schedule) const {
    const double multiplying = std::max(productCycles(schedule), loadCycles(schedule)) + handOverCycles +
                               handOverCyclesPerColumn * schedule.tileColumns +
                               streamedByteCycles * streamedBytesOf(schedule);
    const double finishing = epilogueCycles(schedule, schedule.epilogueThreads);
    const auto [faster, slower] = std::minmax(multiplying, finishing);
    // Blocks of `mma.sync` overlap their two whole phases only by chance.
    const double overlapped = schedule.usesWgmma ? std::min(productCycles(schedule), issueCycles(schedule)) : faster;
    const int64_t shallowSteps = m_shallow ? ceilDiv(m_shallow->depth, instructionDepth) : 0;
    const double stalled = shallowStallCycles * double(rowsOf(schedule) * schedule.tileColumns * shallowSteps);
    const double perTile = slower + std::max(unhiddenShare * overlapped, stalled);
    const double cycles = double(ceilDiv(schedule.tiles, m_target.multiprocessors)) * perTile + faster;
    return {.launch = schedule.launch(),
            .sharedBytes = schedule.sharedBytes,
            .loadedBytes = m_loadedBytes,
            .storedBytes = m_storedBytes,
            .productUs = rampUs + cycles / cyclesPerUs(m_target),
            .flops = m_product.flops() + (m_shallow ? m_shallow->flops() : 0)};
}

} // namespace fuselens
