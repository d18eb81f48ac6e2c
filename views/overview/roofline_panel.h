// The roofline: each kernel's rate of arithmetic against its FLOPs for each byte, under the limits that the GPU's
// memory and its arithmetic units set. A point's distance below the roof is its time lost, as a ratio.
#pragma once

#include "views/widgets/panel.h"

namespace fuselens {

class RooflinePanel final : public Panel {
public:
    RooflinePanel();

    /// Lists the rows that have a point: those at the tips of the tree whose FLOPs, bytes and time are known.
    static std::vector<int> rowsWithPoints(const Overview& overview);
    QPointF positionOf(int row) const;

protected:
    void showScope() override;
    void showSelection() override { update(); }
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    QRectF plotRect() const;
    /// Maps FLOPs for each byte, and FLOPs in a microsecond, to the widget.
    QPointF map(double intensity, double flopsPerUs) const;
    int rowAt(QPointF position) const;
    bool isMarked(int row) const;
    void paintAxes(QPainter& painter) const;
    void paintRoofs(QPainter& painter) const;
    void paintPoints(QPainter& painter) const;

    std::vector<int> m_rows; ///< The one that loses the most comes first.
    PeakRates m_peak;
    QRectF m_decades; ///< The ranges of both axes, as powers of ten.
};

} // namespace fuselens
