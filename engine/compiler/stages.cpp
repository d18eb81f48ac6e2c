#include "engine/compiler/stages.h"

#include "engine/ir/print.h"
#include "engine/lowering/program_text.h"
#include "engine/schedulers/cost_model.h"

#include <fmt/ranges.h>

namespace fuselens {

std::string segmentText(const SegmentedGraph& graph, int number) {
    const Context context = graph.context();
    const Segment& segment = graph.segmentation.segments.at(number);
    if (const auto* attention = std::get_if<AttentionWork>(&segment.work))
        return "attention, between its products:\n" + programText(context, attention->program);
    if (const auto* product = std::get_if<TensorCoreWork>(&segment.work))
        return fmt::format("tensor core: node {}, with the epilogue\n{}",
                           fmt::join(product->products.nodes(), " and node "), programText(context, product->epilogue));
    if (segment.programs().empty()) {
        const Node& node = context.graph[segment.writes[0]];
        std::vector<std::string> operands;
        operands.reserve(node.operands.size());
        for (const NodeId id : node.operands)
            operands.push_back(fmt::format("{}{}", nameOf(context.graph[id].type), shapeText(context.graph[id].shape)));
        return fmt::format("{}: {}({})\n", infoOf(context.layouts[segment.writes[0]].implementation).name,
                           opNameOf(node), fmt::join(operands, ", "));
    }
    std::string text;
    for (const Program& program : segment.programs())
        text += programText(context, program);
    return text + fmt::format("estimated {}\n", estimateText(estimateKernel(context, segment.programs())));
}

std::map<std::string, std::string> stageFiles(const Graph& graph, const PlanOptions& options) {
    std::map<std::string, std::string> files;
    const auto add = [&](std::string_view stage, std::string text) {
        const std::string name = fmt::format("{:02}_{}.txt", files.size(), stage);
        files[name] = std::move(text);
    };
    const auto addGraph = [&](std::string_view stage, const Graph& result) { add(stage, graphText(result)); };
    addGraph("bind", graph);
    const SegmentedGraph segmented = segmentGraph(graph, options, addGraph);
    addGraph("copies", segmented.laidOut.graph);

    std::string text;
    for (int number = 0; const Segment& segment : segmented.segmentation.segments) {
        text += fmt::format("{}segment {} reads nodes {} and writes {}\n", number > 0 ? "\n" : "", number,
                            segment.reads, segment.writes);
        text += segmentText(segmented, number++);
    }
    add("segments", std::move(text));
    return files;
}

} // namespace fuselens
