// An Overview as an item model, and the proxy that sorts and filters it.
#pragma once

#include "engine/report/overview_table.h"

#include <QAbstractItemModel>
#include <QSortFilterProxyModel>

namespace fuselens {

class OverviewModel final : public QAbstractItemModel {
public:
    /// Gives the position of an item's row in the Overview.
    static constexpr int rowRole = Qt::UserRole;

    using QAbstractItemModel::QAbstractItemModel;

    /// `overview` may be null.
    void setOverview(std::shared_ptr<const Overview> overview);
    const std::shared_ptr<const Overview>& overview() const { return m_overview; }
    /// Has a line for each of the Overview's rows, in their order.
    const Table& table() const { return m_table; }
    /// Returns -1 if no column has that title.
    int columnTitled(std::string_view title) const;
    QModelIndex indexOfRow(int row) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    std::shared_ptr<const Overview> m_overview;
    Table m_table;
    std::vector<int> m_places; ///< Each row's position among its parent's children.
};

class OverviewFilter final : public QSortFilterProxyModel {
public:
    OverviewFilter(OverviewModel* source, QObject* parent);

    /// Keeps the rows whose name, subtitle, shape, findings or check hold `text`, with those above and under them.
    void setText(const QString& text);
    bool matches(int row) const;
    /// Sorts, and marks that column's title with an arrow. Qt's own arrow would cover a title that is aligned right.
    void sortBy(int column, Qt::SortOrder order);
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

protected:
    bool filterAcceptsRow(int row, const QModelIndex& parent) const override;
    bool lessThan(const QModelIndex& left, const QModelIndex& right) const override;

private:
    const OverviewModel* m_source;
    QString m_text;
    int m_markedColumn = -1;
    Qt::SortOrder m_markedOrder = Qt::DescendingOrder;
};

} // namespace fuselens
