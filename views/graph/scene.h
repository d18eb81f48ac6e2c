// The graph as it is drawn: cards, ops and edges with their texts and sizes. It is built from a fusion and the user's
// folds, and takes its positions from a Diagram that has been laid out.
#pragma once

#include "views/layout/diagram.h"
#include "views/model/selection.h"

#include <QFont>
#include <QPainterPath>

#include <set>

namespace fuselens {

/// What the user has opened.
struct Folds {
    bool foldRepeats = true;
    std::set<int> openSegments;
    std::set<int> unfoldedSegments; ///< Runs of repeated segments, by their first segment.
    std::set<int> unfoldedOps;      ///< Runs of repeated ops, by their first op.
};

struct SceneNode {
    enum class Kind {
        Port, ///< Inputs or outputs of the fusion, or what a segment reads.
        Card, ///< A segment, or a run of repeated ones.
        Op,   ///< Inside an open card: an op, or a run of repeated ones.
    };
    Kind kind = Kind::Op;
    QString title;
    QString detail;
    QString figures;           ///< A card's last line.
    QString badge;             ///< "×30", or "output 1".
    Loss loss = Loss::Unknown; ///< This colours a card.
    double lostUs = 0;
    std::vector<int> segments; ///< A node inside a card has that card's segment.
    std::vector<int> ops;      ///< This is empty for a card.
    int repeats = 1;
    int parent = -1;
    bool isOpen = false;
    bool isMarked =
        false; ///< It shows a difference between compilers: an op that another cuts after, or unmatched ops.
    QRectF rect;
};

struct SceneEdge {
    int from = 0;
    int to = 0;
    std::vector<int> values; ///< The ops whose results it carries.
    std::vector<int> folded; ///< Inside a card, the casts and broadcasts that happen along it.
    int cut = -1;
    QString type;   ///< The label's first line; empty for no label.
    QString bytes;  ///< Its second line.
    QString reason; ///< Its last lines. Only a cut that another compiler does not make has one, and is marked by it.
    QRectF label;
    QPainterPath path;
    QRectF bounds;
};

/// A node or an edge.
struct SceneItem {
    int node = -1;
    int edge = -1;
    bool operator==(const SceneItem&) const = default;
};

struct Scene {
    Shown shown = nothingShown();
    std::vector<SceneNode> nodes; ///< A card comes before the nodes inside it.
    std::vector<SceneEdge> edges;
    std::vector<int> costliestCards; ///< These keep their titles where cards are too small to hold any.
    QRectF bounds;
};

/// Sizes in the scene's own pixels, on which its builder and its painter agree.
namespace sceneStyle {
constexpr double cardHeading = 24;
constexpr double cardHeight = 66;
constexpr double smallLineHeight = 13;
QFont titleFont();
QFont textFont();
QFont smallFont(); ///< It has a fixed pitch, so that thousands of labels are measured by counting.
double smallTextWidth(const QString& text);
} // namespace sceneStyle

Diagram diagramOf(const Scene& scene);
void place(Scene& scene, const Diagram& laidOut);

/// Returns what lies under a point. An edge is hit within `reach` of its line.
SceneItem itemAt(const Scene& scene, QPointF point, double reach);
QRectF rectOf(const Scene& scene, SceneItem item);
Selection selectionOf(const Scene& scene, SceneItem item);
/// Returns the innermost item that stands for a Selection.
SceneItem itemOf(const Scene& scene, const Selection& selection);
/// Returns plain text, for a tool tip or a screen reader.
QString describe(const Scene& scene, SceneItem item);

} // namespace fuselens
