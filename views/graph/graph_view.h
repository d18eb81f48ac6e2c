// The canvas: shows a Scene, and zooms, pans and picks by mouse and keyboard.
#pragma once

#include "views/graph/scene.h"

#include <QWidget>

namespace fuselens {

class Minimap;

class GraphView final : public QWidget {
    Q_OBJECT

public:
    GraphView();

    /// With `keepView`, the zoom stays, and the card last opened or closed (or else the middle one) holds its place.
    void setScene(Scene scene, bool keepView);
    const Scene& scene() const { return m_scene; }
    /// Scrolls as little as will bring the Selection into view.
    void setSelection(const Selection& selection);

    bool fitsLegibly(const QRectF& sceneRect) const;
    void fit();
    void zoomIn();
    void zoomOut();
    double zoom() const { return m_zoom; }
    QTransform sceneToView() const { return {m_zoom, 0, 0, m_zoom, m_origin.x(), m_origin.y()}; }
    QRectF visibleRect() const { return sceneToView().inverted().mapRect(QRectF(rect())); }

Q_SIGNALS:
    void picked(const fuselens::Selection& selection);
    void toggled(int node);
    void menuWanted(const QPoint& globalPosition);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    double fittingZoom(const QRectF& sceneRect) const;
    double fittingZoom() const { return fittingZoom(m_scene.bounds); }
    void frame(double zoom);
    void setView(double zoom, QPointF origin);
    void panBy(QPointF pixels);
    void zoomAbout(double factor, QPointF fixed);
    void reveal(const QRectF& sceneRect);
    SceneItem itemUnder(QPointF position) const;
    bool isOnHandle(SceneItem item, QPointF position) const;
    const SceneNode* anchorCard() const;
    void pick(SceneItem item);
    void toggle(int node);
    void step(int direction);

    Scene m_scene;
    Selection m_selection;
    SceneItem m_current;
    Minimap* m_minimap;
    double m_zoom = 1;
    QPointF m_origin;
    bool m_framed = true; ///< The user has not moved the view, so it follows the widget's size.
    int m_toggledSegment = -1;
    QPointF m_lastPosition;
    bool m_dragging = false;
};

} // namespace fuselens
