#include "views/overview/step_panel.h"

#include "engine/report/cells.h"
#include "engine/report/model_tables.h"
#include "views/layout/repeats.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/legend.h"

#include <QMouseEvent>
#include <QPainter>
#include <QScrollArea>
#include <QTextLayout>
#include <QToolTip>

#include <algorithm>

namespace fuselens {
namespace {

StepCard cardOfCall(const Overview& overview, const StepCall& call, int index, int repeats) {
    const OverviewRow& row = overview.rows[index];
    const auto perCall = [&](double us) {
        return qt(timeCell(TimeFigure{us / static_cast<double>(std::max<int64_t>(row.calls, 1)), row.isEstimate}).text);
    };
    StepCard card = {qt(call.pass), qt(row.name), qt(row.subtitle), {}, index, repeats, !call.left, row.loss()};
    const QString path = qt(labelOfModule(call.location.module));
    QStringList figures;
    if (call.left) {
        const LeftOp& left = overview.reportOf(row).model->leftToPytorch[*call.left];
        bool isNumbered = false;
        path.section('.', -1).toInt(&isNumbered);
        const QString module = path.section('.', isNumbered ? -2 : -1);
        card.title = qt(shortNameOfAtenOp(left.op)) + (module.isEmpty() ? "" : " · " + module);
        card.detail = qt(left.reason);
    } else {
        card.place = path.isEmpty() ? qt(describeLocation(call.location)) : "in " + path;
    }
    if (row.timeUs)
        figures << perCall(*row.timeUs);
    if (call.left)
        figures << "in PyTorch";
    else if (row.lostUs && row.loss() > Loss::Little)
        figures << perCall(*row.lostUs) + " lost";
    card.figures = figures.join(" · ");
    return card;
}

std::vector<StepCard> cardsOfStep(const Overview& overview, int script) {
    constexpr int minLayerCalls = 4; // Three equal calls in a row, such as those for Q, K and V, are not layers.
    const ModelReport& model = *overview.scripts[script].report->model;
    const std::vector<int>& rows = overview.rowsOfCalls.at(script);
    std::vector<StepCard> cards;
    for (const Repeat& run : splitIntoRepeats({rows.begin(), rows.end()}, minLayerCalls))
        for (int call = run.first; call < run.first + run.period; ++call)
            cards.push_back(cardOfCall(overview, model.calls[call], rows[call], run.count));
    for (const GraphBreak& each : model.graphBreaks)
        cards.push_back({"graph breaks", qt(describeLocation(each.location)), qt(each.reason).simplified(),
                         "nothing fuses across it"});
    return cards;
}

} // namespace

class StepCanvas final : public QWidget {
public:
    StepCanvas() {
        setAccessibleName("Calls of the step");
        setFocusPolicy(Qt::StrongFocus);
    }

    std::vector<StepCard> cards;
    std::function<bool(int row)> isMarked;
    std::function<void(const StepCard&, bool opens)> onPick;

    void arrange() {
        constexpr int minWidth = 236;
        const int line = fontMetrics().height() + 2;
        const int columns = std::max((width() - gap) / (minWidth + gap), 1);
        const QSize size((width() - gap) / columns - gap, 4 * line + 10);
        QPoint corner(gap, -size.height() - gap);
        for (size_t i = 0, column = 0; i < cards.size(); ++i, ++column) {
            const bool startsSection = i == 0 || cards[i].section != cards[i - 1].section;
            if (startsSection || column == columns) {
                corner = {gap, corner.y() + size.height() + gap + (startsSection ? line + gap : 0)};
                column = 0;
            }
            cards[i].rect = {corner, size};
            corner.rx() += size.width() + gap;
        }
        setMinimumHeight(corner.y() + size.height() + gap);
        update();
    }

    /// Returns the card that the keyboard steps from: the last one picked, or else the first that is marked.
    const StepCard* current() const {
        if (m_picked < cards.size() && isMarked(cards[m_picked].row))
            return &cards[m_picked];
        const auto found = std::ranges::find_if(cards, isMarked, &StepCard::row);
        return found == cards.end() ? nullptr : &*found;
    }

protected:
    bool event(QEvent* event) override {
        if (event->type() != QEvent::ToolTip)
            return QWidget::event(event);
        const auto* help = static_cast<QHelpEvent*>(event);
        const StepCard* const card = cardAt(help->pos());
        QToolTip::showText(help->globalPos(), card ? plainToolTip(card->title + '\n' + card->detail) : QString(), this);
        return true;
    }
    void resizeEvent(QResizeEvent*) override { arrange(); }
    void mousePressEvent(QMouseEvent* event) override { pick(cardAt(event->position().toPoint()), false); }
    void mouseDoubleClickEvent(QMouseEvent* event) override { pick(cardAt(event->position().toPoint()), true); }

    void keyPressEvent(QKeyEvent* event) override {
        const StepCard* const from = current();
        const int key = event->key();
        if (key == Qt::Key_Return || key == Qt::Key_Enter)
            return pick(from, true);
        if ((key != Qt::Key_Left && key != Qt::Key_Right) || cards.empty())
            return QWidget::keyPressEvent(event);
        const ptrdiff_t next = from ? from - cards.data() + (key == Qt::Key_Left ? -1 : 1) : 0;
        pick(&cards[std::clamp<ptrdiff_t>(next, 0, std::ssize(cards) - 1)], false);
    }

    void paintEvent(QPaintEvent* event) override {
        QPainter painter(this);
        painter.fillRect(event->rect(), theme().canvas);
        painter.setRenderHint(QPainter::Antialiasing);
        for (size_t i = 0; i < cards.size(); ++i) {
            const StepCard& card = cards[i];
            if (!card.rect.adjusted(-gap, -3 * gap, gap, gap).intersects(event->rect()))
                continue;
            if (i == 0 || card.section != cards[i - 1].section) {
                painter.setFont(font());
                painter.setPen(theme().muted);
                painter.drawText(card.rect.topLeft() + QPoint(1, -6), card.section);
            }
            paintCard(painter, card);
        }
    }

private:
    static constexpr int gap = 10;

    const StepCard* cardAt(QPoint position) const {
        const auto found =
            std::ranges::find_if(cards, [&](const StepCard& card) { return card.rect.contains(position); });
        return found == cards.end() ? nullptr : &*found;
    }

    void pick(const StepCard* card, bool opens) {
        if (!card || card->row < 0)
            return;
        m_picked = card - cards.data();
        onPick(*card, opens);
    }

    /// Returns how much of the text fits on one line, in whole words.
    qsizetype endOfLine(const QString& text, int room) const {
        QTextLayout layout(text, font());
        layout.beginLayout();
        QTextLine first = layout.createLine();
        first.setLineWidth(room);
        layout.endLayout();
        return first.textLength();
    }

    void paintCard(QPainter& painter, const StepCard& card) const {
        constexpr double radius = 5;
        constexpr int stripe = 5;
        const QRectF rect = QRectF(card.rect).adjusted(0.5, 0.5, -0.5, -0.5);
        const bool marked = isMarked(card.row);
        const QPen outline(marked ? theme().accent : theme().line, 1, card.isFusion ? Qt::SolidLine : Qt::DashLine);
        painter.setPen(theme().border);
        painter.setBrush(theme().surface);
        if (card.repeats > 1)
            painter.drawRoundedRect(rect.translated(3, 3), radius, radius);
        painter.setPen(outline);
        painter.setBrush(marked ? theme().mark : card.isFusion ? theme().surface : theme().canvas);
        painter.drawRoundedRect(rect, radius, radius);
        if (card.isFusion || card.loss != Loss::Unknown)
            painter.fillRect(QRectF(rect.left() + 4, rect.top() + 5, stripe, rect.height() - 10),
                             colourOfLoss(card.loss));

        QRect line(card.rect.left() + stripe + 10, card.rect.top() + 5, card.rect.width() - stripe - 16,
                   fontMetrics().height() + 2);
        const auto write = [&](const QString& text, const QColor& colour, bool isBold, int reserved = 0) {
            QFont face = font();
            face.setBold(isBold);
            painter.setFont(face);
            painter.setPen(colour);
            painter.drawText(line, Qt::AlignVCenter | Qt::TextSingleLine,
                             painter.fontMetrics().elidedText(text, Qt::ElideRight, line.width() - reserved));
            line.translate(0, line.height());
        };
        const QString badge = card.repeats > 1 ? QString(" ×%1").arg(card.repeats) : "";
        painter.setFont(font());
        painter.setPen(theme().muted);
        painter.drawText(line, Qt::AlignVCenter | Qt::AlignRight, badge);
        write(card.title, theme().text, true, fontMetrics().horizontalAdvance(badge));
        const qsizetype end = card.place.isEmpty() ? endOfLine(card.detail, line.width()) : card.detail.size();
        write(card.detail.left(end).trimmed(), theme().muted, false);
        // The end of a module's path says the most.
        write(card.detail.mid(end).trimmed() + fontMetrics().elidedText(card.place, Qt::ElideLeft, line.width()),
              theme().muted, false);
        write(card.figures, theme().text, false);
    }

    size_t m_picked = 0;
};

StepPanel::StepPanel() : m_area(new QScrollArea), m_canvas(new StepCanvas) {
    m_area->setFocusProxy(m_canvas);
    m_area->setWidgetResizable(true);
    m_area->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    m_area->setWidget(m_canvas);
    auto* legend = new Legend;
    std::vector<Legend::Entry> entries = Legend::ofLosses({Loss::Little, Loss::Some, Loss::Much, Loss::Most});
    entries.push_back({"left to PyTorch", icon("dashed")});
    entries.push_back({"×N: repeated layers", icon("layers")});
    legend->setEntries(std::move(entries));
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_area, 1);
    column->addWidget(legend);
    setFocusProxy(m_canvas);

    m_canvas->isMarked = [this](int row) {
        return row >= 0 && scope().isInStep() && scope().row()->kind != OverviewRow::Kind::Step &&
               scope().overview->isWithin(row, scope().index);
    };
    m_canvas->onPick = [this](const StepCard& card, bool opens) {
        const bool opensGraph = opens && card.isFusion;
        Q_EMIT rowPicked(card.row, std::nullopt);
        if (opensGraph)
            Q_EMIT graphWanted();
    };
}

const std::vector<StepCard>& StepPanel::cards() const {
    return m_canvas->cards;
}

void StepPanel::showScope() {
    const int script = scope().isInStep() ? scope().row()->script : -1;
    if (m_drawn != scope().overview || m_drawnScript != script) {
        m_drawn = scope().overview;
        m_drawnScript = script;
        m_canvas->cards = script < 0 ? std::vector<StepCard>() : cardsOfStep(*m_drawn, script);
        m_canvas->arrange();
    }
    m_canvas->update();
    // The canvas takes its new height in the next turn of the event loop.
    QTimer::singleShot(0, this, [this] {
        if (const StepCard* const card = m_canvas->current())
            m_area->ensureVisible(0, card->rect.center().y(), 0, card->rect.height());
    });
}

} // namespace fuselens
