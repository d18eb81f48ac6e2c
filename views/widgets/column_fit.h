// Chooses the columns of a table that fit its view, so that it never has to scroll sideways unless the user asks for
// more.
#pragma once

#include "engine/report/table.h"

#include <QObject>

#include <map>

class QTreeView;

namespace fuselens {

/// It also gives the view's header a menu, in which the user shows or hides any column.
class ColumnFit final : public QObject {
public:
    explicit ColumnFit(QTreeView* view);

    /// `widths` are those that the columns need. The column `stretching`, if it is not -1, takes any room that is left.
    void setColumns(std::vector<TableColumn> columns, std::vector<int> widths, int stretching);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void fit();
    void offerColumns(const QPoint& position);

    QTreeView* m_view;
    std::vector<TableColumn> m_columns;
    std::vector<int> m_widths;
    int m_stretching = -1;
    std::map<std::string, bool> m_chosen; ///< Whether the user wants a column, by its title.
};

} // namespace fuselens
