#include "views/overview/overview_tree.h"

#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/column_fit.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QStyledItemDelegate>

#include <algorithm>
#include <set>
#include <tuple>

namespace fuselens {
namespace {

constexpr int treePadding = 6;
constexpr int treeIndent = 14;
constexpr int lostBarWidth = 44;
constexpr int subtitleGap = 10;
/// The names' column is given up to this much room before others are, and may then stretch.
constexpr int maxNameWidth = 330;

int heightOfLine(const QFontMetrics& metrics) {
    constexpr int padding = 7;
    return metrics.height() + padding;
}

QFontMetrics metricsOf(QFont font, const Span& cell) {
    font.setBold(cell.ink == Ink::Strong);
    return QFontMetrics(font);
}

/// Returns the width of the names' column that a row needs, with or without its subtitle beside its name.
int widthOfName(const QFont& font, const Span& cell, int depth, bool withSubtitle) {
    const int subtitle = withSubtitle && !cell.detail.empty()
                             ? subtitleGap + QFontMetrics(font).horizontalAdvance(qt(cell.detail).simplified())
                             : 0;
    return (depth == 0 ? treePadding : depth * treeIndent + 1) +
           metricsOf(font, cell).horizontalAdvance(qt(cell.text).simplified()) + subtitle + treePadding + 2;
}

class OverviewDelegate final : public QStyledItemDelegate {
public:
    OverviewDelegate(const OverviewModel* source, QTreeView* tree)
        : QStyledItemDelegate(tree), m_source(source), m_tree(tree) {
        connect(source, &QAbstractItemModel::modelReset, this,
                [this] { m_barScale = m_source->overview() ? barScaleOf(*m_source->overview()) : 0; });
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const int row = index.data(OverviewModel::rowRole).toInt();
        const Span& cell = m_source->table().rows[row][index.column()];
        const TableColumn& column = m_source->table().columns[index.column()];
        painter->fillRect(option.rect, option.state & QStyle::State_Selected ? theme().mark : theme().surface);
        QRect room = option.rect.adjusted(index.column() == 0 && row > 0 ? 1 : treePadding, 0, -treePadding, 0);
        room.setHeight(heightOfLine(option.fontMetrics));
        if (column.title == lostColumnTitle) {
            room.setRight(room.right() - lostBarWidth - treePadding);
            paintBar(*painter, QRect(room.right() + treePadding, room.top(), lostBarWidth, room.height()), row);
        }
        QFont font = option.font;
        font.setBold(cell.ink == Ink::Strong);
        const int alignment = column.holds == Holds::Figures ? Qt::AlignRight : Qt::AlignLeft;
        const QRect taken = paintText(*painter, room, cell.text, font, colourOfInk(cell.ink), alignment);
        if (index.column() > 0)
            return;
        if (wraps(row))
            room.translate(0, option.fontMetrics.height());
        else
            room.setLeft(taken.left() + taken.width() + subtitleGap - 1);
        paintText(*painter, room, cell.detail, option.font, theme().muted, Qt::AlignLeft);
    }

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return {0, heightOfLine(option.fontMetrics) +
                       (wraps(index.data(OverviewModel::rowRole).toInt()) ? option.fontMetrics.height() : 0)};
    }

private:
    bool wraps(int row) const {
        const Span& name = m_source->table().rows[row].front();
        return !name.detail.empty() &&
               widthOfName(m_tree->font(), name, m_source->overview()->rows[row].depth, true) > m_tree->columnWidth(0);
    }

    static QRect paintText(QPainter& painter, const QRect& room, const std::string& text, const QFont& font,
                           const QColor& colour, int alignment) {
        QRect taken;
        painter.setFont(font);
        painter.setPen(colour);
        painter.drawText(room, alignment | Qt::AlignVCenter | Qt::TextSingleLine,
                         painter.fontMetrics().elidedText(qt(text).simplified(), Qt::ElideRight, room.width()), &taken);
        return taken;
    }

    void paintBar(QPainter& painter, const QRect& room, int index) const {
        constexpr int barHeight = 9;
        const OverviewRow& row = m_source->overview()->rows[index];
        if (index == 0 || !(row.lostUs > 0) || m_barScale <= 0)
            return;
        const double length = std::max(room.width() * *row.lostUs / m_barScale, 1.0);
        painter.fillRect(QRectF(room.left(), room.center().y() - barHeight / 2.0, length, barHeight),
                         colourOfLoss(row.loss()));
    }

    const OverviewModel* m_source;
    const QTreeView* m_tree;
    double m_barScale = 0;
};

} // namespace

OverviewTree::OverviewTree()
    : m_source(new OverviewModel(this)), m_filter(new OverviewFilter(m_source, this)), m_fit(new ColumnFit(this)) {
    setAccessibleName("Overview");
    setModel(m_filter);
    setItemDelegate(new OverviewDelegate(m_source, this));
    setRootIsDecorated(false);
    setIndentation(treeIndent);
    setAllColumnsShowFocus(false);
    header()->setSectionsClickable(true);

    connect(m_fit, &ColumnFit::fitted, this, &OverviewTree::crowdedOutChanged);
    connect(header(), &QHeaderView::sectionResized, this, [this](int column) {
        if (column == 0)
            scheduleDelayedItemsLayout();
    });
    connect(header(), &QHeaderView::sectionClicked, this, [this](int column) {
        const TableColumn& clicked = m_source->table().columns[column];
        const bool wasDescending = m_sortOrder == Qt::DescendingOrder;
        const bool descends = clicked.title == m_sortTitle ? !wasDescending : clicked.holds == Holds::Figures;
        m_sortTitle = clicked.title;
        m_sortOrder = descends ? Qt::DescendingOrder : Qt::AscendingOrder;
        m_filter->sortBy(column, m_sortOrder);
        measureColumns();
    });
    const auto keyOf = [this](const QModelIndex& index) {
        return overview()->rows[index.data(OverviewModel::rowRole).toInt()].key;
    };
    connect(this, &QTreeView::expanded, this, [this, keyOf](const QModelIndex& index) {
        if (m_filterText.isEmpty())
            m_openKeys.insert(keyOf(index));
    });
    connect(this, &QTreeView::collapsed, this, [this, keyOf](const QModelIndex& index) {
        m_openKeys.erase(keyOf(index));
        if (!index.parent().isValid())
            expand(index);
    });
}

void OverviewTree::setOverview(const std::shared_ptr<const Overview>& overview) {
    const QScopedValueRollback quiet(m_isQuiet, true);
    const int position = verticalScrollBar()->value();
    m_filter->sort(-1);
    m_fit->setColumns({}, {}, -1);
    m_source->setOverview(overview);
    m_filter->sortBy(m_source->columnTitled(m_sortTitle), m_sortOrder);
    measureColumns();
    openRows();
    doItemsLayout();
    verticalScrollBar()->setValue(position);
}

void OverviewTree::measureColumns() {
    constexpr int arrowRoom = 16;
    const Table& table = m_source->table();
    // A fusion's segments are folded away among others, so their subtitles must not crowd out whole columns.
    const auto keepsSubtitleBeside = [&](size_t row) {
        return overview()->rows[row].kind != OverviewRow::Kind::Segment || overview()->rows[row].depth == 1;
    };
    std::vector<int> widths;
    for (size_t column = 0; column < table.columns.size(); ++column) {
        const std::string& title = table.columns[column].title;
        const int margins = 2 * treePadding + 2;
        const int bar = title == lostColumnTitle ? lostBarWidth + treePadding : 0;
        int width = fontMetrics().horizontalAdvance(qt(title)) + (title == m_sortTitle ? arrowRoom : 0) + margins;
        std::set<std::tuple<std::string, Ink, int>> measured;
        for (size_t row = 0; row < table.rows.size() && (column > 0 || width < maxNameWidth); ++row) {
            const Span& cell = table.rows[row][column];
            // Digits are equally wide, so a column of thousands of cells has few that need measuring.
            std::string form = column == 0 ? cell.text + cell.detail : cell.text;
            std::ranges::replace_if(form, [](char c) { return c >= '0' && c <= '9'; }, '0');
            if (!measured.emplace(std::move(form), cell.ink, column == 0 ? overview()->rows[row].depth : 0).second)
                continue;
            width = std::max(
                width, column == 0 ? widthOfName(font(), cell, overview()->rows[row].depth, keepsSubtitleBeside(row))
                                   : metricsOf(font(), cell).horizontalAdvance(qt(cell.text)) + margins + bar);
        }
        widths.push_back(column == 0 ? std::min(width, maxNameWidth) : width);
    }
    m_fit->setColumns(table.columns, widths, widths.empty() ? -1 : 0);
}

void OverviewTree::openRows() {
    if (!overview())
        return;
    // With a layout already pending, opening a row does not lay the whole tree out again.
    scheduleDelayedItemsLayout();
    const std::vector<OverviewRow>& rows = overview()->rows;
    std::vector<bool> isOpened(rows.size());
    for (int row = static_cast<int>(rows.size()) - 1; row >= 0; --row) {
        const bool leadsToMatch = !m_filterText.isEmpty() && (isOpened[row] || m_filter->matches(row));
        if (leadsToMatch && row > 0)
            isOpened[rows[row].parent] = true;
        const bool isOpen = row == 0 || (m_filterText.isEmpty() ? m_openKeys.contains(rows[row].key) : isOpened[row]);
        if (!rows[row].children.empty())
            setExpanded(indexOfRow(row), isOpen);
    }
}

void OverviewTree::setFilter(const QString& text) {
    const QScopedValueRollback quiet(m_isQuiet, true);
    const std::set<std::string> openKeys = m_openKeys;
    m_filterText = text.trimmed();
    m_filter->setText(text);
    openRows();
    m_openKeys = openKeys;
}

void OverviewTree::markRow(int row) {
    const QScopedValueRollback quiet(m_isQuiet, true);
    const QModelIndex index = indexOfRow(row);
    if (!index.isValid())
        return selectionModel()->clear();
    if (markedRow() != row)
        setCurrentIndex(index);
}

int OverviewTree::markedRow() const {
    return currentIndex().isValid() && selectionModel()->hasSelection()
               ? currentIndex().data(OverviewModel::rowRole).toInt()
               : -1;
}

void OverviewTree::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
    QTreeView::currentChanged(current, previous);
    Q_EMIT crowdedOutChanged();
    if (!m_isQuiet && current.isValid())
        Q_EMIT rowPicked(current.data(OverviewModel::rowRole).toInt());
}

void OverviewTree::drawBranches(QPainter* painter, const QRect& rect, const QModelIndex& index) const {
    painter->fillRect(rect, selectionModel()->isSelected(index) ? theme().mark : theme().surface);
    if (!model()->hasChildren(index) || rect.width() < treeIndent)
        return;
    const QPointF centre(rect.right() - treeIndent / 2.0 + 1.5, rect.top() + heightOfLine(fontMetrics()) / 2.0);
    const QPointF along = isExpanded(index) ? QPointF(0, 1) : QPointF(1, 0);
    const QPointF chevron[] = {centre - 1.5 * along + 3.5 * along.transposed(), centre + 2 * along,
                               centre - 1.5 * along - 3.5 * along.transposed()};
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(QPen(theme().muted, 1.3));
    painter->drawPolyline(chevron, 3);
    painter->restore();
}

void OverviewTree::keyPressEvent(QKeyEvent* event) {
    if (event->matches(QKeySequence::Copy))
        copy();
    else if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter)
        setExpanded(currentIndex().siblingAtColumn(0), !isExpanded(currentIndex().siblingAtColumn(0)));
    else
        QTreeView::keyPressEvent(event);
}

void OverviewTree::contextMenuEvent(QContextMenuEvent* event) {
    if (event->reason() != QContextMenuEvent::Mouse || indexAt(event->pos()).isValid())
        Q_EMIT menuWanted(event->globalPos());
}

void OverviewTree::paintEvent(QPaintEvent* event) {
    QTreeView::paintEvent(event);
    if (m_filter->rowCount() > 0 || !overview())
        return;
    QPainter painter(viewport());
    painter.setPen(theme().muted);
    painter.drawText(viewport()->rect().adjusted(treePadding, treePadding, 0, 0), "No row matches the filter.");
}

void OverviewTree::resizeEvent(QResizeEvent* event) {
    const QRect marked = visualRect(currentIndex());
    QTreeView::resizeEvent(event);
    if (marked.top() >= 0 && marked.bottom() < event->oldSize().height() && marked.bottom() >= event->size().height())
        scrollTo(currentIndex());
}

QString OverviewTree::describeCrowdedOut() const {
    if (m_fit->crowdedOut().empty())
        return {};
    const Table& table = m_source->table();
    const QString facts =
        currentIndex().isValid()
            ? m_fit->describeCrowdedOut(table.rows[currentIndex().data(OverviewModel::rowRole).toInt()])
            : QString();
    QStringList titles;
    for (const int column : m_fit->crowdedOut())
        titles << qt(table.columns[column].title);
    return facts.isEmpty() ? "No room for " + titles.join(", ") : "Also in this row: " + facts;
}

void OverviewTree::copy() const {
    QStringList lines;
    const auto addLine = [&](const auto& textOf) {
        QStringList cells;
        for (int column = 0; column < m_filter->columnCount(); ++column)
            cells << textOf(column).toString().simplified();
        lines << cells.join('\t');
    };
    addLine([&](int column) { return m_filter->headerData(column, Qt::Horizontal, Qt::DisplayRole); });
    for (QModelIndex index = m_filter->index(0, 0); index.isValid(); index = indexBelow(index))
        addLine([&](int column) { return index.siblingAtColumn(column).data(); });
    QApplication::clipboard()->setText(lines.join('\n') + '\n');
}

} // namespace fuselens
