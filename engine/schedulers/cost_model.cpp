#include "engine/schedulers/cost_model.h"

#include "engine/schedulers/schedule.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// An SM has 128 lanes at about 1.5 GHz, and keeps three quarters of them busy.
constexpr double operationsPerSmUs = 128 * 1500 * 0.75;
/// One SM can draw about this many times its even share of the memory bandwidth.
constexpr double smShareOfBandwidth = 2;
/// This much shared memory is left to the exchanges between warps.
constexpr int64_t sharedReserve = 8 << 10;
/// Column-major rows are read in short pieces, one element per load.
constexpr double acrossLanesPenalty = 1.3;

/// Groups rarely divide the SMs evenly, and each has a start and a finish of its own. It is an estimate.
constexpr double groupsPenalty = 1.2;

/// The launch is left out.
Estimate estimateProgram(const Context& context, const Program& program) {
    const Target& target = context.target;
    const IterationSpace& space = program.space;
    const Footprint footprint = footprintOf(context, program);
    const int64_t rowBytes = space.columns * footprint.heldBytes;
    Estimate result;
    auto bytes = static_cast<double>(footprint.bytes);
    double multiprocessors = target.multiprocessors;

    const bool isInnerOuter = program.stages > 0 && !program.columnReductions.empty();
    if (isInnerOuter) {
        // Clusters come in too few sizes to share out odd rows, or a handful of them, evenly.
        const int blocks = space.columns % maxLanes == 0 && space.groups * space.rows >= 2 * target.multiprocessors
                               ? target.largestCluster
                               : 1;
        // Two rows must fit: the one in use and the next.
        if (space.columns * footprint.accumulatorBytes > accumulatorCapacity(target) * blocks ||
            2 * space.columns * std::max(footprint.streamedBytes, footprint.heldBytes) > ringCapacity(target) * blocks)
            return {.bottleneck =
                        fmt::format("a row of {} elements and its column sums do not fit on chip", space.columns),
                    .isImpossible = true};
    }
    if (footprint.isPersistent() || isInnerOuter) {
        const int64_t blocks = footprint.isColumnMajor ? ceilDiv(space.rows, warpThreads)
                                                       : space.groups * space.rows * target.largestCluster;
        multiprocessors = std::min(multiprocessors, static_cast<double>(blocks));
        if (rowBytes > rowCapacity(target, footprint)) {
            bytes += double(footprint.passes.size() - 1) * double(space.rows) * double(rowBytes);
            result.bottleneck = fmt::format("a row of {} bytes does not fit on chip and would be read again", rowBytes);
        }
        if (multiprocessors * smShareOfBandwidth < target.multiprocessors)
            result.bottleneck = fmt::format("{} would keep only {} of {} multiprocessors busy",
                                            space.rows == 1 ? "one row" : fmt::format("{} rows", space.rows),
                                            multiprocessors, target.multiprocessors);
    }
    if (footprint.isColumnMajor) {
        bytes *= acrossLanesPenalty;
        if (result.bottleneck.empty())
            result.bottleneck = "its tensors are column-major, and are read in short pieces";
    } else if (footprint.isPersistent() || isInnerOuter) {
        if (const Staging mixed = columnMajorAccesses(context, program); mixed && !findStaging(context, program)) {
            // An uncoalesced load moves a whole sector for each element, and a store costs twice as much.
            const auto sectors = static_cast<double>(mixed.loads.size() + 2 * mixed.stores.size());
            bytes += sectors * sectorBytes * double(space.rows) * double(space.columns);
            result.bottleneck = "its tensors mix row-major and column-major layouts, in rows that are too long for a "
                                "tile, so some accesses would be uncoalesced";
        }
    }

    if (space.groups > 1)
        bytes *= groupsPenalty;

    const double share = std::min(1.0, smShareOfBandwidth * multiprocessors / target.multiprocessors);
    result.bytesUs = bytes / (target.bytesPerUs * share);
    result.arithmeticUs = footprint.operations / (operationsPerSmUs * multiprocessors);
    if (result.arithmeticUs > result.bytesUs && result.bottleneck.empty())
        result.bottleneck = "it would repeat too much arithmetic";
    result.us = std::max(result.bytesUs, result.arithmeticUs);
    return result;
}

} // namespace

int64_t rowCapacity(const Target& target, const Footprint& footprint) {
    // A block of column-major rows holds 32 of them, and two such blocks should fit on an SM.
    const int64_t block = target.sharedPerBlock - std::min(sharedReserve, target.sharedPerBlock / 4);
    return footprint.isColumnMajor ? block / (2 * warpThreads) : block * target.largestCluster;
}

int64_t ringCapacity(const Target& target) {
    constexpr int reservedFraction = 8; // This fraction is left to the exchanges between warps.
    return target.sharedPerBlock * (reservedFraction - 1) / reservedFraction;
}

int64_t accumulatorCapacity(const Target& target) {
    constexpr double registerShare = 0.4375; // The row in work and the indices need the rest.
    // In the end the sums meet in shared memory, rounded up to whole threads.
    return std::min(static_cast<int64_t>(target.registersPerSm * sizeof(float) * registerShare),
                    target.sharedPerBlock / 2);
}

Estimate estimate(const Context& context, std::span<const Program> programs) {
    Estimate total{.us = launchUs, .launchUs = launchUs};
    for (const Program& program : programs) {
        Estimate part = estimateProgram(context, program);
        if (part.isImpossible)
            return part;
        total.us += part.us;
        total.bytesUs += part.bytesUs;
        total.arithmeticUs += part.arithmeticUs;
        if (total.bottleneck.empty())
            total.bottleneck = std::move(part.bottleneck);
    }
    return total;
}

std::string estimateText(const Estimate& estimate) {
    return fmt::format("{:.1f} µs: bytes {:.1f}, arithmetic {:.1f}, launch {:.1f}{}{}", estimate.us, estimate.bytesUs,
                       estimate.arithmeticUs, estimate.launchUs, estimate.bottleneck.empty() ? "" : "; ",
                       estimate.bottleneck);
}

} // namespace fuselens
