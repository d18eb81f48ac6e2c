#include "app/terminal/plan_text.h"

#include "engine/report/fusion_tables.h"
#include "engine/report/kernel_names.h"
#include "engine/report/sentences.h"
#include "engine/report/standings.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

namespace fuselens {
namespace {

/// A list keeps this many entries, about a screenful, unless everything is wanted.
constexpr size_t maxListed = 12;

size_t shownOf(size_t count, const Detail& detail) {
    return detail.everything || count <= maxListed + 1 ? count : maxListed;
}

void printRest(Page& page, int indent, size_t count, const Detail& detail, std::string_view noun) {
    if (const size_t rest = count - shownOf(count, detail); rest > 0)
        page.line(indent, {{fmt::format("… and {} more {} (--verbose shows all)", rest, noun), Ink::Faint}});
}

/// Groups the positions from 0 to `count` by equal keys, in the order of their first appearance.
std::vector<std::vector<int>> gather(size_t count, const Detail& detail, const std::function<std::string(int)>& keyOf) {
    std::vector<std::vector<int>> groups;
    std::map<std::string, size_t> groupOfKey;
    for (int i = 0; i < static_cast<int>(count); ++i) {
        const auto [entry, isNew] = groupOfKey.emplace(detail.everything ? std::to_string(i) : keyOf(i), groups.size());
        (isNew ? groups.emplace_back() : groups[entry->second]).push_back(i);
    }
    return groups;
}

/// Keeps the groups that cost the most, as many as are to be shown, in their order.
std::vector<std::vector<int>> costliestGroups(const std::vector<std::vector<int>>& groups, const Detail& detail,
                                              const std::function<double(int)>& costOf) {
    std::vector<double> costs(groups.size());
    for (size_t group = 0; group < groups.size(); ++group)
        for (const int position : groups[group])
            costs[group] += costOf(position);
    std::vector<std::vector<int>> kept;
    for (const size_t group : costliestPositions(costs, shownOf(groups.size(), detail)))
        kept.push_back(groups[group]);
    return kept;
}

/// "3", or "3, 5, 7 … 61 (×30)"
std::string listOf(const std::vector<int>& positions) {
    std::vector<std::string> first;
    for (size_t i = 0; i < std::min<size_t>(positions.size(), 3); ++i)
        first.push_back(std::to_string(positions[i]));
    return joined(first, ", ") +
           (positions.size() > first.size() ? fmt::format(" … {} (×{})", positions.back(), positions.size()) : "");
}

void printList(Page& page, int indent, std::string_view noun, const std::vector<std::string>& items,
               const Detail& detail) {
    if (items.empty())
        return;
    const auto shown = static_cast<std::ptrdiff_t>(shownOf(items.size(), detail));
    page.paragraph(indent, fmt::format("{}: {}", noun, joined({items.begin(), items.begin() + shown}, ", ")));
    printRest(page, indent + 2, items.size(), detail, noun);
}

void printKernel(Page& page, const FusionReport& fusion, const KernelReport& kernel, const Detail& detail) {
    page.line(4, {{"kernel "}, {shortKernelName(kernel.name), Ink::Strong}});
    if (const Line facts = inlineFacts(kernelFacts(kernel)); !facts.empty())
        page.line(6, facts);
    Table accesses = accessTable(fusion, kernel);
    accesses.shorten(detail.everything ? kernel.accesses.size() : maxListed);
    page.table(6, accesses);
}

void printSegments(Page& page, const FusionReport& fusion, const std::string& compiler, const Detail& detail) {
    const std::vector<SegmentReport>& segments = compilationOf(fusion, compiler).segments;
    const auto groups =
        gather(segments.size(), detail, [&](int position) { return std::to_string(signatureOf(segments[position])); });
    const std::vector<Standing> standings = standingsOf(fusion, compiler);
    const auto costOf = [&](int position) { return costOfSegment(fusion, compiler, position); };
    for (const std::vector<int>& group : costliestGroups(groups, detail, costOf)) {
        const SegmentReport& segment = segments[group.front()];
        Line heading = inlineFacts(segmentFacts(fusion, compiler, group.front()));
        heading.insert(heading.begin(),
                       {{fmt::format("segment{} {}: ", group.size() > 1 ? "s" : "", listOf(group)), Ink::Strong},
                        {labelOfScheduler(segment.scheduler), Ink::Accent},
                        {fmt::format("{}({})", segment.scheduler.empty() ? "" : " ", standings[group.front()].name)},
                        {heading.empty() ? "" : "; "}});
        page.blank();
        page.line(2, heading);
        page.paragraph(4, segment.why, Ink::Faint);
        std::vector<std::string> fields;
        fields.reserve(segment.schedule.size());
        for (const auto& [field, value] : segment.schedule)
            fields.push_back(field + " " + value);
        if (detail.everything && !fields.empty())
            page.paragraph(4, "schedule: " + joined(fields, ", "));
        page.paragraph(4, segment.libraryCall);
        printList(page, 4, "unmatched ops", segment.unmatchedOps, detail);
        for (const KernelReport& kernel : segment.kernels)
            printKernel(page, fusion, kernel, detail);
    }
    printRest(page, 2, groups.size(), detail, "kinds of segment, which cost less");
}

void printCuts(Page& page, const FusionReport& fusion, const std::string& compiler, const Detail& detail) {
    const std::vector<ComparedCut> cuts = compareCuts(fusion, compiler);
    const auto groups = gather(cuts.size(), detail, [&](int position) {
        return cuts[position].cut->reason + listCompilers(cuts[position].fusedBy);
    });
    if (!groups.empty())
        page.blank();
    const auto costOf = [&](int position) { return costOfCut(fusion, *cuts[position].cut); };
    for (const std::vector<int>& group : costliestGroups(groups, detail, costOf)) {
        const ComparedCut& costliest = cuts[*std::ranges::max_element(group, {}, costOf)];
        const CutReport& cut = *costliest.cut;
        Line heading = inlineFacts(cutFacts(fusion, costliest));
        heading.insert(heading.begin(), {{"cut " + titleOfCut(cut), Ink::Warning},
                                         {cut.line > 0 ? fmt::format(", caused at line {}", cut.line) : ""},
                                         {heading.empty() ? "" : ": "}});
        if (group.size() > 1)
            heading.push_back({fmt::format(" (and {} more for this reason)", group.size() - 1), Ink::Faint});
        page.line(2, heading);
        page.paragraph(4, reasonOfCut(cut));
    }
    printRest(page, 2, groups.size(), detail, "reasons to cut, which cost less");
}

void printListing(Page& page, const std::string& title, std::string_view text) {
    page.blank();
    page.line(0, {{"// " + title, Ink::Accent}});
    page.listing(0, text);
}

void printCode(Page& page, const std::string& compiler, const KernelReport& kernel, int segment, const Detail& detail) {
    const bool isOwn = compiler == ownCompiler;
    const std::string subject =
        fmt::format("{}{}, segment {}", isOwn ? "" : labelOfCompiler(compiler) + "'s ", kernel.name, segment);
    const bool hidesHelpers = kernel.helperLines > 0 && !detail.everything;
    if (detail.cuda)
        printListing(page,
                     fmt::format("{} of {}{}", languageOf(compiler), subject,
                                 hidesHelpers ? " (--verbose adds the device helpers)" : ""),
                     hidesHelpers ? bodyOf(kernel) : kernel.source);
    const std::string notKept = "// Not in this Report. Inspect its script, or use `export --format ptx`.";
    if (detail.ptx && (isOwn || !kernel.ptx.empty()))
        printListing(page, "PTX of " + subject, kernel.ptx.empty() ? notKept : kernel.ptx);
    if (detail.sass && !kernel.sass.empty())
        printListing(page, "SASS of " + subject, kernel.sass);
    else if (detail.sass && isOwn)
        printListing(page, "SASS of " + subject, kernel.ptx.empty() ? notKept : fmt::format("// {}", whyNoSass));
}

} // namespace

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
    printList(page, 2, "inputs", inputs, detail);
    printList(page, 2, "outputs", outputs, detail);
}

void printPlan(Page& page, const FusionReport& fusion, const std::string& compiler, const Detail& detail) {
    printSegments(page, fusion, compiler, detail);
    printCuts(page, fusion, compiler, detail);
}

void printListings(Page& page, const FusionReport& fusion, const Detail& detail) {
    if (detail.ir)
        printListing(page, "IR of " + fusion.name, irListing(fusion));
    for (const std::string& compiler : compilersOf(fusion)) {
        const std::vector<SegmentReport>& segments = compilationOf(fusion, compiler).segments;
        std::set<std::string> printed;
        for (int segment = 0; segment < std::ssize(segments); ++segment)
            for (const KernelReport& kernel : segments[segment].kernels)
                if (!kernel.source.empty() && printed.insert(digestOfCode(kernel)).second)
                    printCode(page, compiler, kernel, segment, detail);
    }
}

} // namespace fuselens
