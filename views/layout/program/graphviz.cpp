#include "views/layout/program/graphviz.h"

#include "engine/platform/error.h"
#include "views/layout/layers.h"

#include <fmt/core.h>
#include <gvc.h>

#include <memory>

namespace fuselens {
namespace {

constexpr double pointsPerInch = 72;
/// Beyond this many boxes, dot's searches are cut short. That adds a few crossings, but is several times faster.
constexpr size_t thoroughBoxes = 200;
/// dot adds a node for each layer that a link passes. Beyond this many in all, long links are drawn without it.
constexpr int64_t passedLayerBudget = 1500;
constexpr int longLinkLayers = 4;

/// cgraph before version 3 takes its read-only strings as `char*`.
void set(void* object, std::string name, std::string value) {
    std::string unset;
    agsafeset(object, name.data(), value.data(), unset.data());
}

std::string inches(double pixels) {
    return fmt::format("{:.4f}", pixels / pointsPerInch);
}

Point flipped(pointf point) {
    return {point.x, -point.y};
}

/// Reserves room for a label with an empty table, so that the room does not depend on Graphviz's fonts.
void reserveLabel(Agraph_t* graph, Agedge_t* edge, const Rect& label) {
    std::string table = fmt::format(R"(<table border="0" fixedsize="true" width="{:.0f}" height="{:.0f}">)"
                                    "<tr><td></td></tr></table>",
                                    label.width, label.height);
    std::string name = "label";
    std::string unset;
    agsafeset(edge, name.data(), agstrdup_html(graph, table.data()), unset.data());
}

/// Finds the links down the middle of a graph. They are kept straight, and inputs and outputs are moved aside.
std::vector<bool> findSpine(const Diagram& flat, const std::vector<int>& layers) {
    std::vector<bool> isFed(flat.boxes.size());
    std::vector<bool> feeds(flat.boxes.size());
    for (const Link& link : flat.links)
        isFed[link.to] = feeds[link.from] = true;
    std::vector<bool> isSpine;
    isSpine.reserve(flat.links.size());
    for (const Link& link : flat.links)
        isSpine.push_back(isFed[link.from] && feeds[link.to] && layers[link.to] == layers[link.from] + 1);
    return isSpine;
}

std::vector<bool> findLongLinks(const Diagram& flat, const std::vector<int>& layers) {
    const auto span = [&](const Link& link) { return layers[link.to] - layers[link.from]; };
    int64_t passed = 0;
    for (const Link& link : flat.links)
        passed += span(link) - 1;
    std::vector<bool> isLong;
    isLong.reserve(flat.links.size());
    for (const Link& link : flat.links)
        isLong.push_back(passed > passedLayerBudget && span(link) > longLinkLayers);
    return isLong;
}

} // namespace

void placeWithGraphviz(Diagram& flat, const Spacing& spacing) {
    static GVC_t* const context = gvContext();
    std::string name = "diagram";
    const std::unique_ptr<Agraph_t, int (*)(Agraph_t*)> owner(agopen(name.data(), Agdirected, nullptr), agclose);
    Agraph_t* const graph = owner.get();
    set(graph, "nodesep", inches(spacing.betweenBoxes));
    set(graph, "ranksep", inches(spacing.betweenLayers));
    if (flat.boxes.size() > thoroughBoxes) {
        set(graph, "nslimit", "1");
        set(graph, "mclimit", "0.2");
    }

    std::vector<Agnode_t*> nodes;
    for (const Box& box : flat.boxes) {
        Agnode_t* const node = nodes.emplace_back(agnode(graph, std::to_string(nodes.size()).data(), 1));
        set(node, "shape", "box");
        set(node, "label", "");
        set(node, "fixedsize", "true");
        set(node, "width", inches(box.rect.width));
        set(node, "height", inches(box.rect.height));
    }
    const std::vector<int> layers = layersOf(flat);
    const std::vector<bool> isLong = findLongLinks(flat, layers);
    const std::vector<bool> isSpine = findSpine(flat, layers);
    std::vector<Agedge_t*> edges(flat.links.size());
    for (size_t i = 0; i < edges.size(); ++i) {
        if (isLong[i])
            continue;
        const Link& link = flat.links[i];
        edges[i] = agedge(graph, nodes[link.from], nodes[link.to], nullptr, 1);
        set(edges[i], "arrowhead", "none");
        set(edges[i], "weight", isSpine[i] ? "8" : "1");
        if (link.label.width > 0)
            reserveLabel(graph, edges[i], link.label);
    }

    // dot can report an error and still return success.
    agreseterrors();
    if (gvLayout(context, graph, "dot") != 0 || agerrors() > AGWARN)
        throw Error(ErrorKind::Internal, "Graphviz could not lay out the graph");

    for (size_t i = 0; i < nodes.size(); ++i)
        flat.boxes[i].rect.centreOn(flipped(ND_coord(nodes[i])));
    for (size_t i = 0; i < edges.size(); ++i) {
        Link& link = flat.links[i];
        if (!edges[i] || !ED_spl(edges[i])) {
            routeDirectly(flat, link, isLong[i]);
            continue;
        }
        const bezier& curve = ED_spl(edges[i])->list[0];
        for (int point = 0; point < curve.size; ++point)
            link.path.push_back(flipped(curve.list[point]));
        if (ED_label(edges[i]))
            link.label.centreOn(flipped(ED_label(edges[i])->pos));
    }
    gvFreeLayout(context, graph);
}

} // namespace fuselens
