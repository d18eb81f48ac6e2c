#include "views/overview/header_bar.h"

#include "engine/report/cells.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <algorithm>

namespace fuselens {
namespace {

struct Headline {
    QString text;
    const char* role = "";
};

constexpr std::array<std::pair<const char*, std::string_view>, 7> headlineNames = {{
    {"Time", "This is the sum of the kernels' durations. A figure that is marked ~ is an estimate."},
    {"Floor", floorMeaning},
    {"Time lost", "This is the time above the floor, and any for which the GPU waits for the host."},
    {"Launches", "This counts Fuselens's or the other compiler's kernels, library calls, memsets and memcpys."},
    {"Beside PyTorch", "The replay runs the definition op by op, casts included. Eager runs a script's own calls."},
    {"Verdict", verdictMeaning},
    {"Device", "This is where the figures were measured, or the GPU that they are estimated for."},
}};

/// Gives the figures of another compiler's kernels, for as many calls as the row has.
OverviewRow rowOfOtherCompiler(const OverviewRow& own, const ShownFusion& shown) {
    const auto calls = static_cast<double>(own.calls);
    OverviewRow row = {.kind = own.kind, .calls = own.calls};
    if (const std::optional<TimeFigure> time = timeOfFusion(shown.fusion(), shown.compiler()))
        row.timeUs = calls * time->us;
    if (const std::optional<TimeFigure> lost = timeLost(shown.fusion(), shown.compiler())) {
        row.lostUs = calls * lost->us;
        row.floorUs = own.floorUs;
    }
    if (shown.compilation().launches >= 0)
        row.launches = calls * shown.compilation().launches;
    if (shown.compilation().check)
        row.verdict = shown.compilation().check->verdict;
    if (wasTimedHere(shown.fusion(), timingKeyOf(shown.compiler())))
        row.othersUs = own.othersUs;
    return row;
}

Headline verdictHeadline(const OverviewRow& row, const ShownFusion& shown) {
    if (!row.verdict)
        return {};
    const bool right = isRight(*row.verdict);
    const std::optional<CheckReport>& check = shown.compilation().check;
    return {(right ? "✓ " : "✗ ") + qt(verdictCell(*row.verdict).text) +
                (check && check->ran == "interpreter" ? ", on the interpreter" : ""),
            right ? "good" : "bad"};
}

QString deviceHeadline(const OverviewRow& row, const ShownFusion& shown) {
    if (!wasTimedHere(shown.fusion(), timingKeyOf(shown.compiler())))
        return "timed" + qt(whereTimed(shown.fusion(), shown.compiler()));
    const QString device = shown.environment("device");
    const QString gpu = device.isEmpty() ? shown.environment("arch") : device;
    if (gpu.isEmpty())
        return {};
    if (row.timeUs && !row.isEstimate)
        return gpu + ", " + localTime(shown.report().createdAt);
    if (row.timeUs && row.isGroup() && medianUs(shown.fusion()))
        return gpu + ", ~ partly estimated";
    return (row.timeUs ? "~ estimated for " : "planned for ") + gpu;
}

std::array<Headline, 7> headlinesOfRow(const OverviewRow& row, const ShownFusion& shown) {
    const auto time = [&](std::optional<double> us) {
        return us ? qt(timeCell(TimeFigure{*us, row.isEstimate}).text) : QString();
    };
    std::array<Headline, 7> lines = {};
    // The header says whose figures it shows wherever they could be another compiler's, or include PyTorch's.
    const bool saysWhose = row.kind == OverviewRow::Kind::Fusion ? !shown.isOwn() || !shown.fusion().others.empty()
                                                                 : shown.isOwn() && shown.report().model;
    if (row.timeUs)
        lines[0] = {time(row.timeUs) + (row.calls > 1 ? " in " + counted(row.calls, "call") : "")};
    if (row.floorUs > 0)
        lines[1] = {qt(formatMultiple(*row.timeUs / *row.floorUs)) + " the floor of " + time(row.floorUs)};
    const char* const lost = row.lostUs > row.timeUs ? " lost, with waits for the host" : " lost";
    if (row.floorUs && row.lostUs)
        lines[2] = {row.loss() == Loss::Little ? "" : time(row.lostUs) + lost,
                    row.loss() >= Loss::Much ? "warning" : ""};
    if (row.launches)
        lines[3] = {qt(formatLaunches(wholeBytes(*row.launches)) +
                       (saysWhose ? " by " + labelOfCompiler(shown.compiler()) : ""))};
    if (const auto eager = row.othersUs.find("eager"); eager != row.othersUs.end())
        lines[4] = {(shown.report().model ? "eager " : "op-by-op replay ") + qt(formatTime(eager->second))};
    lines[5] = verdictHeadline(row, shown);
    lines[6] = {deviceHeadline(row, shown), "muted"};
    return lines;
}

} // namespace

HeaderBar::HeaderBar(QWidget* leading)
    : m_ancestors(new QHBoxLayout), m_name(new ElidedLabel), m_subtitle(new ElidedLabel("muted")) {
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    m_name->setAccessibleName("Name");
    emphasise(m_name, 1.3);
    m_subtitle->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    m_ancestors->setSpacing(0);
    auto* path = new QHBoxLayout;
    path->setSpacing(8);
    path->addLayout(m_ancestors);
    path->addWidget(m_name);
    path->addWidget(m_subtitle, 1);
    auto* figures = new QHBoxLayout;
    figures->setSpacing(18);
    for (size_t i = 0; i < m_figures.size(); ++i) {
        m_figures[i] = new ElidedLabel;
        m_figures[i]->setAccessibleName(headlineNames[i].first);
        m_figures[i]->setToolTip(qt(headlineNames[i].second));
        figures->addWidget(m_figures[i]);
    }
    emphasise(m_figures.front());
    m_figures.back()->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    figures->setStretchFactor(m_figures.back(), 1);
    auto* lines = new QVBoxLayout;
    lines->setSpacing(1);
    lines->addLayout(path);
    lines->addLayout(figures);
    auto* whole = new QHBoxLayout(this);
    whole->setContentsMargins(6, 1, 8, 1);
    whole->addWidget(leading);
    whole->addLayout(lines, 1);
}

void HeaderBar::showPath() {
    constexpr int maxAncestorWidth = 150;
    constexpr int maxAncestors = 5;
    while (const QLayoutItem* item = m_ancestors->takeAt(0)) {
        item->widget()->hide();
        item->widget()->deleteLater();
        delete item;
    }
    const OverviewRow* const row = scope().row();
    m_name->setText(row ? qt(row->name) : "");
    m_subtitle->setText(row ? qt(row->subtitle) : "");
    for (int index = row ? row->parent : -1; index >= 0; index = scope().overview->rows[index].parent) {
        if (index > 0 && m_ancestors->count() >= maxAncestors - 1)
            continue;
        const QString name = qt(scope().overview->rows[index].name);
        auto* button = new QToolButton;
        button->setProperty("role", "crumb");
        button->setText(fontMetrics().elidedText(name, Qt::ElideMiddle, maxAncestorWidth).replace('&', "&&") + "  ›");
        button->setAccessibleName("Go up to " + name);
        connect(button, &QToolButton::clicked, this, [this, index] { Q_EMIT rowPicked(index, std::nullopt); });
        m_ancestors->insertWidget(0, button);
    }
}

void HeaderBar::showScope() {
    showPath();
    std::array<Headline, 7> lines = {};
    if (const OverviewRow* const row = scope().row()) {
        const bool isOthers = scope().isFusion() && shown().compiler() != leadingCompilerOf(shown().fusion());
        lines = headlinesOfRow(isOthers ? rowOfOtherCompiler(*row, shown()) : *row, shown());
    }
    for (size_t i = 0; i < lines.size(); ++i) {
        m_figures[i]->setText(lines[i].text);
        // The last one stays, so that the bar keeps its height.
        m_figures[i]->setVisible(!lines[i].text.isEmpty() || i + 1 == lines.size());
        setRole(m_figures[i], lines[i].role);
    }
}

} // namespace fuselens
