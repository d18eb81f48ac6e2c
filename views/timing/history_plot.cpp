#include "views/timing/history_plot.h"

#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/timing/axis.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <algorithm>
#include <map>

namespace fuselens {
namespace {

constexpr double reach = 10;

} // namespace

HistoryPlot::HistoryPlot() {
    setAccessibleName("Plot of stored runs");
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setMinimumHeight(70);
}

void HistoryPlot::setPoints(std::vector<Point> points, Format format, qint64 currentRun) {
    m_points = std::move(points);
    m_format = format;
    m_top = 0;
    m_current = -1;
    for (int i = 0; i < m_points.size(); ++i) {
        m_top = std::max(m_top, 1.15 * m_points[i].value);
        if (m_points[i].run == currentRun)
            m_current = i;
    }
    m_top = m_top > 0 ? m_top : 1;
    update();
}

QRectF HistoryPlot::plotRect() const {
    return QRectF(rect()).adjusted(fontMetrics().averageCharWidth() * 9 + 10, 10, -12, -fontMetrics().height() - 6);
}

double HistoryPlot::yOf(double value) const {
    return plotRect().bottom() - plotRect().height() * value / m_top;
}

QPointF HistoryPlot::positionOf(int point) const {
    const QRectF plot = plotRect();
    return {plot.left() + plot.width() * (point + 0.5) / static_cast<double>(m_points.size()),
            yOf(m_points[point].value)};
}

int HistoryPlot::pointAt(QPointF position) const {
    int nearest = -1;
    double distance = reach;
    for (int i = 0; i < m_points.size(); ++i)
        if (const double own = QLineF(position, positionOf(i)).length(); own < distance) {
            nearest = i;
            distance = own;
        }
    return nearest;
}

void HistoryPlot::paintAxes(QPainter& painter) const {
    const QRectF plot = plotRect();
    for (const double tick : ticksUpTo(m_top, static_cast<int>(plot.height()) / 32)) {
        const QString label = tick == 0 ? "0" : m_format(tick);
        if (label.isEmpty())
            continue;
        const double y = std::round(yOf(tick));
        painter.setPen(theme().border);
        painter.drawLine(QLineF(plot.left(), y, plot.right(), y));
        painter.setPen(theme().muted);
        painter.drawText(QRectF(0, y - 10, plot.left() - 6, 20), Qt::AlignRight | Qt::AlignVCenter, label);
    }
    double free = 0;
    for (int i = 0; i < m_points.size(); ++i) {
        const int length = fontMetrics().horizontalAdvance(m_points[i].date);
        const double left = positionOf(i).x() - length / 2.0;
        if (left < free || left + length > width())
            continue;
        painter.drawText(QPointF(left, plot.bottom() + 3 + fontMetrics().ascent()), m_points[i].date);
        free = left + length + 24;
    }
}

void HistoryPlot::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    if (m_points.empty())
        return;
    paintAxes(painter);
    painter.setRenderHint(QPainter::Antialiasing);
    std::map<int, QPolygonF> lines;
    for (int i = 0; i < m_points.size(); ++i)
        lines[m_points[i].series] << positionOf(i);
    for (const auto& [series, line] : lines) {
        painter.setPen(QPen(seriesColour(series), 0));
        painter.setBrush(seriesColour(series));
        painter.drawPolyline(line);
        for (const QPointF& point : line)
            painter.drawEllipse(point, 3.5, 3.5);
    }
    if (m_current >= 0) {
        painter.setPen(QPen(hasFocus() ? theme().accent : theme().text, 1.5));
        painter.setBrush(Qt::NoBrush);
        painter.drawEllipse(positionOf(m_current), 7, 7);
    }
}

bool HistoryPlot::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const int point = pointAt(help->pos());
    QToolTip::showText(help->globalPos(), point < 0 ? QString() : plainToolTip(m_points[point].description), this);
    return true;
}

void HistoryPlot::mousePressEvent(QMouseEvent* event) {
    if (const int point = pointAt(event->position()); point >= 0)
        Q_EMIT runOpened(m_points[point].run);
}

void HistoryPlot::mouseMoveEvent(QMouseEvent* event) {
    setCursor(pointAt(event->position()) < 0 ? Qt::ArrowCursor : Qt::PointingHandCursor);
}

void HistoryPlot::keyPressEvent(QKeyEvent* event) {
    const int last = static_cast<int>(m_points.size()) - 1;
    if (last >= 0 && (event->key() == Qt::Key_Left || event->key() == Qt::Key_Right)) {
        m_current = m_current < 0 ? last : std::clamp(m_current + (event->key() == Qt::Key_Left ? -1 : 1), 0, last);
        setAccessibleDescription(m_points[m_current].description);
        update();
    } else if (m_current >= 0 && (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter)) {
        Q_EMIT runOpened(m_points[m_current].run);
    } else {
        QWidget::keyPressEvent(event);
    }
}

} // namespace fuselens
