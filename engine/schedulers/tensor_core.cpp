#include "engine/schedulers/tensor_core.h"

#include "engine/ir/tensor_cores.h"
#include "engine/platform/error.h"
#include "engine/schedulers/cost_model.h"
#include "engine/schedulers/product_demands.h"
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace fuselens {
namespace {

const Knob productRowsKnob{"tile_rows", 64, 128, Knob::Values::PowersOfTwo};
const Knob productColumnsKnob{"tile_columns", 32, 256, Knob::Values::WholeWarps};
const Knob stagesKnob{"stages", 2, 8};
const Knob tileSlotsKnob{"tile_slots", 1, 2};
const Knob clusterKnob{"cluster", 1, 2};
const Knob epilogueWarpgroupsKnob{"epilogue_warpgroups", 1, 4};
const Knob rowsAheadKnob{"rows_ahead", 1, 8};

/// resources/device/wgmma.cuh has an instruction for each of these widths.
constexpr std::array tileWidths = {32, 64, 96, 128, 192, 256};
/// With fewer stages, the tensor cores would wait for every load.
constexpr int fewestStages = 3;
/// A band of column tiles is at least this wide, so that one wave of tiles is about square.
constexpr int64_t narrowestBand = 2048;
/// A band of the right operand may take one in this many bytes of L2. A wider band reads the left operand less often,
/// but would be evicted before its next use.
constexpr int bandCacheDivisor = 4;
/// The epilogue gets more warpgroups until it is this many times as fast as the products, but at most this many.
constexpr double epilogueHeadroom = 1.5;
constexpr int mostEpilogueWarpgroups = 3;
/// Two blocks share the loads of the right operand only from this depth and this many rows of tiles on. Below those,
/// and with the widest tile, they lose more by waiting for each other than they save. The same holds beside a shallow
/// product, which holds up each block at different times.
constexpr int64_t shallowestSharedProduct = 1024;
constexpr int64_t fewestSharedTiles = 8;
/// Beside a shallow product, the widest tile is taken unless another is estimated to be faster by this share. Narrower
/// tiles then run further behind their estimates.
constexpr double widestTileAllowance = 0.05;
/// From this depth on, a kernel has only as many blocks as its waves of tiles need. Shallower products are bound by
/// memory, and want every SM's loads.
constexpr int64_t shallowestBalancedProduct = 1024;

// Registers of a thread. The counts are multiples of 8, which is how they are allocated.
constexpr int registersBesideSums = 32;
constexpr int fewestEpilogueRegisters = 64;
constexpr int registersBesideInstruction = 26;

struct Tiling {
    TensorCoreSchedule schedule;
    double estimatedUs = 0;
};

class Tiler {
public:
    Tiler(const Scheduling& scheduling, KernelProducts products, const Program& epilogue)
        : m_scheduling(scheduling), m_target(scheduling.context.target),
          m_costs(scheduling.context, products, epilogue), m_product(m_costs.product()) {}

    std::optional<Tiling> run() const {
        const bool hasTma = m_target.arch == hopperArch && m_product.hasAlignedOperands();
        const bool usesWgmma = hasTma && m_scheduling.choose(knobs::wgmma, 1) != 0;
        const std::optional<int> wantedRows = m_scheduling.overrideOf(productRowsKnob);
        const std::optional<int> wantedColumns = m_scheduling.overrideOf(productColumnsKnob);
        // An override that cannot be had loses to every other shape. The caller then reports that it was not taken.
        const auto rankOf = [&](const Tiling& tiling) {
            const TensorCoreSchedule& schedule = tiling.schedule;
            const bool isFavoured = schedule.shallow && schedule.tileColumns == tileWidths.back();
            return std::tuple(wantedColumns.value_or(schedule.tileColumns) != schedule.tileColumns,
                              wantedRows.value_or(schedule.tileRows) != schedule.tileRows,
                              tiling.estimatedUs * (isFavoured ? 1 - widestTileAllowance : 1));
        };
        std::optional<Tiling> best;
        for (const int rows : {2 * warpgroupRows, warpgroupRows}) {
            for (const int columns : tileWidths) {
                const TensorCoreSchedule shape{.product = m_product,
                                               .shallow = m_costs.shallow(),
                                               .usesWgmma = usesWgmma,
                                               .tileRows = rows,
                                               .tileColumns = columns};
                const std::optional<TensorCoreSchedule> schedule = usesWgmma ? withRoles(shape) : withWarps(shape);
                if (!schedule)
                    continue;
                const KernelDemand demand = m_costs.demandOf(*schedule);
                const KernelSetting setting{.leftBytes = bytesLeftInCache(m_target, demand.storedBytes)};
                const Tiling tiling{*schedule, estimateKernel(m_target, demand, setting).us};
                if (!best || rankOf(tiling) < rankOf(*best))
                    best = tiling;
            }
        }
        return best;
    }

private:
    int64_t chosen(const Knob& knob, int64_t byDefault) const {
        return m_scheduling.overrideOf(knob).value_or(byDefault);
    }

    /// A finished tile's rows are padded by one vector, which spreads them over the banks.
    static int64_t finishedTileBytes(const TensorCoreSchedule& schedule) {
        return int64_t{schedule.tileRows} * (schedule.tileColumns + maxLanes) * matrixElementBytes;
    }

    static int64_t stageBytes(const TensorCoreSchedule& schedule) {
        return int64_t{schedule.tileRows + schedule.tileColumns} * schedule.stageDepth() * matrixElementBytes;
    }

    /// Fills in the order and the number of the tiles. Returns false if there are too many to number.
    bool coverWithTiles(TensorCoreSchedule& schedule) const {
        const int64_t across = ceilDiv(m_product.columns(), schedule.tileColumns);
        const int64_t down = roundUp(ceilDiv(m_product.rows(), schedule.tileRows), schedule.cluster);
        const int64_t cachedColumns = m_target.cacheBytes / bandCacheDivisor / (m_product.depth * matrixElementBytes);
        const int64_t bands = ceilDiv(m_product.columns(), std::max(cachedColumns, narrowestBand));
        schedule.bandTiles = ceilDiv(across, bands);
        schedule.tiles = m_product.batches * down * across;
        const int aheadByDefault =
            m_costs.streamedBytes() == 0 ? 1 : epilogueBytesAhead / maxLanes / m_costs.streamedBytes();
        schedule.rowsAhead =
            static_cast<int>(chosen(rowsAheadKnob, std::max(aheadByDefault >> m_scheduling.options.spills, 1)));
        constexpr int64_t mostIndices = std::numeric_limits<int32_t>::max() / 2;
        return std::max({schedule.tiles, m_product.rows(), m_product.columns(), m_product.depth}) <= mostIndices;
    }

    /// With `mma.sync`, a block takes one tile, and all its warps load, multiply and then run the epilogue.
    std::optional<TensorCoreSchedule> withWarps(TensorCoreSchedule schedule) const {
        constexpr int widestWarpTile = 128; // resources/device/product_mma.cuh takes this width, and half of it.
        if (schedule.tileColumns != widestWarpTile / 2 && schedule.tileColumns != widestWarpTile)
            return std::nullopt;
        constexpr int residentBlocks = 2; // One block's epilogue then overlaps the other's products.
        constexpr int residentRegisters = 128;
        schedule.threads = schedule.epilogueThreads = 2 * schedule.tileRows;
        schedule.stages = static_cast<int>(chosen(stagesKnob, fewestStages));
        schedule.sharedBytes = std::max(schedule.stages * stageBytes(schedule), finishedTileBytes(schedule));
        schedule.registers = m_scheduling.options.spills > 0 ? maxRegistersPerThread : residentRegisters;
        if (!coverWithTiles(schedule) || schedule.sharedBytes * residentBlocks > m_target.sharedPerSm)
            return std::nullopt;
        schedule.blocks = schedule.tiles;
        return schedule;
    }

    /// With `wgmma`, each SM has one block that loops over tiles, and each of its warpgroups has one role.
    std::optional<TensorCoreSchedule> withRoles(TensorCoreSchedule schedule) const {
        if (m_product.right.isTransposed && schedule.tileColumns % schedule.stageDepth() != 0)
            return std::nullopt;
        const bool sharesOperands = m_product.depth >= shallowestSharedProduct &&
                                    m_product.rows() >= fewestSharedTiles * schedule.tileRows &&
                                    schedule.tileColumns < tileWidths.back() && !schedule.shallow;
        schedule.cluster = static_cast<int>(std::min<int64_t>(
            chosen(clusterKnob, sharesOperands ? 2 : 1), std::min(m_target.largestCluster, m_target.multiprocessors)));
        if (!coverWithTiles(schedule) || !divideSharedMemory(schedule) || !divideRegisters(schedule))
            return std::nullopt;
        schedule.blocks =
            std::min<int64_t>(schedule.tiles, m_target.multiprocessors / schedule.cluster * schedule.cluster);
        if (const int64_t waves = ceilDiv(schedule.tiles, schedule.blocks);
            m_product.depth >= shallowestBalancedProduct)
            schedule.blocks = roundUp(ceilDiv(schedule.tiles, waves), schedule.cluster);
        return schedule;
    }

    /// A second slot for finished tiles keeps the epilogue busy where it is the slower side. Stages take the rest.
    bool divideSharedMemory(TensorCoreSchedule& schedule) const {
        constexpr int64_t bytesForMbarriers = 256;
        const auto stagesBeside = [&](int64_t slots) {
            return (m_target.sharedPerBlock - bytesForMbarriers - slots * finishedTileBytes(schedule)) /
                   stageBytes(schedule);
        };
        const bool isEpilogueSlower =
            2 * m_costs.epilogueCycles(schedule, 2 * warpgroupThreads) > m_costs.productCycles(schedule);
        schedule.tileSlots =
            static_cast<int>(chosen(tileSlotsKnob, isEpilogueSlower && stagesBeside(2) >= fewestStages ? 2 : 1));
        const int64_t mostStages = std::min(stagesBeside(schedule.tileSlots), stagesKnob.max);
        schedule.stages = static_cast<int>(std::min(chosen(stagesKnob, mostStages), mostStages));
        schedule.sharedBytes = schedule.stages * stageBytes(schedule) +
                               schedule.tileSlots * finishedTileBytes(schedule) + bytesForMbarriers;
        return mostStages >= fewestStages;
    }

    /// Takes as many warpgroups for the epilogue as it needs and as there are registers for. The block starts with an
    /// equal share for each thread, and moves registers between the roles if that is too few for the sums.
    bool divideRegisters(TensorCoreSchedule& schedule) const {
        const int multiplying = schedule.tileRows / warpgroupRows;
        const int forSums = schedule.tileColumns / 2 + registersBesideSums;
        int wanted = 1;
        while (wanted < mostEpilogueWarpgroups &&
               epilogueHeadroom * m_costs.epilogueCycles(schedule, wanted * warpgroupThreads) >
                   m_costs.productCycles(schedule))
            ++wanted;
        wanted = static_cast<int>(chosen(epilogueWarpgroupsKnob, std::max(wanted - m_scheduling.options.spills, 1)));
        for (int finishing = wanted; finishing > 0; --finishing) {
            const int warpgroups = multiplying + finishing + 1;
            schedule.threads = warpgroups * warpgroupThreads;
            schedule.epilogueThreads = finishing * warpgroupThreads;
            schedule.registers = m_target.registersPerSm / schedule.threads / registerStep * registerStep;
            const int left = warpgroups * schedule.registers - loaderRegisters - multiplying * forSums;
            const int forEpilogue = std::min(left / finishing, maxRegistersPerThread) / registerStep * registerStep;
            if (forSums <= schedule.registers)
                return true;
            // ptxas wants each instruction to fit into the registers that the block starts with.
            const int parts = schedule.tileColumns / 2 + registersBesideInstruction <= schedule.registers ? 1 : 2;
            const int partColumns = schedule.tileColumns / parts;
            const bool partsFit =
                partColumns / 2 + registersBesideInstruction <= schedule.registers &&
                partColumns % (m_product.right.isTransposed ? schedule.stageDepth() : tileWidths.front()) == 0;
            if (forEpilogue >= fewestEpilogueRegisters && partsFit) {
                schedule.parts = parts;
                schedule.roleRegisters = {loaderRegisters, forSums, forEpilogue};
                return true;
            }
        }
        return false;
    }

    const Scheduling& m_scheduling;
    const Target& m_target;
    const TileCosts m_costs;
    const MatrixProduct& m_product;
};

} // namespace

ScheduleFields TensorCoreSchedule::fields(const Program&) const {
    ScheduleFields fields = {{productRowsKnob.name, tileRows},
                             {productColumnsKnob.name, tileColumns},
                             {stagesKnob.name, stages},
                             {rowsAheadKnob.name, rowsAhead},
                             {"depth", product.depth}};
    if (usesWgmma)
        fields.insert({{tileSlotsKnob.name, tileSlots},
                       {clusterKnob.name, cluster},
                       {epilogueWarpgroupsKnob.name, epilogueThreads / warpgroupThreads}});
    return fields;
}

std::optional<double> tensorCoreUs(const Context& context, KernelProducts products, const Program& epilogue) {
    ScheduledProgram unused;
    const ScheduleOptions options;
    const Scheduling scheduling{context, options, limitsAfter(0), unused};
    const std::optional<Tiling> tiling = Tiler(scheduling, products, epilogue).run();
    return tiling ? std::optional(tiling->estimatedUs) : std::nullopt;
}

ScheduledProgram scheduleTensorCoreProduct(const Context& context, KernelProducts products, Program epilogue,
                                           const ScheduleOptions& options) {
    ScheduledProgram result{.program = std::move(epilogue), .scheduler = "tensor core"};
    result.footprint = footprintOf(context, result.program);
    result.along = vectorise(context, result.program, {.width = maxLanes});
    const Scheduling scheduling{context, options, limitsAfter(0), result};
    const std::optional<Tiling> tiling = Tiler(scheduling, products, result.program).run();
    ensure(tiling.has_value(), "a tile that fits the GPU");
    const TensorCoreSchedule& schedule = tiling->schedule;
    result.schedule = schedule;
    result.why = fmt::format(
        schedule.usesWgmma
            ? fmt::runtime("TMA loads the operands, and wgmma multiplies them in tiles of {} × {}. Other warps run the "
                           "epilogue on each finished tile while the next is multiplied.")
            : fmt::runtime("Each block multiplies a tile of {} × {} with mma.sync, and then runs the epilogue on it."),
        schedule.tileRows, schedule.tileColumns);
    if (schedule.shallow)
        result.why += fmt::format(" The epilogue computes {} for itself with mma.sync, since it has only {} terms.",
                                  mention(context.graph, products.shallow), schedule.shallow->depth);
    return result;
}

} // namespace fuselens
