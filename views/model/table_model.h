// The one item model: rows of ready-made cells. What a table holds is a plain function of a Report that returns rows.
#pragma once

#include <QAbstractTableModel>
#include <QColor>

#include <optional>
#include <vector>

namespace fuselens {

struct Cell {
    QString text;
    std::optional<double> figure; ///< What it sorts by, in place of its text.
    QString toolTip;              ///< Plain text; the cell's own text if empty.
    QColor colour;                ///< Of the text.
    QColor swatch;                ///< Of a small square before the text.
};

struct TableRow {
    std::vector<Cell> cells; ///< May be fewer than the columns.
    qint64 key = -1;         ///< Names the row for its owner, whatever the order.
    bool isBold = false;
};

struct Column {
    QString title;
    QString toolTip;
    bool holdsFigures = false;
};

class TableModel final : public QAbstractTableModel {
public:
    static constexpr int keyRole = Qt::UserRole;

    explicit TableModel(std::vector<Column> columns, QObject* parent = nullptr);

    /// The rows take the order that was last asked for.
    void setRows(std::vector<TableRow> rows);
    /// Invalid if no row has that key.
    QModelIndex indexOfKey(qint64 key) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    /// Column -1 restores the order in which the rows were given.
    void sort(int column, Qt::SortOrder order) override;

private:
    void orderRows();

    std::vector<Column> m_columns;
    std::vector<TableRow> m_rows;
    std::vector<int> m_order; ///< The position in m_rows of each row shown.
    int m_sortColumn = -1;
    Qt::SortOrder m_sortOrder = Qt::AscendingOrder;
};

} // namespace fuselens
