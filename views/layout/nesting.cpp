#include "views/layout/nesting.h"

#include <algorithm>
#include <limits>
#include <map>

namespace fuselens {
namespace {

constexpr Spacing outerSpacing = {22, 30};
constexpr Spacing innerSpacing = {12, 15};
constexpr double padding = 12;

/// The boxes of one parent as a Diagram of their own, and where they came from.
struct Level {
    Diagram flat;
    std::vector<int> boxes;
    std::vector<int> links;
    Rect bounds;
};

Rect boundsOf(const Diagram& diagram) {
    constexpr double far = std::numeric_limits<double>::max();
    Point low = {far, far};
    Point high = {-far, -far};
    const auto include = [&](const Rect& rect) {
        low = {std::min(low.x, rect.x), std::min(low.y, rect.y)};
        high = {std::max(high.x, rect.right()), std::max(high.y, rect.bottom())};
    };
    for (const Box& box : diagram.boxes)
        include(box.rect);
    for (const Link& link : diagram.links) {
        if (link.label.width > 0)
            include(link.label);
        for (const Point& point : link.path)
            include({point.x, point.y, 0, 0});
    }
    return {low.x, low.y, high.x - low.x, high.y - low.y};
}

/// Copies a placed level back, with its top left corner at `corner`.
void settle(const Level& level, Point corner, Diagram& diagram) {
    const Point shift = {corner.x - level.bounds.x, corner.y - level.bounds.y};
    const auto moved = [&](auto shape) {
        shape.x += shift.x;
        shape.y += shift.y;
        return shape;
    };
    for (size_t i = 0; i < level.boxes.size(); ++i)
        diagram.boxes[level.boxes[i]].rect = moved(level.flat.boxes[i].rect);
    for (size_t i = 0; i < level.links.size(); ++i) {
        Link& link = diagram.links[level.links[i]];
        link.label = moved(level.flat.links[i].label);
        link.path = level.flat.links[i].path;
        std::transform(link.path.begin(), link.path.end(), link.path.begin(), moved);
    }
}

} // namespace

void layOut(Diagram& diagram, Placer place) {
    if (diagram.boxes.empty())
        return;
    Level top;
    std::map<int, Level> insides;
    const auto levelOf = [&](int box) -> Level& {
        const int parent = diagram.boxes[box].parent;
        return parent < 0 ? top : insides[parent];
    };
    std::vector<int> position(diagram.boxes.size());
    for (int i = 0; i < diagram.boxes.size(); ++i) {
        Level& level = levelOf(i);
        position[i] = static_cast<int>(level.boxes.size());
        level.boxes.push_back(i);
        level.flat.boxes.push_back({diagram.boxes[i].rect});
    }
    for (int i = 0; i < diagram.links.size(); ++i) {
        const Link& link = diagram.links[i];
        Level& level = levelOf(link.from);
        level.links.push_back(i);
        level.flat.links.push_back({position[link.from], position[link.to], link.label});
    }

    for (auto& [parent, inside] : insides) {
        place(inside.flat, innerSpacing);
        inside.bounds = boundsOf(inside.flat);
        Rect& holder = top.flat.boxes[position[parent]].rect;
        holder.width = std::max(holder.width, inside.bounds.width + 2 * padding);
        holder.height += inside.bounds.height + 2 * padding;
    }
    place(top.flat, outerSpacing);
    top.bounds = boundsOf(top.flat);
    settle(top, {}, diagram);
    for (const auto& [parent, inside] : insides) {
        const Rect holder = diagram.boxes[parent].rect;
        settle(inside, {holder.centre().x - inside.bounds.width / 2, holder.bottom() - padding - inside.bounds.height},
               diagram);
    }
}

} // namespace fuselens
