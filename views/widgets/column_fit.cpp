#include "views/widgets/column_fit.h"

#include "views/model/text.h"

#include <QEvent>
#include <QHeaderView>
#include <QMenu>
#include <QTreeView>

#include <algorithm>
#include <numeric>

namespace fuselens {

ColumnFit::ColumnFit(QTreeView* view) : QObject(view), m_view(view) {
    view->viewport()->installEventFilter(this);
    view->header()->setStretchLastSection(false);
    view->header()->setSectionsMovable(false);
    view->header()->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(view->header(), &QWidget::customContextMenuRequested, this,
            [this](const QPoint& position) { offerColumns(m_view->header()->mapToGlobal(position)); });
}

void ColumnFit::setColumns(std::vector<TableColumn> columns, std::vector<int> widths, int stretching) {
    m_columns = std::move(columns);
    m_widths = std::move(widths);
    m_stretching = stretching;
    fit();
}

QString ColumnFit::describeCrowdedOut(const Line& row) const {
    QStringList facts;
    for (const int column : m_crowdedOut)
        if (m_columns[column].holds != Holds::Prose && column < row.size() && !row[column].text.empty())
            facts << qt(m_columns[column].title + ' ' + row[column].text).simplified();
    return facts.join(" · ");
}

bool ColumnFit::eventFilter(QObject*, QEvent* event) {
    if (event->type() == QEvent::Resize)
        fit();
    return false;
}

void ColumnFit::fit() {
    const auto needOf = [&](int column) {
        const auto chosen = m_chosen.find(m_columns[column].title);
        return chosen == m_chosen.end() ? m_columns[column].need : chosen->second ? Need::Always : Need::OnRequest;
    };
    std::vector<int> order(m_columns.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater<>(), needOf);
    int room = m_view->viewport()->width();
    m_crowdedOut.clear();
    for (const int column : order) {
        const Need need = needOf(column);
        const bool isShown = need == Need::Always || (need != Need::OnRequest && m_widths[column] <= room);
        m_view->setColumnHidden(column, !isShown);
        if (isShown) {
            m_view->setColumnWidth(column, m_widths[column]);
            room -= m_widths[column];
        } else if (need != Need::OnRequest) {
            m_crowdedOut.push_back(column);
        }
    }
    std::ranges::sort(m_crowdedOut);
    if (m_stretching >= 0 && room > 0 && !m_view->isColumnHidden(m_stretching))
        m_view->setColumnWidth(m_stretching, m_widths[m_stretching] + room);
    Q_EMIT fitted();
}

void ColumnFit::offerColumns(const QPoint& globalPosition) {
    auto* menu = new QMenu(m_view);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (int column = 1; column < m_columns.size(); ++column) {
        QAction* action = menu->addAction(qt(m_columns[column].title).replace('&', "&&"));
        action->setCheckable(true);
        action->setChecked(!m_view->isColumnHidden(column));
        connect(action, &QAction::toggled, this, [this, title = m_columns[column].title](bool wanted) {
            m_chosen[title] = wanted;
            fit();
        });
    }
    menu->popup(globalPosition);
}

} // namespace fuselens
