#include "app/terminal/diff_text.h"

#include "app/diff/diff_tables.h"
#include "app/text/escape.h"
#include "engine/report/encoding.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

namespace fuselens {
namespace {

/// This many unchanged lines are kept on each side of a change.
constexpr std::ptrdiff_t contextLines = 2;
constexpr size_t maxListingLines = 60;
constexpr size_t maxSegments = 8;

void printFigures(Page& page, int indent, std::vector<FigureDiff> figures, bool withEqual) {
    std::erase_if(figures, [&](const FigureDiff& figure) { return !withEqual && !figure.differs(); });
    page.table(indent, figureTable(figures));
}

bool isChange(const LineDiff& row) {
    return row.match.change != Change::Same;
}

void printSideBySide(Page& page, const std::vector<LineDiff>& rows, bool everything) {
    constexpr int margins = 9;
    constexpr std::array<const char*, 4> marks = {" ", "|", "<", ">"}; // In the order of Change.
    const auto fitted = [&](const std::string& text) {
        return page.medium().isTerminal ? clipped(forOneLine(text), std::max((page.medium().columns - margins) / 2, 20))
                                        : text;
    };
    Table table = {.columns = std::vector<TableColumn>(3)};
    bool skipping = false;
    for (std::ptrdiff_t i = 0; i < std::ssize(rows); ++i) {
        const bool nearChange = std::any_of(rows.begin() + std::max<std::ptrdiff_t>(i - contextLines, 0),
                                            rows.begin() + std::min(i + contextLines + 1, std::ssize(rows)), isChange);
        if (!everything && !nearChange) {
            skipping = !table.rows.empty();
            continue;
        }
        if (!everything && table.rows.size() >= maxListingLines) {
            table.rows.push_back({{"… (--verbose shows all)", Ink::Faint}});
            break;
        }
        if (std::exchange(skipping, false))
            table.rows.push_back({{"…", Ink::Faint}});
        const bool changed = isChange(rows[i]);
        table.rows.push_back({{fitted(rows[i].before), changed ? Ink::Warning : Ink::Faint},
                              {marks[static_cast<size_t>(rows[i].match.change)]},
                              {fitted(rows[i].after), changed ? Ink::Accent : Ink::Faint}});
    }
    page.table(4, table);
}

void printSegments(Page& page, const std::vector<SegmentDiff>& segments, bool everything) {
    size_t changed = 0;
    for (const SegmentDiff& segment : segments) {
        if (!everything && (segment.match.change == Change::Same || ++changed > maxSegments))
            continue;
        page.blank();
        page.line(2, {{titleOfSegment(segment) + ": ", Ink::Strong}, changeCell(segment.match.change)});
        printFigures(page, 4, segment.figures, everything);
        const bool hasOtherCode =
            segment.match.change == Change::Changed && std::ranges::any_of(segment.cuda, isChange);
        if (everything || (hasOtherCode && segment.compiler == ownCompiler)) {
            page.blank();
            printSideBySide(page, segment.cuda, everything);
        } else if (hasOtherCode) {
            // Another compiler's lines may run to thousands of characters.
            page.line(4, {{"The code differs (--verbose shows it).", Ink::Faint}});
        }
    }
    if (changed > maxSegments)
        page.line(2, {{fmt::format("… and {} more segments differ (--verbose shows all)", changed - maxSegments),
                       Ink::Faint}});
}

void printFusionDetails(Page& page, const FusionDiff& fusion, bool everything) {
    if (everything && !fusion.hostPhases.empty()) {
        page.blank();
        page.line(2, {{"host phases", Ink::Strong}});
        printFigures(page, 4, fusion.hostPhases, true);
    }
    if (std::ranges::any_of(fusion.ops, [&](const LineDiff& row) { return everything || isChange(row); })) {
        page.blank();
        page.line(2, {{"ops", Ink::Strong}});
        printSideBySide(page, fusion.ops, everything);
    }
    printSegments(page, fusion.segments, everything);
}

void printFusion(Page& page, const std::string& title, const FusionDiff& fusion, DiffDetail detail) {
    page.line(0, {{fmt::format("{}: {}: ", title, fusion.name), Ink::Strong}, changeCell(fusion.match.change)});
    for (const Span& sentence : sentencesOf(fusion))
        page.paragraph(2, sentence.text, sentence.ink);
    printFigures(page, 2, fusion.figures, true);
    if (detail == DiffDetail::Outcome) {
        if (fusion.match.change == Change::Changed)
            page.paragraph(2, "--verbose shows the ops, schedules and code side by side.", Ink::Faint);
    } else {
        printFusionDetails(page, fusion, detail == DiffDetail::Everything);
        // The listings have pushed an experiment's answer off the screen.
        if (!fusion.verdict.text.empty()) {
            page.blank();
            page.paragraph(2, fusion.verdict.text, fusion.verdict.ink);
        }
    }
    page.blank();
}

} // namespace

void printDiff(Page& page, const std::string& title, const ReportDiff& diff, DiffDetail detail) {
    const bool everything = detail == DiffDetail::Everything;
    std::map<Change, std::vector<std::string>> onlyNamed;
    bool hasPrinted = false;
    for (const FusionDiff& fusion : diff.fusions) {
        const bool hasPartner = fusion.match.before && fusion.match.after;
        const bool hasNoNews = hasPartner ? fusion.isUnchanged() : fusion.worse.empty();
        if (!everything && diff.fusions.size() > 1 && hasNoNews) {
            onlyNamed[fusion.match.change].push_back(fusion.name);
        } else {
            printFusion(page, title, fusion, detail);
            hasPrinted = true;
        }
    }
    for (const auto& [change, names] : onlyNamed)
        page.paragraph(0, fmt::format("{}: {} {} {}: {}", title, formatCount(std::ssize(names), "fusion"),
                                      names.size() == 1 ? "is" : "are", changeCell(change).text, joined(names, ", ")));
    if (!onlyNamed.empty())
        page.blank();
    // A fusion that is printed says itself how the environment differs.
    const bool lacksEnvironment =
        !hasPrinted && onlyNamed.contains(Change::Same) && std::ranges::any_of(diff.environment, &FigureDiff::differs);
    if (everything || lacksEnvironment) {
        page.line(0, {{"environment", Ink::Strong}});
        printFigures(page, 2, diff.environment, everything);
        page.blank();
    }
}

} // namespace fuselens
