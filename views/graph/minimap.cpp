#include "views/graph/minimap.h"

#include "views/style/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace fuselens {
namespace {

constexpr QSizeF largest = {90, 72};
/// A long chain would be a hairline at one scale, so each axis has its own.
constexpr QSizeF smallest = {36, 36};
constexpr double minimapMargin = 5;

} // namespace

Minimap::Minimap(QWidget* parent) : QWidget(parent) {
    setAccessibleName("Minimap");
    setCursor(Qt::PointingHandCursor);
    hide();
}

void Minimap::setScene(const Scene& scene) {
    if (scene.bounds.isEmpty())
        return;
    const QSizeF inner = scene.bounds.size().scaled(largest, Qt::KeepAspectRatio).expandedTo(smallest);
    resize((inner + QSizeF(2 * minimapMargin, 2 * minimapMargin)).toSize());
    m_fromScene = QTransform::fromTranslate(minimapMargin, minimapMargin)
                      .scale(inner.width() / scene.bounds.width(), inner.height() / scene.bounds.height())
                      .translate(-scene.bounds.left(), -scene.bounds.top());
    m_picture = QPixmap(size() * devicePixelRatio());
    m_picture.setDevicePixelRatio(devicePixelRatio());
    m_picture.fill(theme().surface);
    QPainter painter(&m_picture);
    for (const SceneNode& node : scene.nodes) {
        QRectF block = m_fromScene.mapRect(node.rect);
        block.setSize(block.size().expandedTo({1, 1}));
        QColor colour = node.kind == SceneNode::Kind::Card ? colourOfLoss(node.loss) : theme().line;
        colour.setAlpha(node.isOpen ? 70 : 255);
        painter.fillRect(block, colour);
    }
}

void Minimap::setVisibleRect(const QRectF& visible) {
    m_visible = visible;
    update();
}

void Minimap::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.drawPixmap(0, 0, m_picture);
    painter.setPen(theme().border);
    painter.drawRect(rect().adjusted(0, 0, -1, -1));
    QColor tint = theme().accent;
    tint.setAlpha(40);
    painter.setPen(theme().accent);
    painter.setBrush(tint);
    painter.drawRect(m_fromScene.mapRect(m_visible) & QRectF(rect().adjusted(1, 1, -2, -2)));
}

void Minimap::mousePressEvent(QMouseEvent* event) {
    Q_EMIT pointed(m_fromScene.inverted().map(event->position()));
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() & Qt::LeftButton)
        mousePressEvent(event);
}

} // namespace fuselens
