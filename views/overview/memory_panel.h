// The memory that tensors hold over a step's time, or over a fusion's, with its peak.
#pragma once

#include "engine/report/memory_profile.h"
#include "views/widgets/panel.h"

namespace fuselens {

class MemoryPanel final : public Panel {
public:
    MemoryPanel();

    /// Returns the area under the curve for one call or segment.
    QRectF rectOfSpan(size_t span) const;

protected:
    void showScope() override;
    void showSelection() override { update(); }
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    QRectF plotRect() const;
    const MemorySpan* spanAt(QPointF position) const;
    void paintAxes(QPainter& painter) const;

    MemoryProfile m_profile;
    std::vector<double> m_startsUs; ///< It has one more entry than there are spans, for the end of the last.
    double m_topBytes = 1;
};

} // namespace fuselens
