#include "views/overview/roofline_panel.h"

#include "engine/report/cells.h"
#include "engine/report/model_tables.h"
#include "views/model/text.h"
#include "views/style/theme.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselens {
namespace {

/// An axis spans no more powers of ten than this. A point beyond it is drawn at the edge.
constexpr double maxDecades = 6;

double intensityOf(const OverviewRow& row) {
    return *row.flops / *row.bytes;
}

double rateOf(const OverviewRow& row) {
    return *row.flops / *row.timeUs;
}

QString rateText(double flopsPerUs) {
    return qt(flopRateCell(FlopRate{flopsPerUs}, false).text).replace(".00 ", " ").replace(".0 ", " ");
}

} // namespace

RooflinePanel::RooflinePanel() {
    setAccessibleName("Roofline");
    setMinimumSize(260, 140);
}

std::vector<int> RooflinePanel::rowsWithPoints(const Overview& overview) {
    std::vector<int> rows;
    for (int index = 0; index < overview.rows.size(); ++index)
        if (const OverviewRow& row = overview.rows[index];
            row.children.empty() && row.flops > 0 && row.bytes > 0 && row.timeUs > 0 && peakOf(overview.reportOf(row)))
            rows.push_back(index);
    return rows;
}

void RooflinePanel::showScope() {
    m_rows = scope().overview ? rowsWithPoints(*scope().overview) : std::vector<int>();
    update();
    if (m_rows.empty())
        return;
    const std::vector<OverviewRow>& rows = scope().overview->rows;
    std::ranges::stable_sort(m_rows, std::greater<>(), [&](int row) { return rankOf(rows[row]); });
    m_peak = *peakOf(scope().overview->reportOf(rows[m_rows.front()]));
    const double right = std::ceil(std::log10(m_peak.tensorFlopsPerUs / m_peak.bytesPerUs) + 1);
    const double top = std::log10(m_peak.tensorFlopsPerUs) + 0.55; // This leaves room for the roof's label.
    double left = 0;
    double bottom = top - 2;
    for (const int row : m_rows) {
        left = std::min(left, std::floor(std::log10(intensityOf(rows[row]))));
        bottom = std::min(bottom, std::floor(std::log10(rateOf(rows[row]))));
    }
    m_decades = {QPointF(std::max(left, right - maxDecades), std::max(bottom, std::ceil(top - maxDecades))),
                 QPointF(right, top)};
    setAccessibleDescription(counted(m_rows.size(), "point"));
}

QRectF RooflinePanel::plotRect() const {
    return QRectF(rect()).adjusted(fontMetrics().horizontalAdvance("100 TFLOP/s") + 16, 6, -18,
                                   -fontMetrics().height() - 10);
}

QPointF RooflinePanel::map(double intensity, double flopsPerUs) const {
    const QRectF plot = plotRect();
    const double x = std::clamp((std::log10(intensity) - m_decades.left()) / m_decades.width(), 0.0, 1.0);
    const double y = std::clamp((std::log10(flopsPerUs) - m_decades.top()) / m_decades.height(), 0.0, 1.0);
    return {plot.left() + x * plot.width(), plot.bottom() - y * plot.height()};
}

QPointF RooflinePanel::positionOf(int row) const {
    const OverviewRow& point = scope().overview->rows[row];
    return map(intensityOf(point), rateOf(point));
}

int RooflinePanel::rowAt(QPointF position) const {
    constexpr double reach = 9;
    const auto distance = [&](int row) { return QLineF(positionOf(row), position).length(); };
    const auto nearest = std::ranges::min_element(m_rows, {}, distance);
    return nearest != m_rows.end() && distance(*nearest) <= reach ? *nearest : -1;
}

bool RooflinePanel::isMarked(int row) const {
    const OverviewRow& point = scope().overview->rows[row];
    if (point.parent == scope().index && point.kind == OverviewRow::Kind::Segment)
        return std::ranges::binary_search(point.segments, selection().segment);
    return scope().index > 0 && scope().overview->isWithin(row, scope().index);
}

void RooflinePanel::paintAxes(QPainter& painter) const {
    const QRectF plot = plotRect();
    const double lineHeight = fontMetrics().height();
    for (int power = qCeil(m_decades.top()); power <= m_decades.bottom(); ++power) {
        const double y = std::round(map(1, std::pow(10, power)).y()) + 0.5;
        painter.setPen(theme().window);
        painter.drawLine(QLineF(plot.left(), y, plot.right(), y));
        painter.setPen(theme().muted);
        painter.drawText(QRectF(0, y - lineHeight / 2, plot.left() - 8, lineHeight), Qt::AlignRight,
                         rateText(std::pow(10, power)));
    }
    for (int power = qCeil(m_decades.left()); power < m_decades.right(); ++power) {
        const double x = std::round(map(std::pow(10, power), 1).x()) + 0.5;
        painter.setPen(theme().window);
        painter.drawLine(QLineF(x, plot.top(), x, plot.bottom()));
        painter.setPen(theme().muted);
        painter.drawText(QRectF(x - 40, plot.bottom() + 4, 80, lineHeight), Qt::AlignHCenter,
                         QString::number(std::pow(10, power)));
    }
    painter.drawText(plot.adjusted(0, plot.height() + 4, 0, lineHeight + 4), Qt::AlignRight, "FLOPs per byte");
}

void RooflinePanel::paintRoofs(QPainter& painter) const {
    const double least = std::max(std::pow(10, m_decades.left()), std::pow(10, m_decades.top()) / m_peak.bytesPerUs);
    const QPointF start = map(least, least * m_peak.bytesPerUs);
    const QRectF plot = plotRect();
    for (const auto& [name, rate] :
         {std::pair("float32", m_peak.flopsPerUs), {"16-bit tensor cores", m_peak.tensorFlopsPerUs}}) {
        const QPointF roof[] = {start, map(rate / m_peak.bytesPerUs, rate), map(std::pow(10, m_decades.right()), rate)};
        painter.setPen(QPen(theme().line, 1.4));
        painter.drawPolyline(roof, 3);
        painter.setPen(theme().muted);
        const QString label = QString(name) + ", " + rateText(rate);
        const bool isHighest = rate == m_peak.tensorFlopsPerUs;
        painter.drawText(QPointF(plot.right() - fontMetrics().horizontalAdvance(label),
                                 roof[2].y() + (isHighest ? -8 : fontMetrics().ascent() + 3)),
                         label);
    }
    const bool hasUnknownLoss =
        std::ranges::any_of(m_rows, [&](int row) { return scope().overview->rows[row].loss() == Loss::Unknown; });
    constexpr int64_t usPerSecond = 1'000'000;
    painter.drawText(plot.adjusted(6, 0, 0, 0), Qt::AlignTop | Qt::AlignLeft,
                     "The slope is a copy's " + qt(formatBytes(qRound64(m_peak.bytesPerUs) * usPerSecond)) + "/s. " +
                         (scope().overview->rows.front().isEstimate ? "Rates are estimates." : "") +
                         "\nA larger point takes longer, and a redder one loses more." +
                         (hasUnknownLoss ? "\nWhat a grey one loses is not known." : ""));
}

void RooflinePanel::paintPoints(QPainter& painter) const {
    constexpr size_t maxNamed = 4;
    constexpr double minRadius = 3;
    constexpr double extraRadius = 5;
    const std::vector<OverviewRow>& rows = scope().overview->rows;
    double longestUs = 0;
    for (const int row : m_rows)
        longestUs = std::max(longestUs, *rows[row].timeUs);
    std::vector<int> order = m_rows;
    std::ranges::stable_partition(order, [&](int row) { return isMarked(row); });
    std::vector<QRectF> taken;
    for (auto row = order.rbegin(); row != order.rend(); ++row) {
        const double radius = minRadius + extraRadius * std::sqrt(*rows[*row].timeUs / longestUs);
        painter.setPen(isMarked(*row) ? QPen(theme().accent, 2) : QPen(theme().surface, 1));
        painter.setBrush(colourOfLoss(rows[*row].loss()));
        const QPointF corner(radius, radius);
        painter.drawEllipse(taken.emplace_back(positionOf(*row) - corner, positionOf(*row) + corner));
    }
    // The costliest are named, on the side away from the roof, wherever a name covers no point and no other name.
    painter.setPen(theme().text);
    std::set<QString> names;
    for (size_t i = 0; i < std::min(order.size(), maxNamed); ++i) {
        const OverviewRow& row = rows[order[i]];
        const QString name =
            qt(row.kind == OverviewRow::Kind::Segment && row.parent > 0 ? rows[row.parent].name : row.name);
        constexpr double reach = minRadius + extraRadius + 2;
        const QSizeF size = fontMetrics().size(0, name);
        for (const QPointF offset : {QPointF(reach, 0), QPointF(0, reach), QPointF(-size.width(), reach)}) {
            const QRectF label(positionOf(order[i]) + offset, size);
            const auto covers = [&](const QRectF& other) { return other.intersects(label); };
            if (plotRect().contains(label) && std::ranges::none_of(taken, covers) && names.insert(name).second)
                painter.drawText(taken.emplace_back(label), Qt::TextSingleLine | Qt::TextDontClip, name);
        }
    }
}

void RooflinePanel::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    if (m_rows.empty())
        return;
    painter.setRenderHint(QPainter::Antialiasing);
    paintAxes(painter);
    paintRoofs(painter);
    paintPoints(painter);
}

bool RooflinePanel::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return Panel::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QString text;
    if (const int index = rowAt(help->pos()); index >= 0) {
        const OverviewRow& row = scope().overview->rows[index];
        text = qt(pathOfRow(*scope().overview, index, index > 0 ? 0 : -1)) + '\n' + (row.isEstimate ? "~" : "") +
               rateText(rateOf(row)) + QString(", %1 FLOPs per byte").arg(intensityOf(row), 0, 'g', 3);
    }
    QToolTip::showText(help->globalPos(), plainToolTip(text), this);
    return true;
}

void RooflinePanel::mousePressEvent(QMouseEvent* event) {
    if (const int row = rowAt(event->position()); row >= 0)
        pickRow(row);
}

} // namespace fuselens
