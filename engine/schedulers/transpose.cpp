// Schedules the Programs with no reduction whose tensors mix row-major and column-major layouts. A block takes a tile.
// The element code runs along one axis, and the accesses of the other layout are staged: they pass through shared
// memory.
//
// For example, a + transpose(b) on [4096, 4096] floats has tiles of 64 × 64. A block of 256 threads reads 64 runs of b,
// 256 bytes each, into shared memory. It then reads a and writes the result in runs of 64 along the other axis.
#include "engine/schedulers/reframe.h"
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace fuselens {
namespace {

/// Runs of 64 fill whole cache lines in both layouts, and the tile leaves room for several blocks on an SM.
constexpr int64_t smallSide = 64;
/// A thread of a small tile then has 16 elements, and spreads its index arithmetic over them.
constexpr int smallTileThreads = 256;
/// Where a tile's width divides the block, a thread keeps its columns. With this many bytes of per-column operands to
/// reuse, half as many threads were then measured to be faster still.
constexpr int manyOperandBytes = 8;
/// Where runs start inside a sector, both neighbouring tiles pay for that sector, so tiles are made larger.
constexpr int64_t largeSide = 128;
/// Such threads would otherwise take so many registers that too few blocks are resident.
constexpr int halfOccupancyRegisters = 64;
/// An axis up to this long is taken whole, so that the tile is one flat run in that layout.
constexpr int64_t longestWholeSide = 96;
/// An odd axis gains more from being taken whole, so it may be longer.
constexpr int64_t longestJoinedRun = 320;
/// For that gain, up to this many bytes of each element are staged, even though the other layout has fewer.
constexpr int maxJoinedBytes = 4;
/// Each staged tensor needs a tile of its own, so beyond this many bytes of each element there is no transpose.
constexpr int maxStagedBytes = 32;

const Knob tileRowsKnob{"tile_rows", 1, 1024};
const Knob tileColumnsKnob{"tile_columns", 1, 4096};

/// In the flat run, some tensors are contiguous along a digit that has `extent` values and changes every `period`.
struct Transposition {
    int64_t period = 1;
    int64_t extent = 1;
    bool stagesFlat = false; ///< The tensors that are contiguous along the flat run are staged, rather than these.
    bool joinsRuns = false;  ///< See TileSchedule.
    /// These are the true sizes, of which `period` and `extent` are the hints.
    Size openPeriod;
    Size openExtent;

    /// This many consecutive elements are contiguous in the staged tensors, and this many in the others.
    int64_t stagedRun() const { return stagesFlat ? period : extent; }
    int64_t directRun() const { return stagesFlat ? extent : period; }
    /// A tile must suit every value of an open run, so it is shaped as for a long one.
    Transposition forTileShape() const {
        Transposition shaped = *this;
        shaped.period = openPeriod.isOpen() ? std::max(period, largeSide) : period;
        shaped.extent = openExtent.isOpen() ? std::max(extent, largeSide) : extent;
        return shaped;
    }
};

/// Returns the true size of one of the periods that `periodsOf` finds in the Program's accesses.
Size openPeriodOf(const IndexAlgebra& algebra, const Program& program, int64_t period) {
    Size found = period == program.space.columns ? program.space.sizes.columns : Size(period);
    forEachAccess(program, [&](Index offset, NodeId) {
        for (const int id : algebra.atomsOf(offset))
            if (const Atom& atom = algebra.atom(id);
                atom.numerator == program.space.column && atom.divisor.hint() == period)
                found = atom.divisor;
    });
    return found;
}

/// The digit of the flat run along which `offset` moves by one.
std::optional<Transposition> contiguousDigit(const IndexAlgebra& algebra, const IterationSpace& space, Index offset) {
    const std::vector<int64_t> periods = periodsOf(algebra, space, offset);
    for (auto period = periods.begin(), next = std::next(period); next != periods.end(); period = next++)
        if (stepOf(algebra, offset, space.column, *period) == 1 && *next % *period == 0 && space.columns % *next == 0)
            return Transposition{*period, *next / *period};
    return std::nullopt;
}

/// The largest tile, in elements of this many staged bytes, for which a block of `threads` has shared memory.
int64_t roomOf(const Target& target, int threads, int bytes) {
    constexpr int64_t bytesPerThread = 80; // This leaves room for all the threads that an SM can hold.
    const int64_t blockBytes = bytesPerThread * std::max(threads, 2 * smallTileThreads);
    return std::min(target.sharedPerBlock / 2, blockBytes) / std::max(bytes, 1);
}

/// An odd run has no aligned vectors. But if it is short, a tile can take it whole, and its runs then join up.
bool canJoin(const Target& target, int64_t run, int64_t otherRun, int bytes) {
    return run % 2 != 0 && run <= longestJoinedRun && otherRun >= smallSide &&
           run * otherRun >= smallSide * smallSide / 2 && run * smallSide / 2 <= roomOf(target, 0, bytes);
}

/// Gives the Program rows and columns such that the tensors that are not staged are contiguous along the columns.
Program inRowsAndColumns(IndexAlgebra& algebra, const Program& flat, const Transposition& digit) {
    const Size columns = digit.stagesFlat ? digit.openExtent : digit.openPeriod;
    const IterationSpace space = makeIterationSpace(algebra, flat.space.sizes.columns / columns, columns);
    Index position = algebra.add(space.column, space.row, columns);
    if (digit.stagesFlat)
        position = algebra.add(algebra.add(algebra.mod(space.row, digit.openPeriod), space.column, digit.openPeriod),
                               algebra.floorDiv(space.row, digit.openPeriod), digit.openPeriod * digit.openExtent);
    return reframed(algebra, flat, space, position);
}

/// Gives the Program a column for each matrix of the batch, and rows that follow the staged tensors' order.
Program inJoinedRuns(IndexAlgebra& algebra, const Program& flat, const Transposition& digit) {
    const int64_t area = digit.period * digit.extent;
    const IterationSpace space = makeIterationSpace(algebra, area, flat.space.sizes.columns / area);
    const Index place = digit.stagesFlat ? space.row
                                         : algebra.add(algebra.floorDiv(space.row, digit.extent),
                                                       algebra.mod(space.row, digit.extent), digit.period);
    return reframed(algebra, flat, space, algebra.add(place, space.column, area));
}

/// The rows and columns of a tile whose runs do not join.
std::pair<int64_t, int64_t> tileShape(const Transposition& digit, int64_t tileSide, int64_t area, int64_t room) {
    const int64_t run = digit.stagedRun();
    const int64_t side = area >= tileSide * tileSide / 2 ? tileSide : tileSide / 2;
    const int64_t columns = digit.directRun() <= longestWholeSide ? digit.directRun() : side;
    const int64_t rows = std::max<int64_t>(roundDown(area / columns, maxLanes), maxLanes);
    // A run that is only a little longer would leave its second tile half empty, so it is taken whole.
    if (run > rows && run <= longestWholeSide && 2 * run <= 3 * rows && run * columns <= room)
        return {run, columns};
    if (run > rows)
        return {rows, columns};
    // The staged run is short, so the tile takes it whole. It makes up its area along the columns, and then with
    // further runs, which often follow closely in memory.
    const int64_t widest = run < maxLanes / 2 ? area : largeSide;
    const int64_t wider = std::min({digit.directRun(), std::max(columns, roundDown(area / run, side)), widest});
    return {run * std::max<int64_t>(area / wider / run, 1), wider};
}

std::optional<Transposition> findTransposition(const Context& context, const Program& program) {
    const IterationSpace& space = program.space;
    // With less than a warp's work for each SM, latency is all that counts.
    if (gathers(program) || space.columns < warpThreads * int64_t{context.target.multiprocessors})
        return std::nullopt;
    std::map<std::pair<int64_t, int64_t>, int> votes;
    int flatBytes = 0;
    int otherBytes = 0;
    forEachAccess(program, [&](Index offset, NodeId node) {
        const int bytes = bytesOf(context.graph[node].type);
        const int64_t step = stepOf(context.algebra, offset, space.column);
        if (step == 0)
            return;
        (step == 1 ? flatBytes : otherBytes) += bytes;
        if (step != 1 && !staysInCache(context.algebra, space, offset))
            if (const auto digit = contiguousDigit(context.algebra, space, offset))
                votes[{digit->period, digit->extent}] += bytes;
    });
    if (votes.empty())
        return std::nullopt;
    const auto& [digit, bytes] = *std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    const Size period = openPeriodOf(context.algebra, program, digit.first);
    const Size area = openPeriodOf(context.algebra, program, digit.first * digit.second);
    const std::optional<Size> extent = exactQuotient(area, period);
    if (!extent || !exactQuotient(space.sizes.columns, area))
        return std::nullopt;
    // The layout with fewer bytes is staged, unless only the other gains by it.
    const bool flatJoins = !area.isOpen() && canJoin(context.target, digit.first, digit.second, flatBytes);
    const bool otherJoins = !area.isOpen() && canJoin(context.target, digit.second, digit.first, otherBytes);
    const bool onlyOneGains = flatJoins != otherJoins && (flatJoins ? flatBytes : otherBytes) <= maxJoinedBytes;
    const bool stagesFlat = onlyOneGains ? flatJoins : bytes > flatBytes;
    if ((stagesFlat ? flatBytes : otherBytes) > maxStagedBytes)
        return std::nullopt;
    return Transposition{digit.first, digit.second, stagesFlat, stagesFlat ? flatJoins : otherJoins, period, *extent};
}

/// A large tile pays where runs start inside a sector, and there are enough tiles to fill the GPU.
bool wantsLargeTile(const Context& context, const IterationSpace& space, const Transposition& transposition) {
    constexpr int sectorElements = 16; // A 32-byte sector holds this many 16-bit elements.
    constexpr int minLargeTilesPerSm = 4;
    const bool isRagged = transposition.directRun() % sectorElements != 0 ||
                          (transposition.stagedRun() % sectorElements != 0 && !transposition.joinsRuns);
    return isRagged && std::min(transposition.period, transposition.extent) >= largeSide &&
           space.rows * space.columns >= minLargeTilesPerSm * largeSide * largeSide * context.target.multiprocessors;
}

} // namespace

bool scheduleTranspose(const Scheduling& scheduling) {
    const Context& context = scheduling.context;
    const SpillLimits& limits = scheduling.limits;
    ScheduledProgram& result = scheduling.result;
    const auto found = scheduling.mayUseSharedMemory ? findTransposition(context, result.program) : std::nullopt;
    if (!found)
        return false;
    const Transposition& transposition = *found;
    const Program flat =
        std::exchange(result.program, inRowsAndColumns(context.algebra, result.program, transposition));
    const IterationSpace& space = result.program.space;
    const bool isLarge = limits.tileDivisor == 1 && wantsLargeTile(context, space, transposition);
    const bool keepsColumns = space.columns > longestWholeSide || space.columns == nextPowerOfTwo(space.columns);
    const bool hasWeights =
        limits.tileDivisor == 1 && keepsColumns && columnLoadBytes(result.program) >= manyOperandBytes;
    const int64_t run = transposition.stagedRun();
    const int usualThreads = transposition.joinsRuns && run >= largeSide ? 2 * smallTileThreads : smallTileThreads;
    const int threads =
        scheduling.choose(knobs::threads, isLarge ? maxBlockThreads : usualThreads / (hasWeights ? 2 : 1));
    const auto isStaged = [&](Index offset) { return runsAlongRows(context.algebra, space, offset); };
    result.footprint = footprintOf(context, result.program);
    result.along = chooseLanes(
        context, result.program, {hasWeights ? maxLanes / 2 : maxLanes},
        [&](Index offset, Dependence dependence) { return (dependence & onColumn) && !isStaged(offset) ? 1.0 : 0.0; });

    int stagedBytes = 0;
    bool runsTouch = true;
    forEachAccess(result.program, [&](Index offset, NodeId node) {
        stagedBytes += isStaged(offset) ? bytesOf(context.graph[node].type) : 0;
        runsTouch = runsTouch && (!isStaged(offset) || stepOf(context.algebra, offset, space.column) <= run + 1);
    });
    const int64_t tileSide = threads == maxBlockThreads ? largeSide : smallSide;
    const int64_t room = roomOf(context.target, threads, stagedBytes);
    const int64_t area = std::min(room, tileSide * tileSide) / limits.tileDivisor;
    auto& schedule = result.schedule.emplace<TileSchedule>();
    schedule.joinsRuns =
        transposition.joinsRuns && runsTouch && limits.tileDivisor == 1 && scheduling.choose(tileRowsKnob, run) == run;
    int64_t rows = run;
    int64_t columns = 0;
    if (schedule.joinsRuns) {
        const int64_t byArea = std::clamp(nextPowerOfTwo(area / run), smallSide, smallSide * smallSide);
        const int64_t bySharedMemory = nextPowerOfTwo(room / run + 1) / 2;
        columns = std::min({byArea, bySharedMemory, space.columns});
        const Program joined = inJoinedRuns(context.algebra, flat, transposition);
        schedule.across = chooseLanes(context, joined, {maxLanes, true}, [&](Index offset, Dependence) {
            return stepOf(context.algebra, offset, joined.space.row) == 1 ? 1.0 : 0.0;
        });
    } else {
        std::tie(rows, columns) = tileShape(transposition.forTileShape(), tileSide, area, room / limits.tileDivisor);
        schedule.across = chooseLanes(context, result.program, {static_cast<int>(std::gcd(run, maxLanes)), true},
                                      [&](Index offset, Dependence) { return isStaged(offset) ? 1.0 : 0.0; });
        rows = roundUp(scheduling.choose(tileRowsKnob, rows), schedule.across.lanes.width);
    }
    columns =
        roundUp(scheduling.choose(tileColumnsKnob, columns), schedule.joinsRuns ? maxLanes : result.along.lanes.width);
    schedule.threads = threads;
    schedule.tileRows = static_cast<int>(rows);
    schedule.tileColumns = static_cast<int>(columns);
    schedule.rowBlocks = ceilDiv(space.rows, rows);
    schedule.columnBlocks = ceilDiv(space.columns, columns);
    schedule.registers =
        scheduling.choose(knobs::registers, hasWeights && !isLarge ? halfOccupancyRegisters : limits.registerCap);

    result.scheduler = "transpose";
    result.why =
        fmt::format("Its tensors are contiguous along two different axes. A block takes a tile of {} × {}, and one "
                    "layout passes through shared memory, so every access is coalesced.",
                    rows, columns);
    if (schedule.joinsRuns)
        result.why += " The tile spans that layout's odd axis, so it is one run there, and moves in aligned vectors.";
    return true;
}

} // namespace fuselens
