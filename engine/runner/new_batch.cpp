#include "engine/runner/new_batch.h"

namespace fuselens {
namespace {

/// With this many elements for each SM, every scheduler chooses as it would for any larger batch.
constexpr int64_t elementsPerSm = 32 << 10;

} // namespace

std::optional<OpenPlan> compileForAnyBatch(const Definition& definition, std::span<const InputDescription> inputs,
                                           const Graph& bound, PlanOptions options, KernelCompiler& compiler) {
    auto open = bindWithOpenBatch(definition, inputs, bound, elementsPerSm * options.target.multiprocessors);
    if (!open)
        return std::nullopt;
    options.openBatch = open->batch;
    // Planning alone tells whether compiling is worthwhile, though a spill may still change the schedule.
    const SegmentedGraph segmented = segmentGraph(open->graph, options);
    std::vector<CompiledSegment> segments = compileSegments(segmented);
    if (!link(segmented, segments).batch)
        return std::nullopt;
    Plan plan = compilePlan(segmented, std::move(segments), compiler);
    return plan.batch ? std::optional(OpenPlan{std::move(plan), std::move(open->inputs)}) : std::nullopt;
}

std::optional<std::vector<InputDescription>> withSmallerBatch(const Case& source) {
    std::vector<InputDescription> inputs = describeInputs(source);
    const std::vector<int> slots = batchCandidates(source.definition, inputs);
    if (slots.empty() || inputs[slots[0]].sizes[0] == smallestOpenBatch)
        return std::nullopt;
    for (const int slot : slots)
        --inputs[slot].sizes[0];
    return inputs;
}

} // namespace fuselens
