#include "engine/schedulers/transpose.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace fuselens {
namespace {

/// Runs of 64 fill whole cache lines in both layouts, and the tile leaves room for several blocks on an SM.
constexpr int64_t smallSide = 64;
/// Where runs start inside a sector, neighbouring tiles both pay for it, so they are made larger.
constexpr int64_t largeSide = 128;
constexpr int largeTileThreads = 1024;
/// An axis up to this long is taken whole, so that the tile is one flat run in that layout.
constexpr int64_t longestWholeSide = 96;
/// An odd one has more to gain, so it may be longer.
constexpr int64_t longestJoinedRun = 320;
/// Up to so many bytes of an element are staged for that gain, though the other layout has fewer.
constexpr int mostJoinedBytes = 4;
/// Each staged tensor needs a tile of its own.
constexpr int mostStagedBytes = 32;

int64_t roundUp(int64_t value, int64_t step) {
    return ceilDiv(value, step) * step;
}

/// The digit of the flat run along which `offset` moves by one.
std::optional<Transposition> contiguousDigit(const IndexAlgebra& algebra, const Frame& frame, Index offset) {
    const std::vector<int64_t> periods = periodsOf(algebra, frame, offset);
    for (auto period = periods.begin(), next = std::next(period); next != periods.end(); period = next++)
        if (stepOf(algebra, offset, frame.column, *period) == 1 && *next % *period == 0 && frame.columns % *next == 0)
            return Transposition{*period, *next / *period};
    return std::nullopt;
}

/// The elements of a tile, at so many staged bytes each, that a block of `threads` has shared memory for.
int64_t roomOf(const Target& target, int threads, int bytes) {
    return std::min<int64_t>(target.sharedPerBlock / 2, int64_t{80} * std::max(threads, 512)) / std::max(bytes, 1);
}

/// An odd run has no aligned vectors. But if it is short, a tile can take it whole, and its runs then join up.
bool canJoin(const Target& target, int64_t run, int64_t otherRun, int bytes) {
    return run % 2 != 0 && run <= longestJoinedRun && otherRun >= smallSide &&
           run * otherRun >= smallSide * smallSide / 2 && run * smallSide / 2 <= roomOf(target, 0, bytes);
}

/// Puts `position`, which is in terms of `frame`, in the place of a flat Program's column.
Program reframed(IndexAlgebra& algebra, Program program, const Frame& frame, Index position) {
    const Frame flat = std::exchange(program.frame, frame);
    for (Value& value : program.values) {
        value.index = algebra.substitute(value.index, flat.column, position);
        value.dependence = algebra[value.index].dependence;
        for (Index& condition : value.guard) {
            condition = algebra.substitute(condition, flat.column, position);
            value.dependence |= algebra[condition].dependence;
        }
        for (const ValueId operand : value.operands)
            value.dependence |= program[operand].dependence;
    }
    for (TensorStore& store : program.stores)
        store.offset = algebra.substitute(store.offset, flat.column, position);
    return program;
}

/// With rows and columns, such that the tensors that are not staged are contiguous along the columns.
Program inRowsAndColumns(IndexAlgebra& algebra, const Program& flat, const Transposition& digit) {
    const Frame frame = makeFrame(algebra, flat.frame.columns / digit.directRun(), digit.directRun());
    Index position = algebra.add(frame.column, frame.row, frame.columns);
    if (digit.stagesFlat)
        position = algebra.add(algebra.add(algebra.mod(frame.row, digit.period), frame.column, digit.period),
                               algebra.floorDiv(frame.row, digit.period), digit.period * digit.extent);
    return reframed(algebra, flat, frame, position);
}

/// With a column for each matrix of the batch, and rows that run through the matrix in the staged tensors' order.
Program inJoinedRuns(IndexAlgebra& algebra, const Program& flat, const Transposition& digit) {
    const int64_t area = digit.period * digit.extent;
    const Frame frame = makeFrame(algebra, area, flat.frame.columns / area);
    const Index place = digit.stagesFlat ? frame.row
                                         : algebra.add(algebra.floorDiv(frame.row, digit.extent),
                                                       algebra.mod(frame.row, digit.extent), digit.period);
    return reframed(algebra, flat, frame, algebra.add(place, frame.column, area));
}

/// Of a tile whose runs do not join, as rows and columns.
std::pair<int64_t, int64_t> tileShape(const Transposition& digit, int64_t tileSide, int64_t area) {
    const int64_t run = digit.stagedRun();
    const int64_t side = area >= tileSide * tileSide / 2 ? tileSide : tileSide / 2;
    const int64_t columns = digit.directRun() <= longestWholeSide ? digit.directRun() : side;
    if (const int64_t rows = std::max<int64_t>(area / columns / 8 * 8, 8); run > rows)
        return {rows, columns};
    // A short run in the other layout: take it whole, and make up the area along the columns first.
    const int64_t wider = std::min(digit.directRun(), std::max(columns, area / run / side * side));
    return {run * std::max<int64_t>(area / wider / run, 1), wider};
}

} // namespace

std::optional<Transposition> findTransposition(const Context& context, const Program& program) {
    const Frame& frame = program.frame;
    const bool gathers = std::ranges::count(program.values, Value::Kind::Position, &Value::kind) > 0;
    // With less than a warp's work for each SM, latency is all that counts.
    if (gathers || frame.columns < 32 * int64_t{context.target.multiprocessors})
        return std::nullopt;
    std::map<std::pair<int64_t, int64_t>, int> votes;
    int flatBytes = 0;
    int otherBytes = 0;
    forEachAccess(program, [&](Index offset, NodeId node) {
        const int bytes = bytesOf(context.graph[node].type);
        const int64_t step = stepOf(context.algebra, offset, frame.column);
        if (step == 0)
            return;
        (step == 1 ? flatBytes : otherBytes) += bytes;
        if (step != 1 && !staysInCache(context.algebra, frame, offset))
            if (const auto digit = contiguousDigit(context.algebra, frame, offset))
                votes[{digit->period, digit->extent}] += bytes;
    });
    if (votes.empty())
        return std::nullopt;
    const auto& [digit, bytes] = *std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    // The layout with fewer bytes is staged, unless only the other gains by it.
    const bool flatJoins = canJoin(context.target, digit.first, digit.second, flatBytes);
    const bool otherJoins = canJoin(context.target, digit.second, digit.first, otherBytes);
    const bool onlyOneGains = flatJoins != otherJoins && (flatJoins ? flatBytes : otherBytes) <= mostJoinedBytes;
    const bool stagesFlat = onlyOneGains ? flatJoins : bytes > flatBytes;
    if ((stagesFlat ? flatBytes : otherBytes) > mostStagedBytes)
        return std::nullopt;
    return Transposition{digit.first, digit.second, stagesFlat, stagesFlat ? flatJoins : otherJoins};
}

int transposeThreads(const Context& context, const Program& program, const Transposition& transposition, int spills) {
    const bool isRagged =
        transposition.directRun() % 16 != 0 || (transposition.stagedRun() % 16 != 0 && !transposition.joinsRuns);
    const bool isLarge = std::min(transposition.period, transposition.extent) >= largeSide &&
                         program.frame.columns >= 4 * largeSide * largeSide * context.target.multiprocessors;
    return spills > 1 ? 256 : spills == 0 && isRagged && isLarge ? largeTileThreads : 512;
}

Part scheduleTranspose(const Context& context, const Program& flat, const Transposition& transposition, int threads,
                       const ScheduleOptions& options) {
    Part part{.program = inRowsAndColumns(context.algebra, flat, transposition), .scheduler = "transpose"};
    const Frame& frame = part.program.frame;
    const auto staged = [&](Index offset) { return runsAlongRows(context.algebra, frame, offset); };
    part.footprint = footprintOf(context, part.program);
    part.along = chooseLanes(context, part.program, {mostLanes}, [&](Index offset, Dependence dependence) {
        return (dependence & onColumn) && !staged(offset) ? 1.0 : 0.0;
    });

    int stagedBytes = 0;
    forEachAccess(part.program, [&](Index offset, NodeId node) {
        stagedBytes += staged(offset) ? bytesOf(context.graph[node].type) : 0;
    });
    const int64_t tileSide = threads == largeTileThreads ? largeSide : smallSide;
    const int64_t room = roomOf(context.target, threads, stagedBytes);
    const int64_t area = std::min(room, tileSide * tileSide) >> std::min(options.spills, 2);
    const int64_t run = transposition.stagedRun();
    const bool joins = transposition.joinsRuns && options.spills == 0 && options.pick("tile_rows", run) == run;
    int64_t rows = run;
    int64_t columns = 0;
    if (joins) {
        columns = std::min({std::clamp(powerAbove(area / run), smallSide, smallSide * smallSide),
                            powerAbove(room / run + 1) / 2, frame.columns});
        const Program joined = inJoinedRuns(context.algebra, flat, transposition);
        part.across = chooseLanes(context, joined, {mostLanes, true}, [&](Index offset, Dependence) {
            return stepOf(context.algebra, offset, joined.frame.row) == 1 ? 1.0 : 0.0;
        });
    } else {
        std::tie(rows, columns) = tileShape(transposition, tileSide, area);
        part.across = chooseLanes(context, part.program, {static_cast<int>(std::gcd(run, mostLanes)), true},
                                  [&](Index offset, Dependence) { return staged(offset) ? 1.0 : 0.0; });
        rows = roundUp(options.pick("tile_rows", rows), part.across.lanes.width);
    }
    columns = roundUp(options.pick("tile_columns", columns), joins ? mostLanes : part.along.lanes.width);

    part.schedule = {.threadsPerRow = threads,
                     .columnBlocks = ceilDiv(frame.columns, columns),
                     .rowBlocks = ceilDiv(frame.rows, rows),
                     .registers = static_cast<int>(options.pick("registers", options.spills > 0 ? 255 : 0)),
                     .tileRows = static_cast<int>(rows),
                     .tileColumns = static_cast<int>(columns),
                     .joinsRuns = joins};
    part.why =
        fmt::format("Its tensors are contiguous along two different axes. A block takes a tile of {} × {}, and one "
                    "layout passes through shared memory, so every access is coalesced.",
                    rows, columns);
    if (joins)
        part.why += " The tile spans that layout's odd axis, so it is one run there, and moves in aligned vectors.";
    return part;
}

} // namespace fuselens
