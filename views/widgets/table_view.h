// A TableModel on screen: as a sortable table, or as a list whose rows show their second cell under their first.
#pragma once

#include "views/model/table_model.h"

#include <QTreeView>

namespace fuselens {

class TableView final : public QTreeView {
    Q_OBJECT

public:
    /// A table, in which the column `stretched` takes the room that the others leave.
    TableView(const QString& name, std::vector<Column> columns, int stretched);
    /// A list, which shows `emptyText` while it has no rows.
    TableView(const QString& name, QString emptyText);

    void setRows(std::vector<TableRow> rows);
    /// Selects a row, or none if no row has the key, without a signal.
    void selectKey(qint64 key);
    /// -1 if no row is selected.
    qint64 selectedKey() const;
    /// Puts the whole table on the clipboard, with tabs between its columns.
    Q_INVOKABLE void copy() const;

Q_SIGNALS:
    /// The user moved to a row, by mouse or keyboard.
    void rowPicked(qint64 key);
    /// The user clicked a row, or pressed Enter on it.
    void rowOpened(qint64 key);

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    TableView(const QString& name, std::vector<Column> columns);

    TableModel* m_model;
    QString m_emptyText;
    int m_stretched = 0;
};

} // namespace fuselens
