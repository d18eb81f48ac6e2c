#include "views/timing/timeline.h"

#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/timing/axis.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <algorithm>

namespace fuselens {
namespace {

constexpr int timelineMargin = 8;
constexpr double magnification = 1.5;
constexpr double maxMagnification = 1000;

} // namespace

Timeline::Timeline() {
    setAccessibleName("Timelines");
    setFocusPolicy(Qt::StrongFocus);
}

void Timeline::setRows(const FusionReport& fusion, const std::vector<TimingRow>& rows) {
    m_lanes.clear();
    m_blocks.clear();
    m_floorUs = floorUs(fusion);
    m_longestUs = m_floorUs.value_or(0);
    m_nameWidth = m_totalWidth = 0;
    QStringList spoken;
    for (const std::string& key : timingKeysOf(fusion)) {
        if (key == "copy")
            continue;
        const int lane = static_cast<int>(m_lanes.size());
        const std::string compiler = compilerOfTiming(key);
        const double total = *medianUs(fusion, key);
        double start = 0;
        for (int index = 0; index < rows.size(); ++index) {
            const TimingRow& row = rows[index];
            if (row.timingKey != key || row.launch == nullptr)
                continue;
            m_blocks.push_back({lane, start, median(row.launch->samplesUs), qt(shortKernelName(row.launch->name)),
                                row.segment, row.loss ? colourOfLoss(*row.loss) : QColor(), index});
            start += m_blocks.back().lengthUs;
        }
        if (start == 0)
            m_blocks.push_back({lane, 0, total, "all kernels"});
        m_longestUs = std::max({m_longestUs, start, total});
        const QString name = qt(labelOfTiming(fusion, key)) + (wasTimedHere(fusion, key) ? "" : ", imported");
        const Lane& added = m_lanes.emplace_back(Lane{name, qt(formatTime(total)), compiler});
        m_nameWidth = std::max(m_nameWidth, fontMetrics().horizontalAdvance(added.name));
        m_totalWidth = std::max(m_totalWidth, fontMetrics().horizontalAdvance(added.total));
        spoken << added.name + ' ' + added.total;
    }
    m_spanUs = m_longestUs = std::max(m_longestUs, 1e-3);
    setAccessibleDescription(spoken.join(", "));
    setFixedHeight((static_cast<int>(m_lanes.size()) + 2) * laneHeight() - 4);
    update();
}

void Timeline::setSelectedSegment(const std::string& compiler, int segment) {
    m_selectedCompiler = compiler;
    m_selectedSegment = segment;
    update();
}

bool Timeline::isOfSegment(const Block& block, const std::string& compiler, int segment) const {
    return segment >= 0 && block.segment == segment && m_lanes[block.lane].compiler == compiler;
}

QRectF Timeline::plotRect() const {
    const int left = m_nameWidth + m_totalWidth + 3 * timelineMargin;
    return QRectF(left, laneHeight() - 2, std::max(1, width() - left - 2 * timelineMargin),
                  static_cast<double>(m_lanes.size()) * laneHeight());
}

double Timeline::xOf(double us) const {
    return plotRect().left() + plotRect().width() * us / m_spanUs;
}

QRectF Timeline::rectOf(const Block& block) const {
    const QRectF plot = plotRect();
    const double scale = plot.width() / m_spanUs;
    return {plot.left() + block.startUs * scale, plot.top() + block.lane * laneHeight() + 2,
            std::max(1.0, block.lengthUs * scale), laneHeight() - 4.0};
}

QRectF Timeline::rectOfSegment(int segment, const std::string& compiler) const {
    const auto found =
        std::ranges::find_if(m_blocks, [&](const Block& block) { return isOfSegment(block, compiler, segment); });
    return found == m_blocks.end() ? QRectF() : rectOf(*found);
}

const Timeline::Block* Timeline::blockAt(QPointF position) const {
    const auto found =
        std::ranges::find_if(m_blocks, [&](const Block& block) { return rectOf(block).contains(position); });
    return found == m_blocks.end() ? nullptr : &*found;
}

void Timeline::magnify(double factor) {
    m_spanUs = std::clamp(m_spanUs / factor, m_longestUs / maxMagnification, m_longestUs);
    update();
}

void Timeline::paintAxis(QPainter& painter) const {
    const QRectF plot = plotRect();
    for (const double tick : ticksUpTo(m_spanUs, static_cast<int>(plot.width()) / 80)) {
        const double x = std::round(xOf(tick));
        painter.setPen(theme().border);
        painter.drawLine(QLineF(x, plot.top(), x, plot.bottom() + 2));
        const QString label = tick == 0 ? "0" : qt(formatTime(tick));
        const double half = fontMetrics().horizontalAdvance(label) / 2.0;
        painter.setPen(theme().muted);
        painter.drawText(
            QPointF(std::min(x - half, width() - 2 * half - 2), plot.bottom() + 2 + fontMetrics().ascent()), label);
    }
    for (int lane = 0; lane < m_lanes.size(); ++lane) {
        const QRectF row(timelineMargin, plot.top() + lane * laneHeight(), plot.left() - 2 * timelineMargin,
                         laneHeight());
        painter.setPen(theme().text);
        painter.drawText(row, Qt::AlignVCenter | Qt::AlignLeft, m_lanes[lane].name);
        painter.drawText(row, Qt::AlignVCenter | Qt::AlignRight, m_lanes[lane].total);
    }
}

void Timeline::paintBlocks(QPainter& painter) const {
    constexpr double minNamedWidth = 56;
    const QRectF plot = plotRect();
    for (const Block& block : m_blocks) {
        QRectF rect = rectOf(block) & plot;
        if (rect.isEmpty())
            continue;
        if (rect.width() > 3)
            rect.adjust(0, 0, -1, 0);
        const QColor fill = block.colour.isValid() ? block.colour : theme().border;
        painter.fillRect(rect, fill);
        if (isOfSegment(block, m_selectedCompiler, m_selectedSegment))
            painter.fillRect(QRectF(rect.left(), rect.bottom(), rect.width(), 2), theme().text);
        // A name is moved aside, so that the floor's line does not run through it.
        if (const double floor = xOf(m_floorUs.value_or(0)); rect.left() < floor && floor < rect.center().x())
            rect.setLeft(floor);
        else if (rect.left() < floor && floor < rect.right())
            rect.setRight(floor);
        if (rect.width() >= minNamedWidth) {
            painter.setPen(textColourOn(fill));
            painter.drawText(rect.adjusted(4, 0, -2, 0), Qt::AlignVCenter | Qt::TextSingleLine,
                             fontMetrics().elidedText(block.name, Qt::ElideRight, static_cast<int>(rect.width()) - 6));
        }
    }
}

void Timeline::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    paintAxis(painter);
    paintBlocks(painter);
    const QRectF plot = plotRect();
    double captionLeft = plot.left();
    if (m_floorUs && *m_floorUs <= m_spanUs) {
        const double x = std::round(xOf(*m_floorUs));
        const QString label = "floor " + qt(formatTime(*m_floorUs));
        const int length = fontMetrics().horizontalAdvance(label) + 4;
        const bool fitsAfter = x + length < width();
        painter.setPen(QPen(theme().text, 1, Qt::DashLine));
        painter.drawLine(QLineF(x, 4, x, plot.bottom()));
        painter.drawText(QPointF(fitsAfter ? x + 4 : x - length, plot.top() - 4), label);
        captionLeft = x + length;
    }
    const QString hint = m_spanUs < m_longestUs ? "double-click to see all" : "scroll to magnify";
    if (const double left = plot.right() - fontMetrics().horizontalAdvance(hint); left > captionLeft + timelineMargin) {
        painter.setPen(hasFocus() ? theme().accent : theme().muted);
        painter.drawText(QPointF(left, plot.top() - 4), hint);
    }
}

bool Timeline::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const Block* block = blockAt(help->pos());
    QToolTip::showText(help->globalPos(),
                       block ? plainToolTip(qt(formatTime(block->lengthUs)) + '\n' + block->name) : QString(), this);
    return true;
}

void Timeline::mousePressEvent(QMouseEvent* event) {
    if (const Block* block = blockAt(event->position()); block && block->segment >= 0)
        Q_EMIT rowPicked(block->row);
}

void Timeline::mouseDoubleClickEvent(QMouseEvent*) {
    magnify(1 / maxMagnification);
}

void Timeline::wheelEvent(QWheelEvent* event) {
    magnify(std::pow(magnification, event->angleDelta().y() / 120.0));
}

void Timeline::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Plus || event->key() == Qt::Key_Equal)
        magnify(magnification);
    else if (event->key() == Qt::Key_Minus)
        magnify(1 / magnification);
    else
        QWidget::keyPressEvent(event);
}

} // namespace fuselens
