#include "views/timing/host_panel.h"

#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/legend.h"

#include <QPainter>
#include <QScrollArea>

#include <algorithm>

namespace fuselens {
namespace {

struct Phase {
    QString name;
    double us = 0;
    QColor colour;
};

/// A phase has the same colour in every bar.
std::vector<Phase> phasesOf(const HostTime& time) {
    std::vector<Phase> phases;
    size_t nextSeries = hostPhaseOrder.size();
    for (const auto& [name, us] : time.phasesUs) {
        const size_t known = std::ranges::find(hostPhaseOrder, name) - hostPhaseOrder.begin();
        phases.push_back(
            {qt(name), us, seriesColour(static_cast<int>(known < hostPhaseOrder.size() ? known : nextSeries++))});
    }
    return phases;
}

class StackedBar final : public QWidget {
public:
    StackedBar(std::vector<Phase> phases, double totalUs) : m_phases(std::move(phases)), m_totalUs(totalUs) {
        setFixedHeight(fontMetrics().height() + 8);
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        QRectF block(8, 0, 0, height());
        for (const Phase& phase : m_phases) {
            block.setWidth(m_totalUs > 0 ? (width() - 16) * phase.us / m_totalUs : 0);
            painter.fillRect(block.adjusted(0, 0, block.width() > 2 ? -1 : 0, 0), phase.colour);
            painter.setPen(textColourOn(phase.colour));
            if (fontMetrics().horizontalAdvance(phase.name) + 8 < block.width())
                painter.drawText(block, Qt::AlignCenter, phase.name);
            block.moveLeft(block.right());
        }
    }

private:
    std::vector<Phase> m_phases;
    double m_totalUs;
};

void addBar(QVBoxLayout* column, const HostTime& time) {
    std::vector<Phase> phases = phasesOf(time);
    std::vector<Legend::Entry> entries;
    entries.reserve(phases.size());
    for (const Phase& phase : phases)
        entries.push_back({phase.name + ' ' + qt(formatTime(phase.us)), Legend::swatch(phase.colour)});
    QLabel* heading = makeLabel(qt(time.title + ": " + formatTime(time.totalUs)));
    heading->setContentsMargins(8, 8, 8, 4);
    emphasise(heading);
    column->addWidget(heading);
    if (phases.size() < 2)
        return;
    auto* bar = new StackedBar(std::move(phases), time.totalUs);
    bar->setAccessibleName(qt(time.title));
    auto* legend = new Legend;
    legend->setEntries(std::move(entries));
    column->addWidget(bar);
    column->addWidget(legend);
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
    const std::vector<HostTime> times = hostTimes(fusion);
    if (times.empty()) {
        auto* placeholder = new Placeholder;
        placeholder->setText("No host times", "The time to import, plan and compile a fusion appears here.");
        return m_area->setWidget(placeholder);
    }
    auto* page = new QFrame;
    page->setProperty("role", "page");
    QVBoxLayout* column = makeColumn(page);
    for (const HostTime& time : times)
        addBar(column, time);
    if (fusion.compiles) {
        QLabel* compiles = makeLabel(qt(describeCompiles(*fusion.compiles)), "muted");
        compiles->setContentsMargins(8, 8, 8, 0);
        compiles->setWordWrap(true);
        column->addWidget(compiles);
    }
    column->addStretch();
    m_area->setWidget(page);
}

} // namespace fuselens
