#include "engine/compiler/open_plan.h"

#include "engine/ir/symbols.h"
#include "engine/plan/peak_rates.h"

#include <cmath>

namespace fuselens {
namespace {

/// The factor by which the elements of these nodes differ from those at the hints.
double growthOf(const Graph& open, const SizeValues& values, std::initializer_list<const std::vector<NodeId>*> lists) {
    double atHints = 0;
    double atValues = 0;
    for (const std::vector<NodeId>* nodes : lists) {
        for (const NodeId id : *nodes) {
            const Size bytes = symbolicCount(open[id].shape) * bytesOf(open[id].type);
            atHints += static_cast<double>(bytes.hint());
            atValues += static_cast<double>(values(bytes));
        }
    }
    return atHints > 0 ? atValues / atHints : 1;
}

int64_t grownBytes(int64_t bytes, double growth) {
    return std::llround(static_cast<double>(bytes) * growth);
}

/// The cost model has priced the hints only. The floor follows from the bytes and the products, but no estimate does.
void reprice(Plan& plan, const SizeValues& values, double byteGrowth) {
    double termsAtHints = 0;
    double termsAtValues = 0;
    for (NodeId id = 0; id < plan.graph.size(); ++id) {
        if (const Node& node = plan.graph[id]; node.kind == Kind::Matmul) {
            const Size terms = symbolicCount(node.shape) * plan.graph[node.operands[0]].shape.symbolicBack();
            termsAtHints += static_cast<double>(terms.hint());
            termsAtValues += static_cast<double>(values(terms));
        }
    }
    const auto grow = [](double& us, double growth) { us = us > launchUs ? launchUs + (us - launchUs) * growth : us; };
    grow(plan.floor.copyUs, byteGrowth);
    grow(plan.floor.secondPassUs, byteGrowth);
    grow(plan.floor.arithmeticUs, termsAtHints > 0 ? termsAtValues / termsAtHints : byteGrowth);
    plan.cost = {};
    for (SegmentReport& segment : plan.segments)
        segment.cost = {};
}

} // namespace

OpenSegments compileOpenSegments(const std::function<Graph()>& bindGraph, const PlanOptions& options) {
    // Each restart has solved for at least one more symbol, so this ends.
    for (Symbols& symbols = *options.symbols;;) {
        OpenSegments result{.bound = bindGraph()};
        if (symbols.restart())
            continue;
        result.segmented = segmentGraph(result.bound, options);
        if (symbols.restart())
            continue;
        result.segments = compileSegments(result.segmented);
        if (!symbols.restart())
            return result;
    }
}

void sealConditions(Plan& plan, const std::shared_ptr<Symbols>& symbols) {
    plan.open = {symbols, symbols->seal()};
    for (const SizeCondition& condition : plan.open->conditions)
        plan.conditions.push_back({condition.text(), condition.reason});
}

Plan makeOpenPlan(const std::function<Graph()>& bindGraph, const PlanOptions& options) {
    OpenSegments open = compileOpenSegments(bindGraph, options);
    Plan plan = link(open.segmented, std::move(open.segments));
    sealConditions(plan, options.symbols);
    return plan;
}

Plan withValues(Plan plan, const SizeValues& values) {
    const SizeEvaluation valueOf = std::cref(values);
    // The bytes were counted for the hints, and are taken to grow as their tensors do.
    std::vector<NodeId> compulsory;
    for (NodeId id = 0; id < plan.graph.size(); ++id)
        if (plan.graph[id].kind == Kind::Input)
            compulsory.push_back(id);
    for (const auto& [id, location] : plan.locations)
        if (plan.buffers[location.buffer].role != Buffer::Role::Scratch)
            compulsory.push_back(id);
    const double wholeGrowth = growthOf(plan.graph, values, {&compulsory});
    plan.compulsoryBytes = grownBytes(plan.compulsoryBytes, wholeGrowth);
    if (plan.open && values != plan.open->symbols->hints())
        reprice(plan, values, wholeGrowth);
    for (SegmentReport& segment : plan.segments)
        segment.bytes = grownBytes(segment.bytes, growthOf(plan.graph, values, {&segment.reads, &segment.writes}));
    for (CutReport& cut : plan.cuts)
        cut.bytes = grownBytes(cut.bytes, growthOf(plan.graph, values, {&cut.values}));

    plan.graph = withValues(plan.graph, valueOf);
    for (Buffer& buffer : plan.buffers)
        buffer.bytes = values(buffer.bytes);
    for (TensorRef& output : plan.outputs)
        output = withValues(output, valueOf);
    for (auto& [id, location] : plan.locations)
        location = withValues(location, valueOf);
    for (Step& step : plan.steps) {
        if (auto* call = std::get_if<MatmulCall>(&step.work)) {
            *call = withValues(*call, valueOf);
            continue;
        }
        auto& launch = std::get<KernelLaunch>(step.work);
        for (Parameter& parameter : launch.parameters)
            parameter.size = values(parameter.size);
        if (launch.blocks.isOpen())
            plan.segments[step.segment].kernels[launch.kernel].grid[0] = values(std::exchange(launch.blocks, 0));
    }
    plan.open.reset();
    return plan;
}

} // namespace fuselens
