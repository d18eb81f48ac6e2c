#include "views/model/table_model.h"

#include "views/model/text.h"

#include <QFont>

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

QVariant alignmentOf(const Column& column) {
    return static_cast<int>((column.holdsFigures ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
}

QVariant ifValid(const QColor& colour) {
    return colour.isValid() ? QVariant(colour) : QVariant();
}

QFont boldFont() {
    QFont font;
    font.setBold(true);
    return font;
}

} // namespace

TableModel::TableModel(std::vector<Column> columns, QObject* parent)
    : QAbstractTableModel(parent), m_columns(std::move(columns)) {}

void TableModel::setRows(std::vector<TableRow> rows) {
    beginResetModel();
    m_rows = std::move(rows);
    for (TableRow& row : m_rows)
        row.cells.resize(m_columns.size());
    orderRows();
    endResetModel();
}

QModelIndex TableModel::indexOfKey(qint64 key) const {
    const auto found = std::ranges::find_if(m_order, [&](int row) { return m_rows[row].key == key; });
    return found == m_order.end() ? QModelIndex() : index(static_cast<int>(found - m_order.begin()), 0);
}

int TableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_columns.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const TableRow& row = m_rows[m_order[index.row()]];
    const Cell& cell = row.cells[index.column()];
    switch (role) {
    case Qt::DisplayRole: return cell.text;
    case Qt::ToolTipRole: return plainToolTip(cell.toolTip.isEmpty() ? cell.text : cell.toolTip);
    case Qt::ForegroundRole: return ifValid(cell.colour);
    case Qt::DecorationRole: return ifValid(cell.swatch);
    case Qt::FontRole: return row.isBold ? QVariant(boldFont()) : QVariant();
    case Qt::TextAlignmentRole: return alignmentOf(m_columns[index.column()]);
    case keyRole: return row.key;
    default: return {};
    }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= m_columns.size())
        return {};
    switch (role) {
    case Qt::DisplayRole: return m_columns[section].title;
    case Qt::ToolTipRole: return m_columns[section].toolTip;
    case Qt::TextAlignmentRole: return alignmentOf(m_columns[section]);
    default: return {};
    }
}

void TableModel::sort(int column, Qt::SortOrder order) {
    Q_EMIT layoutAboutToBeChanged();
    const std::vector<int> before = m_order;
    m_sortColumn = column < m_columns.size() ? column : -1;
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
    m_order.resize(m_rows.size());
    std::iota(m_order.begin(), m_order.end(), 0);
    if (m_sortColumn < 0)
        return;
    std::ranges::stable_sort(m_order, [&](int first, int second) {
        if (m_sortOrder == Qt::DescendingOrder)
            std::swap(first, second);
        const Cell& a = m_rows[first].cells[m_sortColumn];
        const Cell& b = m_rows[second].cells[m_sortColumn];
        return a.figure || b.figure ? a.figure < b.figure : a.text < b.text;
    });
}

} // namespace fuselens
