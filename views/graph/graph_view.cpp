#include "views/graph/graph_view.h"

#include "views/graph/minimap.h"
#include "views/graph/scene_painter.h"
#include "views/model/text.h"
#include "views/style/theme.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <algorithm>
#include <cmath>
#include <map>

namespace fuselens {
namespace {

constexpr double margin = 14;
constexpr double zoomStep = 1.25;
constexpr double maxZoom = 3;
constexpr double maxFittingZoom = 1.15;
/// A graph that would be smaller when fitted opens at this zoom instead, showing its top.
constexpr double minOpeningZoom = 0.7;
constexpr double keyPanPixels = 80;

} // namespace

GraphView::GraphView() : m_minimap(new Minimap(this)) {
    setAccessibleName("Graph of segments");
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMinimumSize(200, 120);
    connect(m_minimap, &Minimap::pointed, this,
            [this](QPointF point) { panBy(QRectF(rect()).center() - sceneToView().map(point)); });
}

void GraphView::setScene(Scene scene, bool keepView) {
    const SceneNode* const anchor = keepView ? anchorCard() : nullptr;
    const Selection anchored = {anchor ? anchor->segments.front() : -1};
    const auto topOf = [](const QRectF& rect) { return QPointF(rect.center().x(), rect.top()); };
    const QPointF before = anchor ? topOf(anchor->rect) : QPointF();
    const bool wasToggled = std::exchange(m_toggledSegment, -1) >= 0;

    m_scene = std::move(scene);
    m_current = {};
    m_selection = {};
    m_minimap->setScene(m_scene);
    update();
    m_framed = !keepView || (m_framed && (!wasToggled || fitsLegibly(m_scene.bounds)));
    if (m_framed)
        return frame(std::max(fittingZoom(), minOpeningZoom));
    const QRectF after = rectOf(m_scene, itemOf(m_scene, anchored));
    setView(m_zoom, m_origin + (before - topOf(after)) * m_zoom);
    if (wasToggled)
        reveal(after);
}

void GraphView::setSelection(const Selection& selection) {
    m_selection = selection;
    const bool isCurrent = m_current != SceneItem() && selectionOf(m_scene, m_current) == selection;
    if (!isCurrent) {
        m_current = itemOf(m_scene, selection);
        if (m_current != SceneItem())
            reveal(rectOf(m_scene, m_current));
    }
    setAccessibleDescription(describe(m_scene, m_current));
    update();
}

const SceneNode* GraphView::anchorCard() const {
    if (const SceneItem toggled = itemOf(m_scene, {m_toggledSegment}); toggled.node >= 0)
        return &m_scene.nodes[toggled.node];
    const QPointF middle = visibleRect().center();
    const auto distance = [&](const SceneNode& node) { return (node.rect.center() - middle).manhattanLength(); };
    const SceneNode* nearest = nullptr;
    for (const SceneNode& node : m_scene.nodes)
        if (node.kind == SceneNode::Kind::Card && (!nearest || distance(node) < distance(*nearest)))
            nearest = &node;
    return nearest;
}

double GraphView::fittingZoom(const QRectF& sceneRect) const {
    if (sceneRect.isEmpty())
        return 1;
    return std::min(
        {maxFittingZoom, (width() - 2 * margin) / sceneRect.width(), (height() - 2 * margin) / sceneRect.height()});
}

bool GraphView::fitsLegibly(const QRectF& sceneRect) const {
    return fittingZoom(sceneRect) >= minOpeningZoom;
}

void GraphView::frame(double zoom) {
    QPointF origin = QRectF(rect()).center() - m_scene.bounds.center() * zoom;
    origin.setY(std::max(origin.y(), margin - m_scene.bounds.top() * zoom));
    setView(zoom, origin);
}

void GraphView::fit() {
    m_framed = fitsLegibly(m_scene.bounds);
    frame(fittingZoom());
}

void GraphView::zoomIn() {
    zoomAbout(zoomStep, QRectF(rect()).center());
}

void GraphView::zoomOut() {
    zoomAbout(1 / zoomStep, QRectF(rect()).center());
}

void GraphView::setView(double zoom, QPointF origin) {
    // Some of the graph always stays in sight.
    constexpr double kept = 3 * margin;
    const QRectF drawn = QTransform::fromScale(zoom, zoom).mapRect(m_scene.bounds);
    const QPointF before = m_origin;
    const bool onlyMoves = std::exchange(m_zoom, zoom) == zoom;
    m_origin = {std::max(kept - drawn.right(), std::min(origin.x(), width() - kept - drawn.left())),
                std::max(kept - drawn.bottom(), std::min(origin.y(), height() - kept - drawn.top()))};
    m_origin = m_origin.toPoint();
    m_minimap->move(width() - m_minimap->width() - 8, height() - m_minimap->height() - 8);
    m_minimap->setVisibleRect(visibleRect());
    m_minimap->setVisible(!m_scene.bounds.isEmpty() && !visibleRect().contains(m_scene.bounds));
    if (!onlyMoves)
        return update();
    // Panning moves the pixels, and paints only the strip that comes into view and where the minimap's own have landed.
    const QPoint shift = (m_origin - before).toPoint();
    scroll(shift.x(), shift.y(), rect());
    update(m_minimap->geometry().translated(shift));
}

void GraphView::panBy(QPointF pixels) {
    m_framed = false;
    setView(m_zoom, m_origin + pixels);
}

void GraphView::zoomAbout(double factor, QPointF fixed) {
    const double zoom = std::clamp(m_zoom * factor, std::min(0.25, fittingZoom()), maxZoom);
    m_framed = false;
    setView(zoom, fixed - (fixed - m_origin) * (zoom / m_zoom));
}

void GraphView::reveal(const QRectF& sceneRect) {
    const QRectF target = sceneToView().mapRect(sceneRect);
    const QRectF room = QRectF(rect()).adjusted(margin, margin, -margin, -margin).adjusted(-2, -2, 2, 2);
    const auto shift = [](double low, double high, double roomLow, double roomHigh) {
        return std::max(roomLow - low, std::min(0.0, roomHigh - high));
    };
    // A card that is too wide shows its middle, and one that is too tall shows its top.
    const QPointF needed = {target.width() > room.width()
                                ? room.center().x() - target.center().x()
                                : shift(target.left(), target.right(), room.left(), room.right()),
                            shift(target.top(), target.bottom(), room.top(), room.bottom())};
    if (needed.manhattanLength() > 1)
        panBy(needed);
}

SceneItem GraphView::itemUnder(QPointF position) const {
    return itemAt(m_scene, sceneToView().inverted().map(position), 5 / std::max(m_zoom, 0.5));
}

bool GraphView::isOnHandle(SceneItem item, QPointF position) const {
    return item.node >= 0 && m_scene.nodes[item.node].kind == SceneNode::Kind::Card &&
           sceneToView().mapRect(handleOf(m_scene.nodes[item.node])).contains(position);
}

void GraphView::pick(SceneItem item) {
    if (item == SceneItem())
        return;
    m_current = item;
    Q_EMIT picked(selectionOf(m_scene, item));
}

void GraphView::toggle(int node) {
    if (node < 0 || m_scene.nodes[node].segments.empty())
        return;
    m_toggledSegment = m_scene.nodes[node].segments.front();
    Q_EMIT toggled(node);
}

/// Moves through the cards in order, each after the cuts that lead to it and before its ops.
void GraphView::step(int direction) {
    std::multimap<int, int> cutsInto;
    for (int edge = 0; edge < m_scene.edges.size(); ++edge)
        if (m_scene.edges[edge].cut >= 0)
            cutsInto.emplace(m_scene.edges[edge].to, edge);
    std::vector<SceneItem> stops;
    for (int node = 0; node < m_scene.nodes.size(); ++node) {
        for (auto [cut, end] = cutsInto.equal_range(node); cut != end; ++cut)
            stops.push_back({.edge = cut->second});
        if (m_scene.nodes[node].kind != SceneNode::Kind::Port)
            stops.push_back({.node = node});
    }
    if (stops.empty())
        return;
    const auto current = std::ranges::find(stops, m_current);
    const ptrdiff_t next = current == stops.end() ? 0 : current - stops.begin() + direction;
    pick(stops[std::clamp<ptrdiff_t>(next, 0, std::ssize(stops) - 1)]);
    reveal(rectOf(m_scene, m_current));
}

bool GraphView::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QToolTip::showText(help->globalPos(), plainToolTip(describe(m_scene, itemUnder(help->pos()))), this);
    return true;
}

void GraphView::paintEvent(QPaintEvent* event) {
    QPainter painter(this);
    painter.fillRect(event->rect(), theme().canvas);
    painter.setTransform(sceneToView());
    for (const QRect& part : event->region()) {
        const QRectF visible = sceneToView().inverted().mapRect(QRectF(part));
        painter.setWorldMatrixEnabled(false);
        painter.setClipRect(part);
        painter.setWorldMatrixEnabled(true);
        paintScene(painter, m_scene, visible, m_selection);
    }
}

void GraphView::resizeEvent(QResizeEvent*) {
    if (m_framed)
        frame(std::max(fittingZoom(), minOpeningZoom));
    else
        setView(m_zoom, m_origin);
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    m_lastPosition = event->position();
    m_dragging = false;
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() == Qt::NoButton)
        return setCursor(itemUnder(event->position()) == SceneItem() ? Qt::ArrowCursor : Qt::PointingHandCursor);
    const QPointF moved = event->position() - m_lastPosition;
    if (!m_dragging && moved.manhattanLength() < QApplication::startDragDistance())
        return;
    m_dragging = true;
    m_lastPosition = event->position();
    setCursor(Qt::ClosedHandCursor);
    panBy(moved);
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    unsetCursor();
    if (m_dragging || event->button() != Qt::LeftButton)
        return;
    const SceneItem item = itemUnder(event->position());
    const bool onHandle = isOnHandle(item, event->position());
    pick(item);
    if (onHandle)
        toggle(item.node);
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    // The release that follows must not count as a click, because the graph may have moved under it.
    m_dragging = true;
    m_lastPosition = event->position();
    const SceneItem item = itemUnder(event->position());
    if (item == SceneItem())
        fit();
    else if (!isOnHandle(item, event->position()))
        toggle(item.node);
}

void GraphView::contextMenuEvent(QContextMenuEvent* event) {
    const bool byMouse = event->reason() == QContextMenuEvent::Mouse;
    const SceneItem item = byMouse ? itemUnder(event->pos()) : m_current;
    if (item == SceneItem())
        return;
    pick(item);
    Q_EMIT menuWanted(byMouse ? event->globalPos()
                              : mapToGlobal(sceneToView().map(rectOf(m_scene, item).center()).toPoint()));
}

void GraphView::wheelEvent(QWheelEvent* event) {
    constexpr double notch = 120;
    const QPointF turned = QPointF(event->angleDelta()) / notch;
    if (event->modifiers() & Qt::ControlModifier)
        zoomAbout(std::pow(zoomStep, turned.y()), event->position());
    else
        panBy((event->modifiers() & Qt::ShiftModifier ? turned.transposed() : turned) * keyPanPixels);
}

void GraphView::keyPressEvent(QKeyEvent* event) {
    const auto move = [&](QPointF direction) {
        if (event->modifiers() & Qt::ShiftModifier)
            panBy(-direction * keyPanPixels);
        else
            step(direction.x() + direction.y() > 0 ? 1 : -1);
    };
    switch (event->key()) {
    case Qt::Key_Up: return move({0, -1});
    case Qt::Key_Down: return move({0, 1});
    case Qt::Key_Left: return move({-1, 0});
    case Qt::Key_Right: return move({1, 0});
    case Qt::Key_Return:
    case Qt::Key_Enter:
    case Qt::Key_Space: return toggle(m_current.node);
    case Qt::Key_Plus:
    case Qt::Key_Equal: return zoomIn();
    case Qt::Key_Minus: return zoomOut();
    case Qt::Key_0: return fit();
    default: QWidget::keyPressEvent(event);
    }
}

} // namespace fuselens
