#include "engine/codegen/templates/sort.h"

#include "engine/platform/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace fuselens {
namespace {

/// A block sorts this many elements in shared memory, eight to a thread.
constexpr int maxSortSlots = 8 * templateThreads;
/// A thread holds this many keys during a selection. More of them mean fewer passes, but longer rounds.
constexpr int maxHeldKeys = 32;
/// Picking out more positions than this one by one takes longer than sorting a line that fits in a block.
constexpr int64_t maxPickedOfShortLine = 128;
/// In a longer line, the rival is a search for a threshold, which costs about as much as this many picks.
constexpr int64_t maxPickedOfLongLine = 8;
/// An element takes so many instructions in each stage of a bitonic network, or in each step of a merge's search.
constexpr double comparisonInstructions = 13;
/// It takes so many for each position that is picked, or for each byte of a threshold that histograms find.
constexpr double pickInstructions = 10;
constexpr double histogramInstructions = 20;

/// Declares what every pass over the job's lines needs.
Declarations declarationsFor(const SortJob& job) {
    Declarations declarations;
    declarations.type("Key", job.keyBytes == 8 ? "unsigned long long" : "unsigned")
        .size("lines", job.lines.count)
        .size("length", job.lines.length)
        .size("stride", job.lines.stride)
        .flag("isFirst", !job.positions);
    return declarations;
}

int64_t keptLengthOf(const SortJob& job, int runLength) {
    return job.lines.length / runLength * job.kept + std::min(job.kept, job.lines.length % runLength);
}

/// The job that is left once each run of `runLength` has been cut down to its least keys, which lie in new buffers.
SortJob afterSelection(TemplateWriter& writer, const SortJob& job, int runLength) {
    SortJob next = job;
    next.lines = {job.lines.count, keptLengthOf(job, runLength)};
    ensure(next.lines.length < job.lines.length, "each pass of a selection to shorten its lines");
    next.source = writer.addScratch(next.lines.count * next.lines.length * job.keyBytes);
    next.positions = writer.addScratch(next.lines.count * next.lines.length * writer.indexBytes());
    next.keys = Declarations()
                    .type("Element", "Key")
                    .function("Key keyOf(Key key)", "return key;")
                    .function("Index offsetOf(Index element)", "return element;");
    return next;
}

std::string passesText(int passes) {
    return fmt::format("{} pass{}", passes, passes == 1 ? "" : "es");
}

std::string pickOneByOne(TemplateWriter& writer, SortJob job) {
    for (int passes = 1;; ++passes) {
        const Lines& lines = job.lines;
        const int runThreads = powerOfTwoFor(ceilDiv(lines.length, 8), 32);
        const auto each = static_cast<int>(std::min<int64_t>(ceilDiv(lines.length, runThreads), maxHeldKeys));
        const int64_t runs = ceilDiv(lines.length, runThreads * each);
        const bool isLast = runs == 1;
        SortJob next = isLast ? SortJob{.source = job.result, .positions = job.result}
                              : afterSelection(writer, job, runThreads * each);
        Declarations declarations = declarationsFor(job);
        declarations.type("Position", isLast ? "long long" : "Index")
            .size("keptLength", keptLengthOf(job, runThreads * each))
            .size("keptStride", isLast ? job.resultStride : 1)
            .size("kept", job.kept)
            .count("runThreads", runThreads)
            .count("each", each)
            .add(job.keys);
        writer.launch("select_least", declarations, ceilDiv(lines.count * runs, templateThreads / runThreads), 0,
                      {job.source, job.positions.value_or(job.source), next.source, *next.positions});
        writer.charge(lines.count * lines.length, pickInstructions * static_cast<double>(job.kept), job.keyBytes, 0);
        if (isLast)
            return fmt::format("They are picked out one by one, in {}.", passesText(passes));
        job = std::move(next);
    }
}

std::string selectAndSort(TemplateWriter& writer, SortJob job) {
    // The keys pass through shared memory, which also holds a key of padding for each thread, and the warps' sums.
    const int64_t room = writer.target().sharedPerBlock / (templateThreads * job.keyBytes) - 2;
    const auto each =
        static_cast<int>(std::min<uint64_t>(maxHeldKeys * 4 / job.keyBytes, std::bit_floor<uint64_t>(room)));
    const int runLength = templateThreads * each;
    int passes = 0;
    for (; job.lines.length > std::max<int64_t>(maxSortSlots, job.kept) && 2 * job.kept <= runLength; ++passes) {
        SortJob next = afterSelection(writer, job, runLength);
        Declarations declarations = declarationsFor(job);
        declarations.size("keptLength", next.lines.length).size("kept", job.kept).count("each", each).add(job.keys);
        writer.launch("select_by_bits", declarations, job.lines.count * ceilDiv(job.lines.length, runLength),
                      int64_t{templateThreads} * (each + 2) * job.keyBytes,
                      {job.source, job.positions.value_or(job.source), next.source, *next.positions});
        writer.charge(job.lines.count * job.lines.length, histogramInstructions * job.keyBytes, job.keyBytes, 0);
        job = std::move(next);
    }
    const std::string selection =
        fmt::format("In {}, each block keeps that many of its {}. ", passesText(passes), runLength);
    return (passes > 0 ? selection : "") + launchSort(writer, job);
}

} // namespace

std::string launchSort(TemplateWriter& writer, const SortJob& job) {
    const Lines& lines = job.lines;
    const int64_t elements = lines.count * lines.length;
    const int slotBytes = job.keyBytes + static_cast<int>(sizeof(int));
    const int slots =
        std::min<int64_t>(maxSortSlots, std::bit_floor<uint64_t>(writer.target().sharedPerBlock / slotBytes));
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
        Declarations declarations = declarationsFor(job);
        declarations.type("Position", isLast ? "long long" : "Index")
            .size("kept", isLast ? job.kept : lines.length)
            .size("sortedStride", isLast ? job.resultStride : 1)
            .flag("isLast", isLast);
        if (merges == 0) {
            declarations.count("runLength", firstRun).count("slots", slots).add(job.keys);
            const int64_t runs = lines.count * ceilDiv(lines.length, firstRun);
            writer.launch("sort_runs", declarations, ceilDiv(runs, slots / firstRun), slots * slotBytes,
                          {job.source, job.positions.value_or(job.source), to[0], to[1]});
        } else {
            writer.launch("merge_runs", declarations.size("runLength", sorted / 2), ceilDiv(elements, templateThreads),
                          0, {from[0], from[1], to[0], to[1]});
        }
        const double levels = std::log2(sorted);
        writer.charge(elements, comparisonInstructions * (merges == 0 ? levels * (levels + 1) / 2 : levels),
                      merges == 0 ? job.keyBytes : slotBytes, slotBytes);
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
    SortJob job{0, writer.result(), lines, node.shape[node.axis], lines.stride, bytesOf(compared)};
    job.keys.type("Element", cudaNameOf(x.type))
        .add(writer.offsetFunction("offsetOf", 0))
        .file("sort_keys")
        .function("Key keyOf(Element x)", fmt::format("return {}orderedBits(convert<{}>(x));",
                                                      node.descending ? "~" : "", cudaNameOf(compared)));
    std::string why = "An element's place depends on its whole line. ";
    if (job.kept == lines.length)
        return writer.finish("sort", why + launchSort(writer, job));
    why += fmt::format("Only the first {} of {} are used. ", job.kept, lines.length);
    const int64_t maxPicked = lines.length <= maxSortSlots ? maxPickedOfShortLine : maxPickedOfLongLine;
    why += job.kept <= maxPicked ? pickOneByOne(writer, job) : selectAndSort(writer, job);
    return writer.finish("sort", why);
}

} // namespace fuselens
