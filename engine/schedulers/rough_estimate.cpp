#include "engine/schedulers/rough_estimate.h"

#include "engine/report/wording.h"
#include "engine/schedulers/staging.h"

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
/// A block that passes such rows through a tile loads, reduces and stores in turn.
constexpr double stagedPenalty = 1.15;
/// Groups rarely divide the SMs evenly, and each has a start and a finish of its own.
constexpr double groupsPenalty = 1.2;

/// A kernel with both kinds of reduction must keep its column sums, the row in use and the next row on chip. Returns
/// a clause that says which do not fit, or nothing.
std::string whyBothReductionsDoNotFit(const Target& target, const IterationSpace& space, const Footprint& footprint) {
    // Clusters come in too few sizes to share out odd rows, or a handful of them, evenly.
    const bool mayCluster = space.columns % maxLanes == 0 && space.groups * space.rows >= 2 * target.multiprocessors;
    const int blocks = mayCluster ? target.largestCluster : 1;
    const char* const holder = blocks > 1 ? "a cluster" : "a block";
    if (const int64_t bytes = space.columns * footprint.accumulatorBytes; bytes > accumulatorCapacity(target) * blocks)
        return fmt::format("the sums of {} columns would take {} of registers, and {} can spare {}", space.columns,
                           formatBytes(bytes), holder, formatBytes(accumulatorCapacity(target) * blocks));
    const int64_t rowBytes = space.columns * std::max(footprint.streamedBytes, footprint.heldBytes);
    if (2 * rowBytes > ringCapacity(target) * blocks)
        return fmt::format("two rows of {} elements would take {} of shared memory, and {} can spare {}", space.columns,
                           formatBytes(2 * rowBytes), holder, formatBytes(ringCapacity(target) * blocks));
    return "";
}

/// The most blocks that can hold a row between them. With mixed layouts, long rows do better in two kernels.
int blocksSharingRow(const Target& target, const Footprint& footprint) {
    return footprint.isColumnMajor && !footprint.isWhollyColumnMajor ? 1 : target.largestCluster;
}

std::string whyRowIsReadAgain(const Target& target, const IterationSpace& space, const Footprint& footprint) {
    const int64_t rowBytes = space.columns * footprint.heldBytes;
    if (footprint.isColumnMajor)
        return fmt::format("its tensors are column-major, so a {} would have to hold {} rows of {} elements, which "
                           "take {}, or else read them again",
                           blocksSharingRow(target, footprint) > 1 ? "cluster" : "block", warpThreads, space.columns,
                           formatBytes(warpThreads * rowBytes));
    return fmt::format("a row of {} elements takes {}, more than the {} that fit on chip, and would be read again",
                       space.columns, formatBytes(rowBytes), formatBytes(rowCapacity(target, footprint)));
}

/// The launch is left out.
RoughEstimate estimateProgram(const Context& context, const Program& program) {
    const Target& target = context.target;
    const IterationSpace& space = program.space;
    const Footprint footprint = footprintOf(context, program);
    const int64_t rowBytes = space.columns * footprint.heldBytes;
    RoughEstimate result;
    auto bytes = static_cast<double>(footprint.bytes);
    double multiprocessors = target.multiprocessors;

    const bool isInnerOuter = program.stages > 0 && !program.columnReductions.empty();
    if (isInnerOuter)
        if (std::string why = whyBothReductionsDoNotFit(target, space, footprint); !why.empty())
            return {.bottleneck = std::move(why), .isImpossible = true};
    if (footprint.isPersistent() || isInnerOuter) {
        const bool fits = rowBytes <= rowCapacity(target, footprint);
        const int64_t blocks = footprint.isColumnMajor
                                   ? ceilDiv(space.rows, warpThreads) * (fits ? blocksSharingRow(target, footprint) : 1)
                                   : space.groups * space.rows * target.largestCluster;
        multiprocessors = std::min(multiprocessors, static_cast<double>(blocks));
        if (!fits) {
            bytes += double(footprint.passes.size() - 1) * double(space.rows) * double(rowBytes);
            result.bottleneck = whyRowIsReadAgain(target, space, footprint);
        }
        if (multiprocessors * smShareOfBandwidth < target.multiprocessors)
            result.bottleneck = fmt::format("{} would keep only {} of {} SMs busy",
                                            space.rows == 1 ? "one row" : fmt::format("{} rows", space.rows),
                                            multiprocessors, target.multiprocessors);
    }
    if (footprint.isColumnMajor && footprint.isPersistent() && findStaging(context, program)) {
        bytes *= stagedPenalty;
        if (result.bottleneck.empty())
            result.bottleneck = "its column-major tensors would pass through a tile";
    } else if (footprint.isColumnMajor) {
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
    const double arithmeticUs = footprint.operations / (operationsPerSmUs * multiprocessors);
    if (arithmeticUs > result.bytesUs && result.bottleneck.empty())
        result.bottleneck = "it would repeat too much arithmetic";
    result.us = std::max(result.bytesUs, arithmeticUs);
    return result;
}

} // namespace

int64_t rowCapacity(const Target& target, const Footprint& footprint) {
    // A block of column-major rows holds 32 of them, and two such blocks should fit on an SM.
    const int64_t block = target.sharedPerBlock - std::min(sharedReserve, target.sharedPerBlock / 4);
    return block * blocksSharingRow(target, footprint) / (footprint.isColumnMajor ? 2 * warpThreads : 1);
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

RoughEstimate estimateRoughly(const Context& context, std::span<const Program> programs) {
    RoughEstimate total{.us = roughLaunchUs};
    for (const Program& program : programs) {
        RoughEstimate part = estimateProgram(context, program);
        if (part.isImpossible)
            return part;
        total.us += part.us;
        total.bytesUs += part.bytesUs;
        if (total.bottleneck.empty())
            total.bottleneck = std::move(part.bottleneck);
    }
    return total;
}

} // namespace fuselens
