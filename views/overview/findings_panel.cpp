#include "views/overview/findings_panel.h"

#include "engine/report/sentences.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/stacked_bar.h"

#include <QGridLayout>
#include <QPushButton>
#include <QScrollArea>

#include <algorithm>

namespace fuselens {
namespace {

/// This equals the inset of a stacked bar and its legend, so that everything lines up.
constexpr int findingInset = 8;

QLabel* addSentence(QVBoxLayout* column, const QString& text, const char* role = nullptr) {
    constexpr int maxCharacters = 600; // A failure's message can be a whole log.
    if (text.isEmpty())
        return nullptr;
    QLabel* label = makeLabel(text.size() > maxCharacters ? text.left(maxCharacters) + u'…' : text, role);
    label->setWordWrap(true);
    label->setMinimumWidth(1);
    label->setContentsMargins(findingInset, 0, findingInset, 0);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    column->addWidget(label);
    return label;
}

void addRule(QVBoxLayout* column) {
    constexpr int space = 4;
    auto* rule = new QFrame;
    rule->setProperty("role", "rule");
    rule->setFixedHeight(1);
    column->addSpacing(space);
    column->addWidget(rule);
    column->addSpacing(space);
}

/// Divides a row's time into its floor, the gain of each kind of finding, and the rest.
std::vector<BarPart> partsOfTime(const OverviewRow& row) {
    constexpr std::array<Loss, 3> shades = {Loss::Most, Loss::Much, Loss::Some};
    constexpr double minShare = 0.005; // A thinner part could not be seen.
    std::vector<BarPart> gains;
    // Another compiler's lead has the same causes as the other findings, so it is no part of its own.
    for (const auto& [kind, us] : row.gainsUs)
        if (kind != "other_compiler")
            gains.push_back({qt(inMidSentence(titleOfFindingKind(kind))), us, {}, true});
    std::ranges::stable_sort(gains, std::greater<>(), &BarPart::us);
    for (; gains.size() > shades.size(); gains.pop_back())
        gains[shades.size() - 1] = {"other findings", gains[shades.size() - 1].us + gains.back().us, {}, true};
    std::vector<BarPart> parts = {{"floor", *row.floorUs, colourOfLoss(Loss::Little), row.isEstimate}};
    for (size_t i = 0; i < gains.size(); ++i)
        parts.push_back({gains[i].name, gains[i].us, colourOfLoss(shades[i]), true});
    parts.push_back({"unexplained", row.unexplainedUs, colourOfLoss(Loss::Unknown), row.isEstimate});
    std::erase_if(parts, [&](const BarPart& part) { return part.us < minShare * *row.timeUs; });
    return parts;
}

/// Says why a row has no findings, where that is not because it is near its floor.
QString whyNoFindings(const Overview& overview, const OverviewRow& row) {
    if (row.kind == OverviewRow::Kind::LeftOp)
        return "This op is left to PyTorch. " + qt(overview.reportOf(row).model->leftToPytorch[row.left].reason) +
               (row.isEstimate ? " Until it is measured, its floor stands in for its time." : "");
    if (row.kind == OverviewRow::Kind::Idle)
        return "The GPU had nothing to run, because the host launched work more slowly than the GPU finished it. CUDA "
               "graphs, larger batches and fewer reads of a tensor's value all shorten these gaps.";
    if (row.kind == OverviewRow::Kind::Fusion && row.loss() > Loss::Little)
        return "No finding applies. Details has each kernel's launch, and a right-click on its card offers changes to "
               "try.";
    if (row.lostUs || !row.failure.empty())
        return "";
    if (row.isPending)
        return "Findings appear once the script has been planned.";
    return "The time lost here is not known. Run > Profile measures it.";
}

} // namespace

FindingsPanel::FindingsPanel() : m_area(new QScrollArea) {
    m_area->setAccessibleName("Findings");
    m_area->setWidgetResizable(true);
    m_area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    makeColumn(this)->addWidget(m_area);
    setFocusProxy(m_area);
}

void FindingsPanel::showScope() {
    // One of the old page's buttons may be the caller.
    if (QWidget* const old = m_area->takeWidget())
        old->deleteLater();
    auto* page = new QFrame;
    page->setProperty("role", "page");
    auto* column = new QVBoxLayout(page);
    column->setContentsMargins(4, 8, 4, 6);
    column->setSpacing(3);
    if (scope().row()) {
        addFaults(column);
        if (scope().isFusion() && shown().compiler() != leadingCompilerOf(shown().fusion()))
            addOtherCompilersFindings(column);
        else
            addOwnFindings(column);
        addTotals(column, scope().row()->isGroup() ? scope().index : 0);
    }
    column->addStretch();
    m_area->setWidget(page);
}

void FindingsPanel::addFaults(QVBoxLayout* column) const {
    const OverviewRow& row = *scope().row();
    QString fault = qt(row.failure);
    if (fault.isEmpty() && row.verdict && !isRight(*row.verdict))
        fault = row.isGroup() ? "A fusion here fails its check. It leads the Overview."
                              : qt("The results are " + std::string(nameOf(*row.verdict)) + ". Check says where.");
    if (addSentence(column, fault, "bad"))
        addRule(column);
}

void FindingsPanel::addOwnFindings(QVBoxLayout* column) {
    const Overview& overview = *scope().overview;
    const OverviewRow& row = *scope().row();
    const std::vector<FindingNote> notes = topFindings(overview, scope().index, maxLeadingFindings);
    for (const FindingNote& note : notes)
        addFinding(column, note);
    addSentence(column, notes.empty() ? whyNoFindings(overview, row) : "");
    if (row.kind == OverviewRow::Kind::Idle || !row.floorUs || !(row.timeUs > 0))
        return;
    addSentence(column, qt(closingOfRow(overview, scope().index)));
    column->addSpacing(3);
    column->addWidget(makeStackedBar("Parts of the time", partsOfTime(row)));
}

void FindingsPanel::addOtherCompilersFindings(QVBoxLayout* column) {
    const std::string& compiler = shown().compiler();
    const std::vector<Finding> findings = rankFindings(shown().fusion(), compiler);
    addSentence(column, qt("These are about one call of " + labelOfCompiler(compiler) + "'s kernels."), "muted");
    for (size_t i = 0; i < std::min(findings.size(), maxLeadingFindings); ++i) {
        FindingNote note = noteOf(findings[i]);
        note.row = scope().index;
        addFinding(column, note);
    }
    const QString closing = qt(closingSentence(shown().fusion(), findings, compiler));
    addSentence(column, findings.empty() && closing.isEmpty() ? "Findings need their times, from this run." : closing);
}

void FindingsPanel::addFinding(QVBoxLayout* column, const FindingNote& note) {
    const Finding& finding = note.finding;
    auto* title = new ElidedLabel;
    title->setAccessibleName("Finding");
    title->setText(qt(note.title + ", " + note.gain));
    emphasise(title, 1.1);
    // Only a line's number is sure of room beside the title. A path of modules gets a line of its own.
    const bool isPlaceShort = note.place == noteOf(finding).place;
    auto* place = new ElidedLabel("muted");
    place->setText(isPlaceShort ? qt(note.place) : QString());
    place->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* heading = new QHBoxLayout;
    heading->setContentsMargins(findingInset, 0, findingInset, 0);
    heading->setSpacing(6);
    heading->addWidget(title);
    heading->addWidget(place, 1);
    const auto addButton = [&](const QString& text, const QString& toolTip, const char* role, auto command) {
        auto* button = new QPushButton(text);
        button->setProperty("role", role);
        button->setToolTip(plainToolTip(toolTip));
        connect(button, &QPushButton::clicked, this, std::move(command));
        heading->addWidget(button);
    };
    if (finding.experiment.action != Finding::Action::Advice)
        addButton("Try", qt(finding.experiment.title), "primary", [this, note] {
            point(note);
            Q_EMIT tryWanted(note.finding);
        });
    // An op that is left to PyTorch has a row to select, but no graph.
    const bool hasGraph = scope().overview->rows[note.row].fusion >= 0;
    addButton("Show", "Mark it in the graph, the source and the code", "small", [this, note, hasGraph] {
        point(note);
        if (hasGraph)
            Q_EMIT showWanted();
    });
    column->addLayout(heading);
    addSentence(column, isPlaceShort ? QString() : qt(note.place), "muted");
    addSentence(column, qt(finding.text));
    addSentence(column, qt(finding.evidence + " " + note.advice).trimmed(), "muted");
    addRule(column);
}

void FindingsPanel::point(const FindingNote& note) {
    const OverviewRow& row = scope().overview->rows[note.row];
    if (row.fusion < 0) {
        Q_EMIT rowPicked(note.row, std::nullopt);
        return;
    }
    const ShownFusion owner(scope().overview->scripts[row.script].report, row.fusion, note.finding.compiler);
    const int segment = note.finding.segment.value_or(-1);
    Selection selection = selectOps(owner, note.finding.ops, segment);
    if (segment >= 0 && selection.segment != segment)
        selection = {.segment = segment, .ops = note.finding.ops};
    Q_EMIT rowPicked(note.row, selection.segment >= 0 ? selection : firstSelection(owner), owner.compiler());
}

void FindingsPanel::addTotals(QVBoxLayout* column, int top) {
    const Table totals = findingTotals(*scope().overview, top);
    if (totals.rows.empty())
        return;
    if (column->count() > 0)
        addRule(column);
    const QString whose = shown().compiler() == leadingCompilerOf(shown().fusion()) ? "All" : "Fuselens's";
    emphasise(addSentence(column, whose + " findings in “" + qt(scope().overview->rows[top].name) + "”"));
    auto* grid = new QGridLayout;
    grid->setContentsMargins(findingInset - 4, 0, findingInset, 0);
    grid->setVerticalSpacing(0);
    grid->setHorizontalSpacing(16);
    grid->setColumnStretch(0, 1);
    for (int place = 0; const Line& line : totals.rows) {
        auto* kind = new QToolButton;
        kind->setProperty("role", "link");
        kind->setText(qt(line[0].text).replace('&', "&&"));
        kind->setToolTip("List only these in the Overview");
        connect(kind, &QToolButton::clicked, this, [this, title = qt(line[0].text)] { Q_EMIT filterWanted(title); });
        grid->addWidget(kind, place, 0, Qt::AlignLeft);
        grid->addWidget(makeLabel(counted(static_cast<size_t>(*line[1].figure), "place"), "muted"), place, 1,
                        Qt::AlignRight);
        grid->addWidget(makeLabel(qt(line[2].text)), place++, 2, Qt::AlignRight);
    }
    column->addLayout(grid);
}

} // namespace fuselens
