#include "views/graph/scene.h"

#include "views/model/text.h"
#include "views/style/theme.h"

#include <QApplication>
#include <QFontMetricsF>

#include <algorithm>
#include <span>

namespace fuselens {
namespace {

/// Unhinted text keeps its width at every zoom.
QFont scalable(QFont font, int pixels, bool bold = false) {
    font.setPixelSize(pixels);
    font.setBold(bold);
    font.setHintingPreference(QFont::PreferNoHinting);
    return font;
}

QRectF toQt(const Rect& rect) {
    return {rect.x, rect.y, rect.width, rect.height};
}

} // namespace

QFont sceneStyle::titleFont() {
    return scalable(QApplication::font(), 14, true);
}

QFont sceneStyle::textFont() {
    return scalable(QApplication::font(), 12);
}

QFont sceneStyle::smallFont() {
    return scalable(codeFont(), 11);
}

double sceneStyle::smallTextWidth(const QString& text) {
    static const double character = QFontMetricsF(smallFont()).horizontalAdvance('0');
    return character * static_cast<double>(text.size());
}

Diagram diagramOf(const Scene& scene) {
    Diagram diagram;
    for (const SceneNode& node : scene.nodes)
        diagram.boxes.push_back({{0, 0, node.rect.width(), node.rect.height()}, node.parent});
    for (const SceneEdge& edge : scene.edges)
        diagram.links.push_back({edge.from, edge.to, {0, 0, edge.label.width(), edge.label.height()}});
    return diagram;
}

void place(Scene& scene, const Diagram& laidOut) {
    scene.bounds = {};
    for (size_t i = 0; i < scene.nodes.size(); ++i) {
        scene.nodes[i].rect = toQt(laidOut.boxes[i].rect);
        scene.bounds |= scene.nodes[i].rect;
    }
    for (size_t i = 0; i < scene.edges.size(); ++i) {
        SceneEdge& edge = scene.edges[i];
        const std::vector<Point>& points = laidOut.links[i].path;
        const auto at = [&](size_t index) { return QPointF(points[index].x, points[index].y); };
        edge.path = points.empty() ? QPainterPath() : QPainterPath(at(0));
        for (size_t point = 1; point + 2 < points.size(); point += 3)
            edge.path.cubicTo(at(point), at(point + 1), at(point + 2));
        edge.label = edge.type.isEmpty() ? QRectF() : toQt(laidOut.links[i].label);
        edge.bounds = edge.path.controlPointRect().adjusted(-5, -5, 5, 5) | edge.label;
        scene.bounds |= edge.bounds;
    }
}

SceneItem itemAt(const Scene& scene, QPointF point, double reach) {
    for (int node = static_cast<int>(scene.nodes.size()) - 1; node >= 0; --node)
        if (scene.nodes[node].rect.contains(point))
            return {.node = node};
    for (int edge = 0; edge < scene.edges.size(); ++edge)
        if (scene.edges[edge].label.contains(point))
            return {.edge = edge};
    QPainterPathStroker stroker;
    stroker.setWidth(2 * reach);
    for (int edge = 0; edge < scene.edges.size(); ++edge)
        if (scene.edges[edge].bounds.contains(point) && stroker.createStroke(scene.edges[edge].path).contains(point))
            return {.edge = edge};
    return {};
}

QRectF rectOf(const Scene& scene, SceneItem item) {
    if (item.node >= 0)
        return scene.nodes[item.node].rect;
    if (item.edge < 0)
        return {};
    const SceneEdge& edge = scene.edges[item.edge];
    return edge.label.isEmpty() ? edge.bounds : edge.label;
}

Selection selectionOf(const Scene& scene, SceneItem item) {
    if (item.edge >= 0) {
        const SceneEdge& edge = scene.edges[item.edge];
        return edge.cut >= 0 ? selectCut(*scene.shown, edge.cut)
                             : selectOps(*scene.shown, edge.values,
                                         edge.folded.empty() ? -1 : scene.nodes[edge.to].segments.front());
    }
    const SceneNode& node = scene.nodes[item.node];
    const int segment = node.segments.empty() ? -1 : node.segments.front();
    if (node.kind == SceneNode::Kind::Card)
        return {segment};
    Selection selection = selectOps(*scene.shown, node.ops, segment);
    // What a segment reads is computed elsewhere, but the user pointed at this segment.
    if (segment >= 0 && selection.segment != segment)
        selection = {.segment = segment, .ops = node.ops};
    return selection;
}

SceneItem itemOf(const Scene& scene, const Selection& selection) {
    if (selection.cut >= 0)
        for (int edge = 0; edge < scene.edges.size(); ++edge)
            if (scene.edges[edge].cut == selection.cut)
                return {.edge = edge};
    for (int edge = 0; edge < scene.edges.size() && !selection.ops.empty(); ++edge)
        if (std::ranges::count(scene.edges[edge].folded, selection.ops.back()) > 0 &&
            scene.nodes[scene.edges[edge].to].segments.front() == selection.segment)
            return {.edge = edge};
    SceneItem card;
    for (int index = 0; index < scene.nodes.size(); ++index) {
        const SceneNode& node = scene.nodes[index];
        const bool inSegment = std::ranges::count(node.segments, selection.segment) > 0;
        if (node.kind == SceneNode::Kind::Card && inSegment)
            card.node = index;
        else if ((inSegment || selection.segment < 0) && !selection.ops.empty() &&
                 std::ranges::count(node.ops, selection.ops.back()) > 0)
            return {.node = index};
    }
    return card;
}

QString describe(const Scene& scene, SceneItem item) {
    const FusionReport& fusion = scene.shown->fusion();
    if (item.edge >= 0) {
        const SceneEdge& edge = scene.edges[item.edge];
        QStringList lines = {edge.cut >= 0 ? "Cut: " + qt(reasonOfCut(scene.shown->cuts()[edge.cut])) : edge.bytes};
        constexpr size_t maxValues = 12;
        for (const int op : std::span(edge.folded).first(std::min(edge.folded.size(), maxValues)))
            lines << qt(titleOfOp(fusion, op));
        lines.removeAll(QString());
        for (const int op : std::span(edge.values).first(std::min(edge.values.size(), maxValues)))
            lines << scene.shown->nameOf(op) + ": " + scene.shown->typeOf(op);
        return lines.join('\n') + (edge.values.size() > maxValues ? "\n…" : "");
    }
    if (item.node < 0)
        return {};
    const SceneNode& node = scene.nodes[item.node];
    if (node.ops.size() == 1)
        return qt(fusion.ops[node.ops.front()].text);
    QStringList lines = {node.title, node.detail, node.figures};
    if (node.repeats > 1)
        lines << QString("Repeated %1 times. Double-click to unfold.").arg(node.repeats);
    else if (node.kind == SceneNode::Kind::Card)
        lines << (node.isOpen ? "Double-click to close." : "Double-click to see its ops.");
    lines.removeAll(QString());
    return lines.join('\n');
}

} // namespace fuselens
