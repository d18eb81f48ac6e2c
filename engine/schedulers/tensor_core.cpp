#include "engine/schedulers/tensor_core.h"

#include "engine/lowering/epilogue.h"
#include "engine/platform/error.h"
#include "engine/schedulers/attention.h"
#include "engine/schedulers/cost_model.h"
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
constexpr int elementBytes = 2;
/// With fewer stages, the tensor cores would wait for every load.
constexpr int fewestStages = 3;
/// A band of column tiles is at least this wide, so that one wave of tiles is about square.
constexpr int64_t narrowestBand = 2048;
/// A thread of the epilogue loads this many bytes of other tensors before it waits. More would cost it registers.
constexpr int epilogueBytesAhead = 64;

// Registers of a thread. The counts are multiples of 8, which is how they are allocated.
constexpr int loaderRegisters = 24;
constexpr int registersBesideSums = 32;
constexpr int fewestEpilogueRegisters = 64;
constexpr int registersBesideInstruction = 26;

// The estimate, in cycles of one SM. It is fitted to an H100.
constexpr double smCyclesPerUs = 1750;
constexpr double lanesPerSm = 128;
constexpr double wgmmaShareOfPeak = 0.92;
constexpr double mmaShareOfPeak = 0.7;
/// `mma.sync` gets no more than this from the wider tensor cores of sm_90 and later.
constexpr double mostMmaFlopsPerCycle = 2048;
constexpr double operandBytesPerCycle = 48;
/// Operands whose runs are not aligned are loaded element by element, this many times slower.
constexpr double unalignedSlowdown = 8;
/// The tensor cores stand still while a tile is rounded and stored: for this long, and this much more for each column.
constexpr double handOverCycles = 300;
constexpr double handOverCyclesPerColumn = 2.5;
/// Beside the epilogue's own instructions, an element takes this many to be rounded, moved and addressed.
constexpr double instructionsPerElement = 4;
/// A warp waits this long for what it loads from memory.
constexpr double loadLatencyCycles = 1200;
/// The first tile's operands take this long to arrive, and the last tile's results to leave.
constexpr double rampUs = 2;

/// What the epilogue asks for, apart from the product's own element.
struct EpilogueCost {
    double instructions = 0; ///< Per element.
    int streamedBytes = 0;   ///< Per element.
    int64_t bytes = 0;
};

EpilogueCost epilogueCostOf(const Context& context, const MatrixProduct& product, const Program& epilogue) {
    const Footprint footprint = footprintOf(context, epilogue);
    EpilogueCost cost{.instructions = footprint.operations / double(epilogue.space.elements()) + instructionsPerElement,
                      .bytes = footprint.bytes - tensorBytes(context, product.node)};
    for (const ValueId id : footprint.streamed)
        cost.streamedBytes += isProductElement(epilogue[id], product.node) ? 0 : bytesOf(epilogue[id].type);
    return cost;
}

class Tiler {
public:
    Tiler(const Scheduling& scheduling, const MatrixProduct& product, const Program& epilogue)
        : m_scheduling(scheduling), m_target(scheduling.context.target), m_product(product),
          m_epilogue(epilogueCostOf(scheduling.context, product, epilogue)) {}

    std::optional<TensorCoreSchedule> run() const {
        const bool hasTma = m_target.arch == hopperArch && hasAlignedOperands();
        const bool usesWgmma = hasTma && m_scheduling.choose(knobs::wgmma, 1) != 0;
        const std::optional<int> wantedRows = m_scheduling.overrideOf(productRowsKnob);
        const std::optional<int> wantedColumns = m_scheduling.overrideOf(productColumnsKnob);
        // An override that cannot be had loses to every other shape. The caller then reports that it was not taken.
        const auto rankOf = [&](const TensorCoreSchedule& schedule) {
            return std::tuple(wantedColumns.value_or(schedule.tileColumns) != schedule.tileColumns,
                              wantedRows.value_or(schedule.tileRows) != schedule.tileRows, schedule.estimatedUs);
        };
        std::optional<TensorCoreSchedule> best;
        for (const int rows : {128, 64}) {
            for (const int columns : tileWidths) {
                const TensorCoreSchedule shape{
                    .product = m_product, .usesWgmma = usesWgmma, .tileRows = rows, .tileColumns = columns};
                const std::optional<TensorCoreSchedule> schedule = usesWgmma ? withRoles(shape) : withWarps(shape);
                if (schedule && (!best || rankOf(*schedule) < rankOf(*best)))
                    best = schedule;
            }
        }
        return best;
    }

private:
    bool hasAlignedOperands() const { return m_product.left.hasAlignedRuns() && m_product.right.hasAlignedRuns(); }

    int64_t chosen(const Knob& knob, int64_t byDefault) const {
        return m_scheduling.overrideOf(knob).value_or(byDefault);
    }

    /// A finished tile's rows are padded by one vector, which spreads them over the banks.
    static int64_t finishedTileBytes(const TensorCoreSchedule& schedule) {
        return int64_t{schedule.tileRows} * (schedule.tileColumns + maxLanes) * elementBytes;
    }

    static int64_t stageBytes(const TensorCoreSchedule& schedule) {
        return int64_t{schedule.tileRows + schedule.tileColumns} * schedule.stageDepth() * elementBytes;
    }

    /// Fills in the order and the number of the tiles. Returns false if there are too many to number.
    bool coverWithTiles(TensorCoreSchedule& schedule) const {
        const int64_t across = ceilDiv(m_product.columns(), schedule.tileColumns);
        const int64_t down = roundUp(ceilDiv(m_product.rows(), schedule.tileRows), schedule.cluster);
        const int64_t cachedColumns = m_target.cacheBytes / 4 / (m_product.depth * elementBytes);
        const int64_t bands = ceilDiv(m_product.columns(), std::max(cachedColumns, narrowestBand));
        schedule.bandTiles = ceilDiv(across, bands);
        schedule.tiles = m_product.batches * down * across;
        const int aheadByDefault =
            m_epilogue.streamedBytes == 0 ? 1 : epilogueBytesAhead / maxLanes / m_epilogue.streamedBytes;
        schedule.rowsAhead =
            static_cast<int>(chosen(rowsAheadKnob, std::max(aheadByDefault >> m_scheduling.options.spills, 1)));
        constexpr int64_t mostIndices = std::numeric_limits<int32_t>::max() / 2;
        return std::max({schedule.tiles, m_product.rows(), m_product.columns(), m_product.depth}) <= mostIndices;
    }

    /// With `mma.sync`, a block takes one tile, and all its warps load, multiply and then run the epilogue.
    std::optional<TensorCoreSchedule> withWarps(TensorCoreSchedule schedule) const {
        if (schedule.tileColumns != 64 && schedule.tileColumns != 128)
            return std::nullopt;
        constexpr int residentBlocks = 2; // One block's epilogue then overlaps the other's products.
        schedule.threads = schedule.epilogueThreads = 2 * schedule.tileRows;
        schedule.stages = static_cast<int>(chosen(stagesKnob, fewestStages));
        schedule.sharedBytes = std::max(schedule.stages * stageBytes(schedule), finishedTileBytes(schedule));
        schedule.registers = m_scheduling.options.spills > 0 ? maxRegistersPerThread : 128;
        if (!coverWithTiles(schedule) || schedule.sharedBytes * residentBlocks > m_target.sharedPerSm)
            return std::nullopt;
        schedule.blocks = schedule.tiles;
        schedule.estimatedUs = estimateOf(schedule);
        return schedule;
    }

    /// With `wgmma`, each SM has one block that loops over tiles, and each of its warpgroups has one role.
    std::optional<TensorCoreSchedule> withRoles(TensorCoreSchedule schedule) const {
        if (m_product.right.isTransposed && schedule.tileColumns % schedule.stageDepth() != 0)
            return std::nullopt;
        const bool sharesOperands = productCycles(schedule) > epilogueCycles(schedule, 2) &&
                                    m_product.rows() >= 8 * schedule.tileRows &&
                                    loadCycles(schedule) > productCycles(schedule) / 2;
        schedule.cluster = static_cast<int>(std::min<int64_t>(
            chosen(clusterKnob, sharesOperands ? 2 : 1), std::min(m_target.largestCluster, m_target.multiprocessors)));
        if (!coverWithTiles(schedule) || !divideSharedMemory(schedule) || !divideRegisters(schedule))
            return std::nullopt;
        schedule.blocks =
            std::min<int64_t>(schedule.tiles, m_target.multiprocessors / schedule.cluster * schedule.cluster);
        schedule.estimatedUs = estimateOf(schedule);
        return schedule;
    }

    /// A second slot for finished tiles keeps the epilogue busy where it is the slower side. Stages take the rest.
    bool divideSharedMemory(TensorCoreSchedule& schedule) const {
        constexpr int64_t mbarrierBytes = 256;
        const auto stagesBeside = [&](int64_t slots) {
            return (m_target.sharedPerBlock - mbarrierBytes - slots * finishedTileBytes(schedule)) /
                   stageBytes(schedule);
        };
        const bool isEpilogueSlower = 2 * epilogueCycles(schedule, 2) > productCycles(schedule);
        schedule.tileSlots =
            static_cast<int>(chosen(tileSlotsKnob, isEpilogueSlower && stagesBeside(2) >= fewestStages ? 2 : 1));
        const int64_t mostStages = std::min(stagesBeside(schedule.tileSlots), stagesKnob.max);
        schedule.stages = static_cast<int>(std::min(chosen(stagesKnob, mostStages), mostStages));
        schedule.sharedBytes =
            schedule.stages * stageBytes(schedule) + schedule.tileSlots * finishedTileBytes(schedule) + mbarrierBytes;
        return mostStages >= fewestStages;
    }

    /// Takes as many warpgroups for the epilogue as it needs and as there are registers for. The block starts with an
    /// equal share for each thread, and moves registers between the roles if that is too few for the sums.
    bool divideRegisters(TensorCoreSchedule& schedule) const {
        const int multiplying = schedule.tileRows / 64;
        const int forSums = schedule.tileColumns / 2 + registersBesideSums;
        int wanted = 1;
        while (wanted < 3 && 1.5 * epilogueCycles(schedule, wanted) > productCycles(schedule))
            ++wanted;
        wanted = static_cast<int>(chosen(epilogueWarpgroupsKnob, std::max(wanted - m_scheduling.options.spills, 1)));
        for (int finishing = wanted; finishing > 0; --finishing) {
            const int warpgroups = multiplying + finishing + 1;
            schedule.threads = warpgroups * warpgroupThreads;
            schedule.epilogueThreads = finishing * warpgroupThreads;
            schedule.registers = m_target.registersPerSm / schedule.threads / 8 * 8;
            const int left = warpgroups * schedule.registers - loaderRegisters - multiplying * forSums;
            const int forEpilogue = std::min(left / finishing, maxRegistersPerThread) / 8 * 8;
            if (forSums <= schedule.registers)
                return true;
            // ptxas wants each instruction to fit into the registers that the block starts with.
            const int parts = schedule.tileColumns / 2 + registersBesideInstruction <= schedule.registers ? 1 : 2;
            const int partColumns = schedule.tileColumns / parts;
            const bool partsFit = partColumns / 2 + registersBesideInstruction <= schedule.registers &&
                                  partColumns % (m_product.right.isTransposed ? schedule.stageDepth() : 32) == 0;
            if (forEpilogue >= fewestEpilogueRegisters && partsFit) {
                schedule.parts = parts;
                schedule.roleRegisters = {loaderRegisters, forSums, forEpilogue};
                return true;
            }
        }
        return false;
    }

    double productCycles(const TensorCoreSchedule& schedule) const {
        const double peak = tensorFlopsPerSmUs(m_target) / smCyclesPerUs;
        const double rate =
            schedule.usesWgmma ? wgmmaShareOfPeak * peak : std::min(mmaShareOfPeak * peak, mostMmaFlopsPerCycle);
        return 2.0 * schedule.tileRows * schedule.tileColumns * double(roundUp(m_product.depth, 16)) / rate;
    }

    double loadCycles(const TensorCoreSchedule& schedule) const {
        const int64_t lines = std::min<int64_t>(schedule.tileRows, m_product.rows()) +
                              std::min<int64_t>(schedule.tileColumns, m_product.columns()) / schedule.cluster;
        return double(lines * m_product.depth * elementBytes) / operandBytesPerCycle *
               (hasAlignedOperands() ? 1 : unalignedSlowdown);
    }

    /// More warps hide more of each other's latencies.
    double epilogueCycles(const TensorCoreSchedule& schedule, int warpgroups) const {
        const double elements = double(std::min<int64_t>(schedule.tileRows, m_product.rows())) * schedule.tileColumns;
        const double issuedShare = warpgroups / (warpgroups + 0.5);
        const double loadedAtOnce = warpgroups * warpgroupThreads * epilogueBytesAhead;
        return elements * (m_epilogue.instructions / (lanesPerSm * issuedShare) +
                           m_epilogue.streamedBytes / loadedAtOnce * loadLatencyCycles);
    }

    double estimateOf(const TensorCoreSchedule& schedule) const {
        const double multiplying = std::max(productCycles(schedule), loadCycles(schedule)) + handOverCycles +
                                   handOverCyclesPerColumn * schedule.tileColumns;
        const double finishing = epilogueCycles(schedule, schedule.epilogueThreads / warpgroupThreads);
        const auto [faster, slower] = std::minmax(multiplying, finishing);
        // Blocks of `mma.sync` overlap their two phases only by chance, about half of the time.
        const double perTile = slower + (schedule.usesWgmma ? 0 : faster / 2);
        const double cycles = double(ceilDiv(schedule.tiles, m_target.multiprocessors)) * perTile + faster;
        const auto bytes = double(m_product.operandElements() * elementBytes + m_epilogue.bytes);
        // Among the shapes that memory holds back alike, this prefers the one with the most time to spare.
        constexpr double tieBreak = 0.05;
        const auto [hiddenUs, boundUs] = std::minmax({cycles / smCyclesPerUs, bytes / m_target.bytesPerUs});
        return launchUs + rampUs + boundUs + tieBreak * hiddenUs;
    }

    const Scheduling& m_scheduling;
    const Target& m_target;
    const MatrixProduct& m_product;
    const EpilogueCost m_epilogue;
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

std::optional<double> tensorCoreUs(const Context& context, const MatrixProduct& product, const Program& epilogue) {
    ScheduledProgram unused;
    const ScheduleOptions options;
    const Scheduling scheduling{context, options, limitsAfterSpills[0], unused};
    const std::optional<TensorCoreSchedule> schedule = Tiler(scheduling, product, epilogue).run();
    return schedule ? std::optional(schedule->estimatedUs) : std::nullopt;
}

ScheduledProgram scheduleTensorCoreProduct(const Context& context, const MatrixProduct& product, Program epilogue,
                                           const ScheduleOptions& options) {
    ScheduledProgram result{.program = std::move(epilogue), .scheduler = "tensor core"};
    result.footprint = footprintOf(context, result.program);
    result.along = vectorise(context, result.program, {.width = maxLanes});
    const Scheduling scheduling{context, options, limitsAfterSpills[0], result};
    const std::optional<TensorCoreSchedule> schedule = Tiler(scheduling, product, result.program).run();
    ensure(schedule.has_value(), "a tile that fits the GPU");
    result.schedule = *schedule;
    result.why = fmt::format(
        schedule->usesWgmma
            ? fmt::runtime("TMA loads the operands, and wgmma multiplies them in tiles of {} × {}. Other warps run the "
                           "epilogue on each finished tile while the next is multiplied.")
            : fmt::runtime("Each block multiplies a tile of {} × {} with mma.sync, and then runs the epilogue on it."),
        schedule->tileRows, schedule->tileColumns);
    return result;
}

} // namespace fuselens
