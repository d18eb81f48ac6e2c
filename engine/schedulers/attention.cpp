#include "engine/schedulers/attention.h"

#include "engine/ir/attention.h"
#include "engine/ir/tensor_cores.h"
#include "engine/schedulers/attention_cost.h"
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fuselens {
namespace {

/// Beside its tiles, a thread needs about this many registers for addresses and the softmax's state.
constexpr int attentionSpareRegisters = 32;
constexpr int philoxRegisters = 24;
/// The streamed tensors of a section take at most one in this many bytes of L2. A larger section evens out the blocks'
/// work better, but its tiles would be evicted before their next use.
constexpr int64_t sectionCacheDivisor = 3;

/// A block that shares its span takes at least this many columns, which outweigh the exchange of its sums.
constexpr int64_t minSharedSpanColumns = 256;
/// The last block reads the sums of all that share a span, one after another.
constexpr int maxColumnBlocks = 32;
/// Only the kernel with `mma.sync` shares spans. From this many blocks for each span on, that outweighs `wgmma`.
constexpr int minBlocksForWarps = 4;
/// A scan of the mask costs a launch, which from this many scores on is under a tenth of the time.
constexpr int64_t minScannedScores = int64_t{1} << 25;
/// Each tensor that is loaded in vectors holds a quarter as many registers as a tile has columns.
constexpr size_t maxVectorLoads = 2;
/// A tensor that varies only along the columns takes one register of a thread for this many columns of a tile.
constexpr int columnsPerColumnRegister = 8;

// These are the widths of a tile of scores, in columns. A wider tile has fewer barriers and rescalings for each score,
// and takes more registers and shared memory. Loads in vectors and `wgmma` need at least the narrow one.
constexpr int narrowColumns = 32;
constexpr int mediumColumns = 64;
constexpr int wideColumns = 128;
constexpr int widestColumns = 256;
/// With `mma.sync`, a block has this many warps where that still gives each SM two blocks, and half as many otherwise.
constexpr int manyAttentionWarps = 8;
/// Its tile is narrowed to keep the estimated registers below this, which leaves room for the estimate's error.
constexpr int wantedWarpRegisters = 192;
/// More stages hide more latency, and take shared memory. A wide tile lasts long enough to need fewer.
constexpr int stagesOfNarrowTiles = 6;
constexpr int stagesOfWideTiles = 4;

const Knob scanMaskKnob{"scan_mask", 0, 1};
const Knob attentionWarpsKnob{"warps", 1, 8};
const Knob attentionWarpgroupsKnob{"warpgroups", 1, 4};
const Knob overlapKnob{"overlap", 0, 1};
const Knob attentionStagesKnob{"stages", 2, 6};

std::vector<NodeId> matricesOfAttention(const AttentionWork& work) {
    std::vector<NodeId> matrices = work.streamed;
    for (const AttentionWork::Scores& scores : work.scores)
        matrices.push_back(scores.resident);
    return matrices;
}

class AttentionScheduler {
public:
    AttentionScheduler(const Scheduling& scheduling, const AttentionWork& work)
        : m_scheduling(scheduling), m_context(scheduling.context), m_target(m_context.target), m_work(work),
          m_space(work.program.space) {}

    AttentionSchedule run() {
        // Shorter matrices leave most of a warpgroup's tile empty, and are bound by memory anyway.
        const bool suitsWgmma =
            m_space.rows > warpgroupRows && m_space.columns > warpgroupRows &&
            columnBlocksFor(m_space.groups * ceilDiv(m_space.rows, warpgroupRows)) < minBlocksForWarps;
        m_schedule.vectorLoads = findVectorLoads();
        if (canUseWgmma() && m_scheduling.choose(knobs::wgmma, suitsWgmma) == 1)
            fitWarpgroups();
        else
            fitWarps();
        if (m_schedule.tileColumns < narrowColumns)
            m_schedule.vectorLoads.clear();
        findSpans();
        considerStoredMask();
        const int64_t items = m_space.groups * std::ssize(m_schedule.rowTiles);
        if (!m_schedule.usesWgmma && m_space.columns > m_schedule.tileColumns)
            m_schedule.columnBlocks =
                m_scheduling.choose({"column_blocks", 1, maxColumnBlocks}, columnBlocksFor(items));
        m_schedule.blocks =
            m_schedule.usesWgmma ? std::min<int64_t>(items, m_target.multiprocessors) : items * m_schedule.columnBlocks;
        if (!m_schedule.hasEqualSpans())
            m_schedule.sectionGroups = groupsThatFitCache();
        return m_schedule;
    }

private:
    /// Blocks share spans until there are two for each SM.
    int64_t columnBlocksFor(int64_t items) const {
        const int64_t wanted = std::min(2 * m_target.multiprocessors / items, m_space.columns / minSharedSpanColumns);
        return std::clamp<int64_t>(wanted, 1, maxColumnBlocks);
    }

    std::vector<ValueId> findVectorLoads() const {
        std::vector<ValueId> loads;
        for (ValueId id = 0; id < std::ssize(m_work.program.values) && loads.size() < maxVectorLoads; ++id) {
            const Value& value = m_work.program[id];
            if (value.kind == Value::Kind::Load && isSixteenBitFloat(value.type) &&
                value.dependence == (onRow | onColumn) &&
                m_context.layouts[value.node].alignment == widestAccessBytes &&
                runsInAlignedGroups(m_context, m_space, value.index, true, alignedRunElements))
                loads.push_back(id);
        }
        return loads;
    }

    void considerStoredMask() {
        std::optional<StoredMask> mask = findStoredMask(m_context, m_work);
        const bool isWorthIt = m_space.elements() >= minScannedScores && m_space.columns > 2 * m_schedule.tileColumns;
        if (!mask || m_scheduling.choose(scanMaskKnob, isWorthIt) == 0)
            return;
        m_schedule.interiorConditions.clear();
        for (const MaskTerm& term : mask->terms)
            if (term.boundsInterior)
                m_schedule.interiorConditions[term.value] = term.keptWhen;
        m_schedule.storedMask = std::move(mask);
    }

    int64_t widthOf(const AttentionSchedule& schedule, NodeId id) const {
        return schedule.tileWidthOf(m_context.graph[id].shape.back());
    }

    int64_t sharedBytesOf(const AttentionSchedule& schedule) const {
        int64_t elements = 0;
        for (const AttentionWork::Scores& scores : m_work.scores)
            elements += widthOf(schedule, scores.resident) * schedule.tileRows * schedule.residentStages;
        for (const NodeId id : m_work.streamed)
            elements += widthOf(schedule, id) * schedule.tileColumns * schedule.stages;
        return elements * matrixElementBytes + attentionSharedOverhead;
    }

    bool fitsShared(const AttentionSchedule& schedule) const {
        return sharedBytesOf(schedule) <= m_target.sharedPerBlock;
    }

    /// An estimate for one thread. Narrowed weights take the place of their scores, unless the next scores overlap
    /// them.
    int64_t registersOf(const AttentionSchedule& schedule) const {
        int64_t registers = attentionSpareRegisters + std::ssize(m_work.scores) * schedule.tileColumns / 2 +
                            std::ssize(schedule.vectorLoads) * schedule.tileColumns / 4;
        for (const Value& value : m_work.program.values) {
            if (value.kind == Value::Kind::Load && value.dependence == onColumn)
                registers += schedule.tileColumns / columnsPerColumnRegister;
            if (value.kind == Value::Kind::Random && value.dependence != 0)
                registers += philoxRegisters;
        }
        for (const AttentionWork::Result& result : m_work.results)
            registers += widthOf(schedule, result.node) / 2 + (schedule.overlaps ? schedule.tileColumns / 4 : 0);
        return registers;
    }

    bool canUseWgmma() const {
        const auto isMapped = [&](NodeId id) { return mappedTensorOf(m_context, id).has_value(); };
        return m_target.arch == hopperArch && std::ranges::all_of(matricesOfAttention(m_work), isMapped) &&
               fitsShared({.usesWgmma = true, .tileRows = warpgroupRows, .tileColumns = narrowColumns, .stages = 2});
    }

    static int halve(int value) { return value / 2; }

    /// Lowers `field` from `most`, in steps that `next` takes, until `fits` holds or it reaches `least`.
    template <class Next, class Fits>
    static void lowerUntilFits(int& field, int most, int least, Next next, Fits fits) {
        for (field = std::max(most, least); field > least && !fits();)
            field = next(field);
    }

    /// The widest tile that the columns fill, halved for each time that the kernel has spilled registers.
    int widestTile(int widest) const {
        return static_cast<int>(std::min<int64_t>(widest, nextPowerOfTwo(m_space.columns))) >>
               m_scheduling.options.spills;
    }

    void fitWarps() {
        AttentionSchedule& s = m_schedule;
        // Two resident blocks let one multiply while the other waits at its barrier.
        const auto fitsTwice = [&] { return 2 * sharedBytesOf(s) < m_target.sharedPerBlock; };
        const auto fits = [&] { return fitsShared(s); };
        const int64_t largeBlocks = m_space.groups * ceilDiv(m_space.rows, int64_t{manyAttentionWarps} * fragmentSide);
        const int64_t warps = std::min<int64_t>(ceilDiv(m_space.rows, fragmentSide),
                                                largeBlocks >= 2 * m_target.multiprocessors ? manyAttentionWarps
                                                                                            : manyAttentionWarps / 2);
        s.tileRows = static_cast<int>(warps) * fragmentSide;
        s.stages = 2;
        lowerUntilFits(s.tileColumns, widestTile(mediumColumns),
                       std::clamp(widestTile(mediumColumns), fragmentSide, narrowColumns), halve,
                       [&] { return fitsTwice() && registersOf(s) <= wantedWarpRegisters; });
        lowerUntilFits(s.tileColumns, s.tileColumns, fragmentSide, halve, fits);
        s.tileColumns =
            m_scheduling.choose({"tile_columns", fragmentSide, wideColumns, Knob::Values::PowersOfTwo}, s.tileColumns);
        s.stages = m_space.columns <= s.tileColumns ? 1 : m_scheduling.choose(attentionStagesKnob, 2);
        lowerUntilFits(s.tileRows, s.tileRows, fragmentSide, [](int rows) { return rows - fragmentSide; }, fits);
        s.tileRows = m_scheduling.choose(attentionWarpsKnob, s.tileRows / fragmentSide) * fragmentSide;
        s.registers = m_scheduling.choose(knobs::registers, m_scheduling.limits.registerCap);
    }

    /// The relative time of one row with so many warpgroups, as measured on sm_90. More of them hide each other's
    /// arithmetic better, but have narrower tiles, which cost more where the products outweigh that arithmetic.
    double timeOfRow(int warpgroups) const {
        constexpr std::array boundByArithmetic = {1.6, 1.13, 1.05, 1.0};
        constexpr std::array boundByProducts = {1.4, 1.0, 1.05, 1.1};
        constexpr int64_t termsPerInstruction = 32;
        const bool isArithmetic =
            productTermsOf(m_context, m_work) < termsPerInstruction * instructionsPerScore(m_work);
        return (isArithmetic ? boundByArithmetic : boundByProducts).at(warpgroups - 1);
    }

    bool fitsWarpgroups(const AttentionSchedule& schedule) const {
        return fitsShared(schedule) && registersOf(schedule) <= schedule.multiplierRegisters();
    }

    /// The count that finishes soonest, once the last wave and the last rows' empty tile are paid for.
    int fastestWarpgroups() const {
        // Under a mask the short items fill the last wave.
        const std::vector<TileSpan> spans = findMaskedTiles(m_context, m_work, warpgroupRows, warpgroupRows).spans;
        const bool isEven = std::ranges::count(spans, spans[0]) == std::ssize(spans);
        int fastest = 1;
        double least = std::numeric_limits<double>::infinity();
        for (int count = 1; count <= (m_scheduling.options.spills > 0 ? 2 : attentionWarpgroupsKnob.max); ++count) {
            AttentionSchedule trial = m_schedule;
            trial.tileRows = count * warpgroupRows;
            trial.tileColumns = count > 2 ? mediumColumns : narrowColumns;
            const int64_t items = m_space.groups * ceilDiv(m_space.rows, trial.tileRows);
            const double waves = static_cast<double>(items) / m_target.multiprocessors;
            const double time = (isEven ? std::ceil(waves) : std::max(waves, 2.0)) * count * timeOfRow(count);
            if (fitsWarpgroups(trial) && time < least) {
                fastest = count;
                least = time;
            }
        }
        return fastest;
    }

    void fitWarpgroups() {
        AttentionSchedule& s = m_schedule;
        s.usesWgmma = true;
        s.stages = 2;
        const auto fits = [&] { return fitsWarpgroups(s); };
        const auto fewer = [](int value) { return value - 1; };
        s.tileRows = m_scheduling.choose(attentionWarpgroupsKnob, fastestWarpgroups()) * warpgroupRows;
        lowerUntilFits(s.tileColumns, widestTile(wideColumns), narrowColumns, halve, fits);
        // With two warpgroups or fewer, overlap is worth more than the widest tile.
        s.overlaps = true;
        if (s.warpgroups() <= 2 && s.tileColumns == wideColumns && m_scheduling.options.spills == 0 && !fits())
            s.tileColumns = mediumColumns;
        s.tileColumns = m_scheduling.choose({"tile_columns", narrowColumns, widestColumns, Knob::Values::PowersOfTwo},
                                            s.tileColumns);
        s.overlaps = m_scheduling.choose(overlapKnob, fits() && m_scheduling.options.spills == 0) == 1;
        lowerUntilFits(s.residentStages, 2, 1, fewer, [&] { return fitsShared(s); });
        lowerUntilFits(s.stages, s.tileColumns > mediumColumns ? stagesOfWideTiles : stagesOfNarrowTiles, 2, fewer,
                       [&] { return fitsShared(s); });
        s.stages = m_scheduling.choose(attentionStagesKnob, s.stages);
        lowerUntilFits(s.residentStages, 2, 1, fewer, [&] { return fitsShared(s); });
        s.registers = maxRegistersPerThread;
    }

    void findSpans() {
        AttentionSchedule& s = m_schedule;
        const int parts = s.usesWgmma ? s.warpgroups() : 1;
        TileMask mask = findMaskedTiles(m_context, m_work, s.tileRows / parts, s.tileColumns);
        s.interiorConditions = std::move(mask.interiorConditions);
        for (int64_t first = 0; first < std::ssize(mask.spans); first += parts) {
            AttentionSchedule::RowTile tile{.number = first / parts, .span = mask.spans[first]};
            for (int64_t part = first; part < first + parts && s.usesWgmma; ++part) {
                // A warpgroup beyond the last row takes one tile, like any other, and stores nothing.
                const TileSpan own =
                    part < std::ssize(mask.spans) ? mask.spans[part] : TileSpan{tile.span.first, tile.span.first + 1};
                tile.warpgroupSpans.push_back(own);
                tile.span.first = std::min(tile.span.first, own.first);
                tile.span.end = std::max(tile.span.end, own.end);
            }
            s.rowTiles.push_back(std::move(tile));
        }
        std::ranges::stable_sort(s.rowTiles, std::greater<>(), [](const AttentionSchedule::RowTile& tile) {
            return tile.span.end - tile.span.first;
        });
    }

    int64_t groupsThatFitCache() const {
        int64_t bytes = 0;
        for (const NodeId id : m_work.streamed)
            bytes += m_space.columns * m_context.graph[id].shape.back() * matrixElementBytes;
        const int64_t most = std::max<int64_t>(m_target.cacheBytes / sectionCacheDivisor / bytes, 1);
        return ceilDiv(m_space.groups, ceilDiv(m_space.groups, most));
    }

    const Scheduling& m_scheduling;
    const Context& m_context;
    const Target& m_target;
    const AttentionWork& m_work;
    const IterationSpace& m_space;
    AttentionSchedule m_schedule;
};

std::string reasonForAttention(const AttentionWork& work, const AttentionSchedule& schedule) {
    std::string why = fmt::format(
        "Each block keeps {} rows on chip and streams the other matrices past them, {} rows at a time, so the scores "
        "never reach memory. {} {}",
        schedule.tileRows, schedule.tileColumns,
        work.hasSoftmax() ? "The softmax is online." : "It computes the scores again, and needs no atomics.",
        schedule.usesWgmma ? "TMA loads the tiles, and wgmma multiplies them." : "The products use mma.sync.");
    int64_t visited = 0;
    for (const AttentionSchedule::RowTile& tile : schedule.rowTiles)
        visited += tile.span.end - tile.span.first;
    const int64_t all = std::ssize(schedule.rowTiles) * ceilDiv(work.program.space.columns, schedule.tileColumns);
    if (visited < all)
        why += fmt::format(" Of each matrix's {} tiles, {} are wholly masked and are skipped.", all, all - visited);
    if (schedule.storedMask)
        why += " A small kernel first finds the tiles that the mask in memory hides, so that those are skipped.";
    if (schedule.columnBlocks > 1)
        why += fmt::format(" The rows are too few to fill the GPU, so {} blocks share each tile of them.",
                           schedule.columnBlocks);
    return why;
}

} // namespace

int AttentionSchedule::multiplyingThreads() const {
    return tileRows / fragmentSide * warpThreads;
}

int AttentionSchedule::warpgroups() const {
    return tileRows / warpgroupRows;
}

int AttentionSchedule::spansPerRowTile() const {
    return usesWgmma ? 1 + warpgroups() : 1;
}

int AttentionSchedule::multiplierRegisters() const {
    // A block starts with an equal share for each thread, and the loader hands over what it can spare.
    constexpr int64_t registersPerLane = 512;
    constexpr int64_t mostRegisters = 240;
    const int64_t pool = roundDown(registersPerLane / (warpgroups() + 1), registerStep) * (warpgroups() + 1);
    return static_cast<int>(
        std::min<int64_t>(roundDown((pool - loaderRegisters) / warpgroups(), registerStep), mostRegisters));
}

int64_t AttentionSchedule::tileWidthOf(int64_t width) const {
    return roundUp(width, !usesWgmma ? fragmentSide : width <= wideColumns ? narrowColumns : mediumColumns);
}

bool AttentionSchedule::hasEqualSpans() const {
    const auto isLikeFirst = [&](const TileSpan& span) { return span == rowTiles[0].span; };
    return !storedMask && std::ranges::all_of(rowTiles, [&](const RowTile& tile) {
        return isLikeFirst(tile.span) && std::ranges::all_of(tile.warpgroupSpans, isLikeFirst);
    });
}

bool AttentionSchedule::hasInteriorTiles() const {
    const auto hasSome = [](const TileSpan& span) { return span.firstInterior < span.endInterior; };
    return storedMask || std::ranges::any_of(rowTiles, [&](const RowTile& tile) {
               return hasSome(tile.span) || std::ranges::any_of(tile.warpgroupSpans, hasSome);
           });
}

LaunchShape AttentionSchedule::launch() const {
    return {blocks, multiplyingThreads() + (usesWgmma ? warpgroupThreads : 0), 1, registers};
}

AttentionSchedule scheduleAttention(const Context& context, const AttentionWork& work, const ScheduleOptions& options,
                                    SegmentReport& segment) {
    ScheduledProgram choices;
    AttentionSchedule schedule =
        AttentionScheduler({context, options, limitsAfter(options.spills), choices}, work).run();

    const IterationSpace& space = work.program.space;
    ScheduleFields fields = {{"groups", space.groups},
                             {"rows", space.rows},
                             {"columns", space.columns},
                             {"threads", schedule.launch().threads},
                             {"tile_rows", schedule.tileRows}};
    fields.merge(choices.knobValues);
    for (const auto& [name, value] : fields)
        if (value != 0)
            segment.schedule[name] = std::to_string(value);
    segment.knobs = std::move(choices.knobs);
    segment.scheduler = "attention";
    segment.why = reasonForAttention(work, schedule);
    segment.cost.flops = attentionFlops(context, work);
    segment.cost.estimatedUs = attentionArithmeticUs(context, work, schedule);
    return schedule;
}

bool runsInAlignedGroups(const Context& context, const IterationSpace& space, Index index, bool isAlongRow, int group) {
    IndexAlgebra& algebra = context.algebra;
    const Index start = algebra.add(index, isAlongRow ? space.column : space.row, -1);
    return !(algebra[start].dependence & (isAlongRow ? onColumn : onRow)) && algebra.commonFactor(start) % group == 0 &&
           (isAlongRow ? space.columns : space.rows) % group == 0;
}

int64_t bytesReadByAttention(const Context& context, const AttentionWork& work, NodeId tensor) {
    int64_t bytes = 0;
    for (const NodeId view : matricesOfAttention(work))
        if (const Layout& layout = context.layouts[view]; layout.base == tensor)
            bytes += elementCount(distinctShape(context.graph[view].shape, layout.viewStrides)) * matrixElementBytes;
    return bytes > 0 ? bytes : tensorBytes(context, tensor);
}

Axes mappedBatchAxesOf(const Context& context, NodeId matrices) {
    const Shape distinct = distinctShape(context.graph[matrices].shape, context.layouts[matrices].viewStrides);
    Axes axes = identityAxes(distinct.size() - 2);
    std::erase_if(axes, [&](int axis) { return distinct[axis] == 1; });
    return axes;
}

std::optional<TensorRef> mappedTensorOf(const Context& context, NodeId matrices) {
    constexpr size_t mostMappedAxes = 5;
    const Node& node = context.graph[matrices];
    const Layout& layout = context.layouts[matrices];
    Axes axes = mappedBatchAxesOf(context, matrices);
    const int rank = static_cast<int>(node.shape.size());
    axes.insert(axes.end(), {rank - 2, rank - 1});
    TensorRef tensor{.type = node.type, .offset = layout.viewOffset};
    for (const int axis : axes) {
        tensor.sizes.push_back(node.shape[axis]);
        tensor.strides.push_back(node.shape[axis] == 1 ? node.shape.back() : layout.viewStrides[axis]);
    }
    const bool fits = axes.size() <= mostMappedAxes && matrixRows(tensor.strides) > 0 &&
                      std::ranges::max(tensor.sizes) <= std::numeric_limits<int32_t>::max() / 2;
    return fits ? std::optional(tensor) : std::nullopt;
}

} // namespace fuselens
