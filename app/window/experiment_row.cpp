#include "app/window/experiment_row.h"

#include "app/diff/time_comparison.h"
#include "engine/report/cells.h"
#include "views/model/text.h"

#include <algorithm>

namespace fuselens {
namespace {

using State = ExperimentRow::State;

Span cellOfTime(const std::optional<TimeFigure>& time) {
    if (!time)
        return {};
    return {(time->isEstimate ? "~" : "") + formatTime(time->us), Ink::Plain, time->us,
            time->isEstimate ? "This is an estimate. Nothing was timed." : ""};
}

/// As in the Overview, a script's only fusion goes by the file's name.
std::string nameOfSubject(const ExperimentSubject& subject) {
    const Report& report = *subject.report;
    const bool isOnlyFusion = report.fusions.size() == 1 || !subject.fusion().source.whatIf.empty();
    return isOnlyFusion ? std::filesystem::path(report.scriptPath).stem().string() : fusionKeys(report)[subject.index];
}

/// Gives the cells from the time before to the check.
Line cellsOfOutcome(const ExperimentRow& row) {
    if (row.state == State::Running)
        return {{}, {}, {"running…", Ink::Faint}, {}};
    if (row.state != State::Done)
        return {
            {}, {}, row.state == State::Failed ? Span{"not possible", Ink::Bad} : Span{"cancelled", Ink::Faint}, {}};
    if (row.sweep) {
        std::optional<Verdict> worst;
        for (const SweepPoint& point : row.sweep->points)
            worst = std::max(worst, point.verdict);
        return {{}, {}, {formatCount(std::ssize(row.sweep->points), "point")}, worst ? verdictCell(*worst) : Span()};
    }
    if (!row.report)
        return Line(4);
    const FusionReport& after = row.report->fusions[1];
    const TimeComparison times = compareTimes(row.report->fusions[0], after);
    Span outcome = times.cell();
    outcome.ink = isWrong(after) ? Ink::Faint : outcome.ink;
    outcome.text += row.isKept ? ", kept" : "";
    return {cellOfTime(times.before), cellOfTime(times.after), outcome,
            after.check ? verdictCell(after.check->verdict) : Span{"not checked", Ink::Faint}};
}

} // namespace

bool ExperimentRow::canBeKept() const {
    return state == State::Done && (sweep || (report && kind != Kind::Comparison && !isWrong(report->fusions[1])));
}

ResultPages ExperimentRow::pages() const {
    if (state == State::Failed)
        return {{"This could not be tried.", Ink::Bad}, {pageOfText("Why not", failure)}};
    if (state == State::Done)
        return result;
    return {{state == State::Running ? "It is running. The status bar shows the phase, and Esc cancels."
                                     : "It was cancelled."}};
}

Table experimentTable(const std::vector<std::shared_ptr<ExperimentRow>>& rows) {
    Table table = {{{"Change", Holds::Prose},
                    {"Before", Holds::Figures, "The kernel time of one call. A ~ marks an estimate."},
                    {"After", Holds::Figures},
                    {"Result", Holds::Words, "Only time decides what is faster."},
                    {"Check", Holds::Words, "Whether the changed fusion agrees with the reference. It needs a GPU."},
                    {"Fusion"}}};
    for (const auto& row : rows) {
        Line& cells = table.rows.emplace_back(cellsOfOutcome(*row));
        cells.insert(cells.begin(), Span{row->title.toStdString()});
        cells.push_back({row->subject.report ? nameOfSubject(row->subject) : "", Ink::Faint});
    }
    // A sweep has no time before and after, so a list of sweeps hides those columns.
    for (size_t column = 0; column < table.columns.size(); ++column)
        if (std::ranges::all_of(table.rows, [&](const Line& cells) { return cells[column].text.empty(); }))
            table.columns[column].need = Need::OnRequest;
    return table;
}

} // namespace fuselens
