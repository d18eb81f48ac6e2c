#include "views/graph/scene_painter.h"

#include "views/style/theme.h"

#include <QPainter>

#include <algorithm>

namespace fuselens {
namespace {

using Kind = SceneNode::Kind;

/// Below this zoom text is illegible, and shapes become plain blocks and lines.
constexpr double legibleZoom = 0.45;
constexpr double corner = 6;
constexpr int oneLine = Qt::AlignVCenter | Qt::TextSingleLine;

class ScenePainter {
public:
    ScenePainter(QPainter& painter, const Scene& scene, const Selection& selection)
        : m_painter(painter), m_scene(scene), m_selection(selection),
          m_selectedOps(selection.ops.begin(), selection.ops.end()),
          m_detailed(painter.transform().m11() >= legibleZoom) {}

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
    }

private:
    bool isSelected(const SceneNode& node) const {
        if (node.kind == Kind::Card)
            return m_selection.cut < 0 && std::ranges::binary_search(node.segments, m_selection.segment);
        return std::ranges::any_of(node.ops, [&](int op) { return m_selectedOps.contains(op); });
    }
    bool isSelected(const SceneEdge& edge) const { return edge.cut >= 0 && edge.cut == m_selection.cut; }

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
    }

    void paintLabel(const SceneEdge& edge) {
        if (edge.cut < 0)
            return twoLines(edge.label.adjusted(6, 0, 0, 0), edge.type, edge.bytes, theme().muted);
        const QRectF pill = edge.label.adjusted(5, 0, 0, 0);
        box(pill, isSelected(edge) ? theme().mark : theme().surface,
            outlineOf(isSelected(edge), !edge.reason.isEmpty(), theme().border));
        m_painter.drawPixmap(QRectF(pill.left() + 7, pill.center().y() - 8, 16, 16), scissors(), scissors().rect());
        twoLines(pill.adjusted(29, 0, 0, 0), edge.type, edge.bytes, theme().text);
        twoLines(pill.adjusted(29, 2 * sceneStyle::smallLineHeight, 0, 0), edge.reason, {}, theme().warning);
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
        if (!m_detailed)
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
        m_painter.fillRect(node.rect, node.kind == Kind::Card ? node.colours.front() : theme().line);
        if (node.isOpen)
            m_painter.fillRect(node.rect.adjusted(3, sceneStyle::cardHeading, -3, -3), theme().surface);
    }

    void paintCard(const SceneNode& card, bool selected) {
        const QRectF& rect = card.rect;
        if (selected)
            box(rect.adjusted(-3, -3, 3, 3), theme().accent, {}, corner + 3);
        box(rect, theme().surface, selected ? theme().surface : theme().line);
        const QRectF heading(rect.topLeft(), QSizeF(rect.width(), sceneStyle::cardHeading));
        box(heading, card.colours.front(), {});
        // A run of several schedulers shows each one's colour along the heading's foot.
        const double stripe = rect.width() / static_cast<double>(card.colours.size());
        m_painter.fillRect(heading.adjusted(0, corner, 0, 0), card.colours.front());
        if (card.colours.size() > 1)
            for (int i = 0; i < card.colours.size(); ++i)
                m_painter.fillRect(QRectF(rect.left() + i * stripe, heading.bottom() - 1, stripe, 4), card.colours[i]);

        const QColor ink = textColourOn(card.colours.front());
        const QPointF centre = handleOf(card).center();
        const double turn = card.isOpen ? -2 : 2;
        const QPointF chevron[] = {centre + QPointF(-4, -turn), centre + QPointF(0, turn), centre + QPointF(4, -turn)};
        m_painter.setPen(QPen(ink, 1.4));
        m_painter.drawPolyline(chevron, 3);
        QRectF line = heading.adjusted(9, 0, -sceneStyle::cardHeading, 0);
        const double taken = badge(line, card.badge, theme().surface, theme().text);
        text(line.adjusted(0, 0, -taken, 0), card.title, m_title, ink);

        line = QRectF(rect.left() + 9, heading.bottom() + 4, rect.width() - 18, 17);
        text(line, card.detail, m_text, theme().muted);
        text(line.translated(0, 17), card.figures, m_text, theme().text);
    }

    QPainter& m_painter;
    const Scene& m_scene;
    const Selection& m_selection;
    const std::set<int> m_selectedOps;
    const bool m_detailed;
    const QFont m_title = sceneStyle::titleFont();
    const QFont m_text = sceneStyle::textFont();
    const QFont m_small = sceneStyle::smallFont();
    QPixmap m_scissors;
};

} // namespace

void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, const Selection& selection) {
    // Stacks and selection rings reach a little beyond their nodes.
    ScenePainter(painter, scene, selection).paint(visible.adjusted(-10, -10, 10, 10));
}

QRectF handleOf(const SceneNode& card) {
    constexpr double side = sceneStyle::cardHeading;
    return {card.rect.right() - side, card.rect.top(), side, side};
}

} // namespace fuselens
