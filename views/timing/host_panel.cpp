#include "views/timing/host_panel.h"

#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/legend.h"

#include <QPainter>
#include <QScrollArea>

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

struct Phase {
    QString name;
    double us = 0;
    QColor colour;
};

/// In the order in which they happen. A phase has the same colour in every bar; any others follow.
std::vector<Phase> phasesOf(const std::map<std::string, double>& times, double usPerUnit) {
    QStringList order = {"read",    "import", "passes",   "segment",   "schedule", "codegen",
                         "compile", "load",   "allocate", "arguments", "launch"};
    std::vector<Phase> phases;
    for (const auto& [key, time] : times) {
        const QString name = qt(key).replace('_', ' ');
        if (!order.contains(name))
            order << name;
        if (std::isfinite(time) && time >= 0)
            phases.push_back({name, time * usPerUnit, seriesColour(static_cast<int>(order.indexOf(name)))});
    }
    std::ranges::sort(phases, {}, [&](const Phase& phase) { return order.indexOf(phase.name); });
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
    column->addWidget(heading);
    if (phases.size() < 2)
        return;
    auto* bar = new StackedBar(std::move(phases), total);
    bar->setAccessibleName(title);
    auto* legend = new Legend;
    legend->setEntries(std::move(entries));
    column->addWidget(bar);
    column->addWidget(legend);
}

/// Fuselens's own calls under their titles, then the peers'.
std::vector<std::pair<QString, std::map<std::string, double>>> callsOf(const FusionReport& fusion) {
    constexpr std::array<std::pair<std::string_view, const char*>, 3> kinds = {
        {{"first_call", "The first call"}, {"new_shape", "A call with a new shape"}, {"steady_state", "A warm call"}}};
    std::vector<std::pair<QString, std::map<std::string, double>>> calls;
    for (const bool own : {true, false})
        for (const auto& [key, phases] : fusion.callUs)
            for (const auto& [kind, title] : kinds)
                if (own && key == kind)
                    calls.emplace_back(title, phases);
                else if (!own && key.size() > kind.size() && key.ends_with(kind))
                    calls.emplace_back(title + qt(" of " + nameOfCompiler(key.substr(0, key.size() - kind.size() - 1))),
                                       phases);
    return calls;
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
    for (const auto& [title, phases] : callsOf(fusion))
        addBar(column, title, phasesOf(phases, 1));
    column->addStretch();
    m_area->setWidget(page);
}

} // namespace fuselens
