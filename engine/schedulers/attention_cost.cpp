#include "engine/schedulers/attention_cost.h"

#include "engine/ir/attention.h"
#include "engine/plan/peak_rates.h"

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// FLOPs are counted in about this many tiles of rows. More follow the edge of a mask more closely, but plan slower.
constexpr int64_t maxCountedRowTiles = 512;

// The products reach these shares of the tensor cores' peak.
constexpr double wgmmaEfficiency = 0.8;
constexpr double mmaEfficiency = 0.6;
/// With mma.sync each warp loads its operands from shared memory, which feeds an SM only so many FLOPs in a cycle.
constexpr double mmaFlopsPerCycle = 1200;
/// Beside its products, an SM runs this many instructions of single threads in a cycle. Its peak is 128.
constexpr double threadInstructionsPerCycle = 62;
/// A block waits this long for its first tiles, and for its last stores.
constexpr double pipelineFillUs = 3;

// For each score, getting a value costs as much as so many instructions.
constexpr int columnLoadInstructions = 3;
constexpr int vectorLoadInstructions = 4;
constexpr int elementLoadInstructions = 9;
constexpr int randomInstructions = 24;

int64_t fetchInstructionsPerScore(const Context& context, const AttentionWork& work,
                                  const AttentionSchedule& schedule) {
    int64_t instructions = 0;
    for (ValueId id = 0; id < std::ssize(work.program.values); ++id) {
        const Value& value = work.program[id];
        if (!(value.dependence & onColumn) || context.graph[value.node].kind == Kind::Scores)
            continue;
        if (value.kind == Value::Kind::Random)
            instructions += randomInstructions;
        else if (value.kind == Value::Kind::Load)
            instructions += !(value.dependence & onRow)                        ? columnLoadInstructions
                            : std::ranges::count(schedule.vectorLoads, id) > 0 ? vectorLoadInstructions
                                                                               : elementLoadInstructions;
    }
    return instructions;
}

/// An SM spends this long on a score. Its products and its other instructions overlap, but not wholly.
double usPerScore(const Context& context, const AttentionWork& work, const AttentionSchedule& schedule) {
    const double cycles = cyclesPerUs(context.target);
    const double peak = peakRatesOf(context.target).tensorFlopsPerUs / context.target.multiprocessors;
    const double flopsPerUs =
        schedule.usesWgmma ? wgmmaEfficiency * peak : std::min(mmaEfficiency * peak, mmaFlopsPerCycle * cycles);
    const int64_t instructions = instructionsPerScore(work) + fetchInstructionsPerScore(context, work, schedule);
    return std::hypot(2 * static_cast<double>(productTermsOf(context, work)) / flopsPerUs,
                      static_cast<double>(instructions) / (threadInstructionsPerCycle * cycles));
}

/// The scores in the tiles that one work item visits, with any padding.
double scoresOfItem(const AttentionSchedule& schedule, const AttentionSchedule::RowTile& tile) {
    const std::span<const TileSpan> spans = schedule.usesWgmma ? tile.warpgroupSpans : std::span(&tile.span, 1);
    double tiles = 0;
    for (const TileSpan& span : spans)
        tiles += static_cast<double>(span.end - span.first) / static_cast<double>(spans.size());
    return tiles * schedule.tileRows * schedule.tileColumns;
}

} // namespace

int64_t productTermsOf(const Context& context, const AttentionWork& work) {
    int64_t terms = 0;
    for (const AttentionWork::Scores& product : work.scores)
        terms += context.graph[product.resident].shape.back();
    for (const AttentionWork::Result& result : work.results)
        terms += context.graph[result.node].shape.back();
    return terms;
}

int64_t instructionsPerScore(const AttentionWork& work) {
    constexpr int softmaxInstructions = 5;
    int64_t instructions = work.hasSoftmax() ? softmaxInstructions : 0;
    for (const Value& value : work.program.values)
        if (value.kind == Value::Kind::Compute && isFloating(value.type) && value.op != Op::Where)
            instructions += infoOf(value.op).cost;
    return instructions;
}

double attentionFlops(const Context& context, const AttentionWork& work) {
    const IterationSpace& space = work.program.space;
    const int64_t side = roundUp(ceilDiv(space.rows, maxCountedRowTiles), fragmentSide);
    int64_t scores = 0;
    int64_t row = 0;
    for (const TileSpan& span : findMaskedTiles(context, work, side, side).spans) {
        scores += std::min(side, space.rows - row) * (std::min(span.end * side, space.columns) - span.first * side);
        row += side;
    }
    return 2 * static_cast<double>(space.groups) * static_cast<double>(scores * productTermsOf(context, work));
}

double attentionArithmeticUs(const Context& context, const AttentionWork& work, const AttentionSchedule& schedule) {
    const auto groups = static_cast<double>(work.program.space.groups);
    double scores = 0;
    for (const AttentionSchedule::RowTile& tile : schedule.rowTiles)
        scores += groups * scoresOfItem(schedule, tile);
    // An SM takes whole items. Where they differ, the short ones even out the SMs' shares.
    const double longest = scoresOfItem(schedule, schedule.rowTiles[0]) / schedule.columnBlocks;
    const double shortest = scoresOfItem(schedule, schedule.rowTiles.back()) / schedule.columnBlocks;
    const double busiest = std::max(longest, std::ceil(scores / context.target.multiprocessors / shortest) * shortest);
    return launchUs * (schedule.storedMask ? 2 : 1) + pipelineFillUs + busiest * usPerScore(context, work, schedule);
}

} // namespace fuselens
