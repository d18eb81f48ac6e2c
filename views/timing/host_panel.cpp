#include "views/timing/host_panel.h"

#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/stacked_bar.h"

#include <QScrollArea>

#include <algorithm>

namespace fuselens {
namespace {

/// A phase has the same colour in every bar.
std::vector<BarPart> phasesOf(const HostTime& time) {
    std::vector<BarPart> phases;
    size_t nextSeries = hostPhaseOrder.size();
    for (const auto& [name, us] : time.phasesUs) {
        const size_t known = std::ranges::find(hostPhaseOrder, name) - hostPhaseOrder.begin();
        phases.push_back(
            {qt(name), us, seriesColour(static_cast<int>(known < hostPhaseOrder.size() ? known : nextSeries++))});
    }
    return phases;
}

void addBar(QVBoxLayout* column, const HostTime& time) {
    QLabel* heading = makeLabel(qt(time.title + ": " + formatTime(time.totalUs)));
    heading->setContentsMargins(8, 8, 8, 4);
    emphasise(heading);
    column->addWidget(heading);
    if (time.phasesUs.size() > 1)
        column->addWidget(makeStackedBar(qt(time.title), phasesOf(time)));
}

QLabel* addParagraph(QVBoxLayout* column, const std::string& text, const char* role = nullptr) {
    QLabel* label = makeLabel(qt(text), role);
    label->setContentsMargins(8, 8, 8, 0);
    label->setWordWrap(true);
    column->addWidget(label);
    return label;
}

} // namespace

HostPanel::HostPanel() : m_area(new QScrollArea) {
    m_area->setAccessibleName("Host time");
    m_area->setWidgetResizable(true);
    makeColumn(this)->addWidget(m_area);
    setFocusProxy(m_area);
}

void HostPanel::showFusion(bool) {
    const FusionReport& fusion = shown().fusion();
    auto* page = new QFrame;
    page->setProperty("role", "page");
    QVBoxLayout* column = makeColumn(page);
    for (const HostTime& time : hostTimes(fusion))
        addBar(column, time);
    if (fusion.compiles)
        addParagraph(column, describeCompiles(*fusion.compiles), "muted");
    if (!fusion.recompileReason.empty())
        addParagraph(column, describeRecompile(fusion));
    if (const Table conditions = conditionTable(fusion); !conditions.rows.empty()) {
        emphasise(addParagraph(column, conditions.title));
        for (const Line& row : conditions.rows)
            addParagraph(column, row.front().text + ", since " + row.back().text, "muted");
    }
    column->addStretch();
    m_area->setWidget(page);
}

} // namespace fuselens
