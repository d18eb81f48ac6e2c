#include "engine/schedulers/open_sizes.h"

#include "engine/platform/error.h"
#include "engine/schedulers/scheduling.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace fuselens {
namespace {

/// All shorter rows share one kernel. Fewer buckets mean fewer compiles, and more idle lanes.
constexpr int64_t shortestBucket = 16;
/// Beyond this length a row may lie in shared memory, where idle lanes cost resident blocks, so its buckets are finer.
constexpr int64_t longestCoarseBucket = 8192;
/// Blocks that sum columns run in a single wave, so idle ones are lost time. Their buckets are finer from this length
/// on.
constexpr int64_t longestCoarseColumnBucket = 256;
/// Fine buckets divide the lengths between two powers of two into this many parts.
constexpr int fineBucketsPerDoubling = 4;
/// A single row that is read once loops over its steps, so its buckets start at this length and grow by this factor.
constexpr int64_t shortestStreamedBucket = 16 << 10;
constexpr int streamedBucketGrowth = 16;
/// With this many elements for each SM, every scheduler chooses as it would for any larger number of rows.
constexpr int64_t saturatingElementsPerSm = 32 << 10;
/// A few rows that are longer than this must be split over blocks, so their number matters too.
constexpr int64_t longestUnsplitRow = 128 << 10;
/// The number of such long rows falls into buckets that grow by this factor.
constexpr int rowBucketGrowth = 4;
/// Column sums down no more than `fewSummedRows` are scheduled for this many. More rows give a block more row groups.
constexpr int64_t typicalSummedRows = 16;
/// A pointwise kernel over fewer elements than this is scheduled for latency alone, which suits up to the second
/// number.
constexpr int64_t fewPointwiseElements = 8 << 10;
constexpr int64_t latencyBoundElements = 1 << 20;

/// Records a limit that the hint is known to meet.
void limitSize(Size size, int64_t above, int64_t atMost) {
    ensure(size > above && size <= atMost, "a hint within its own bucket");
}

/// Sorts each symbol that could misalign a vector into those that are multiples of the widest vector, and the rest.
void classifyAlignments(const IndexAlgebra& algebra, const Program& program, Symbols& symbols) {
    std::map<std::pair<int64_t, int>, Size> ascending;
    const auto consider = [&](Size size) {
        if (size.isOpen())
            ascending.emplace(std::pair(std::abs(size.hint()), size.key().second), size);
    };
    if (program.reduces() && program.space.rows > 1)
        consider(program.space.sizes.columns);
    forEachIndex(program, [&](Index index) {
        const Form& form = algebra[index];
        if (!(form.dependence & onColumn))
            return;
        consider(form.constant);
        for (const Term& term : form.terms)
            consider(term.coefficient);
        for (const int id : algebra.atomsOf(index))
            if (algebra.atom(id).dependence & onColumn)
                consider(algebra.atom(id).divisor);
    });
    symbols.setReason("it decides whether rows start on the boundary of a vector");
    for (const auto& [key, size] : ascending)
        symbols.classifyAlignment(size, maxLanes);
}

/// Returns the end of the bucket that holds `length`, and the end of the bucket before it.
std::pair<int64_t, int64_t> bucketAround(int64_t length, int64_t longestCoarse) {
    const int64_t power = nextPowerOfTwo(length);
    if (power <= shortestBucket)
        return {0, shortestBucket};
    const int64_t step = power / 2 / (power > longestCoarse ? fineBucketsPerDoubling : 1);
    return {roundUp(length, step) - step, roundUp(length, step)};
}

/// Whether the Program reduces one row and no element needs the result, as in the mean of a loss.
bool isFullReduction(const Context& context, const Program& program) {
    return program.space.elements() == program.space.columns && program.columnReductions.empty() &&
           program.rowScans.empty() && !footprintOf(context, program).isPersistent();
}

void chooseStreamedColumns(const Target& target, IterationSpace& space, Symbols& symbols) {
    const int64_t saturating = saturatingElementsPerSm * target.multiprocessors;
    int64_t previous = 0;
    int64_t end = shortestStreamedBucket;
    while (end < space.columns && previous < saturating)
        previous = std::exchange(end, end * streamedBucketGrowth);
    symbols.setReason("a longer or a shorter row is split over another number of blocks");
    limitSize(space.sizes.columns, previous, previous < saturating ? end : INT64_MAX);
    space.columns = end;
}

/// The lanes that may lie before a row in its first vector.
int64_t lanesBeforeRow(const IterationSpace& space) {
    return maxLanes - std::gcd(knownFactor(space.sizes.columns), maxLanes);
}

/// Returns the longest row of the bucket before the Program's, and of its own.
std::pair<int64_t, int64_t> columnBucketOf(const Program& program) {
    const int64_t before = lanesBeforeRow(program.space);
    const int64_t longestCoarse = program.columnReductions.empty() ? longestCoarseBucket : longestCoarseColumnBucket;
    const auto [previous, end] = bucketAround(program.space.sizes.columns.hint() + before, longestCoarse);
    return {previous - before, end - before};
}

bool sumsOnlyColumns(const Program& program) {
    return program.rowReductions.empty() && !program.columnReductions.empty();
}

void limitColumns(const Program& program, Symbols& symbols) {
    const auto [previous, end] = columnBucketOf(program);
    symbols.setReason("rows of other lengths get another schedule");
    limitSize(program.space.sizes.columns, previous, end);
}

void chooseColumns(Program& program, Symbols& symbols) {
    program.space.columns = columnBucketOf(program).second;
    // Whether column sums need their bucket shows only in their schedule.
    if (!sumsOnlyColumns(program))
        limitColumns(program, symbols);
    // A scan's row is never shifted, and has at most one vector for each thread of a block.
    const int64_t width = maxLanes - lanesBeforeRow(program.space);
    if (!program.rowScans.empty() && program.space.columns > maxBlockThreads * width)
        program.space.columns = (maxBlockThreads - 1) * width;
}

void chooseRows(const Target& target, Program& program, Symbols& symbols) {
    IterationSpace& space = program.space;
    if (sumsOnlyColumns(program) && space.sizes.columns.isOpen() && space.rows <= fewSummedRows) {
        symbols.setReason("more rows would be split over several blocks");
        limitSize(space.sizes.rows, 0, fewSummedRows);
        space.rows = typicalSummedRows;
        return;
    }
    const int64_t saturating = ceilDiv(saturatingElementsPerSm * target.multiprocessors, space.groups * space.columns);
    // A schedule for many rows serves a few far better than the reverse.
    if (space.columns <= longestUnsplitRow || !program.columnReductions.empty()) {
        space.rows = std::max<int64_t>(std::bit_floor<uint64_t>(space.rows), nextPowerOfTwo(saturating));
        space.rows = std::max<int64_t>(space.rows, program.columnReductions.empty() ? 4 * target.multiprocessors : 2);
        return;
    }
    int64_t previous = 1;
    while (previous * rowBucketGrowth < space.rows && previous < target.multiprocessors)
        previous *= rowBucketGrowth;
    const bool fillsGpu = previous >= target.multiprocessors;
    symbols.setReason("few long rows are split over several blocks");
    limitSize(space.sizes.rows, previous, fillsGpu ? INT64_MAX : previous * rowBucketGrowth);
    space.rows = fillsGpu ? previous * rowBucketGrowth : previous * rowBucketGrowth / 2;
}

void chooseBuckets(const Context& context, Program& program, Symbols& symbols) {
    const IterationSpace::Sizes& sizes = program.space.sizes;
    const bool isStreamed = program.reduces() && sizes.columns.isOpen() && isFullReduction(context, program);
    // A short full reduction is bound by latency, whatever its vectors.
    if (!isStreamed || sizes.columns.hint() > shortestStreamedBucket)
        classifyAlignments(context.algebra, program, symbols);
    if (isStreamed)
        return chooseStreamedColumns(context.target, program.space, symbols);
    if (!program.reduces()) {
        symbols.setReason("larger tensors get another schedule");
        if (sizes.columns.hint() < fewPointwiseElements)
            limitSize(sizes.columns, 0, latencyBoundElements);
        return;
    }
    if (sizes.columns.isOpen())
        chooseColumns(program, symbols);
    if (sizes.rows.isOpen())
        chooseRows(context.target, program, symbols);
}

// Each of these returns false if the schedule holds for one size only. Code generation leaves out a count of 1, so each
// count that becomes open is made at least 2.

/// Each tile of columns has blocks of its own, so the grid can follow the row's length. Where a single block takes all
/// of a tile's rows, nothing else depends on that length, and one kernel serves the longer rows too.
void fitColumnTiles(ScheduledProgram& part, RowSchedule& schedule, Symbols& symbols) {
    constexpr int shorterRowFactor = 2;
    const IterationSpace& space = part.program.space;
    if (schedule.rowBlocks > 1 || schedule.threadsPerRow < warpThreads) {
        limitColumns(part.program, symbols);
    } else if (!isProvablyAtMost(space.sizes.rows, fewSummedRows)) {
        symbols.setReason("shorter rows would leave the GPU idle");
        limitSize(space.sizes.columns, space.columns / shorterRowFactor / shorterRowFactor, INT64_MAX);
    }
    if (schedule.threadsPerRow < warpThreads && schedule.columnBlocks == 1)
        return;
    schedule.columnBlocks = std::max<int64_t>(schedule.columnBlocks, 2);
    part.openColumnBlocks = ceilDiv(part.along.openVectors, schedule.threadsPerRow * schedule.vectorsPerThread);
    part.openBlocks = *part.openColumnBlocks * schedule.rowBlocks;
}

bool fitSchedule(ScheduledProgram& part, RowSchedule& schedule, Symbols& symbols) {
    const Program& program = part.program;
    const IterationSpace::Sizes& sizes = program.space.sizes;
    const int64_t stepVectors = int64_t{schedule.threadsPerRow} * schedule.vectorsPerThread;
    if (!program.reduces()) {
        if (!sizes.elements().isOpen())
            return true;
        schedule.columnBlocks = std::max<int64_t>(schedule.columnBlocks, 2);
        part.openBlocks = ceilDiv(part.along.openVectors, stepVectors);
        return program.space.rows == 1 && schedule.repeats == 1;
    }
    if (sizes.columns.isOpen()) {
        if (sumsOnlyColumns(program))
            fitColumnTiles(part, schedule, symbols);
        symbols.setReason("a longer row would not fit its threads");
        if (schedule.steps > 1)
            part.openSteps = ceilDiv(part.vectorsAlongRow(), stepVectors * schedule.columnBlocks);
        else if (!part.openColumnBlocks && (part.along.lanes.alongRows ? sizes.columns : part.along.reach) >
                                               stepVectors * schedule.columnBlocks * part.along.lanes.columns())
            return false;
    }
    if (sizes.rows.isOpen() && (schedule.loopsOverRows() || !program.columnReductions.empty())) {
        schedule.gridStrideIterations = std::max<int64_t>(schedule.gridStrideIterations, 2);
    } else if (sizes.rows.isOpen()) {
        schedule.rowBlocks = std::max<int64_t>(schedule.rowBlocks, 2);
        part.openBlocks = ceilDiv(part.vectorsDownColumn(), schedule.rowsPerBlock) * schedule.columnBlocks;
    }
    return !(schedule.staging.kind == Staging::Kind::Transposed && sizes.columns.isOpen());
}

bool fitSchedule(ScheduledProgram& part, TileSchedule& schedule, Symbols& /*symbols*/) {
    const IterationSpace::Sizes& sizes = part.program.space.sizes;
    part.openBlocks = ceilDiv(sizes.rows, schedule.tileRows) * ceilDiv(sizes.columns, schedule.tileColumns);
    return true;
}

/// Any other kind of kernel knows nothing of open sizes.
template <typename Schedule>
bool fitSchedule(ScheduledProgram& /*part*/, Schedule& /*schedule*/, Symbols& /*symbols*/) {
    return false;
}

} // namespace

std::optional<std::vector<ScheduledProgram>> scheduleOpenKernel(const Context& context, Symbols& symbols,
                                                                std::vector<Program> programs,
                                                                const ScheduleOptions& options) {
    Size unscheduledElements;
    for (Program& program : programs) {
        unscheduledElements += program.space.sizes.elements();
        chooseBuckets(context, program, symbols);
    }
    symbols.setReason("the schedule's vectors and tiles depend on it");
    std::vector<ScheduledProgram> parts = scheduleKernel(context, std::move(programs), options);
    for (ScheduledProgram& part : parts) {
        unscheduledElements -= part.program.space.sizes.elements();
        if (isOpen(context.algebra, part.program) &&
            !std::visit([&](auto& schedule) { return fitSchedule(part, schedule, symbols); }, part.schedule))
            return std::nullopt;
    }
    // A scheduler that has given its Program other rows and columns from the plain counts has lost the true ones.
    return isSame(unscheduledElements, 0) ? std::optional(std::move(parts)) : std::nullopt;
}

} // namespace fuselens
