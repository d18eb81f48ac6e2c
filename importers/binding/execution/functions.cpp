#include "importers/binding/functions.h"

#include "engine/bind/bind.h"
#include "engine/compiler/planner.h"
#include "engine/platform/stopwatch.h"
#include "engine/profiler/activity_trace.h"
#include "engine/report/json.h"
#include "engine/runner/describe.h"
#include "engine/runtime/targets.h"
#include "importers/binding/conversions.h"
#include "importers/binding/execution/callable_fusion.h"
#include "importers/binding/recorder.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

namespace fuselens {
namespace {

struct EngineHandle {
    static constexpr const char* capsuleName = "fuselens.Engine";

    explicit EngineHandle(Engine* engine) : engine(engine) {}
    Engine* engine;
};

Object startEngine(Arguments arguments) {
    return makeCapsule<EngineHandle>(new Engine(Object::borrowed(arguments[0]), toFlag(arguments[1])));
}

Object newCallable(Arguments arguments) {
    return makeCapsule<CallableFusion>(*fromCapsule<EngineHandle>(arguments[0]).engine,
                                       fromCapsule<Recorder>(arguments[1]).definition);
}

CallDescription toCallDescription(const Object& recipes) {
    return describeInputs({.inputs = toVector(recipes.get(), toInputRecipe)});
}

/// Plans each fusion and compiles all their kernels at once, so that their first calls find them in the cache. Each
/// entry holds a fusion, its inputs, and those inputs again with another value for each size that is going to change.
Object compileAhead(Arguments arguments) {
    Engine& engine = *fromCapsule<EngineHandle>(arguments[0]).engine;
    const PlanOptions options{.target = engine.onGpu ? engine.device(engine.torch.currentDevice()).target() : Target()};
    std::vector<Plan> plans;
    for (const Object& entry : toVector(arguments[1], Object::borrowed)) {
        const std::vector<Object> parts = unpack(entry.get(), 3);
        auto& fusion = fromCapsule<CallableFusion>(parts[0].get());
        const auto turn = fusion.waitForTurn();
        fusion.expect(toCallDescription(parts[2]));
        if (engine.onGpu)
            plans.push_back(fusion.planAhead(toCallDescription(parts[1]), options));
    }
    if (!engine.onGpu)
        return Object::none();
    std::vector<const KernelReport*> kernels;
    for (const Plan& plan : plans)
        std::ranges::copy(kernelsOf(plan), std::back_inserter(kernels));
    engine.compiler.compile(kernels, options.target.arch);
    return Object::none();
}

Object estimateUs(Arguments arguments) {
    const Case source = toCase(std::array{arguments[0], arguments[1], arguments[2]});
    const Target target = arguments[3] == Py_None ? Target() : targetOfGpu(static_cast<int>(toInteger(arguments[3])));
    const Plan plan = makePlan(fuselens::bind(source.definition, describeInputs(source)), {.target = target});
    return toPython(plan.cost.estimatedUs.value_or(0));
}

Object call(Arguments arguments) {
    auto& fusion = fromCapsule<CallableFusion>(arguments[0]);
    const auto turn = fusion.waitForTurn();
    return fusion.call(arguments[1]);
}

Object awaitIndexFault(Arguments arguments) {
    fromCapsule<EngineHandle>(arguments[0]).engine->indexFaults.awaitAndRaise();
    return Object::none();
}

/// An exception in one of Python's exit handlers leaves the exit code 0, so it is changed after they have all run.
Object failAtExit(Arguments /*arguments*/) {
    Py_AtExit([] {
        std::fflush(nullptr);
        std::_Exit(EXIT_FAILURE);
    });
    return Object::none();
}

Object traceCall(Arguments arguments) {
    auto& fusion = fromCapsule<CallableFusion>(arguments[0]);
    const auto turn = fusion.waitForTurn();
    std::optional<ActivityTrace> trace;
    if (CudaDevice* device = fusion.prepare(arguments[1]).device()) {
        device->makeCurrent();
        trace.emplace(*device).take();
    }
    Stopwatch stopwatch;
    const Object outputs = fusion.call(arguments[1]);
    const double hostMs = stopwatch.lapMs();
    const std::vector<Activity> ran = trace ? trace->take() : std::vector<Activity>();
    const auto milliseconds = [&](uint64_t time) {
        return toPython(1e-6 * static_cast<double>(time - ran[0].startNs));
    };
    const Object activities = makeList(ran, [&](const Activity& activity) {
        return makeTuple({toPython(activity.name), milliseconds(activity.startNs), milliseconds(activity.endNs)});
    });
    return makeTuple({outputs, activities, toPython(hostMs)});
}

Object planReport(Arguments arguments) {
    auto& fusion = fromCapsule<CallableFusion>(arguments[0]);
    const auto turn = fusion.waitForTurn();
    const PreparedCall& prepared = arguments[1] == Py_None ? fusion.latest() : fusion.prepare(arguments[1]);
    FusionReport report{.source = {.definition = fusion.definition()}};
    describePlan(prepared.plan(), report);
    return toPython(toJson(report));
}

Object modelPlanReport(Arguments arguments) {
    FusionReport report{.source = toModelCase(arguments)};
    report.name = report.source.definition.name;
    auto& fusion = fromCapsule<CallableFusion>(arguments[9]);
    const auto turn = fusion.waitForTurn();
    describePlan(fusion.prepare(arguments[10]).plan(), report);
    return toPython(toJson(report));
}

Object checkedReport(Arguments arguments) {
    Report report = reportFromJson(toString(arguments[0]));
    report.environment["fuselens"] = FUSELENS_VERSION;
    return toPython(toJson(report));
}

Object cacheMisses(Arguments arguments) {
    return toPython(fromCapsule<CallableFusion>(arguments[0]).misses());
}

/// Returns how many elements of its operand a node combines into each element of its result.
int64_t reducedExtent(const Graph& graph, const Node& node) {
    switch (node.kind) {
    case Kind::Reduce:
        return elementCount(graph[node.operands[0]].shape) / std::max<int64_t>(elementCount(node.shape), 1);
    case Kind::Scan: return node.shape[node.axis];
    case Kind::Matmul: return graph[node.operands[0]].shape.back();
    default: return 1;
    }
}

/// Gives, for each returned tensor, the largest product of reduced extents along a path to it. That sets nvFuser's
/// tolerance.
Object reducedExtents(Arguments arguments) {
    auto& fusion = fromCapsule<CallableFusion>(arguments[0]);
    const auto turn = fusion.waitForTurn();
    const Graph graph = fusion.latest().graph();
    std::vector<double> largest(graph.size(), 1);
    for (NodeId id = 0; id < graph.size(); ++id) {
        for (const NodeId operand : graph[id].operands)
            largest[id] = std::max(largest[id], largest[operand]);
        largest[id] *= static_cast<double>(std::max<int64_t>(reducedExtent(graph, graph[id]), 1));
    }
    std::vector<GraphOutput> returned = graph.outputs;
    std::erase_if(returned, [](const GraphOutput& output) { return !output.returned; });
    return makeList(returned, [&](const GraphOutput& output) { return toPython(largest[output.node]); });
}

} // namespace

PyMethodDef* executionFunctions() {
    static PyMethodDef functions[] = {moduleFunction<startEngine, 2>("start_engine"),
                                      moduleFunction<newCallable, 2>("new_callable"),
                                      moduleFunction<compileAhead, 2>("compile_ahead"),
                                      moduleFunction<estimateUs, 4>("estimate_us"),
                                      moduleFunction<call, 2>("call"),
                                      moduleFunction<awaitIndexFault, 1>("await_index_fault"),
                                      moduleFunction<failAtExit, 0>("fail_at_exit"),
                                      moduleFunction<traceCall, 2>("trace_call"),
                                      moduleFunction<planReport, 2>("plan_report"),
                                      moduleFunction<modelPlanReport, 11>("model_plan_report"),
                                      moduleFunction<checkedReport, 1>("checked_report"),
                                      moduleFunction<cacheMisses, 1>("cache_misses"),
                                      moduleFunction<reducedExtents, 1>("reduced_extents"),
                                      {}};
    return functions;
}

} // namespace fuselens
