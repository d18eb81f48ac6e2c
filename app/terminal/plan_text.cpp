#include "app/terminal/plan_text.h"

#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

namespace fuselens {
namespace {

/// A list keeps this many entries, about a screenful, unless everything is wanted.
constexpr size_t longestList = 12;

size_t shownOf(size_t count, const Detail& detail) {
    return detail.everything || count <= longestList + 1 ? count : longestList;
}

void printRest(Page& page, int indent, size_t count, const Detail& detail, std::string_view noun) {
    if (const size_t rest = count - shownOf(count, detail); rest > 0)
        page.line(indent, {{fmt::format("… and {} more {} (--verbose shows all)", rest, noun), Ink::Faint}});
}

/// The positions 0 to `count`, gathered by equal keys in the order of their first appearance.
std::vector<std::vector<int>> gather(size_t count, const Detail& detail, const std::function<std::string(int)>& keyOf) {
    std::vector<std::vector<int>> groups;
    std::map<std::string, size_t> groupOfKey;
    for (int i = 0; i < static_cast<int>(count); ++i) {
        const auto [entry, isNew] = groupOfKey.emplace(detail.everything ? std::to_string(i) : keyOf(i), groups.size());
        (isNew ? groups.emplace_back() : groups[entry->second]).push_back(i);
    }
    return groups;
}

/// "3", or "3, 5, 7 … 61 (×30)"
std::string listOf(const std::vector<int>& positions) {
    std::vector<std::string> first;
    for (size_t i = 0; i < std::min<size_t>(positions.size(), 3); ++i)
        first.push_back(std::to_string(positions[i]));
    return joined(first, ", ") +
           (positions.size() > first.size() ? fmt::format(" … {} (×{})", positions.back(), positions.size()) : "");
}

void printTensors(Page& page, std::string_view noun, const std::vector<std::string>& tensors, const Detail& detail) {
    if (tensors.empty())
        return;
    const auto shown = static_cast<std::ptrdiff_t>(shownOf(tensors.size(), detail));
    page.paragraph(2, fmt::format("{}: {}", noun, joined({tensors.begin(), tensors.begin() + shown}, ", ")));
    printRest(page, 4, tensors.size(), detail, noun);
}

void printSignature(Page& page, const FusionReport& fusion, const Detail& detail) {
    std::vector<std::string> inputs;
    inputs.reserve(fusion.source.inputs.size());
    for (const InputRecipe& input : fusion.source.inputs)
        inputs.push_back(input.scalar ? "a scalar" : formatTensor(input.type, input.sizes));
    std::vector<std::string> outputs;
    outputs.reserve(fusion.outputs.size());
    for (const OutputReport& output : fusion.outputs)
        outputs.push_back(formatTensor(output.dtype, output.shape) +
                          (output.viewOfInput ? fmt::format(" (a view of input {})", *output.viewOfInput) : ""));
    printTensors(page, "inputs", inputs, detail);
    printTensors(page, "outputs", outputs, detail);
}

std::string launchText(const KernelReport& kernel) {
    return fmt::format("grid {}, block {}{}, {} shared, {}-bit offsets", formatDim3(kernel.grid),
                       formatDim3(kernel.block), kernel.cluster > 1 ? fmt::format(", cluster {}", kernel.cluster) : "",
                       formatBytes(kernel.sharedBytes), kernel.indexBits);
}

void printResources(Page& page, const KernelReport& kernel) {
    if (!kernel.registers)
        return;
    Line line = {{formatCount(*kernel.registers, "register")}};
    if (kernel.spillBytes == 0)
        line.push_back({", no spills"});
    else if (kernel.spillBytes)
        line.push_back({fmt::format(", {} spilled by each thread", formatBytes(*kernel.spillBytes)), Ink::Warning});
    if (kernel.occupancy)
        line.push_back({fmt::format(", {:.0f}% occupancy", *kernel.occupancy * 100)});
    if (kernel.occupancy && !kernel.occupancyLimit.empty())
        line.push_back({fmt::format(" (limit: {})", kernel.occupancyLimit), Ink::Faint});
    page.line(6, line);
}

void printKernel(Page& page, const FusionReport& fusion, const KernelReport& kernel, const Detail& detail) {
    page.line(4, {{"kernel "}, {kernel.name, Ink::Strong}});
    page.line(6, {{launchText(kernel)}});
    printResources(page, kernel);
    Table accesses{"lllrl"};
    for (size_t i = 0; i < shownOf(kernel.accesses.size(), detail); ++i) {
        const AccessReport& access = kernel.accesses[i];
        const OpReport& op = fusion.ops[access.op];
        accesses.rows.push_back({{access.isStore ? "store" : "load"},
                                 {op.variable.empty() ? fmt::format("t{}", access.op) : op.variable},
                                 {formatTensor(op.dtype, op.shape)},
                                 {fmt::format("{} wide ({} B)", access.vectorWidth, access.vectorBytes)},
                                 {access.limit, Ink::Faint}});
    }
    page.table(6, accesses);
    printRest(page, 6, kernel.accesses.size(), detail, "accesses");
}

/// ", lines 10-24"; empty where no op knows its line.
std::string linesOf(const FusionReport& fusion, const SegmentReport& segment) {
    std::set<int> lines;
    for (const int op : segment.ops)
        if (fusion.ops[op].line > 0)
            lines.insert(fusion.ops[op].line);
    if (lines.size() <= 1)
        return lines.empty() ? "" : fmt::format(", line {}", *lines.begin());
    return fmt::format(", lines {}-{}", *lines.begin(), *lines.rbegin());
}

void printSegments(Page& page, const FusionReport& fusion, const Detail& detail) {
    const auto groups = gather(fusion.segments.size(), detail, [&](int position) {
        const SegmentReport& segment = fusion.segments[position];
        std::string key = segment.scheduler + segment.libraryCall;
        for (const KernelReport& kernel : segment.kernels)
            key.append(launchText(kernel)).append(bodyOf(kernel));
        return key;
    });
    for (size_t i = 0; i < shownOf(groups.size(), detail); ++i) {
        const SegmentReport& segment = fusion.segments[groups[i].front()];
        page.blank();
        page.line(2, {{fmt::format("segment{} {}: ", groups[i].size() > 1 ? "s" : "", listOf(groups[i])), Ink::Strong},
                      {segment.scheduler, Ink::Accent},
                      {fmt::format(", {}{}, moves {}", formatCount(std::ssize(segment.ops), "op"),
                                   linesOf(fusion, segment), formatBytes(segment.bytes))}});
        page.paragraph(4, segment.why, Ink::Faint);
        std::vector<std::string> fields;
        fields.reserve(segment.schedule.size());
        for (const auto& [field, value] : segment.schedule)
            fields.push_back(field + " " + value);
        if (detail.everything && !fields.empty())
            page.paragraph(4, "schedule: " + joined(fields, ", "));
        page.paragraph(4, segment.libraryCall);
        for (const KernelReport& kernel : segment.kernels)
            printKernel(page, fusion, kernel, detail);
    }
    printRest(page, 2, groups.size(), detail, "kinds of segment");
}

void printCuts(Page& page, const FusionReport& fusion, const Detail& detail) {
    const auto groups = gather(fusion.cuts.size(), detail, [&](int position) { return fusion.cuts[position].reason; });
    if (!groups.empty())
        page.blank();
    for (size_t i = 0; i < shownOf(groups.size(), detail); ++i) {
        const CutReport& cut = fusion.cuts[groups[i].front()];
        page.line(
            2, {{fmt::format("cut {} → {}", cut.from, cut.to), Ink::Warning},
                {fmt::format("{}: {} across, an estimated {}", cut.line > 0 ? fmt::format(" at line {}", cut.line) : "",
                             formatBytes(cut.bytes), formatTime(cut.estimatedUs))},
                {groups[i].size() > 1 ? fmt::format(" (and {} more for this reason)", groups[i].size() - 1) : "",
                 Ink::Faint}});
        page.paragraph(4, cut.reason);
    }
    printRest(page, 2, groups.size(), detail, "reasons to cut");
}

void printListing(Page& page, const std::string& title, std::string_view text) {
    page.blank();
    page.line(0, {{"// " + title, Ink::Accent}});
    page.listing(0, text);
}

} // namespace

void printPlan(Page& page, const FusionReport& fusion, const Detail& detail) {
    printSignature(page, fusion, detail);
    printSegments(page, fusion, detail);
    printCuts(page, fusion, detail);
}

void printListings(Page& page, const FusionReport& fusion, const Detail& detail) {
    if (detail.ir) {
        printListing(page, "IR of " + fusion.name, "");
        for (const OpReport& op : fusion.ops)
            page.line(0, {{op.text}, {op.line > 0 ? fmt::format("  // line {}", op.line) : "", Ink::Faint}});
    }
    std::set<std::string_view> printed;
    for (size_t i = 0; i < fusion.segments.size(); ++i) {
        for (const KernelReport& kernel : fusion.segments[i].kernels) {
            if (!printed.insert(kernel.source).second)
                continue;
            const std::string subject = fmt::format("{}, segment {}", kernel.name, i);
            if (detail.cuda && detail.everything)
                printListing(page, "CUDA of " + subject, kernel.source);
            else if (detail.cuda)
                printListing(page, "CUDA of " + subject + " (--verbose adds the device helpers)", bodyOf(kernel));
            const std::string notKept = "// Not in this Report. Inspect its script, or use `export --format ptx`.";
            if (detail.ptx)
                printListing(page, "PTX of " + subject, kernel.ptx.empty() ? notKept : kernel.ptx);
            if (detail.sass)
                printListing(page, "SASS of " + subject,
                             !kernel.sass.empty() ? kernel.sass
                             : kernel.ptx.empty() ? notKept
                                                  : "// Not available: it needs nvdisasm, from the CUDA toolkit.");
        }
    }
}

} // namespace fuselens
