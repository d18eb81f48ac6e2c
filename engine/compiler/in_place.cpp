#include "engine/compiler/in_place.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Whether the store needs the load, and nothing else does. Every thread of a row or of a column may load its running
/// mean, but then only the one that overwrites it uses what it has loaded.
bool feedsOnly(const Program& program, ValueId load, const TensorStore& store) {
    std::vector<bool> needsLoad(program.values.size());
    needsLoad[load] = true;
    for (ValueId id = load + 1; id < std::ssize(program.values); ++id) {
        needsLoad[id] = std::ranges::any_of(program[id].operands, [&](ValueId operand) { return needsLoad[operand]; });
        if (needsLoad[id] && program[id].kind != Value::Kind::Compute)
            return false;
    }
    return std::ranges::all_of(program.stores,
                               [&](const TensorStore& other) { return needsLoad[other.value] == (&other == &store); });
}

/// Whether the Program is done with the element that it loads by the time that it makes the store.
bool loadPrecedesStore(const Program& program, ValueId load, const TensorStore& store) {
    // With reductions, a later pass might load the element again for another result.
    return program[load].index == store.offset && (!program.reduces() || feedsOnly(program, load, store));
}

/// Whether every load of the input is by the thread that then overwrites that very element.
bool readsOnlyWhatItWrites(const LaidOutGraph& laidOut, const Segment& segment, const GraphOutput& output) {
    const Graph& graph = laidOut.graph;
    if (const Node& node = graph[output.node]; node.kind == Kind::Scatter)
        return laidOut.layouts[node.operands[1]].base != node.operands[0] &&
               laidOut.layouts[node.operands[2]].base != node.operands[0];
    // Offsets that agree for the hints may differ at other sizes.
    const auto* work = std::get_if<GeneratedWork>(&segment.work);
    const bool isOpen = work != nullptr && !work->openPrograms.empty();
    std::span<const Program> programs = isOpen ? std::span(work->openPrograms) : segment.programs();
    if (const auto* product = std::get_if<TensorCoreWork>(&segment.work)) {
        const auto liesInInput = [&](NodeId operand) {
            const Node& base = graph[laidOut.layouts[operand].base];
            return base.kind == Kind::Input && memoryOf(graph, base.slot) == memoryOf(graph, output.overwrites);
        };
        for (const NodeId id : product->products.nodes())
            if (std::ranges::any_of(graph[id].operands, liesInInput))
                return false;
        programs = {&product->epilogue, 1};
    }
    for (const Program& program : programs) {
        const auto store = std::ranges::find(program.stores, output.node, &TensorStore::node);
        for (ValueId id = 0; id < std::ssize(program.values); ++id) {
            const Value& value = program[id];
            const Node& node = graph[value.node];
            if (value.kind != Value::Kind::Load || node.kind != Kind::Input ||
                memoryOf(graph, node.slot) != memoryOf(graph, output.overwrites))
                continue;
            if (store == program.stores.end() || node.slot != output.overwrites ||
                !loadPrecedesStore(program, id, *store))
                return false;
        }
    }
    return true;
}

} // namespace

std::set<int> findUnsafeOverwrites(const LaidOutGraph& laidOut, const Segmentation& segmentation) {
    const Graph& graph = laidOut.graph;
    std::map<int, size_t> lastReader;
    std::map<NodeId, size_t> writer;
    for (size_t number = 0; number < segmentation.segments.size(); ++number) {
        for (const NodeId id : segmentation.segments[number].reads)
            if (graph[id].kind == Kind::Input)
                lastReader[memoryOf(graph, graph[id].slot)] = number;
        for (const NodeId id : segmentation.segments[number].writes)
            writer[id] = number;
    }

    std::set<int> unsafe;
    for (int i = 0; i < std::ssize(graph.outputs); ++i) {
        const GraphOutput& output = graph.outputs[i];
        const auto written = writer.find(output.node);
        if (output.overwrites >= 0 && written != writer.end() &&
            (lastReader[memoryOf(graph, output.overwrites)] > written->second ||
             !readsOnlyWhatItWrites(laidOut, segmentation.segments[written->second], output)))
            unsafe.insert(i);
    }
    return unsafe;
}

} // namespace fuselens
