#include "engine/codegen/templates/scatter.h"

#include "engine/codegen/templates/sort.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// Whether every line of `positions` along `axis` is a broadcast of the same one.
bool linesAgree(const Graph& graph, NodeId positions, int axis) {
    const Node* node = &graph[positions];
    while (node->kind == Kind::Boundary || (node->kind == Kind::Elementwise && node->operands.size() == 1))
        node = &graph[node->operands[0]];
    if (node->kind != Kind::Broadcast)
        return false;
    const Shape& source = graph[node->operands[0]].shape;
    for (size_t i = 0; i < source.size(); ++i)
        if (node->axes[i] != axis && source[i] != 1)
            return false;
    return true;
}

/// The body of `elementOf`: the tensor's element that lies where an `entry` of the positions does, but for the axis.
std::string elementText(const Shape& shape, const Shape& positions, int axis) {
    const Shape strides = denseStrides(shape);
    const Shape entryStrides = denseStrides(positions);
    std::string text = fmt::format("return target * {}", strides[axis]);
    for (int other = 0; other < std::ssize(shape); ++other)
        if (other != axis && positions[other] > 1)
            text += fmt::format(" + entry / {} % {} * {}", entryStrides[other], positions[other], strides[other]);
    return text + ";";
}

void launchCopy(TemplateWriter& writer) {
    const Node& node = writer.node();
    const int lanes = 16 / bytesOf(node.type);
    const int64_t elements = elementCount(node.shape);
    Declarations declarations;
    declarations.type("Element", cudaNameOf(node.type)).size("elements", elements).count("lanes", lanes);
    writer.launch("copy", declarations, ceilDiv(elements, int64_t{lanes} * templateThreads), 0, {0, writer.result()});
}

} // namespace

TemplateKernels emitScatter(TemplateWriter& writer) {
    const Node& node = writer.node();
    const Node& positions = writer.graph()[node.operands[1]];
    const int64_t entries = elementCount(positions.shape);
    ensure(entries > 0, "a scatter of at least one value");
    const Lines lines = linesAlong(positions.shape, node.axis);
    const bool agree = linesAgree(writer.graph(), node.operands[1], node.axis);
    const std::string clamp =
        fmt::format("return position < 0 ? 0 : position > {0} ? {0} : position;", node.shape[node.axis] - 1);

    std::string why = "The tensor is copied, and the values are then written into the copy.";
    SortJob job{.source = 1, .lines = lines, .resultStride = agree ? 1 : lines.stride, .keyBytes = writer.indexBytes()};
    if (lines.length > 1) {
        job.lines.count = agree ? 1 : lines.count;
        job.result = writer.addScratch(job.lines.count * lines.length * bytesOf(DType::Int));
        job.keys.type("Element", cudaNameOf(positions.type)).function("Key keyOf(Element position)", clamp);
        why += " Positions may repeat, so they are sorted first, and one thread takes all the values of an element in "
               "order: with no atomics, results repeat bit for bit. " +
               launchSort(writer, job);
    }
    launchCopy(writer);

    Declarations declarations;
    declarations.type("Element", cudaNameOf(node.type))
        .type("Value", cudaNameOf(computeTypeOf(node.type)))
        .type("Target", cudaNameOf(positions.type))
        .size("entries", entries)
        .size("length", lines.length)
        .size("stride", lines.stride)
        .size("axisSize", node.shape[node.axis])
        .flag("linesAgree", agree)
        .flag("accumulates", node.flag)
        .function("Value add(Value a, Value b)", returnOf(Op::Add, computeTypeOf(node.type)))
        .function("Index elementOf(Index entry, Index target)", elementText(node.shape, positions.shape, node.axis));
    writer.launch("scatter", declarations, ceilDiv(entries, templateThreads), 0, {1, 2, job.result, writer.result()},
                  {{Parameter::Source::IndexFault}, {Parameter::Source::Line, node.line}});
    return writer.finish("scatter", why);
}

} // namespace fuselens
