#include "views/widgets/table_view.h"

#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/column_fit.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QStyledItemDelegate>

namespace fuselens {
namespace {

/// Columns are as wide as this many rows need; measuring every row of a long table would stall the window.
constexpr int measuredRows = 40;
constexpr int cellPadding = 3;
/// This leaves room for a sort arrow. Qt's own allowance is so wide that it squeezes the kernels' names.
constexpr int headerPadding = 18;
/// Prose is sure of this much room, and takes whatever else is left.
constexpr int minProseWidth = 130;
/// A cell's text has this much less room than its column, with the style's own margins.
constexpr int cellMargins = 2 * cellPadding + 6;
constexpr int overflowIndent = 18;
/// A failure's message can be a whole log, which must not take the whole view.
constexpr int maxOverflowLines = 6;

/// Prose that is too long for its column goes on under its row. The least needed, such as why a vector is not wider, is
/// shown whole or not at all, since its panel explains the selected row.
bool overflows(const TableColumn& column) {
    return column.holds == Holds::Prose && column.need > Need::Lowest;
}

const TableView& tableOf(const QStyleOptionViewItem& option) {
    return *static_cast<const TableView*>(option.widget);
}

/// Marks the selected row with a tint, on which coloured text stays legible.
class RowDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyleOptionViewItem plain = option;
        plain.rect.adjust(cellPadding, 0, -cellPadding, -tableOf(option).heightOfOverflow(index));
        plain.state &= ~(QStyle::State_Selected | QStyle::State_HasFocus);
        if (option.state & QStyle::State_Selected)
            painter->fillRect(option.rect, theme().mark);
        QStyledItemDelegate::paint(painter, plain, index);
    }
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return QStyledItemDelegate::sizeHint(option, index) +
               QSize(2 * cellPadding + 2, 5 + tableOf(option).heightOfOverflow(index));
    }
};

class TwoLineDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const bool selected = option.state & QStyle::State_Selected;
        painter->fillRect(option.rect, selected ? theme().mark : theme().surface);
        if (option.state & QStyle::State_HasFocus)
            painter->fillRect(QRect(option.rect.topLeft(), QSize(2, option.rect.height())), theme().accent);
        QRect line = option.rect.adjusted(8, 3, -6, 0);
        for (const int column : {0, 1}) {
            const QModelIndex cell = index.siblingAtColumn(column);
            const auto colour = cell.data(Qt::ForegroundRole).value<QColor>();
            painter->setPen(colour.isValid() ? colour : column == 0 ? theme().text : theme().muted);
            painter->drawText(line, Qt::AlignLeft | Qt::TextSingleLine,
                              option.fontMetrics.elidedText(cell.data().toString(), Qt::ElideRight, line.width()));
            line.setTop(line.top() + option.fontMetrics.height() + 1);
        }
    }
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex&) const override {
        return {0, 2 * option.fontMetrics.height() + 8};
    }
};

} // namespace

TableView::TableView(const QString& name, QAbstractItemDelegate* delegate) : m_model(new TableModel(this)) {
    delegate->setParent(this);
    setItemDelegate(delegate);
    setAccessibleName(name);
    setModel(m_model);
    setRootIsDecorated(false);
    setIconSize({9, 9});
    connect(this, &QTreeView::clicked, [this](const QModelIndex& index) {
        const qint64 key = index.data(TableModel::keyRole).toLongLong();
        Q_EMIT rowPicked(key);
        Q_EMIT rowOpened(key);
    });
}

TableView::TableView(const QString& name) : TableView(name, new RowDelegate) {
    m_fit = new ColumnFit(this);
    // The rows' heights depend on what their columns have room for.
    connect(m_fit, &ColumnFit::fitted, this, &TableView::scheduleDelayedItemsLayout);
    connect(header(), &QHeaderView::sectionResized, this, &TableView::scheduleDelayedItemsLayout);
    header()->setResizeContentsPrecision(measuredRows);
    header()->setSortIndicatorClearable(true);
    header()->setSortIndicator(-1, Qt::AscendingOrder);
    setSortingEnabled(true);
}

TableView::TableView(const QString& name, QString emptyText) : TableView(name, new TwoLineDelegate) {
    m_emptyText = std::move(emptyText);
    setHeaderHidden(true);
    setUniformRowHeights(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

void TableView::setTable(Table table) {
    m_fit->setColumns({}, {}, -1);
    m_model->setTable(std::move(table));
    const std::vector<TableColumn>& columns = m_model->table().columns;
    const auto prose = std::ranges::find(columns, Holds::Prose, &TableColumn::holds);
    std::vector<int> widths;
    for (int column = 0; column < columns.size(); ++column) {
        showColumn(column);
        const int content = sizeHintForColumn(column);
        widths.push_back(std::max(overflows(columns[column]) ? std::min(content, minProseWidth) : content,
                                  fontMetrics().horizontalAdvance(qt(columns[column].title)) + headerPadding));
    }
    m_fit->setColumns(columns, widths, prose == columns.end() ? -1 : static_cast<int>(prose - columns.begin()));
}

void TableView::setRows(std::vector<Line> rows) {
    m_model->setTable({std::vector<TableColumn>(2), std::move(rows)});
    hideColumn(1);
}

void TableView::selectKey(qint64 key) {
    if (const QModelIndex index = m_model->indexOfKey(key); index.isValid()) {
        setCurrentIndex(index);
        scrollTo(index);
    } else {
        clearSelection();
    }
}

qint64 TableView::selectedKey() const {
    const QModelIndexList selected = selectedIndexes();
    return selected.isEmpty() ? -1 : selected.front().data(TableModel::keyRole).toLongLong();
}

QString TableView::overflowOf(const QModelIndex& index) const {
    if (m_fit == nullptr || !index.isValid())
        return {};
    const Line& row = table().rows[index.data(TableModel::keyRole).toLongLong()];
    QStringList lines = {m_fit->describeCrowdedOut(row)};
    for (int column = 0; column < row.size(); ++column) {
        if (!overflows(table().columns[column]))
            continue;
        const QString text = qt(row[column].text).simplified();
        const int swatch = row[column].loss ? iconSize().width() + 2 * cellPadding : 0;
        if (fontMetrics().horizontalAdvance(text) > columnWidth(column) - cellMargins - swatch)
            lines << text;
    }
    lines.removeAll(QString());
    return lines.join('\n');
}

int TableView::heightOfOverflow(const QModelIndex& index) const {
    const QString text = overflowOf(index);
    const QRect room(0, 0, viewport()->width() - overflowIndent - cellPadding,
                     maxOverflowLines * fontMetrics().lineSpacing());
    return text.isEmpty() ? 0
                          : std::min(fontMetrics().boundingRect(room, Qt::TextWordWrap, text).height(), room.height()) +
                                cellPadding;
}

void TableView::drawRow(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const {
    QTreeView::drawRow(painter, option, index);
    const int height = heightOfOverflow(index);
    if (height == 0)
        return;
    const QRect room(0, option.rect.bottom() + 1 - height, viewport()->width(), height);
    if (selectionModel()->isSelected(index))
        painter->fillRect(QRect(QPoint(header()->length(), option.rect.top()), room.bottomRight()), theme().mark);
    painter->setFont(font());
    painter->setPen(theme().muted);
    painter->drawText(room.adjusted(overflowIndent, 0, -cellPadding, 0), Qt::TextWordWrap, overflowOf(index));
}

void TableView::keyPressEvent(QKeyEvent* event) {
    if (event->matches(QKeySequence::Copy))
        return copy();
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
        if (currentIndex().isValid())
            Q_EMIT rowOpened(currentIndex().data(TableModel::keyRole).toLongLong());
        return;
    }
    const qint64 before = selectedKey();
    QTreeView::keyPressEvent(event);
    if (selectedKey() != before && selectionModel()->hasSelection())
        Q_EMIT rowPicked(selectedKey());
}

void TableView::paintEvent(QPaintEvent* event) {
    QTreeView::paintEvent(event);
    if (m_model->rowCount() > 0)
        return;
    QPainter painter(viewport());
    painter.setPen(theme().muted);
    painter.drawText(viewport()->rect().adjusted(8, 4, -8, 0), Qt::TextWordWrap, m_emptyText);
}

void TableView::copy() const {
    QString text;
    for (int row = isHeaderHidden() ? 0 : -1; row < m_model->rowCount(); ++row)
        for (int column = 0; column < m_model->columnCount(); ++column) {
            const QVariant cell = row < 0 ? m_model->headerData(column, Qt::Horizontal, Qt::DisplayRole)
                                          : m_model->index(row, column).data();
            text += cell.toString().simplified() + (column + 1 < m_model->columnCount() ? '\t' : '\n');
        }
    QApplication::clipboard()->setText(text);
}

} // namespace fuselens
