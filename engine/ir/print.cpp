#include "engine/ir/print.h"

#include <fmt/format.h>

#include <array>
#include <map>

namespace fuselens {
namespace {

std::string attributeText(const Node& node) {
    switch (node.kind) {
    case Kind::Input: return fmt::format("{}", node.slot);
    case Kind::ScalarInput: return fmt::format("{}{}", node.slot, node.axis == 1 ? ", imaginary" : "");
    case Kind::Constant: return constantText(node.constant);
    case Kind::OpenSize: return sizeText(node.offsets.symbolic(0));
    case Kind::Random: return node.operands.empty() ? fmt::format("draw={}", node.slot) : "";
    case Kind::Broadcast:
    case Kind::Permute:
    case Kind::Reduce: return fmt::format("axes=[{}]", fmt::join(node.axes, ", "));
    case Kind::Boundary: return node.axes.empty() ? "" : fmt::format("order=[{}]", fmt::join(node.axes, ", "));
    case Kind::Slice:
    case Kind::Pad: return "offsets=" + shapeText(node.offsets);
    case Kind::Cat:
    case Kind::Gather: return fmt::format("axis={}", node.axis);
    case Kind::Attention:
    case Kind::LogSumExp: {
        constexpr std::array weighings = {"as_given", "softmax", "softmax_or_zeros"};
        return fmt::format("{}, scale={}, kernel={}", weighings.at(static_cast<size_t>(node.weighing)),
                           constantText(node.constant), node.slot);
    }
    case Kind::Scan: return fmt::format("{}, axis={}", nameOf(node.reduction), node.axis);
    case Kind::Sort: return fmt::format("axis={}{}", node.axis, node.descending ? ", descending" : "");
    case Kind::Scatter: return fmt::format("axis={}{}", node.axis, node.accumulate ? ", accumulate" : "");
    default: return "";
    }
}

} // namespace

std::string_view nameOf(Reduction reduction) {
    constexpr std::array names = {"sum", "prod", "max", "min", "sum_exp", "squared_deviations", "mean"};
    return names.at(static_cast<size_t>(reduction));
}

std::string_view opNameOf(const Node& node) {
    if (node.kind == Kind::Elementwise)
        return infoOf(node.op).name;
    if (node.kind == Kind::Reduce)
        return nameOf(node.reduction);
    if (node.isForced)
        return "forced_cut";
    // The names are in the order of Kind.
    constexpr std::array names = {"input",     "scalar",    "constant", "size",    "iota",       "uniform",
                                  "",          "broadcast", "reshape",  "permute", "slice",      "pad",
                                  "cat",       "gather",    "",         "matmul",  "scores",     "attention",
                                  "logsumexp", "scan",      "argsort",  "scatter", "segment_set"};
    return names.at(static_cast<size_t>(node.kind));
}

std::string constantText(const Scalar& value) {
    if (const auto* real = std::get_if<double>(&value))
        return fmt::format("{}", *real);
    if (const auto* whole = std::get_if<int64_t>(&value))
        return fmt::format("{}", *whole);
    return std::get<bool>(value) ? "true" : "false";
}

std::string shapeText(const Shape& shape) {
    std::vector<std::string> entries;
    for (const Size size : shape.symbolic())
        entries.push_back(sizeText(size));
    return fmt::format("[{}]", fmt::join(entries, ", "));
}

std::string_view scriptNameOf(const Graph& graph, NodeId id) {
    const int origin = graph[id].origin;
    const bool isNamed = graph.valueNames && origin >= 0 && origin < std::ssize(*graph.valueNames);
    return isNamed ? (*graph.valueNames)[origin] : std::string_view();
}

std::vector<std::string> nodeNames(const Graph& graph) {
    const auto isCopy = [&](const Node& node) {
        return (node.is(Op::Set) || node.kind == Kind::Boundary) && graph[node.operands[0]].origin == node.origin;
    };
    // Where a pass has replaced the node that was the value, the last node of that origin stands for it.
    std::map<int, NodeId> results;
    for (NodeId id = 0; id < graph.size(); ++id) {
        const auto [result, isNew] = results.try_emplace(graph[id].origin, id);
        if (!isNew && !graph[result->second].isResult && (graph[id].isResult || !isCopy(graph[id])))
            result->second = id;
    }
    std::vector<std::string> names(graph.size());
    std::map<int, int> steps;
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        const std::string_view name = scriptNameOf(graph, id);
        if (name.empty())
            names[id] = fmt::format("t{}", id);
        else if (results.at(node.origin) == id)
            names[id] = name;
        else if (isCopy(node))
            names[id] = names[node.operands[0]];
        else
            names[id] = fmt::format("{}.{}", name, ++steps[node.origin]);
    }
    return names;
}

std::string nodeText(const Graph& graph, NodeId id, const std::vector<std::string>& names) {
    const Node& node = graph[id];
    std::vector<std::string> arguments;
    arguments.reserve(node.operands.size() + 1);
    for (const NodeId operand : node.operands)
        arguments.push_back(names[operand]);
    if (std::string attributes = attributeText(node); !attributes.empty())
        arguments.push_back(std::move(attributes));
    return fmt::format("{}: {}{} = {}({})", names[id], nameOf(node.type), shapeText(node.shape), opNameOf(node),
                       fmt::join(arguments, ", "));
}

std::string nodeText(const Graph& graph, NodeId id) {
    return nodeText(graph, id, nodeNames(graph));
}

std::string graphText(const Graph& graph) {
    const std::vector<std::string> names = nodeNames(graph);
    std::string text;
    for (NodeId id = 0; id < graph.size(); ++id)
        text += nodeText(graph, id, names) + '\n';
    for (const GraphOutput& output : graph.outputs) {
        if (output.overwrites >= 0)
            text += fmt::format("write {} into input {}\n", names[output.node], output.overwrites);
        if (output.returned)
            text += fmt::format("return {}\n", names[output.node]);
    }
    return text;
}

} // namespace fuselens
