// Each contender's kernels end to end, on one scale, with the copy as a line across them. Gaps between launches are
// left out, as they are from the times. The wheel magnifies the start of the scale.
#pragma once

#include "views/model/selection.h"

#include <QWidget>

namespace fuselens {

class Timeline final : public QWidget {
    Q_OBJECT

public:
    Timeline();

    void setFusion(const FusionReport& fusion);
    void setSelectedSegment(int segment);
    /// Of the segment's first kernel; empty if it has none.
    QRectF rectOfSegment(int segment) const;
    double spanUs() const { return m_spanUs; }

Q_SIGNALS:
    void segmentPicked(int segment);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    struct Block {
        int lane = 0;
        double startUs = 0;
        double lengthUs = 0;
        QString name;
        int segment = -1;
        QColor colour; ///< Invalid for a peer's kernel.
    };
    struct Lane {
        QString name;
        QString total;
    };

    int laneHeight() const { return fontMetrics().height() + 6; }
    QRectF plotRect() const;
    double xOf(double us) const;
    QRectF rectOf(const Block& block) const;
    const Block* blockAt(QPointF position) const;
    void magnify(double factor);
    void paintAxis(QPainter& painter) const;
    void paintBlocks(QPainter& painter) const;

    std::vector<Lane> m_lanes;
    std::vector<Block> m_blocks;
    std::optional<double> m_copyUs;
    double m_longestUs = 0;
    double m_spanUs = 1;
    int m_selected = -1;
    int m_nameWidth = 0;
    int m_totalWidth = 0;
};

} // namespace fuselens
