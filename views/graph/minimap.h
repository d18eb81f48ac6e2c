// The whole graph in a corner, with the part that is on screen framed. Pressing or dragging in it moves there.
#pragma once

#include "views/graph/scene.h"

#include <QWidget>

namespace fuselens {

class Minimap final : public QWidget {
    Q_OBJECT

public:
    explicit Minimap(QWidget* parent);

    void setScene(const Scene& scene);
    void setVisibleRect(const QRectF& visible);

Q_SIGNALS:
    void pointed(QPointF scenePoint);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent*) override {}

private:
    QPixmap m_picture;
    QTransform m_fromScene;
    QRectF m_visible;
};

} // namespace fuselens
