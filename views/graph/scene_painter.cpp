#include "views/graph/scene_painter.h"

#include "views/style/theme.h"

#include <QPainter>

#include <algorithm>

namespace fuselens {
namespace {

using Kind = SceneNode::Kind;

/// Below this zoom text is illegible, and shapes become plain blocks and lines.
constexpr double legibleZoom = 0.45;
/// Below this zoom a card drops its small print, and its title keeps one size on the screen.
constexpr double fullCardZoom = 0.69;
constexpr int screenTitlePixels = 11;
constexpr int screenLineHeight = 14;
/// An open card may be far wider than the view, which then shows its middle. So its heading's text keeps to this width.
constexpr double maxHeadingWidth = 420;
constexpr double corner = 6;
constexpr int oneLine = Qt::AlignVCenter | Qt::TextSingleLine;

QRectF headingOf(const SceneNode& card) {
    const double width = std::min(card.rect.width(), maxHeadingWidth);
    return {card.rect.center().x() - width / 2, card.rect.top(), width, sceneStyle::cardHeading};
}

class ScenePainter {
public:
    ScenePainter(QPainter& painter, const Scene& scene, const Selection& selection)
        : m_painter(painter), m_scene(scene), m_selection(selection),
          m_selectedOps(selection.ops.begin(), selection.ops.end()), m_toScreen(painter.transform()),
          m_detailed(m_toScreen.m11() >= legibleZoom) {
        m_screenTitle.setPixelSize(screenTitlePixels);
        m_screenText.setPixelSize(screenTitlePixels);
    }

    void paint(const QRectF& visible) {
        m_painter.setRenderHint(QPainter::Antialiasing, m_detailed);
        // Edges pass under the cards of their own level, but over the card that holds them.
        for (const bool inside : {false, true}) {
            for (const SceneEdge& edge : m_scene.edges)
                if (edge.bounds.intersects(visible) && (m_scene.nodes[edge.from].parent >= 0) == inside)
                    paintEdge(edge);
            for (const SceneNode& node : m_scene.nodes)
                if (node.rect.intersects(visible) && (node.parent >= 0) == inside)
                    paintNode(node);
        }
        if (m_detailed)
            for (const SceneEdge& edge : m_scene.edges)
                if (edge.label.intersects(visible))
                    paintLabel(edge);
        if (sceneStyle::cardHeight * m_toScreen.m11() < screenLineHeight)
            paintCallouts();
    }

private:
    bool isSelected(const SceneNode& node) const {
        if (node.kind == Kind::Card)
            return m_selection.cut < 0 && std::ranges::binary_search(node.segments, m_selection.segment);
        return std::ranges::any_of(node.ops, [&](int op) { return m_selectedOps.contains(op); });
    }
    bool isSelected(const SceneEdge& edge) const {
        if (edge.cut >= 0)
            return edge.cut == m_selection.cut;
        return std::ranges::any_of(edge.folded, [&](int op) { return m_selectedOps.contains(op); });
    }

    static QColor outlineOf(bool selected, bool marked, const QColor& usual) {
        if (selected)
            return theme().accent;
        return marked ? theme().warning : usual;
    }

    void box(const QRectF& rect, const QColor& fill, const QColor& outline, double radius = corner) {
        // A hairline takes Qt's fast path; a wider pen would be stroked as a polygon.
        m_painter.setPen(outline.isValid() ? QPen(outline, 0) : QPen(Qt::NoPen));
        m_painter.setBrush(fill);
        m_painter.drawRoundedRect(rect, radius, radius);
    }

    void text(const QRectF& rect, const QString& words, const QFont& font, const QColor& colour,
              int alignment = Qt::AlignLeft) {
        m_painter.setFont(font);
        m_painter.setPen(colour);
        m_painter.drawText(rect, oneLine | alignment,
                           m_painter.fontMetrics().elidedText(words, Qt::ElideRight, qCeil(rect.width())));
    }

    void twoLines(const QRectF& rect, const QString& first, const QString& second, const QColor& firstColour) {
        const QRectF top(rect.left(), rect.top() + 4, rect.width(), 14);
        text(top, first, m_small, firstColour);
        text(top.translated(0, sceneStyle::smallLineHeight), second, m_small, theme().muted);
    }

    /// Returns the width that it took from the right end of `line`.
    double badge(const QRectF& line, const QString& words, const QColor& fill, const QColor& colour) {
        if (words.isEmpty())
            return 0;
        const double width = sceneStyle::smallTextWidth(words) + 10;
        const QRectF rect(line.right() - width, line.center().y() - 7, width, 14);
        box(rect, fill, {}, 7);
        text(rect, words, m_small, colour, Qt::AlignHCenter);
        return width + 4;
    }

    void paintEdge(const SceneEdge& edge) {
        const QColor colour = outlineOf(isSelected(edge), !edge.reason.isEmpty(), theme().line);
        m_painter.strokePath(edge.path, QPen(colour, m_detailed && colour != theme().line ? 2.5 : 0));
        const int count = edge.path.elementCount();
        if (!m_detailed || count < 4)
            return;
        const QPointF tip = edge.path.elementAt(count - 1);
        const QLineF back = QLineF(tip, edge.path.elementAt(count - 2)).unitVector();
        const QPointF along(back.dx(), back.dy());
        const QPointF across(back.dy(), -back.dx());
        const QPointF head[] = {tip, tip + 7 * along + 3.5 * across, tip + 7 * along - 3.5 * across};
        m_painter.setPen(Qt::NoPen);
        m_painter.setBrush(colour);
        m_painter.drawConvexPolygon(head, 3);
        if (!edge.folded.empty()) {
            m_painter.setPen(QPen(colour, 1.2));
            m_painter.setBrush(theme().surface);
            m_painter.drawEllipse(edge.path.pointAtPercent(0.3), 3, 3);
        }
    }

    void paintLabel(const SceneEdge& edge) {
        if (edge.cut < 0)
            return twoLines(edge.label.adjusted(6, 0, 0, 0), edge.type, edge.bytes, theme().muted);
        const QRectF pill = edge.label.adjusted(5, 0, 0, 0);
        box(pill, isSelected(edge) ? theme().mark : theme().surface,
            outlineOf(isSelected(edge), !edge.reason.isEmpty(), theme().border));
        m_painter.drawPixmap(QRectF(pill.left() + 7, pill.center().y() - 8, 16, 16), scissors(), scissors().rect());
        twoLines(pill.adjusted(29, 0, 0, 0), edge.type, edge.bytes, theme().text);
        for (int line = 2; const QString& words : edge.reason.split('\n'))
            twoLines(pill.adjusted(29, line++ * sceneStyle::smallLineHeight, 0, 0), words, {}, theme().warning);
    }

    const QPixmap& scissors() {
        if (m_scissors.isNull()) {
            m_scissors = icon("cut").pixmap(qCeil(16 * m_painter.transform().m11()));
            m_painter.setRenderHint(QPainter::SmoothPixmapTransform);
        }
        return m_scissors;
    }

    void paintNode(const SceneNode& node) {
        const bool selected = isSelected(node);
        if (!m_detailed || (node.kind == Kind::Card && m_toScreen.m11() < fullCardZoom))
            return paintBlock(node, selected);
        if (node.repeats > 1)
            for (const double shift : {8, 4})
                box(node.rect.translated(shift, shift), theme().surface, theme().line);
        if (node.kind == Kind::Card)
            return paintCard(node, selected);
        const bool isPort = node.kind == Kind::Port;
        const QColor fill = isPort ? theme().window : theme().canvas;
        box(node.rect, selected ? theme().mark : fill,
            outlineOf(selected, node.isMarked, isPort ? theme().border : theme().line), isPort ? 11 : 4);
        twoLines(node.rect.adjusted(8, 0, 0, 0), node.title, node.detail, theme().text);
        badge(QRectF(node.rect.left(), node.rect.top() + 3, node.rect.width() - 5, 14), node.badge,
              node.isMarked ? theme().warning : theme().muted, theme().surface);
    }

    void paintBlock(const SceneNode& node, bool selected) {
        if (selected) {
            const double margin = 3 / m_painter.transform().m11();
            m_painter.fillRect(node.rect.adjusted(-margin, -margin, margin, margin), theme().accent);
        }
        m_painter.fillRect(node.rect, node.kind == Kind::Card ? colourOfLoss(node.loss) : theme().line);
        if (node.isOpen)
            m_painter.fillRect(node.rect.adjusted(3, sceneStyle::cardHeight, -3, -3), theme().surface);
        if (node.kind == Kind::Card)
            paintScreenTitle(node);
        else
            paintScreenName(node);
    }

    /// Names a tensor or an op for as long as its block can hold a line of text.
    void paintScreenName(const SceneNode& node) {
        const QRectF room = m_toScreen.mapRect(node.rect).adjusted(2, 0, -2, 0);
        if (room.height() < screenTitlePixels)
            return;
        m_painter.setWorldMatrixEnabled(false);
        const QString name = node.kind == Kind::Port && node.ops.size() == 1 ? m_scene.shown->nameOf(node.ops.front())
                                                                             : node.title.section(" · ", 0, 0);
        text(room, name, m_screenText, textColourOn(theme().line), Qt::AlignHCenter);
        m_painter.setWorldMatrixEnabled(true);
    }

    static QString titleAndBadge(const SceneNode& card) { return (card.title + ' ' + card.badge).trimmed(); }

    void paintScreenTitle(const SceneNode& card) {
        const QRectF room =
            m_toScreen.mapRect(QRectF(card.rect.topLeft(), QSizeF(card.rect.width(), sceneStyle::cardHeight)))
                .adjusted(3, 0, -3, 0);
        if (room.height() < screenLineHeight)
            return;
        const int lines = room.height() >= 2 * screenLineHeight + 2 && !card.figures.isEmpty() ? 2 : 1;
        const QRectF line(room.left(), room.center().y() - lines * screenLineHeight / 2.0, room.width(),
                          screenLineHeight);
        const QColor ink = textColourOn(colourOfLoss(card.loss));
        m_painter.setWorldMatrixEnabled(false);
        text(line, titleAndBadge(card), m_screenTitle, ink, Qt::AlignHCenter);
        if (lines > 1)
            text(line.translated(0, screenLineHeight), card.figures.section(" · ", 0, 1), m_screenText, ink,
                 Qt::AlignHCenter);
        m_painter.setWorldMatrixEnabled(true);
    }

    /// Titles the costliest cards beside them. Which ones have room depends only on the zoom, so panning changes
    /// nothing.
    void paintCallouts() {
        constexpr double maxWidth = 220;
        std::vector<QRectF> taken;
        m_painter.setWorldMatrixEnabled(false);
        for (const int index : m_scene.costliestCards) {
            const SceneNode& card = m_scene.nodes[index];
            const QRectF block = m_toScreen.mapRect(card.rect);
            const double width = QFontMetricsF(m_screenTitle).horizontalAdvance(titleAndBadge(card)) + 10;
            const QRectF label(block.right() + 4, block.top() - 4, std::min(width, maxWidth), screenLineHeight + 2);
            if (std::ranges::any_of(taken, [&](const QRectF& other) { return other.intersects(label); }))
                continue;
            m_painter.fillRect(taken.emplace_back(label), colourOfLoss(card.loss));
            text(label, titleAndBadge(card), m_screenTitle, textColourOn(colourOfLoss(card.loss)), Qt::AlignHCenter);
        }
        m_painter.setWorldMatrixEnabled(true);
    }

    void paintCard(const SceneNode& card, bool selected) {
        const QRectF& rect = card.rect;
        if (selected)
            box(rect.adjusted(-2.5, -2.5, 2.5, 2.5), theme().accent, {}, corner + 2.5);
        box(rect, theme().surface, selected ? theme().surface : theme().line);
        const QColor colour = colourOfLoss(card.loss);
        const QRectF band(rect.topLeft(), QSizeF(rect.width(), sceneStyle::cardHeading));
        box(band, colour, {});
        m_painter.fillRect(band.adjusted(0, corner, 0, 0), colour);

        const QRectF heading = headingOf(card);
        const QColor ink = textColourOn(colour);
        const QPointF centre = handleOf(card).center();
        const double turn = card.isOpen ? -2 : 2;
        const QPointF chevron[] = {centre + QPointF(-4, -turn), centre + QPointF(0, turn), centre + QPointF(4, -turn)};
        m_painter.setPen(QPen(ink, 1.4));
        m_painter.drawPolyline(chevron, 3);
        QRectF line = heading.adjusted(9, 0, -sceneStyle::cardHeading, 0);
        const double taken = badge(line, card.badge, theme().surface, theme().text);
        text(line.adjusted(0, 0, -taken, 0), card.title, m_title, ink);

        line = QRectF(heading.left() + 9, heading.bottom() + 4, heading.width() - 18, 17);
        text(line, card.detail, m_text, theme().muted);
        text(line.translated(0, 17), card.figures, m_text, theme().text);
    }

    QPainter& m_painter;
    const Scene& m_scene;
    const Selection& m_selection;
    const std::set<int> m_selectedOps;
    const QTransform m_toScreen;
    const bool m_detailed;
    const QFont m_title = sceneStyle::titleFont();
    const QFont m_text = sceneStyle::textFont();
    const QFont m_small = sceneStyle::smallFont();
    QFont m_screenTitle = sceneStyle::titleFont();
    QFont m_screenText = sceneStyle::textFont();
    QPixmap m_scissors;
};

} // namespace

void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, const Selection& selection) {
    // Stacks and selection rings reach a little beyond their nodes.
    ScenePainter(painter, scene, selection).paint(visible.adjusted(-10, -10, 10, 10));
}

QRectF handleOf(const SceneNode& card) {
    constexpr double side = sceneStyle::cardHeading;
    return {headingOf(card).right() - side, card.rect.top(), side, side};
}

} // namespace fuselens
