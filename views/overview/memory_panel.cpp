#include "views/overview/memory_panel.h"

#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/timing/axis.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <algorithm>

namespace fuselens {

MemoryPanel::MemoryPanel() {
    setAccessibleName("Memory over time");
    setMinimumSize(260, 140);
}

void MemoryPanel::showScope() {
    constexpr double headroom = 1.05;
    m_profile = scope().overview ? memoryProfileOf(*scope().overview, scope().index) : MemoryProfile();
    m_startsUs = {0};
    m_topBytes = 1;
    for (const MemorySpan& span : m_profile.spans) {
        m_startsUs.push_back(m_startsUs.back() + span.lengthUs);
        m_topBytes = std::max(m_topBytes, headroom * static_cast<double>(span.bytes));
    }
    setAccessibleDescription(scope().overview ? qt(describePeakMemory(*scope().overview, m_profile)) : "");
    update();
}

QRectF MemoryPanel::plotRect() const {
    const int line = fontMetrics().height();
    return QRectF(rect()).adjusted(fontMetrics().horizontalAdvance("10.0 MB") + 18, line + 14, -18, -line - 10);
}

QRectF MemoryPanel::rectOfSpan(size_t span) const {
    const QRectF plot = plotRect();
    const double scale = plot.width() / m_startsUs.back();
    const double height = plot.height() * static_cast<double>(m_profile.spans[span].bytes) / m_topBytes;
    return {plot.left() + scale * m_startsUs[span], plot.bottom() - height, scale * m_profile.spans[span].lengthUs,
            height};
}

const MemorySpan* MemoryPanel::spanAt(QPointF position) const {
    const QRectF plot = plotRect();
    if (m_profile.spans.empty() || !plot.contains(position))
        return nullptr;
    const double us = (position.x() - plot.left()) / plot.width() * m_startsUs.back();
    const auto after = std::upper_bound(m_startsUs.begin() + 1, m_startsUs.end() - 1, us);
    return &m_profile.spans[after - m_startsUs.begin() - 1];
}

void MemoryPanel::paintAxes(QPainter& painter) const {
    const QRectF plot = plotRect();
    const double line = fontMetrics().height();
    for (const double bytes : ticksUpTo(m_topBytes, static_cast<int>(plot.height()) / 36)) {
        const double y = std::round(plot.bottom() - plot.height() * bytes / m_topBytes);
        painter.setPen(theme().window);
        painter.drawLine(QLineF(plot.left(), y, plot.right(), y));
        painter.setPen(theme().muted);
        painter.drawText(QRectF(0, y - line / 2, plot.left() - 8, line), Qt::AlignRight,
                         bytes == 0 ? "0" : qt(formatBytes(wholeBytes(bytes))));
    }
    const bool isEstimate = scope().row()->isEstimate;
    for (const double us :
         ticksUpTo(m_profile.hasTimes ? m_startsUs.back() : 0, static_cast<int>(plot.width()) / 100)) {
        const QString label = us == 0 ? "0" : (isEstimate ? "~" : "") + qt(formatTime(us));
        const double half = fontMetrics().horizontalAdvance(label) / 2.0;
        const double x = plot.left() + plot.width() * us / m_startsUs.back();
        painter.drawText(QPointF(std::min(x - half, width() - 2 * half - 2), plot.bottom() + line + 1), label);
    }
}

void MemoryPanel::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    if (m_profile.spans.empty())
        return;
    paintAxes(painter);
    const bool marksRows = scope().isInStep() && scope().row()->kind != OverviewRow::Kind::Step;
    QPolygonF outline = {plotRect().bottomLeft()};
    std::vector<QRectF> marked;
    for (size_t index = 0; index < m_profile.spans.size(); ++index) {
        const MemorySpan& span = m_profile.spans[index];
        const QRectF area = rectOfSpan(index);
        outline << area.topLeft() << area.topRight();
        if (marksRows ? scope().overview->isWithin(span.row, scope().index)
                      : span.segment >= 0 && span.segment == selection().segment && shown().isOwn())
            marked.emplace_back(area.topLeft(), area.size().expandedTo({1, 1}));
    }
    outline << plotRect().bottomRight();
    QColor tint = theme().accent;
    tint.setAlpha(36);
    painter.setPen(Qt::NoPen);
    painter.setBrush(tint);
    painter.drawPolygon(outline);
    tint.setAlpha(100);
    for (const QRectF& area : marked)
        painter.fillRect(area, tint);
    painter.setPen(QPen(theme().accent, 0));
    painter.drawPolyline(outline.mid(1, outline.size() - 2));

    const QString basis = m_profile.isRecorded ? " These are the allocator's figures."
                          : !shown().isOwn()   ? " These are Fuselens's segments, and its memory."
                                               : " A tensor counts from its first write to its last read.";
    const QRect caption(10, 6, width() - 20, fontMetrics().height() + 2);
    painter.setPen(theme().text);
    painter.drawText(caption, Qt::TextSingleLine,
                     fontMetrics().elidedText(accessibleDescription() + basis, Qt::ElideRight, caption.width()));
}

bool MemoryPanel::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return Panel::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QString text;
    if (const MemorySpan* const span = spanAt(help->pos()))
        text = qt(formatBytes(span->bytes)) + '\n' +
               qt(span->segment >= 0 ? shown().regroupedBy(ownCompiler)->standing(span->segment).name
                                     : pathOfRow(*scope().overview, span->row, 0));
    QToolTip::showText(help->globalPos(), plainToolTip(text), this);
    return true;
}

void MemoryPanel::mousePressEvent(QMouseEvent* event) {
    if (const MemorySpan* const span = spanAt(event->position()))
        Q_EMIT rowPicked(span->row, span->segment >= 0 ? std::optional(Selection{span->segment}) : std::nullopt,
                         ownCompiler);
}

} // namespace fuselens
