#include "views/model/table_model.h"

#include "views/model/text.h"
#include "views/style/theme.h"

#include <QFont>

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

QVariant alignmentOf(const TableColumn& column) {
    return static_cast<int>((column.holds == Holds::Figures ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
}

QFont boldFont() {
    QFont font;
    font.setBold(true);
    return font;
}

} // namespace

QVariant dataOfCell(const Span& cell, const TableColumn& column, int role) {
    switch (role) {
    case Qt::DisplayRole: return qt(cell.text);
    case Qt::ToolTipRole: return plainToolTip(qt(cell.detail.empty() ? cell.text : cell.detail));
    case Qt::ForegroundRole: return cell.ink == Ink::Plain ? QVariant() : QVariant(colourOfInk(cell.ink));
    case Qt::DecorationRole: return cell.loss ? QVariant(colourOfLoss(*cell.loss)) : QVariant();
    case Qt::FontRole: return cell.ink == Ink::Strong ? QVariant(boldFont()) : QVariant();
    case Qt::TextAlignmentRole: return alignmentOf(column);
    default: return {};
    }
}

QVariant dataOfColumn(const TableColumn& column, int role) {
    switch (role) {
    case Qt::DisplayRole: return qt(column.title);
    case Qt::ToolTipRole: return plainToolTip(qt(column.meaning));
    case Qt::TextAlignmentRole: return alignmentOf(column);
    default: return {};
    }
}

bool sortsBefore(const Span& a, const Span& b) {
    return a.figure || b.figure ? a.figure < b.figure : a.text < b.text;
}

void TableModel::setTable(Table table) {
    beginResetModel();
    m_table = std::move(table);
    for (Line& row : m_table.rows)
        row.resize(m_table.columns.size());
    orderRows();
    endResetModel();
}

QModelIndex TableModel::indexOfKey(qint64 key) const {
    const auto found = std::ranges::find(m_order, key);
    return found == m_order.end() ? QModelIndex() : index(static_cast<int>(found - m_order.begin()), 0);
}

int TableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_table.rows.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_table.columns.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    if (role == keyRole)
        return m_order[index.row()];
    return dataOfCell(m_table.rows[m_order[index.row()]][index.column()], m_table.columns[index.column()], role);
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    const bool isColumn = orientation == Qt::Horizontal && section >= 0 && section < columnCount();
    return isColumn ? dataOfColumn(m_table.columns[section], role) : QVariant();
}

void TableModel::sort(int column, Qt::SortOrder order) {
    Q_EMIT layoutAboutToBeChanged();
    const std::vector<int> before = m_order;
    m_sortColumn = column;
    m_sortOrder = order;
    orderRows();
    std::vector<int> placeOf(m_order.size());
    for (int place = 0; place < m_order.size(); ++place)
        placeOf[m_order[place]] = place;
    for (const QModelIndex& kept : persistentIndexList())
        changePersistentIndex(kept, index(placeOf[before[kept.row()]], kept.column()));
    Q_EMIT layoutChanged();
}

void TableModel::orderRows() {
    m_order.resize(m_table.rows.size());
    std::iota(m_order.begin(), m_order.end(), 0);
    if (m_sortColumn < 0 || m_sortColumn >= columnCount())
        return;
    std::ranges::stable_sort(m_order, [&](int first, int second) {
        if (m_sortOrder == Qt::DescendingOrder)
            std::swap(first, second);
        return sortsBefore(m_table.rows[first][m_sortColumn], m_table.rows[second][m_sortColumn]);
    });
}

} // namespace fuselens
