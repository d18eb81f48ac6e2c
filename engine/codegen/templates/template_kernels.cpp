#include "engine/codegen/templates/template_kernels.h"

#include "engine/codegen/templates/template_writer.h"
#include "engine/ir/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace fuselens {
namespace {

/// The neighbours that a thread scans alone: more of them mean fewer barriers, but wider gaps between threads' reads.
constexpr int scanRun = 8;
/// Each chunk of a line combines the totals of all earlier ones, so their number bounds that serial work.
constexpr int64_t mostChunks = 512;
/// The elements that a block sorts in shared memory: more of them mean fewer merges, but fewer blocks on an SM.
constexpr int mostSortSlots = 2048;

int powerOfTwoFor(int64_t count, int most) {
    return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(count, most)));
}

std::string returnOf(Op op, DType type) {
    const std::array<std::string, 2> operands = {"a", "b"};
    return fmt::format("return {};", cudaExpression(op, type, operands, true));
}

/// The op of a scan, and its identity as a float. An infinity converts to an integer type's extreme.
std::pair<Op, std::string_view> stepOf(Reduction reduction, DType type) {
    switch (reduction) {
    case Reduction::Sum: return {Op::Add, "0.0f"};
    case Reduction::Prod: return {Op::Mul, "1.0f"};
    case Reduction::Max: return {Op::Maximum, type == DType::Bool ? "0.0f" : "-__uint_as_float(0x7f800000u)"};
    default: return {Op::Minimum, "__uint_as_float(0x7f800000u)"};
    }
}

TemplateKernels emitScan(TemplateWriter& writer) {
    const Node& node = writer.node();
    const Lines lines = linesAlong(node.shape, node.axis);
    const DType valueType = computeTypeOf(node.type);
    // Where lines lie side by side in memory, a warp reads across them.
    const int sideBySide = powerOfTwoFor(lines.stride, 32);
    const int threadsPerLine = powerOfTwoFor(ceilDiv(lines.length, scanRun), templateThreads / sideBySide);
    const int64_t groups = ceilDiv(lines.count, templateThreads / threadsPerLine);
    const int64_t tile = threadsPerLine * scanRun;
    // Splitting reads the input twice, so it is for lines that would leave most of the GPU idle.
    const int multiprocessors = writer.target().multiprocessors;
    const bool splits = groups < multiprocessors && lines.length > 4 * tile;
    const int64_t wanted = splits ? std::min(ceilDiv(4 * multiprocessors, groups), mostChunks) : 1;
    const int64_t chunkLength = ceilDiv(ceilDiv(lines.length, wanted), tile) * tile;
    const int64_t chunks = ceilDiv(lines.length, chunkLength);

    const int totals = chunks > 1 ? writer.addScratch(lines.count * chunks * bytesOf(valueType)) : writer.result();
    const auto launch = [&](bool totalsOnly) {
        const auto [op, identity] = stepOf(node.reduction, node.type);
        const int stagedBytes = templateThreads * (scanRun + 2) * bytesOf(valueType);
        const bool passesOn =
            !totalsOnly && lines.stride == 1 && threadsPerLine > 1 && stagedBytes <= writer.target().sharedPerBlock;
        Declarations declarations;
        declarations.type("Element", cudaNameOf(node.type))
            .type("Value", cudaNameOf(valueType))
            .type("Result", totalsOnly ? "Value" : "Element")
            .size("lines", lines.count)
            .size("length", lines.length)
            .size("stride", lines.stride)
            .size("chunks", chunks)
            .size("chunkLength", chunkLength)
            .count("threadsPerLine", threadsPerLine)
            .count("run", scanRun)
            .flag("totalsOnly", totalsOnly)
            .flag("passesOn", passesOn)
            .function("Value identity()", fmt::format("return convert<Value>({});", identity))
            .function("Value combine(Value a, Value b)", returnOf(op, valueType));
        writer.launch("scan", declarations, groups * chunks,
                      passesOn ? stagedBytes : templateThreads * bytesOf(valueType),
                      {0, totals, totalsOnly ? totals : writer.result()});
    };
    std::string why = fmt::format("Each result depends on all the earlier elements of its line: {} threads scan each "
                                  "of {} lines of {}.",
                                  threadsPerLine, lines.count, lines.length);
    if (chunks > 1) {
        launch(true);
        why += fmt::format(" So few lines would not fill the GPU, so each is split in {} chunks, and a first kernel "
                           "totals those.",
                           chunks);
    }
    launch(false);
    return writer.finish("scan", why);
}

struct SortJob {
    int source = 0;
    int result = 0;
    Lines lines;
    int64_t resultStride = 1;
    int keyBytes = 4;
    Declarations keys; ///< Declares Element, and keyOf for it.
};

/// Writes the positions that sort each line stably, and describes how.
std::string launchSort(TemplateWriter& writer, const SortJob& job) {
    const Lines& lines = job.lines;
    const int64_t elements = lines.count * lines.length;
    const int slotBytes = job.keyBytes + static_cast<int>(sizeof(int));
    const int room =
        std::min<int64_t>(mostSortSlots, std::bit_floor<uint64_t>(writer.target().sharedPerBlock / slotBytes));
    const int firstRun = powerOfTwoFor(lines.length, room);
    const int slots = std::max(firstRun, std::min(room, 2 * templateThreads));

    // Merges go back and forth between two pairs of buffers, for keys and positions.
    std::vector<std::array<int, 2>> spares;
    std::array<int, 2> from{};
    int merges = 0;
    for (int64_t sorted = firstRun;; sorted *= 2, ++merges) {
        const bool isLast = sorted >= lines.length;
        if (!isLast && spares.size() < 2)
            spares.push_back(
                {writer.addScratch(elements * job.keyBytes), writer.addScratch(elements * writer.indexBytes())});
        const std::array<int, 2> to = isLast ? std::array{job.result, job.result} : spares[merges % 2];
        Declarations declarations;
        declarations.type("Key", job.keyBytes == 8 ? "unsigned long long" : "unsigned")
            .type("Position", isLast ? "long long" : "Index")
            .size("lines", lines.count)
            .size("length", lines.length)
            .size("sortedStride", isLast ? job.resultStride : 1)
            .flag("isLast", isLast);
        if (merges == 0) {
            declarations.size("stride", lines.stride).count("runLength", firstRun).count("slots", slots).add(job.keys);
            const int64_t runs = lines.count * ceilDiv(lines.length, firstRun);
            writer.launch("sort_runs", declarations, ceilDiv(runs, slots / firstRun), slots * slotBytes,
                          {job.source, to[0], to[1]});
        } else {
            writer.launch("merge_runs", declarations.size("runLength", sorted / 2), ceilDiv(elements, templateThreads),
                          0, {from[0], from[1], to[0], to[1]});
        }
        if (isLast)
            break;
        from = to;
    }
    if (merges == 0)
        return fmt::format("Each line of {} is sorted by one block, in shared memory.", lines.length);
    return fmt::format("Blocks sort runs of {} in shared memory, and {} merge pass{} them into lines of {}.", firstRun,
                       merges, merges == 1 ? " joins" : "es join", lines.length);
}

TemplateKernels emitSort(TemplateWriter& writer) {
    const Node& node = writer.node();
    const DType type = writer.graph()[node.operands[0]].type;
    const DType compared = type == DType::Bool ? DType::Int32 : computeTypeOf(type);
    const Lines lines = linesAlong(node.shape, node.axis);
    SortJob job{0, writer.result(), lines, lines.stride, bytesOf(compared)};
    job.keys.type("Element", cudaNameOf(type))
        .file("sort_keys")
        .function("Key keyOf(Element x)",
                  fmt::format("return {}orderedBits(convert<{}>(x));", node.flag ? "~" : "", cudaNameOf(compared)));
    return writer.finish("sort", "An element's place depends on its whole line. " + launchSort(writer, job));
}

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

/// The body of `locate`, which finds an element's place along the axis, and where its line of positions begins.
std::string locateText(const Shape& shape, const Shape& positions, int axis) {
    const Shape strides = denseStrides(shape);
    const Shape positionStrides = denseStrides(positions);
    std::string text = fmt::format("target = element / {} % {};\n", strides[axis], shape[axis]);
    std::string covered;
    for (int other = 0; other < std::ssize(shape); ++other) {
        if (other == axis || shape[other] == 1)
            continue;
        text += fmt::format("    const Index i{0} = element / {1} % {2};\n    base += i{0} * {3};\n", other,
                            strides[other], shape[other], positionStrides[other]);
        if (positions[other] < shape[other])
            covered += fmt::format("{}i{} < {}", covered.empty() ? "" : " && ", other, positions[other]);
    }
    return text + fmt::format("    return {};", covered.empty() ? "true" : covered);
}

TemplateKernels emitScatter(TemplateWriter& writer) {
    const Node& node = writer.node();
    const Node& positions = writer.graph()[node.operands[1]];
    ensure(elementCount(positions.shape) > 0, "a scatter of at least one value");
    const Lines lines = linesAlong(positions.shape, node.axis);
    const bool agree = linesAgree(writer.graph(), node.operands[1], node.axis);
    const std::string clamp =
        fmt::format("return position < 0 ? 0 : position > {0} ? {0} : position;", node.shape[node.axis] - 1);

    SortJob job{.source = 1, .lines = lines, .resultStride = agree ? 1 : lines.stride, .keyBytes = writer.indexBytes()};
    job.lines.count = agree ? 1 : lines.count;
    job.result = writer.addScratch(job.lines.count * lines.length * bytesOf(DType::Int));
    job.keys.type("Element", cudaNameOf(positions.type)).function("Key keyOf(Element position)", clamp);
    const std::string how = launchSort(writer, job);

    Declarations declarations;
    declarations.type("Element", cudaNameOf(node.type))
        .type("Value", cudaNameOf(computeTypeOf(node.type)))
        .type("Target", cudaNameOf(positions.type))
        .size("elements", elementCount(node.shape))
        .size("length", lines.length)
        .size("stride", lines.stride)
        .flag("linesAgree", agree)
        .flag("accumulates", node.flag)
        .function("Index clamped(Target position)", clamp)
        .function("Value add(Value a, Value b)", returnOf(Op::Add, computeTypeOf(node.type)))
        .function("bool locate(Index element, Index& target, Index& base)",
                  locateText(node.shape, positions.shape, node.axis));
    writer.launch("scatter", declarations, ceilDiv(elementCount(node.shape), templateThreads), 0,
                  {0, 1, 2, job.result, writer.result()});
    return writer.finish("scatter", "Positions may repeat, so they are sorted and each element then collects its own "
                                    "values in order: with no atomics, results repeat bit for bit. " +
                                        how);
}

} // namespace

TemplateKernels emitTemplateKernels(const Graph& graph, NodeId node, const Target& target) {
    TemplateWriter writer(graph, node, target);
    switch (graph[node].kind) {
    case Kind::Scan: return emitScan(writer);
    case Kind::Sort: return emitSort(writer);
    default: ensure(graph[node].kind == Kind::Scatter, "a scan, a sort or a scatter"); return emitScatter(writer);
    }
}

} // namespace fuselens
