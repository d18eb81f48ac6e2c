// Boxes and the links between them, before and after layout. A Diagram holds sizes and no text, so nothing that a
// script wrote ever reaches Graphviz. Units are pixels; y grows downwards.
#pragma once

#include <string>
#include <vector>

namespace fuselens {

struct Point {
    double x = 0;
    double y = 0;
    bool operator==(const Point&) const = default;
};

struct Rect {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    double right() const { return x + width; }
    double bottom() const { return y + height; }
    Point centre() const { return {x + width / 2, y + height / 2}; }
    void centreOn(Point point) {
        x = point.x - width / 2;
        y = point.y - height / 2;
    }
    bool operator==(const Rect&) const = default;
};

struct Box {
    Rect rect;       ///< Before layout this is only a size. A box with others inside gives its heading's size.
    int parent = -1; ///< The box that holds this one, which itself has no parent.
    bool operator==(const Box&) const = default;
};

/// Joins two boxes that have the same parent.
struct Link {
    int from = 0;
    int to = 0;
    Rect label;              ///< This is empty for a link with no label.
    std::vector<Point> path; ///< A start, then three points for each cubic Bézier curve.
    bool operator==(const Link&) const = default;
};

struct Diagram {
    std::vector<Box> boxes;
    std::vector<Link> links;
    bool operator==(const Diagram&) const = default;
};

/// Returns the numbers and white space in which fuselens-layout reads and writes a Diagram.
std::string diagramText(const Diagram& diagram);
/// Throws an internal Error unless `text` is a whole Diagram whose references hold.
Diagram parseDiagram(const std::string& text);
/// Does the same for fuselens-layout's answer to `asked`, which must have as many boxes and links.
Diagram parseLayoutOf(const Diagram& asked, const std::string& text);

} // namespace fuselens
