#include "views/overview/overview_panel.h"

#include "views/overview/overview_tree.h"
#include "views/style/theme.h"
#include "views/widgets/column_fit.h"
#include "views/widgets/controls.h"

#include <QLineEdit>

#include <algorithm>

namespace fuselens {
namespace {

/// Makes the line under the tree, which stands in for the columns that have no room.
QWidget* makeFooterOf(OverviewTree* tree) {
    auto* facts = new ElidedLabel("muted");
    facts->setAccessibleName("Columns with no room");
    auto* choose = new QToolButton;
    choose->setText("Columns…");
    choose->setProperty("role", "link");
    auto* footer = new QWidget;
    QHBoxLayout* bar = makeBar(footer);
    bar->setContentsMargins(6, 0, 4, 0);
    bar->addWidget(facts, 1);
    bar->addWidget(choose);
    footer->hide();
    QObject::connect(
        tree, &OverviewTree::crowdedOutChanged, footer,
        [=] {
            facts->setText(tree->describeCrowdedOut());
            footer->setVisible(!facts->text().isEmpty());
        },
        Qt::QueuedConnection);
    QObject::connect(choose, &QToolButton::clicked, tree,
                     [=] { tree->columnFit().offerColumns(choose->mapToGlobal(choose->rect().bottomLeft())); });
    return footer;
}

} // namespace

OverviewPanel::OverviewPanel()
    : m_tree(new OverviewTree), m_tools(new QWidget(this)), m_filter(new QLineEdit), m_byModule(new QToolButton) {
    constexpr int filterWidth = 220;
    m_filter->setAccessibleName("Filter the overview");
    m_filter->setPlaceholderText("Filter");
    m_filter->setClearButtonEnabled(true);
    m_filter->setMaximumWidth(filterWidth);
    m_filter->addAction(icon("search"), QLineEdit::LeadingPosition);
    m_byModule->setText("By module");
    m_byModule->setToolTip("Group the step's calls by pass and module, or rank them all in one list.");
    m_byModule->setCheckable(true);
    m_byModule->setChecked(true);
    QHBoxLayout* bar = makeBar(m_tools);
    bar->setContentsMargins(0, 0, 0, 0);
    bar->addStretch();
    bar->addWidget(m_byModule);
    bar->addWidget(m_filter, 1);
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_tree, 1);
    column->addWidget(makeFooterOf(m_tree));
    setFocusProxy(m_tree);

    connect(m_tree, &OverviewTree::rowPicked, this, &OverviewPanel::pickRow);
    connect(m_tree, &OverviewTree::menuWanted, this, [this](const QPoint& globalPosition) {
        if (scope().isFusion())
            Q_EMIT menuWanted(globalPosition);
    });
    connect(m_filter, &QLineEdit::textChanged, this, [this](const QString& text) {
        m_tree->setFilter(text);
        showSelection();
    });
    connect(m_filter, &QLineEdit::returnPressed, m_tree, qOverload<>(&QWidget::setFocus));
    connect(m_byModule, &QAbstractButton::toggled, this, [this](bool byModule) {
        Q_EMIT groupingWanted(byModule ? Overview::Grouping::ByModule : Overview::Grouping::Flat);
    });
}

void OverviewPanel::setFilter(const QString& text) {
    m_filter->setText(text);
}

void OverviewPanel::startSearch() {
    m_filter->setFocus();
    m_filter->selectAll();
}

void OverviewPanel::showScope() {
    const std::shared_ptr<const Overview>& overview = scope().overview;
    m_byModule->setVisible(overview && !overview->rowsOfCalls.empty());
    if (overview == m_tree->overview())
        return;
    // A filter that was meant for another file would hide this one's rows.
    if (!overview || !m_tree->overview() || overview->rows.front().name != m_tree->overview()->rows.front().name) {
        const QSignalBlocker quiet(m_filter);
        m_filter->clear();
        m_tree->setFilter({});
    }
    m_tree->setOverview(overview);
}

void OverviewPanel::showSelection() {
    const OverviewRow* const row = scope().row();
    if (!row)
        return;
    const std::vector<OverviewRow>& rows = scope().overview->rows;
    const auto segment = std::ranges::find_if(row->children, [&](int child) {
        return std::ranges::binary_search(rows[child].segments, selection().segment);
    });
    const bool followsSegments = segment != row->children.end() && m_tree->isOpen(scope().index) &&
                                 shown().compiler() == leadingCompilerOf(shown().fusion());
    // A fusion's own row keeps the mark after it is picked, until something in the fusion is.
    const bool wasJustPicked = m_tree->markedRow() == scope().index && m_tree->hasFocus();
    m_tree->markRow(followsSegments && !wasJustPicked ? *segment : scope().index);
}

} // namespace fuselens
