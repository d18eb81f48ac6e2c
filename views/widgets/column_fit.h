// Chooses the columns of a table that fit its view, so that it never has to scroll sideways unless the user asks for
// more. A column is shown whole or crowded out, and the view then gives its cells in words.
#pragma once

#include "engine/report/table.h"

#include <QObject>

#include <map>

class QTreeView;

namespace fuselens {

/// It also gives the view's header a menu, in which the user shows or hides any column.
class ColumnFit final : public QObject {
    Q_OBJECT

public:
    explicit ColumnFit(QTreeView* view);

    /// `widths` are those that the columns need. The column `stretching`, if it is not -1, takes any room that is left.
    void setColumns(std::vector<TableColumn> columns, std::vector<int> widths, int stretching);
    /// Lists the columns that only the lack of room hides, in the table's order.
    const std::vector<int>& crowdedOut() const { return m_crowdedOut; }
    /// Returns a row's cells in those columns, as in "Share 3.2% · Launches 3". Prose would be too long, and is left
    /// out.
    QString describeCrowdedOut(const Line& row) const;
    void offerColumns(const QPoint& globalPosition);

Q_SIGNALS:
    void fitted();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void fit();

    QTreeView* m_view;
    std::vector<TableColumn> m_columns;
    std::vector<int> m_widths;
    int m_stretching = -1;
    std::vector<int> m_crowdedOut;
    std::map<std::string, bool> m_chosen; ///< Whether the user wants a column, by its title.
};

} // namespace fuselens
