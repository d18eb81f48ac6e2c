#include "views/timing/history_panel.h"

#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/timing/history_plot.h"
#include "views/widgets/controls.h"
#include "views/widgets/legend.h"

#include <QComboBox>

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

struct Measure {
    const char* name;
    std::optional<double> (*of)(const HistoryEntry& entry);
    HistoryPlot::Format format;
};

const std::array<Measure, 3> measures = {{
    {"Time", [](const HistoryEntry& entry) { return entry.us; }, [](double us) { return qt(formatTime(us)); }},
    {"× floor",
     [](const HistoryEntry& entry) {
         return entry.us && entry.copyUs > 0 ? std::optional(*entry.us / *entry.copyUs) : std::nullopt;
     },
     [](double multiple) { return qt(formatMultiple(multiple)); }},
    {"Launches", [](const HistoryEntry& entry) { return std::optional<double>(entry.launches); },
     [](double launches) { return launches == std::floor(launches) ? QString::number(launches) : QString(); }},
}};
constexpr int launchesMeasure = 2;

} // namespace

HistoryPanel::HistoryPanel() : m_measure(new QComboBox), m_legend(new Legend), m_plot(new HistoryPlot) {
    m_measure->setAccessibleName("What to plot");
    for (const Measure& measure : measures)
        m_measure->addItem(measure.name);

    auto* page = new QFrame;
    page->setProperty("role", "page");
    QHBoxLayout* bar = makeBar();
    bar->addWidget(m_measure);
    bar->addWidget(m_legend, 1);
    bar->addWidget(makeLabel("Click a point to open it", "muted"));
    QVBoxLayout* column = makeColumn(page);
    column->addLayout(bar);
    column->addWidget(m_plot, 1);
    makeColumn(this)->addWidget(page);
    setFocusProxy(m_plot);

    connect(m_measure, &QComboBox::activated, this, &HistoryPanel::plot);
    connect(m_plot, &HistoryPlot::runOpened, this, &HistoryPanel::runOpened);
}

void HistoryPanel::setHistory(std::vector<HistoryEntry> entries, qint64 currentRun) {
    const auto isTimed = [](const HistoryEntry& entry) { return entry.us.has_value(); };
    const bool wasTimed = std::ranges::any_of(m_entries, isTimed);
    m_entries = std::move(entries);
    m_currentRun = currentRun;
    if (const bool timed = std::ranges::any_of(m_entries, isTimed); !timed || !wasTimed)
        m_measure->setCurrentIndex(timed ? 0 : launchesMeasure);
    plot();
}

void HistoryPanel::plot() {
    const Measure& measure = measures.at(m_measure->currentIndex());
    QStringList devices;
    std::vector<Legend::Entry> legend;
    std::vector<HistoryPlot::Point> points;
    for (const HistoryEntry& entry : m_entries) {
        const std::optional<double> value = measure.of(entry);
        if (!value)
            continue;
        if (!devices.contains(entry.device)) {
            legend.push_back({entry.device, Legend::swatch(seriesColour(static_cast<int>(devices.size())))});
            devices << entry.device;
        }
        const QString date = localTime(entry.createdAt);
        points.push_back({entry.run, static_cast<int>(devices.indexOf(entry.device)), *value, date,
                          QString(measure.name) + ": " + measure.format(*value) + '\n' + entry.device + '\n' + date});
    }
    m_legend->setEntries(std::move(legend));
    m_plot->setPoints(std::move(points), measure.format, m_currentRun);
}

} // namespace fuselens
