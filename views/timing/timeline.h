// Each compiler's kernels end to end, on one scale, with the floor as a line across them. Gaps between launches are
// left out, as they are from the times. The wheel magnifies the start of the scale.
#pragma once

#include "engine/report/fusion_tables.h"

#include <QWidget>

namespace fuselens {

class Timeline final : public QWidget {
    Q_OBJECT

public:
    Timeline();

    void setRows(const FusionReport& fusion, const std::vector<TimingRow>& rows);
    void setSelectedSegment(const std::string& compiler, int segment);
    /// Returns the place of the segment's first launch, or an empty rectangle if it has none.
    QRectF rectOfSegment(int segment, const std::string& compiler = ownCompiler) const;
    double spanUs() const { return m_spanUs; }

Q_SIGNALS:
    void rowPicked(qint64 row);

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
        QColor colour; ///< This is invalid for a launch that belongs to no segment.
        int row = -1;
    };
    struct Lane {
        QString name;
        QString total;
        std::string compiler;
    };

    int laneHeight() const { return fontMetrics().height() + 6; }
    QRectF plotRect() const;
    double xOf(double us) const;
    QRectF rectOf(const Block& block) const;
    const Block* blockAt(QPointF position) const;
    bool isOfSegment(const Block& block, const std::string& compiler, int segment) const;
    void magnify(double factor);
    void paintAxis(QPainter& painter) const;
    void paintBlocks(QPainter& painter) const;

    std::vector<Lane> m_lanes;
    std::vector<Block> m_blocks;
    std::optional<double> m_floorUs;
    double m_longestUs = 0;
    double m_spanUs = 1;
    std::string m_selectedCompiler;
    int m_selectedSegment = -1;
    int m_nameWidth = 0;
    int m_totalWidth = 0;
};

} // namespace fuselens
