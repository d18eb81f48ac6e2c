#include "engine/codegen/templates/scatter.h"

#include "engine/codegen/templates/sort.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace fuselens {
namespace {

/// The targets of a line are split into tiles whose tables fit in shared memory, and each tile reads all the positions
/// again. Beyond this many tiles, sorting the positions is cheaper.
constexpr int64_t maxTargetTiles = 16;
/// With fewer values for each target and tile, one thread adds up a target's values soon enough. It is an estimate.
constexpr int64_t minValuesPerTarget = 32;
/// More blocks hide more latency, but leave more partial sums for the second kernel.
constexpr int tableBlocksPerSm = 4;
/// The values that go to one element are summed in pieces of this length, and the pieces are then added up. Longer
/// pieces have more rounding error each, and shorter ones leave more terms in the second sum.
constexpr int pieceLength = 1024;
/// A value takes about so many instructions, most of them for its indices.
constexpr double scatterInstructions = 100;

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

/// Declares what the kernels of both methods need.
Declarations scatterDeclarations(const TemplateWriter& writer, const Lines& lines) {
    const Node& node = writer.node();
    Declarations declarations;
    declarations.type("Element", cudaNameOf(node.type))
        .type("Value", cudaNameOf(computeTypeOf(node.type)))
        .type("Target", cudaNameOf(writer.graph()[node.operands[1]].type))
        .size("lines", lines.count)
        .size("length", lines.length)
        .size("stride", lines.stride)
        .size("axisSize", node.shape[node.axis])
        .add(writer.offsetFunction("positionOffset", 1))
        .add(writer.offsetFunction("valueOffset", 2))
        .function("Value add(Value a, Value b)", returnOf(Op::Add, computeTypeOf(node.type)));
    return declarations;
}

std::vector<Parameter> faultParameters(const Node& node) {
    return {{Parameter::Source::IndexFault}, {Parameter::Source::Line, node.line}};
}

/// Sums many values for each of few targets, with every SM taking a share of each sum. It declines other scatters.
std::optional<std::string> addInTables(TemplateWriter& writer, const Lines& lines) {
    const Node& node = writer.node();
    const int64_t targets = node.shape[node.axis];
    const int valueBytes = bytesOf(computeTypeOf(node.type));
    const int64_t tableBytes = std::min(sharedWithoutOptIn, writer.target().sharedPerBlock) / templateThreads;
    const int64_t tiles = ceilDiv(targets, tableBytes / valueBytes);
    const bool coversEveryLine = lines.count * targets == elementCount(node.shape);
    if (!node.accumulate || node.type == DType::Bool || !coversEveryLine || tiles > maxTargetTiles ||
        lines.length < minValuesPerTarget * targets * tiles)
        return std::nullopt;

    const int64_t tileTargets = ceilDiv(targets, tiles);
    const int linesPerBlock = powerOfTwoFor(lines.stride, 32);
    const int64_t blocksPerChunk = ceilDiv(lines.count, linesPerBlock) * tiles;
    // A thread should add at least as many values as it has slots to clear.
    const int64_t chunkLength =
        std::max(ceilDiv(lines.length, ceilDiv(tableBlocksPerSm * writer.target().multiprocessors, blocksPerChunk)),
                 templateThreads / linesPerBlock * tileTargets);
    const int64_t chunks = ceilDiv(lines.length, chunkLength);
    const int partials = writer.addScratch(chunks * lines.count * targets * valueBytes);
    Declarations declarations = scatterDeclarations(writer, lines);
    declarations.size("chunks", chunks)
        .size("chunkLength", chunkLength)
        .size("tiles", tiles)
        .size("tileTargets", tileTargets)
        .count("linesPerBlock", linesPerBlock);
    writer.launch("scatter_tables", declarations, blocksPerChunk * chunks, templateThreads * tileTargets * valueBytes,
                  {1, 2, partials}, faultParameters(node));
    writer.charge(lines.count * lines.length * tiles, scatterInstructions, valueBytes, 0);
    writer.launch("add_partials", declarations, ceilDiv(lines.count * targets, templateThreads), 0,
                  {partials, writer.result()});
    return fmt::format(
        " Each line adds {} values to only {} targets, so every thread sums a share into a table of its own. "
        "The tables are added in a fixed order, so results repeat bit for bit.",
        lines.length, targets);
}

/// A thread follows a chain of four loads to its first value, so it takes several values at the end of that chain. A
/// warp should still have 32 neighbouring lines.
int linesPerThread(const Lines& lines) {
    constexpr int maxLines = 8;
    constexpr int warpLines = 32;
    int each = static_cast<int>(std::gcd<int64_t>(lines.stride, maxLines));
    while (each > 1 && lines.stride < each * warpLines)
        each /= 2;
    return each;
}

std::string writeInOrder(TemplateWriter& writer, const Lines& lines) {
    const Node& node = writer.node();
    const Node& positions = writer.graph()[node.operands[1]];
    const bool agree = linesAgree(writer.graph(), node.operands[1], node.axis);
    std::string why;
    SortJob job{.source = 1,
                .lines = lines,
                .kept = lines.length,
                .resultStride = agree ? 1 : lines.stride,
                .keyBytes = writer.indexBytes()};
    if (lines.length > 1) {
        job.lines.count = agree ? 1 : lines.count;
        job.result = writer.addScratch(job.lines.count * lines.length * bytesOf(DType::Int));
        job.keys.type("Element", cudaNameOf(positions.type))
            .add(writer.offsetFunction("offsetOf", 1))
            .function(
                "Key keyOf(Element position)",
                fmt::format("return position < 0 ? 0 : position > {0} ? {0} : position;", node.shape[node.axis] - 1));
        why = " Positions may repeat, so they are sorted first, and one thread takes all the values of an element in "
              "order. With no atomics, results repeat bit for bit. " +
              launchSort(writer, job);
    }
    Declarations declarations = scatterDeclarations(writer, lines);
    const int each = agree ? linesPerThread(lines) : 1;
    declarations.flag("linesAgree", agree)
        .count("each", each)
        .count("pieceLength", pieceLength)
        .flag("accumulates", node.accumulate)
        .function("Index elementOf(Index entry, Index target)", elementText(node.shape, positions.shape, node.axis));
    writer.launch("scatter", declarations, ceilDiv(lines.count / each * lines.length, templateThreads), 0,
                  {1, 2, job.result, writer.result()}, faultParameters(node));
    const int bytes = bytesOf(node.type);
    writer.charge(lines.count * lines.length, scatterInstructions / std::sqrt(each),
                  node.accumulate ? 2 * bytes : bytes, bytes);
    return why;
}

} // namespace

TemplateKernels emitScatter(TemplateWriter& writer) {
    const Shape& positions = writer.graph()[writer.node().operands[1]].shape;
    ensure(elementCount(positions) > 0, "a scatter of at least one value");
    const Lines lines = linesAlong(positions, writer.node().axis);
    std::optional<std::string> how = addInTables(writer, lines);
    if (!how)
        how = writeInOrder(writer, lines);
    return writer.finish("scatter", "The values are written into the tensor where it lies." + *how);
}

} // namespace fuselens
