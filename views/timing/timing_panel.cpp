#include "views/timing/timing_panel.h"

#include "views/timing/timeline.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QStackedWidget>

#include <algorithm>

namespace fuselens {

TimingPanel::TimingPanel()
    : m_pages(new QStackedWidget), m_placeholder(new Placeholder), m_profile(m_placeholder->addButton("Profile")),
      m_timeline(new Timeline), m_table(new TableView("Kernel times")) {
    QAbstractButton* sample = m_placeholder->addButton("Open a sample run recorded on an H100");

    auto* results = new QWidget;
    QVBoxLayout* column = makeColumn(results);
    column->addWidget(m_timeline);
    column->addWidget(m_table, 1);
    m_pages->addWidget(m_placeholder);
    m_pages->addWidget(results);
    makeColumn(this)->addWidget(m_pages);
    setFocusProxy(m_table);

    connect(m_profile, &QAbstractButton::clicked, this, &TimingPanel::profileWanted);
    connect(sample, &QAbstractButton::clicked, this, &TimingPanel::sampleRunWanted);
    connect(m_timeline, &Timeline::rowPicked, this, &TimingPanel::pickRow);
    connect(m_table, &TableView::rowPicked, this, &TimingPanel::pickRow);
}

void TimingPanel::pickRow(qint64 index) {
    const TimingRow& row = m_rows[index];
    const std::string compiler = compilerOfTiming(row.timingKey);
    if (row.segment >= 0)
        Q_EMIT compilerPicked(compiler, Selection{row.segment, row.kernel});
    else if (!compilationOf(shown().fusion(), compiler).segments.empty())
        Q_EMIT compilerPicked(compiler, std::nullopt);
}

void TimingPanel::setHasGpu(bool hasGpu) {
    if (hasGpu)
        m_placeholder->setText("Not timed", "Profiling checks the results, then times each kernel beside a copy of "
                                            "the same bytes and beside PyTorch.");
    else
        m_placeholder->setText("Timing needs an NVIDIA GPU and its driver",
                               "This machine has none. Run “fuselens profile” on one that has, and open its database "
                               "or Report here. The op-by-op replay needs PyTorch there too.");
    m_profile->setVisible(hasGpu);
}

void TimingPanel::showFusion(bool) {
    const FusionReport& fusion = shown().fusion();
    m_profile->setEnabled(isPlanned(fusion));
    // The table holds every compiler, so a switch between them leaves it as it is, with its scroll position.
    if (std::exchange(m_tabulated, &fusion) == &fusion)
        return;
    m_rows = timingRows(fusion);
    m_pages->setCurrentIndex(m_rows.empty() ? 0 : 1);
    m_table->setTable(timingTable(fusion, m_rows));
    m_timeline->setRows(fusion, m_rows);
}

void TimingPanel::showSelection() {
    const std::string key = timingKeyOf(shown().compiler());
    const int segment = selection().segment;
    m_timeline->setSelectedSegment(shown().compiler(), segment);
    const auto isSelected = [&](const TimingRow& row) {
        return row.timingKey == key && segment >= 0 && row.segment == segment;
    };
    // A total that the user has just picked keeps the mark, so that the arrow keys can go on from it.
    if (const qint64 index = m_table->selectedKey();
        index >= 0 && (isSelected(m_rows[index]) || (m_table->hasFocus() && m_rows[index].segment < 0)))
        return;
    const auto first = std::ranges::find_if(m_rows, isSelected);
    m_table->selectKey(first == m_rows.end() ? -1 : first - m_rows.begin());
}

} // namespace fuselens
