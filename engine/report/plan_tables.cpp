// The tables of what a compiler planned: its segments, kernels, accesses and cuts.
#include "engine/ir/print.h"
#include "engine/report/cells.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

/// Joins the columns that name a row, those of its facts, and those that explain it.
template <class Row>
std::vector<ColumnRule<Row>> around(std::vector<ColumnRule<Row>> names, const std::vector<ColumnRule<Row>>& facts,
                                    const std::vector<ColumnRule<Row>>& explanations = {}) {
    names.insert(names.end(), facts.begin(), facts.end());
    names.insert(names.end(), explanations.begin(), explanations.end());
    return names;
}

/// Returns "10-24", or nothing where no op knows its line.
Span scriptLinesCell(const FusionReport& fusion, const std::vector<int>& ops) {
    std::set<int> lines;
    for (const int op : ops)
        if (fusion.ops[op].line > 0)
            lines.insert(fusion.ops[op].line);
    if (lines.size() <= 1)
        return lines.empty() ? Span() : numberCell(*lines.begin());
    return {fmt::format("{}-{}", *lines.begin(), *lines.rbegin())};
}

Span countIfAny(size_t count, Ink ink = Ink::Plain) {
    return count == 0 ? Span() : Span{std::to_string(count), ink};
}

/// A row is a segment's number.
std::vector<ColumnRule<int>> segmentColumns(const FusionReport& fusion, const std::string& compiler) {
    const std::vector<SegmentReport>& segments = compilationOf(fusion, compiler).segments;
    return {{{"Ops", Holds::Figures},
             [&](int row) {
                 return countIfAny(
                     std::ranges::count_if(segments[row].ops, [&](int op) { return !isLeaf(fusion.ops[op]); }));
             }},
            {{"Unmatched ops", Holds::Figures},
             [&](int row) { return countIfAny(segments[row].unmatchedOps.size(), Ink::Warning); }},
            {{"Lines", Holds::Figures}, [&](int row) { return scriptLinesCell(fusion, segments[row].ops); }},
            {{"Moves", Holds::Figures}, [&](int row) { return bytesCell(segments[row].bytes); }},
            {{"Time", Holds::Figures},
             [&](int row) {
                 const std::optional<TimeFigure> time = timeOfSegment(fusion, row, compiler);
                 return time ? timeCell(*time) : Span();
             }},
            {{"Rate", Holds::Figures}, [&](int row) {
                 return flopRateCell(flopRateOf(fusion, compiler, row), !segmentUs(fusion, row, compiler));
             }}};
}

Span sectorUseCell(const AccessReport& access) {
    constexpr double wasteful = 0.5; // A warp that uses less of each sector moves over twice the bytes that it needs.
    if (!access.sectorUse)
        return {};
    return {fmt::format("{:.0f}%", 100 * *access.sectorUse), *access.sectorUse < wasteful ? Ink::Warning : Ink::Plain,
            access.sectorUse,
            access.threadStrideBytes
                ? fmt::format("Neighbouring threads are {} apart.", formatCount(*access.threadStrideBytes, "byte"))
                : ""};
}

struct KernelRow {
    const KernelReport* kernel = nullptr;
    int segment = 0;
};

Span extentsCell(const Dim3& extents, std::string_view noun) {
    if (extents == notKnownDim3)
        return {};
    const double total = std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies<>());
    const bool isFlat = extents[1] == 1 && extents[2] == 1;
    return {formatDim3(extents), Ink::Plain, total, isFlat ? "" : fmt::format("{:.0f} {}", total, noun)};
}

Span spillsCell(const KernelReport& kernel) {
    if (!kernel.spillBytes)
        return {};
    return *kernel.spillBytes == 0 ? Span{"none"}
                                   : Span{formatBytes(*kernel.spillBytes), Ink::Warning, {}, "by each thread"};
}

Span occupancyCell(const KernelReport& kernel) {
    if (!kernel.occupancy)
        return {};
    std::vector<std::string> details;
    if (kernel.blocksPerSm)
        details.push_back(formatCount(*kernel.blocksPerSm, "block") + " per SM");
    if (!kernel.occupancyLimit.empty())
        details.push_back("limited by " + kernel.occupancyLimit);
    return {fmt::format("{:.0f}%", 100 * *kernel.occupancy), Ink::Plain, kernel.occupancy, joined(details, ", ")};
}

std::vector<ColumnRule<KernelRow>> kernelColumns() {
    using Row = const KernelRow&;
    return {{{"Grid", Holds::Figures}, [](Row row) { return extentsCell(row.kernel->grid, "blocks"); }},
            {{"Block", Holds::Figures}, [](Row row) { return extentsCell(row.kernel->block, "threads"); }},
            {{"Cluster", Holds::Figures},
             [](Row row) { return Span{row.kernel->cluster > 1 ? formatCount(row.kernel->cluster, "block") : ""}; }},
            {{"Shared memory", Holds::Figures}, [](Row row) { return bytesCell(row.kernel->sharedBytes); }},
            {{"Registers", Holds::Figures}, [](Row row) { return numberCell(row.kernel->registers); }},
            {{"Spills", Holds::Figures}, [](Row row) { return spillsCell(*row.kernel); }},
            {{"Theoretical occupancy", Holds::Figures}, [](Row row) { return occupancyCell(*row.kernel); }},
            {{"Offsets", Holds::Figures}, [](Row row) {
                 return Span{row.kernel->indexBits > 0 ? fmt::format("{}-bit", row.kernel->indexBits) : ""};
             }}};
}

/// Lists the values that cross a cut. Their line is added if they share one that is not the line of the cut's cause.
std::string describeCargo(const FusionReport& fusion, const CutReport& cut) {
    const auto lineOf = [&](int op) { return fusion.ops[op].line; };
    const int line = cut.values.empty() ? 0 : lineOf(cut.values.front());
    const bool isShared = std::ranges::count(cut.values, line, lineOf) == std::ssize(cut.values);
    return listOps(fusion, cut.values) +
           (isShared && line > 0 && line != cut.line ? fmt::format(" from line {}", line) : "");
}

std::vector<ColumnRule<ComparedCut>> cutColumns(const FusionReport& fusion) {
    using Row = const ComparedCut&;
    return {{{"Carries"}, [&](Row row) { return Span{describeCargo(fusion, *row.cut)}; }},
            {{"Size", Holds::Figures}, [&](Row row) { return bytesCell(bytesOfCut(fusion, *row.cut)); }},
            {{"Estimated cost", Holds::Figures}, [](Row row) { return timeCell(row.cut->estimatedUs); }},
            {{"Fused by"}, [&](Row row) { return Span{listFusers(fusion, row), Ink::Warning}; }}};
}

} // namespace

Table segmentFacts(const FusionReport& fusion, const std::string& compiler, int segment) {
    return tabulate<int>("", {segment}, segmentColumns(fusion, compiler));
}

Table segmentTable(const FusionReport& fusion, const std::string& compiler) {
    const std::vector<SegmentReport>& segments = compilationOf(fusion, compiler).segments;
    std::vector<int> rows(segments.size());
    std::iota(rows.begin(), rows.end(), 0);
    const std::vector<Standing> standings = standingsOf(fusion, compiler);
    Table table = tabulate(
        "Segments", rows,
        around<int>({{{"Segment", Holds::Figures}, [](int row) { return numberCell(row); }},
                     {{"Name"}, [&](int row) { return Span{standings[row].name}; }},
                     {{"Scheduler"}, [&](int row) { return Span{labelOfScheduler(segments[row].scheduler)}; }}},
                    segmentColumns(fusion, compiler),
                    {{{"Why", Holds::Prose}, [&](int row) { return Span{segments[row].why}; }},
                     {{"Library call", Holds::Prose}, [&](int row) { return Span{segments[row].libraryCall}; }}}));
    for (const int row : rows)
        table.costs.push_back(costOfSegment(fusion, compiler, row));
    return table;
}

double costOfSegment(const FusionReport& fusion, const std::string& compiler, int segment) {
    const std::optional<TimeFigure> time = timeOfSegment(fusion, segment, compiler);
    return time ? time->us : static_cast<double>(compilationOf(fusion, compiler).segments[segment].bytes);
}

double costOfCut(const FusionReport& fusion, const CutReport& cut) {
    return cut.estimatedUs >= 0 ? cut.estimatedUs : static_cast<double>(bytesOfCut(fusion, cut));
}

Table kernelFacts(const KernelReport& kernel) {
    return tabulate<KernelRow>("", {KernelRow{&kernel}}, kernelColumns());
}

Table kernelTable(const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    std::vector<KernelRow> rows;
    for (int segment = 0; segment < std::ssize(compilation.segments); ++segment)
        for (const KernelReport& kernel : compilation.segments[segment].kernels)
            rows.push_back({&kernel, segment});
    Table table = tabulate(
        "Kernels", rows,
        around<KernelRow>({{{"Segment", Holds::Figures}, [](const KernelRow& row) { return numberCell(row.segment); }},
                           {{"Kernel"}, [](const KernelRow& row) { return Span{shortKernelName(row.kernel->name)}; }}},
                          kernelColumns()));
    for (const KernelRow& row : rows)
        table.costs.push_back(costOfSegment(fusion, compiler, row.segment));
    return table;
}

Table accessTable(const FusionReport& fusion, const KernelReport& kernel) {
    using Row = const AccessReport&;
    Table table = tabulate<AccessReport>(
        "Tensors", kernel.accesses,
        {{{"Access"}, [](Row access) { return Span{access.isStore ? "store" : "load", Ink::Faint}; }},
         {{"Tensor"}, [&](Row access) { return Span{nameOfOp(fusion, access.op)}; }},
         {{"Shape"},
          [&](Row access) {
              const OpReport& op = fusion.ops[access.op];
              return Span{.text = formatShortTensor(op.dtype, op.shape), .detail = typeOfOp(fusion, access.op)};
          }},
         {{"Strides", Holds::Words, "These count elements.", Need::Low},
          [](Row access) { return Span{access.strides.empty() ? "" : shapeText(access.strides)}; }},
         {{"Layout", Holds::Words, "", Need::High}, [](Row access) { return Span{access.layout}; }},
         {{"Bytes", Holds::Figures, "The bytes that the kernel needs, counting each once.", Need::Medium},
          [](Row access) { return bytesCell(access.bytes); }},
         {{"Vector", Holds::Words, "What one instruction moves.", Need::High},
          [](Row access) { return Span{formatVector(access), Ink::Plain, access.vectorBytes, access.limit}; }},
         {{"Sectors", Holds::Figures, "The share of each 32-byte sector that a warp uses. It is an estimate."},
          sectorUseCell},
         {{"Why not wider", Holds::Prose, "", Need::Lowest},
          [](Row access) { return Span{access.limit, Ink::Faint}; }}});
    for (const AccessReport& access : kernel.accesses)
        table.costs.push_back(static_cast<double>(access.bytes.value_or(0)) /
                              (access.sectorUse > 0 ? *access.sectorUse : 1));
    return table;
}

Table cutFacts(const FusionReport& fusion, const ComparedCut& cut) {
    return tabulate<ComparedCut>("", {cut}, cutColumns(fusion));
}

Table cutTable(const FusionReport& fusion, const std::string& compiler) {
    using Row = const ComparedCut&;
    Table table = tabulate(
        "Cuts", compareCuts(fusion, compiler),
        around<ComparedCut>(
            {{{"Cut", Holds::Figures},
              [](Row row) { return Span{titleOfCut(*row.cut), row.fusedBy.empty() ? Ink::Plain : Ink::Warning}; }},
             {{"Caused at line", Holds::Figures},
              [](Row row) { return row.cut->line > 0 ? numberCell(row.cut->line) : Span(); }}},
            cutColumns(fusion), {{{"Reason", Holds::Prose}, [](Row row) { return Span{reasonOfCut(*row.cut)}; }}}));
    for (const CutReport& cut : compilationOf(fusion, compiler).cuts)
        table.costs.push_back(costOfCut(fusion, cut));
    return table;
}

} // namespace fuselens
