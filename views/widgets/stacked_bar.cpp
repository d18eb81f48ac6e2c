#include "views/widgets/stacked_bar.h"

#include "engine/report/cells.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/legend.h"

#include <QPainter>

namespace fuselens {
namespace {

class StackedBar final : public QWidget {
public:
    explicit StackedBar(std::vector<BarPart> parts) : m_parts(std::move(parts)) {
        constexpr int barHeight = 12;
        setFixedHeight(barHeight);
        for (const BarPart& part : m_parts)
            m_totalUs += part.us;
    }

protected:
    void paintEvent(QPaintEvent*) override {
        constexpr int inset = 8; // This lines the bar up with its legend.
        QPainter painter(this);
        QRectF block(inset, 0, 0, height() - 2);
        for (const BarPart& part : m_parts) {
            block.setWidth(m_totalUs > 0 ? (width() - 2 * inset) * part.us / m_totalUs : 0);
            painter.fillRect(block.adjusted(0, 0, block.width() > 2 ? -1 : 0, 0), part.colour);
            block.moveLeft(block.right());
        }
    }

private:
    std::vector<BarPart> m_parts;
    double m_totalUs = 0;
};

} // namespace

QWidget* makeStackedBar(const QString& name, const std::vector<BarPart>& parts) {
    std::vector<Legend::Entry> entries;
    entries.reserve(parts.size());
    for (const BarPart& part : parts)
        entries.push_back(
            {part.name + ' ' + qt(timeCell(TimeFigure{part.us, part.isEstimate}).text), Legend::swatch(part.colour)});
    auto* legend = new Legend;
    legend->setAccessibleName(name);
    legend->setEntries(std::move(entries));
    auto* whole = new QWidget;
    QVBoxLayout* column = makeColumn(whole);
    column->addWidget(new StackedBar(parts));
    column->addWidget(legend);
    return whole;
}

} // namespace fuselens
