// The item model that shows any Table. What a table holds is computed elsewhere, mostly in engine/report.
#pragma once

#include "engine/report/table.h"

#include <QAbstractTableModel>

namespace fuselens {

// These give what an item model says of a cell and of a column's heading, in each of Qt's roles.
QVariant dataOfCell(const Span& cell, const TableColumn& column, int role);
QVariant dataOfColumn(const TableColumn& column, int role);
/// Orders cells by their figures where either has one, and otherwise by their text.
bool sortsBefore(const Span& a, const Span& b);

class TableModel final : public QAbstractTableModel {
public:
    /// Gives a row's position in the Table, however the rows are sorted.
    static constexpr int keyRole = Qt::UserRole;

    using QAbstractTableModel::QAbstractTableModel;

    /// The rows take the order that was last asked for.
    void setTable(Table table);
    const Table& table() const { return m_table; }
    /// Returns an invalid index if no row has that key.
    QModelIndex indexOfKey(qint64 key) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    /// Column -1 restores the order in which the rows were given.
    void sort(int column, Qt::SortOrder order) override;

private:
    void orderRows();

    Table m_table;
    std::vector<int> m_order; ///< Holds the key of each row, in the order shown.
    int m_sortColumn = -1;
    Qt::SortOrder m_sortOrder = Qt::AscendingOrder;
};

} // namespace fuselens
