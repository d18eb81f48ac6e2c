#include "views/timing/host_panel.h"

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

/// In the order in which they happen; any others follow.
std::vector<Phase> phasesOf(const std::map<std::string, double>& times, double usPerUnit) {
    static const QStringList order = {"read", "import", "bind", "passes", "segment", "schedule", "codegen", "compile"};
    std::vector<Phase> phases;
    for (const auto& [name, time] : times)
        if (std::isfinite(time) && time >= 0)
            phases.push_back({qt(name).replace('_', ' '), time * usPerUnit});
    std::ranges::stable_sort(phases, {},
                             [](const Phase& phase) { return static_cast<size_t>(order.indexOf(phase.name)); });
    for (int i = 0; i < phases.size(); ++i)
        phases[i].colour = seriesColour(i);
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

void addBar(QVBoxLayout* column, const QString& title, std::vector<Phase> phases) {
    double total = 0;
    std::vector<Legend::Entry> entries;
    for (const Phase& phase : phases) {
        total += phase.us;
        entries.push_back({phase.name + ' ' + qt(formatTime(phase.us)), Legend::swatch(phase.colour)});
    }
    QLabel* heading = makeLabel(title + ": " + qt(formatTime(total)));
    heading->setContentsMargins(8, 8, 8, 4);
    emphasise(heading);
    auto* bar = new StackedBar(std::move(phases), total);
    bar->setAccessibleName(title);
    auto* legend = new Legend;
    legend->setEntries(std::move(entries));
    column->addWidget(heading);
    column->addWidget(bar);
    column->addWidget(legend);
}

QString compilesText(const CompileReport& compiles) {
    std::map<std::string, int> reasons;
    for (const CacheMiss& miss : compiles.misses)
        ++reasons[miss.reason];
    QString text =
        counted(compiles.misses.size(), "kernel") +
        QString(" compiled; %1 found in memory, %2 on disk.").arg(compiles.memoryHits).arg(compiles.diskHits);
    for (const auto& [reason, count] : reasons)
        text += "\n" + counted(count, "miss", "misses") + ": " + qt(reason);
    return text;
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
    if (fusion.hostMs.empty() && fusion.callUs.empty()) {
        auto* placeholder = new Placeholder;
        placeholder->setText("No host times", "The time to import, plan and compile a fusion appears here.");
        return m_area->setWidget(placeholder);
    }
    auto* page = new QFrame;
    page->setProperty("role", "page");
    QVBoxLayout* column = makeColumn(page);
    addBar(column, "From script to kernels", phasesOf(fusion.hostMs, 1000));
    if (fusion.compiles) {
        QLabel* compiles = makeLabel(compilesText(*fusion.compiles), "muted");
        compiles->setContentsMargins(8, 2, 8, 0);
        compiles->setWordWrap(true);
        column->addWidget(compiles);
    }
    for (const auto& [call, phases] : fusion.callUs)
        addBar(column, "One call, " + qt(call).replace('_', ' '), phasesOf(phases, 1));
    column->addStretch();
    m_area->setWidget(page);
}

} // namespace fuselens
