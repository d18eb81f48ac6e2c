#include "engine/codegen/templates/sort.h"

#include "engine/platform/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace fuselens {
namespace {

/// The elements that a block sorts in shared memory, eight to a thread.
constexpr int mostSortSlots = 8 * templateThreads;
/// The keys in a thread's registers during a selection: more of them mean fewer passes, but longer rounds.
constexpr int mostHeldKeys = 32;

std::string_view keyTypeOf(const SortJob& job) {
    return job.keyBytes == 8 ? "unsigned long long" : "unsigned";
}

/// Writes the first `kept` of the positions that sort each line, and describes how.
std::string launchSelection(TemplateWriter& writer, const SortJob& job, int kept) {
    std::array from{job.source, job.source};
    int passes = 0;
    for (Lines lines = job.lines;;) {
        const int team = powerOfTwoFor(ceilDiv(lines.length, 8), 32);
        const auto each = static_cast<int>(std::min<int64_t>(ceilDiv(lines.length, team), mostHeldKeys));
        const int runLength = team * each;
        const int64_t runs = ceilDiv(lines.length, runLength);
        const int64_t keptLength = (runs - 1) * kept + std::min<int64_t>(kept, lines.length - (runs - 1) * runLength);
        const bool isLast = runs == 1;
        ensure(isLast || kept < runLength, "each pass of a selection to shorten its lines");
        const std::array to = isLast ? std::array{job.result, job.result}
                                     : std::array{writer.addScratch(lines.count * keptLength * job.keyBytes),
                                                  writer.addScratch(lines.count * keptLength * writer.indexBytes())};
        Declarations declarations;
        declarations.type("Key", keyTypeOf(job))
            .type("Position", isLast ? "long long" : "Index")
            .size("lines", lines.count)
            .size("length", lines.length)
            .size("stride", lines.stride)
            .size("keptLength", keptLength)
            .size("keptStride", isLast ? job.resultStride : 1)
            .count("kept", kept)
            .count("team", team)
            .count("each", each)
            .flag("isFirst", passes == 0);
        if (passes++ == 0)
            declarations.add(job.keys);
        else
            declarations.type("Element", "Key").function("Key keyOf(Key key)", "return key;");
        writer.launch("select_least", declarations, ceilDiv(lines.count * runs, templateThreads / team), 0,
                      {from[0], from[1], to[0], to[1]});
        if (isLast)
            break;
        from = to;
        lines = {lines.count, keptLength};
    }
    return fmt::format("Only the first {} of {} are used, so they are picked out one by one, in {} pass{}.", kept,
                       job.lines.length, passes, passes == 1 ? "" : "es");
}

} // namespace

std::string launchSort(TemplateWriter& writer, const SortJob& job) {
    const Lines& lines = job.lines;
    const int64_t elements = lines.count * lines.length;
    const int slotBytes = job.keyBytes + static_cast<int>(sizeof(int));
    const int slots =
        std::min<int64_t>(mostSortSlots, std::bit_floor<uint64_t>(writer.target().sharedPerBlock / slotBytes));
    const int firstRun = powerOfTwoFor(lines.length, slots);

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
        declarations.type("Key", keyTypeOf(job))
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
    const Node& x = writer.graph()[node.operands[0]];
    const DType compared = x.type == DType::Bool ? DType::Int32 : computeTypeOf(x.type);
    const Lines lines = linesAlong(x.shape, node.axis);
    SortJob job{0, writer.result(), lines, lines.stride, bytesOf(compared)};
    job.keys.type("Element", cudaNameOf(x.type))
        .file("sort_keys")
        .function("Key keyOf(Element x)",
                  fmt::format("return {}orderedBits(convert<{}>(x));", node.flag ? "~" : "", cudaNameOf(compared)));
    const int64_t kept = node.shape[node.axis];
    const std::string how =
        kept < lines.length ? launchSelection(writer, job, static_cast<int>(kept)) : launchSort(writer, job);
    return writer.finish("sort", "An element's place depends on its whole line. " + how);
}

} // namespace fuselens
