// A TableModel on screen: as a sortable table, or as a list whose rows show their second cell under their first.
#pragma once

#include "views/model/table_model.h"

#include <QTreeView>

namespace fuselens {

class ColumnFit;

class TableView final : public QTreeView {
    Q_OBJECT

public:
    /// Makes a table, whose content comes from `setTable`.
    explicit TableView(const QString& name);
    /// Makes a list, which shows `emptyText` while it has no rows.
    TableView(const QString& name, QString emptyText);

    void setTable(Table table);
    const Table& table() const { return m_model->table(); }
    /// Fills a list. A row has two cells, and its key is its position.
    void setRows(std::vector<Line> rows);
    /// Selects a row, or none if no row has the key, without a signal.
    void selectKey(qint64 key);
    /// Returns -1 if no row is selected.
    qint64 selectedKey() const;
    /// Puts the whole table on the clipboard, with tabs between its columns.
    Q_INVOKABLE void copy() const;
    /// Returns what stands under a row for lack of room in it: cells that are crowded out, and prose that is too long.
    QString overflowOf(const QModelIndex& index) const;
    /// Returns the height that this takes.
    int heightOfOverflow(const QModelIndex& index) const;

Q_SIGNALS:
    /// The user moved to a row, by mouse or keyboard.
    void rowPicked(qint64 key);
    /// The user clicked a row, or pressed Enter on it.
    void rowOpened(qint64 key);

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void drawRow(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;

private:
    TableView(const QString& name, QAbstractItemDelegate* delegate);

    TableModel* m_model;
    ColumnFit* m_fit = nullptr; ///< A list has none.
    QString m_emptyText;
};

} // namespace fuselens
