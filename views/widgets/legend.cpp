#include "views/widgets/legend.h"

#include "engine/report/standings.h"
#include "views/model/text.h"
#include "views/style/theme.h"

#include <QPainter>

namespace fuselens {
namespace {

constexpr int symbolSize = 12;
constexpr int symbolRoom = symbolSize + 5;
constexpr int legendMargin = 8;
constexpr int gap = 14;

} // namespace

Legend::Legend() {
    setAccessibleName("Legend");
    QSizePolicy policy(QSizePolicy::Preferred, QSizePolicy::Preferred);
    policy.setHeightForWidth(true);
    setSizePolicy(policy);
}

QIcon Legend::swatch(const QColor& colour) {
    QPixmap square(4 * symbolSize, 4 * symbolSize);
    square.fill(colour);
    return square;
}

std::vector<Legend::Entry> Legend::ofLosses(const std::set<Loss>& losses) {
    std::vector<Entry> entries;
    entries.reserve(losses.size());
    for (const Loss loss : losses)
        entries.push_back({qt(labelOfLoss(loss)), swatch(colourOfLoss(loss))});
    return entries;
}

void Legend::setEntries(std::vector<Entry> entries) {
    m_entries = std::move(entries);
    QStringList names;
    for (const Entry& entry : m_entries)
        names << entry.name;
    setAccessibleDescription(names.join(", "));
    updateGeometry();
    update();
}

std::vector<QRect> Legend::arrange(int width) const {
    std::vector<QRect> places;
    QRect place(legendMargin, 2, 0, fontMetrics().height() + 4);
    for (const Entry& entry : m_entries) {
        place.setWidth(symbolRoom + fontMetrics().horizontalAdvance(entry.name) + 1);
        if (place.right() > width - legendMargin && place.left() > legendMargin)
            place.moveTo(legendMargin, place.bottom() + 1);
        places.push_back(place);
        place.moveLeft(place.right() + gap);
    }
    return places;
}

int Legend::heightForWidth(int width) const {
    return m_entries.empty() ? 0 : arrange(width).back().bottom() + 3;
}

void Legend::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.setPen(theme().muted);
    const std::vector<QRect> places = arrange(width());
    for (size_t i = 0; i < places.size(); ++i) {
        const QRect& place = places[i];
        m_entries[i].symbol.paint(&painter, place.left(), place.center().y() - symbolSize / 2 + 1, symbolSize,
                                  symbolSize);
        painter.drawText(place.adjusted(symbolRoom, 0, 0, 0), Qt::AlignVCenter, m_entries[i].name);
    }
}

} // namespace fuselens
