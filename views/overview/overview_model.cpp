#include "views/overview/overview_model.h"

#include "views/model/table_model.h"
#include "views/model/text.h"

#include <algorithm>

namespace fuselens {

void OverviewModel::setOverview(std::shared_ptr<const Overview> overview) {
    beginResetModel();
    m_overview = std::move(overview);
    m_table = m_overview ? overviewTable(*m_overview, m_overview->rowsUnder(0)) : Table();
    m_places.assign(m_table.rows.size(), 0);
    for (size_t row = 0; row < m_places.size(); ++row)
        for (int place = 0; const int child : m_overview->rows[row].children)
            m_places[child] = place++;
    endResetModel();
}

int OverviewModel::columnTitled(std::string_view title) const {
    const auto found = std::ranges::find(m_table.columns, title, &TableColumn::title);
    return found == m_table.columns.end() ? -1 : static_cast<int>(found - m_table.columns.begin());
}

QModelIndex OverviewModel::indexOfRow(int row) const {
    return row < 0 ? QModelIndex() : createIndex(m_places[row], 0, row);
}

QModelIndex OverviewModel::index(int row, int column, const QModelIndex& parent) const {
    if (!hasIndex(row, column, parent))
        return {};
    return createIndex(row, column, parent.isValid() ? m_overview->rows[parent.internalId()].children[row] : 0);
}

QModelIndex OverviewModel::parent(const QModelIndex& child) const {
    return child.isValid() ? indexOfRow(m_overview->rows[child.internalId()].parent) : QModelIndex();
}

int OverviewModel::rowCount(const QModelIndex& parent) const {
    if (!parent.isValid())
        return m_table.columns.empty() ? 0 : 1;
    return parent.column() > 0 ? 0 : static_cast<int>(m_overview->rows[parent.internalId()].children.size());
}

int OverviewModel::columnCount(const QModelIndex&) const {
    return static_cast<int>(m_table.columns.size());
}

QVariant OverviewModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const Span& cell = m_table.rows[index.internalId()][index.column()];
    if (role == rowRole)
        return static_cast<int>(index.internalId());
    if (role == Qt::ToolTipRole && index.column() == 0)
        return plainToolTip(qt(cell.text + '\n' + cell.detail).trimmed());
    return dataOfCell(cell, m_table.columns[index.column()], role);
}

QVariant OverviewModel::headerData(int section, Qt::Orientation orientation, int role) const {
    const bool isColumn = orientation == Qt::Horizontal && section >= 0 && section < columnCount();
    return isColumn ? dataOfColumn(m_table.columns[section], role) : QVariant();
}

OverviewFilter::OverviewFilter(OverviewModel* source, QObject* parent)
    : QSortFilterProxyModel(parent), m_source(source) {
    setSourceModel(source);
    setRecursiveFilteringEnabled(true);
    setAutoAcceptChildRows(true);
}

void OverviewFilter::setText(const QString& text) {
    m_text = text.trimmed();
    invalidateRowsFilter();
}

bool OverviewFilter::matches(int row) const {
    const auto holds = [&](std::string_view text) { return qt(text).contains(m_text, Qt::CaseInsensitive); };
    const OverviewRow& tested = m_source->overview()->rows[row];
    // A match brings all the rows under it, so the root never counts, nor does what a group only sums up.
    if (row == 0 && !tested.children.empty())
        return false;
    const bool holdsFinding =
        std::ranges::any_of(tested.gainsUs, [&](const auto& gain) { return holds(titleOfFindingKind(gain.first)); });
    const bool holdsState =
        (!tested.failure.empty() && holds("failed")) || (tested.verdict && holds(nameOf(*tested.verdict)));
    return holds(tested.name) || holds(tested.subtitle) || holds(tested.tensor) ||
           (!(tested.isGroup() && !tested.children.empty()) && (holdsFinding || holdsState));
}

void OverviewFilter::sortBy(int column, Qt::SortOrder order) {
    m_markedColumn = column;
    m_markedOrder = order;
    // The rows already come in the order of their time lost.
    const bool isAsGiven = column == m_source->columnTitled(lostColumnTitle) && order == Qt::DescendingOrder;
    sort(isAsGiven ? -1 : column, isAsGiven ? Qt::AscendingOrder : order);
    if (columnCount() > 0)
        Q_EMIT headerDataChanged(Qt::Horizontal, 0, columnCount() - 1);
}

QVariant OverviewFilter::headerData(int section, Qt::Orientation orientation, int role) const {
    QVariant given = m_source->headerData(section, orientation, role);
    if (role == Qt::DisplayRole && given.isValid() && section == m_markedColumn)
        return given.toString() + (m_markedOrder == Qt::DescendingOrder ? " ↓" : " ↑");
    // The figures of this column stand to the left of its bars.
    if (role == Qt::TextAlignmentRole && section == m_source->columnTitled(lostColumnTitle))
        return static_cast<int>(Qt::AlignCenter);
    return given;
}

bool OverviewFilter::filterAcceptsRow(int row, const QModelIndex& parent) const {
    return m_text.isEmpty() || matches(static_cast<int>(m_source->index(row, 0, parent).internalId()));
}

bool OverviewFilter::lessThan(const QModelIndex& left, const QModelIndex& right) const {
    const std::vector<OverviewRow>& rows = m_source->overview()->rows;
    if (m_source->table().columns[left.column()].title == lostColumnTitle)
        return rankOf(rows[left.internalId()]) < rankOf(rows[right.internalId()]);
    return sortsBefore(m_source->table().rows[left.internalId()][left.column()],
                       m_source->table().rows[right.internalId()][right.column()]);
}

} // namespace fuselens
