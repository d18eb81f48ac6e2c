#include "engine/compiler/in_place.h"

#include <algorithm>

namespace fuselens {
namespace {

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
        if (std::ranges::any_of(graph[product->node].operands, liesInInput))
            return false;
        programs = {&product->epilogue, 1};
    }
    for (const Program& program : programs) {
        const auto store = std::ranges::find(program.stores, output.node, &TensorStore::node);
        // With reductions, a later pass might load the element again.
        const bool isOnePass = store != program.stores.end() && !program.reduces();
        for (const Value& value : program.values) {
            const Node& node = graph[value.node];
            if (value.kind != Value::Kind::Load || node.kind != Kind::Input ||
                memoryOf(graph, node.slot) != memoryOf(graph, output.overwrites))
                continue;
            if (!isOnePass || node.slot != output.overwrites || value.index != store->offset)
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
