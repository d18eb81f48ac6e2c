#include "views/timing/timing_panel.h"

#include "views/timing/timeline.h"
#include "views/timing/timing_rows.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QStackedWidget>

#include <algorithm>

namespace fuselens {

TimingPanel::TimingPanel()
    : m_pages(new QStackedWidget), m_placeholder(new Placeholder), m_profile(m_placeholder->addButton("Profile")),
      m_timeline(new Timeline), m_table(new TableView("Kernel times", timingColumns(), timingNameColumn)) {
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
    connect(m_timeline, &Timeline::segmentPicked, this, [this](int segment) { Q_EMIT picked({segment}); });
    connect(m_table, &TableView::rowPicked, this, [this](qint64 row) {
        const int segment = m_segmentOfRow[row];
        if (segment < 0)
            return;
        // A segment's launches are listed in the order of its kernels.
        const auto earlier = std::count(m_segmentOfRow.begin(), m_segmentOfRow.begin() + row, segment);
        const bool isKernel = earlier < shown().fusion().segments[segment].kernels.size();
        Q_EMIT picked({segment, isKernel ? static_cast<int>(earlier) : 0});
    });
}

void TimingPanel::setHasGpu(bool hasGpu) {
    if (hasGpu)
        m_placeholder->setText("Not timed", "Profiling checks the results, then times each kernel beside a copy of "
                                            "the same bytes and beside PyTorch.");
    else
        m_placeholder->setText("Timing needs an NVIDIA GPU and its driver",
                               "This machine has none. Run “fuselens profile” on one that has, and open its database "
                               "or Report here. Timing eager needs PyTorch there too.");
    m_profile->setVisible(hasGpu);
}

void TimingPanel::showFusion(bool) {
    TimingRows table = timingRowsOf(shown().fusion());
    m_pages->setCurrentIndex(table.rows.empty() ? 0 : 1);
    m_profile->setEnabled(shown().isPlanned());
    m_segmentOfRow = std::move(table.segments);
    m_table->setRows(std::move(table.rows));
    m_timeline->setFusion(shown().fusion());
}

void TimingPanel::showSelection() {
    const int segment = selection().segment;
    m_timeline->setSelectedSegment(segment);
    if (const qint64 row = m_table->selectedKey(); row >= 0 && m_segmentOfRow[row] == segment)
        return;
    const auto first = std::ranges::find(m_segmentOfRow, segment);
    m_table->selectKey(segment < 0 || first == m_segmentOfRow.end() ? -1 : first - m_segmentOfRow.begin());
}

} // namespace fuselens
