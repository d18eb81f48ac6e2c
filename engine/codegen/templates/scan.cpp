#include "engine/codegen/templates/scan.h"

#include "engine/lowering/program.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A thread scans this many neighbours alone. More of them mean fewer barriers, but wider gaps between threads' reads.
constexpr int scanRun = 8;
/// Each chunk of a line combines the totals of all earlier ones, so their number bounds that serial work.
constexpr int64_t maxChunks = 512;
/// An element is loaded, staged, combined twice and stored.
constexpr double scanInstructions = 30;

/// A scan's identity, as a float. An infinity converts to an integer type's extreme.
std::string_view identityText(Reduction reduction, DType type) {
    switch (reduction) {
    case Reduction::Sum: return "0.0f";
    case Reduction::Prod: return "1.0f";
    case Reduction::Max: return type == DType::Bool ? "0.0f" : "-__uint_as_float(0x7f800000u)";
    default: return "__uint_as_float(0x7f800000u)";
    }
}

} // namespace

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
    const int64_t wanted = splits ? std::min(ceilDiv(4 * multiprocessors, groups), maxChunks) : 1;
    const int64_t chunkLength = ceilDiv(ceilDiv(lines.length, wanted), tile) * tile;
    const int64_t chunks = ceilDiv(lines.length, chunkLength);

    const int totals = chunks > 1 ? writer.addScratch(lines.count * chunks * bytesOf(valueType)) : writer.result();
    const auto launch = [&](bool totalsOnly) {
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
            .add(writer.offsetFunction("offsetOf", 0))
            .function("Value identity()",
                      fmt::format("return convert<Value>({});", identityText(node.reduction, node.type)))
            .function("Value combine(Value a, Value b)", returnOf(joiningOp(node.reduction), valueType));
        writer.launch("scan", declarations, groups * chunks,
                      passesOn ? stagedBytes : templateThreads * bytesOf(valueType),
                      {0, totals, totalsOnly ? totals : writer.result()});
        writer.charge(lines.count * lines.length, scanInstructions, bytesOf(node.type),
                      totalsOnly ? 0 : bytesOf(node.type));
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

} // namespace fuselens
