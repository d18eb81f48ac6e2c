#include "views/layout/layers.h"

#include <algorithm>
#include <cmath>

namespace fuselens {

std::vector<int> layersOf(const Diagram& flat) {
    const size_t count = flat.boxes.size();
    std::vector<std::vector<int>> successors(count);
    std::vector<int> waiting(count);
    for (const Link& link : flat.links) {
        successors[link.from].push_back(link.to);
        ++waiting[link.to];
    }
    std::vector<int> order;
    for (int box = 0; box < count; ++box)
        if (waiting[box] == 0)
            order.push_back(box);
    const size_t sources = order.size();

    std::vector<int> layers(count);
    for (size_t i = 0; i < order.size(); ++i)
        for (const int next : successors[order[i]]) {
            layers[next] = std::max(layers[next], layers[order[i]] + 1);
            if (--waiting[next] == 0)
                order.push_back(next);
        }
    const auto higher = [&](int a, int b) { return layers[a] < layers[b]; };
    for (size_t i = 0; i < sources; ++i)
        if (const auto& next = successors[order[i]]; !next.empty())
            layers[order[i]] = layers[*std::min_element(next.begin(), next.end(), higher)] - 1;
    return layers;
}

void routeDirectly(const Diagram& flat, Link& link, bool isLong) {
    const Rect& from = flat.boxes[link.from].rect;
    const Rect& to = flat.boxes[link.to].rect;
    if (isLong) {
        const Point start = {from.x, from.centre().y};
        const Point end = {to.x, to.centre().y};
        // Longer links bow further, so that nested ones stay apart.
        const double side = std::min(start.x, end.x) - 4 * std::sqrt(std::abs(end.y - start.y));
        link.path = {start, {side, start.y}, {side, end.y}, end};
        link.label.centreOn({(start.x + end.x + 6 * side) / 8 - link.label.width / 2, (start.y + end.y) / 2});
    } else {
        const Point start = {from.centre().x, from.bottom()};
        const Point end = {to.centre().x, to.y};
        const double middle = (start.y + end.y) / 2;
        link.path = {start, {start.x, middle}, {end.x, middle}, end};
        link.label.centreOn({(start.x + end.x + link.label.width) / 2, middle});
    }
}

void placeInLayers(Diagram& flat, const Spacing& spacing) {
    const std::vector<int> layers = layersOf(flat);
    std::vector<std::vector<int>> rows(flat.boxes.size());
    for (int box = 0; box < layers.size(); ++box)
        rows[layers[box]].push_back(box);
    double labelHeight = 0;
    for (const Link& link : flat.links)
        labelHeight = std::max(labelHeight, link.label.height);

    double y = 0;
    for (const std::vector<int>& row : rows) {
        double width = -spacing.betweenBoxes;
        double height = 0;
        for (const int box : row) {
            width += flat.boxes[box].rect.width + spacing.betweenBoxes;
            height = std::max(height, flat.boxes[box].rect.height);
        }
        double x = -width / 2;
        for (const int box : row) {
            Rect& rect = flat.boxes[box].rect;
            rect.x = x;
            rect.y = y + (height - rect.height) / 2;
            x += rect.width + spacing.betweenBoxes;
        }
        y += height + labelHeight + spacing.betweenLayers;
    }
    for (Link& link : flat.links)
        routeDirectly(flat, link, layers[link.to] - layers[link.from] != 1);
}

} // namespace fuselens
