#include "views/timing/timing_panel.h"

#include "views/timing/timeline.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <algorithm>

namespace fuselens {

TimingPanel::TimingPanel() : m_timeline(new Timeline), m_table(new TableView("Kernel times")) {
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_timeline);
    column->addWidget(m_table, 1);
    setFocusProxy(m_table);

    connect(m_timeline, &Timeline::rowPicked, this, &TimingPanel::pickTiming);
    connect(m_table, &TableView::rowPicked, this, &TimingPanel::pickTiming);
}

void TimingPanel::pickTiming(qint64 index) {
    const TimingRow& row = m_rows[index];
    const std::string compiler = compilerOfTiming(row.timingKey);
    if (row.segment >= 0)
        Q_EMIT compilerPicked(compiler, Selection{row.segment, row.kernel});
    else if (!compilationOf(shown().fusion(), compiler).segments.empty())
        Q_EMIT compilerPicked(compiler, std::nullopt);
}

void TimingPanel::showFusion(bool) {
    const FusionReport& fusion = shown().fusion();
    // The table holds every compiler, so a switch between them leaves it as it is, with its scroll position.
    if (std::exchange(m_tabulated, &fusion) == &fusion)
        return;
    m_rows = timingRows(fusion);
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
