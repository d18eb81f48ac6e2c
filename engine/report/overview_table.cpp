#include "engine/report/overview_table.h"

#include "engine/report/cells.h"
#include "engine/report/finding_notes.h"
#include "engine/report/launch_counts.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace fuselens {
namespace {

using OverviewRule = ColumnRule<const OverviewRow*>;

Span figureCell(std::optional<double> us, bool isEstimate) {
    return us ? timeCell(TimeFigure{*us, isEstimate}) : Span();
}

Span countCell(std::optional<double> count) {
    return count ? Span{fmt::format("{:.0f}", *count), Ink::Plain, count} : Span();
}

Span shareCell(std::optional<double> part, std::optional<double> whole) {
    return part && whole > 0 ? Span{formatShare(*part / *whole), Ink::Plain, *part / *whole} : Span();
}

Span totalTimeCell(const OverviewRow& row) {
    Span cell = figureCell(row.timeUs, row.isEstimate);
    if (row.timeUs && row.calls > 1)
        cell.detail = formatTime(*row.timeUs / static_cast<double>(row.calls)) + " for each call";
    return cell;
}

Span floorCell(const OverviewRow& row) {
    if (row.floorUs && *row.floorUs < leastShownUs)
        return {"0", Ink::Faint, 0.0, "None of this work is needed."};
    return figureCell(row.floorUs, row.isEstimate);
}

Span lostCell(const OverviewRow& row) {
    if (row.lostUs && *row.lostUs < leastShownUs)
        return {"0", Ink::Faint, 0.0};
    Span cell = figureCell(row.lostUs, row.isEstimate);
    if (row.lostUs && row.floorUs > 0)
        cell.detail = formatMultiple(*row.timeUs / *row.floorUs) + " the floor";
    return cell;
}

Span otherTimeCell(const OverviewRow& row, const std::string& key) {
    constexpr double clearlyFaster = 0.9; // A smaller lead may be noise.
    const auto time = row.othersUs.find(key);
    if (time == row.othersUs.end())
        return {};
    const bool wins = !row.isEstimate && time->second < clearlyFaster * row.timeUs.value_or(0);
    return timeCell(time->second, wins ? Ink::Warning : Ink::Plain);
}

Span topFindingCell(const OverviewRow& row) {
    const auto top = std::ranges::max_element(row.gainsUs, {}, [](const auto& gain) { return gain.second; });
    if (top == row.gainsUs.end() || top->second <= 0)
        return {};
    if (row.findings.empty())
        return {titleOfFindingKind(top->first)};
    const Finding& first = row.findings.front();
    return {.text = first.kind == top->first ? noteOf(first).title : titleOfFindingKind(top->first),
            .detail = first.text};
}

Span stateCell(const OverviewRow& row) {
    if (!row.failure.empty())
        return {.text = "failed", .ink = Ink::Bad, .detail = row.failure};
    if (row.isPending)
        return {"working…", Ink::Faint};
    if (!row.verdict)
        return {};
    const Span verdict = verdictCell(*row.verdict);
    return {.text = *row.verdict == Verdict::Rounding ? "correct" : verdict.text,
            .ink = verdict.ink,
            .detail = verdict.text};
}

/// Gives a column to each compiler that was timed beside any row.
std::vector<OverviewRule> otherTimeRules(const Overview& overview) {
    std::set<std::string> keys;
    bool isReplay = false;
    for (const OverviewRow& row : overview.rows) {
        for (const auto& [key, us] : row.othersUs)
            keys.insert(key);
        isReplay = isReplay || (row.kind == OverviewRow::Kind::Fusion && !overview.reportOf(row).model);
    }
    std::vector<OverviewRule> rules;
    for (const std::string& key : keys) {
        TableColumn column = {labelOfCompiler(compilerOfTiming(key)), Holds::Figures,
                              "This compiler's kernel time, measured beside Fuselens's.", Need::High};
        if (key == "eager")
            column = {isReplay ? "Replay" : "Eager", Holds::Figures,
                      isReplay ? "The kernel time of PyTorch's op-by-op replay of the definition, casts included."
                               : "The kernel time of the script's own calls in eager PyTorch.",
                      Need::Medium};
        rules.insert(key == "eager" ? rules.end() : rules.begin(),
                     {column, [key](const OverviewRow* row) { return otherTimeCell(*row, key); }});
    }
    return rules;
}

/// Sums a compiler's launches over the fusions at or under a row. It gives nothing if there are none.
std::optional<LaunchCount> launchesUnder(const Overview& overview, const OverviewRow& row,
                                         const std::string& compiler) {
    if (row.kind == OverviewRow::Kind::Fusion) {
        LaunchCount ofCalls;
        ofCalls.add(launchesOfFusion(overview.fusionOf(row), compiler), row.calls);
        return ofCalls;
    }
    std::optional<LaunchCount> total;
    for (const int child : row.children) {
        if (const std::optional<LaunchCount> part = launchesUnder(overview, overview.rows[child], compiler)) {
            total = total.value_or(LaunchCount());
            total->add(*part, 1);
        }
    }
    return total;
}

/// A compiler that was only planned has no time to show, so its launches get the column instead.
std::vector<OverviewRule> plannedLaunchRules(const Overview& overview) {
    std::set<std::string> compilers;
    for (const ScriptReport& script : overview.scripts)
        for (const FusionReport& fusion : script.report->fusions)
            for (const auto& [compiler, other] : fusion.others)
                if (other.origin == OtherCompilation::Origin::Planned)
                    compilers.insert(compiler);
    std::vector<OverviewRule> rules;
    rules.reserve(compilers.size());
    for (const std::string& compiler : compilers)
        rules.push_back({{labelOfCompiler(compiler) + "'s launches", Holds::Figures,
                          "The launches that this compiler plans for the same fusions.", Need::High},
                         [&overview, compiler](const OverviewRow* row) {
                             const std::optional<LaunchCount> launches = launchesUnder(overview, *row, compiler);
                             if (!launches)
                                 return Span();
                             Span cell = countCell(static_cast<double>(launches->count));
                             cell.text.insert(0, launches->isLowerBound ? "≥" : "");
                             return cell;
                         }});
    return rules;
}

/// Beside other compilers' times, the first one's is headed by its name too.
std::string titleOfTime(const Overview& overview) {
    std::set<std::string> compilers;
    bool hasRival = false;
    for (const OverviewRow& row : overview.rows) {
        if (row.kind == OverviewRow::Kind::Fusion && row.timeUs)
            compilers.insert(leadingCompilerOf(overview.fusionOf(row)));
        hasRival = hasRival || row.othersUs.size() > row.othersUs.count("eager");
    }
    return hasRival && compilers.size() == 1 ? labelOfCompiler(*compilers.begin()) : "Time";
}

std::vector<OverviewRule> overviewRules(const Overview& overview) {
    using Row = const OverviewRow*;
    const bool repeats = std::ranges::any_of(overview.rows, [](const OverviewRow& row) {
        // Equal segments that are folded away under one of many fusions say their number in their subtitle.
        return row.calls > 1 && (row.kind != OverviewRow::Kind::Segment || row.parent == 0);
    });
    std::vector<OverviewRule> rules = {
        {{"Name"},
         [](Row row) {
             return Span{.text = row->name, .ink = row->depth == 0 ? Ink::Strong : Ink::Plain, .detail = row->subtitle};
         }},
        {{"Shape", Holds::Words, "The type and shape of the tensor of which it moves the most bytes.", Need::Low},
         [](Row row) { return Span{row->tensor, Ink::Faint}; }},
        {{"Calls", Holds::Figures, "How often it runs. The other figures are totals over these calls.", Need::High},
         [repeats](Row row) { return repeats && row->calls > 0 ? numberCell(row->calls) : Span(); }},
        {{titleOfTime(overview), Holds::Figures, "Kernel time. A figure that is marked ~ is an estimate."},
         [](Row row) { return totalTimeCell(*row); }},
        {{"Share", Holds::Figures, "Its share of the first row's time.", Need::Low},
         [&](Row row) { return shareCell(row->timeUs, overview.rows.front().timeUs); }},
        {{"Floor", Holds::Figures, std::string(floorMeaning) + " A segment has a share of its fusion's.", Need::Medium},
         [](Row row) { return floorCell(*row); }},
        {{std::string(lostColumnTitle), Holds::Figures,
          "The time above the floor, and any for which the GPU waits for the host, over all calls."},
         [](Row row) { return lostCell(*row); }}};
    std::ranges::move(otherTimeRules(overview), std::back_inserter(rules));
    std::vector<OverviewRule> planned = plannedLaunchRules(overview);
    rules.push_back(
        {{planned.empty() ? "Launches" : "Fuselens's launches", Holds::Figures,
          "Fuselens's kernels, library calls, memsets and memcpys.", planned.empty() ? Need::Lowest : Need::High},
         [](Row row) { return countCell(row->launches); }});
    std::ranges::move(planned, std::back_inserter(rules));
    rules.insert(
        rules.end(),
        {{{"Bytes", Holds::Figures, "A fusion's inputs and outputs, or what a segment reads and writes.",
           Need::OnRequest},
          [](Row row) { return row->bytes ? bytesCell(wholeBytes(*row->bytes)) : Span(); }},
         {{"FLOPs", Holds::Figures, "A multiply-add counts as two.", Need::OnRequest},
          [](Row row) { return row->flops > 0 ? Span{formatFlops(*row->flops), Ink::Plain, row->flops} : Span(); }},
         {{"FLOP/s", Holds::Figures, "The rate of a matrix product or of attention.", Need::OnRequest},
          [](Row row) { return flopRateCell(row->rate, row->isEstimate); }},
         {{"Of peak", Holds::Figures, "A product's FLOP/s, as a share of the GPU's peak for its type.", Need::Low},
          [](Row row) { return shareOfPeakCell(row->rate, row->isEstimate); }},
         {{"Host time", Holds::Figures, "The host's time for warm calls.", Need::OnRequest},
          [](Row row) { return timeCell(row->hostUs); }},
         {{"Top finding", Holds::Words, "The kind of finding that would gain the most.", Need::High},
          [](Row row) { return topFindingCell(*row); }},
         {{"Check", Holds::Words, std::string(verdictMeaning)}, [](Row row) { return stateCell(*row); }}});
    return rules;
}

} // namespace

Table overviewTable(const Overview& overview, const std::vector<int>& rows) {
    std::vector<const OverviewRow*> listed;
    listed.reserve(rows.size());
    for (const int row : rows)
        listed.push_back(&overview.rows[row]);
    return tabulate("Overview", listed, overviewRules(overview));
}

double barScaleOf(const Overview& overview) {
    double most = 0;
    for (size_t row = 1; row < overview.rows.size(); ++row)
        most = std::max(most, overview.rows[row].lostUs.value_or(0));
    return most;
}

std::vector<int> costliestRows(const Overview& overview, size_t maxRows) {
    const std::vector<OverviewRow>& rows = overview.rows;
    // Where there are several fusions, each one's segments are in its own part of a document.
    std::vector<int> ranked;
    for (int row = 1; row < std::ssize(rows); ++row)
        if (rows[row].kind != OverviewRow::Kind::Segment || rows[row].parent == 0)
            ranked.push_back(row);
    std::ranges::stable_sort(ranked, std::greater<>(), [&](int row) { return rankOf(rows[row]); });
    std::set<int> kept = {0};
    for (size_t next = 0; next < ranked.size() && (kept.size() < maxRows || ranked.size() <= maxRows); ++next)
        for (int row = ranked[next]; kept.insert(row).second;)
            row = rows[row].parent;
    return {kept.begin(), kept.end()};
}

Table printedOverview(const Overview& overview, const std::vector<int>& rows, bool withAllColumns) {
    Table table = overviewTable(overview, rows);
    table.columns.insert(table.columns.begin() + 1, {"What", Holds::Words, "", Need::High});
    for (size_t i = 0; i < rows.size(); ++i) {
        Line& line = table.rows[i];
        const OverviewRow& row = overview.rows[rows[i]];
        std::string what = std::exchange(line.front().detail, {});
        // A model's row is not named for its fusion, but `--fusion` needs that name.
        if (row.kind == OverviewRow::Kind::Fusion && row.location)
            if (const std::string key = fusionKeys(overview.reportOf(row))[row.fusion]; what != key)
                what += fmt::format(" ({})", key);
        line.insert(line.begin() + 1, {what, Ink::Faint});
        // Spaces would not survive in Markdown and HTML.
        for (int level = 0; level < row.depth; ++level)
            line.front().text.insert(0, "· ");
    }
    table.dropEmptyColumns();
    if (!withAllColumns)
        table.dropColumns(Need::OnRequest);
    std::vector<std::string> sentences;
    if (const size_t all = costliestRows(overview, overview.rows.size()).size(); all > rows.size())
        sentences.push_back(fmt::format("… and {}, which lose less.",
                                        formatCount(static_cast<int64_t>(all - rows.size()), "more row")));
    if (overview.rows.front().lostUs)
        sentences.push_back(
            fmt::format("Lost is the time above the floor, and any spent waiting for the host. {}", floorMeaning));
    if (overview.rows.front().isEstimate)
        sentences.emplace_back("A figure that is marked ~ is an estimate.");
    if (std::ranges::any_of(overview.rows, [](const OverviewRow& row) {
            return row.kind == OverviewRow::Kind::LeftOp && row.isEstimate;
        }))
        sentences.emplace_back("An op in PyTorch is estimated at the peak rate that its type and settings allow.");
    table.caption = joined(sentences, " ");
    return table;
}

} // namespace fuselens
