// Draws the Overview: each name with its subtitle, a bar for the time lost, and as many columns as fit. A subtitle that
// has no room beside its name stands under it.
#pragma once

#include "views/overview/overview_model.h"

#include <QTreeView>

#include <set>

namespace fuselens {

class ColumnFit;

class OverviewTree final : public QTreeView {
    Q_OBJECT

public:
    OverviewTree();

    /// Rows that were open stay open, and the order and the scroll position are kept.
    void setOverview(const std::shared_ptr<const Overview>& overview);
    const std::shared_ptr<const Overview>& overview() const { return m_source->overview(); }
    /// Opens the way to every match.
    void setFilter(const QString& text);
    /// Opens the way to a row and marks it, without a signal.
    void markRow(int row);
    /// Returns -1 if no row is marked.
    int markedRow() const;
    bool isOpen(int row) const { return isExpanded(indexOfRow(row)); }
    /// Returns an invalid index for a row that is filtered out.
    QModelIndex indexOfRow(int row) const { return m_filter->mapFromSource(m_source->indexOfRow(row)); }
    /// Puts the open rows on the clipboard, with tabs between their columns.
    Q_INVOKABLE void copy() const;
    ColumnFit& columnFit() const { return *m_fit; }
    /// Returns the marked row's cells in the columns that have no room, or else those columns' titles.
    QString describeCrowdedOut() const;

Q_SIGNALS:
    /// The user moved to a row, by mouse or keyboard.
    void rowPicked(int row);
    void menuWanted(const QPoint& globalPosition);
    void crowdedOutChanged();

protected:
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    void drawBranches(QPainter* painter, const QRect& rect, const QModelIndex& index) const override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    void measureColumns();
    void openRows();

    OverviewModel* m_source;
    OverviewFilter* m_filter;
    ColumnFit* m_fit;
    std::set<std::string> m_openKeys;
    std::string m_sortTitle = std::string(lostColumnTitle);
    Qt::SortOrder m_sortOrder = Qt::DescendingOrder;
    QString m_filterText;
    bool m_isQuiet = false; ///< The tree is being changed by the program, and not by the user.
};

} // namespace fuselens
