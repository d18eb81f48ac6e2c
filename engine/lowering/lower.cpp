#include "engine/lowering/lower.h"

#include "engine/ir/axes.h"
#include "engine/ir/print.h"
#include "engine/lowering/program_builder.h"

#include <fmt/format.h>

#include <algorithm>

namespace fuselens {
namespace {

std::string describeReduction(const Graph& graph, NodeId id) {
    if (graph[id].kind == Kind::Matmul)
        return fmt::format("{} ({})", mention(graph, id), shapeText(graph[id].shape));
    // A pass may have split the script's reduction into steps, whose shapes the script never has.
    if (const Node& terms = graph[graph[id].operands[0]]; terms.origin >= 0 && terms.origin == graph[id].origin &&
                                                          (terms.kind == Kind::Reshape || terms.kind == Kind::Reduce))
        return fmt::format("a step of {} (over {} terms)", mention(graph, id), termCount(graph, id));
    return fmt::format("{} (axes [{}] of {})", mention(graph, id), fmt::join(reducedAxes(graph[id]), ", "),
                       shapeText(graph[graph[id].operands[0]].shape));
}

class RegionLowering {
public:
    RegionLowering(const Context& context, const Region& region, const LoweringOptions& options)
        : m_context(context), m_graph(context.graph), m_region(region), m_options(options) {}

    LoweredRegion run() {
        for (const NodeId id : m_region.stored)
            if (isWideCat(m_graph[id]))
                lowerPieces(id);
            else
                m_waiting.push_back(id);
        if (!m_region.reductions.empty() && !m_result.refusal)
            lowerReductions();
        if (m_options.tiles > 0 && !m_result.refusal)
            lowerTiles();
        std::ranges::stable_sort(m_waiting, std::greater<>(),
                                 [&](NodeId id) { return symbolicCount(m_graph[id].shape).hint(); });
        while (!m_waiting.empty() && !m_result.refusal) {
            Placement placement = placeFlat(m_context, m_waiting[0], m_context.layouts[m_waiting[0]].order);
            if (m_waiting.size() > 1)
                spreadPlacement(m_context, m_region, placement);
            lowerPlaced(placement);
        }
        return std::move(m_result);
    }

private:
    void refuseUnplaced(NodeId id) {
        const NodeId reduction = m_region.reductions[0];
        const Node& node = m_graph[id];
        const std::string subject =
            node.isResult || node.origin < 0 || node.is(Op::Set)
                ? fmt::format("The shape {} of {}", shapeText(node.shape), mention(m_graph, id))
                : fmt::format("A step of {}, with {} elements,", mention(m_graph, id), elementCount(node.shape));
        m_result.refusal = {fmt::format("{} fits neither the rows, the columns nor the elements of {}.", subject,
                                        describeReduction(m_graph, reduction)),
                            {id, reduction}};
    }

    void lowerPieces(NodeId id) {
        const Node& cat = m_graph[id];
        const Layout& layout = m_context.layouts[id];
        if (m_region.members.at(id).needsReduction)
            return refuseUnplaced(id);
        Size start = 0;
        for (const NodeId piece : cat.operands) {
            const Placement placement = placeFlat(m_context, piece, layout.order);
            ProgramBuilder builder(m_context, m_region, placement, m_options);
            if (auto refusal =
                    builder.store(id, piece, placement.places.at(piece), start * layout.strides.symbolic(cat.axis)))
                m_result.refusal = std::move(refusal);
            m_result.programs.push_back(builder.take());
            start += m_graph[piece].shape.symbolic(cat.axis);
        }
    }

    void refuseMismatch(NodeId id, NodeId anchor) {
        const auto isStep = [&](NodeId step) {
            return m_graph[step].kind == Kind::Reduce && m_graph[step].origin >= 0;
        };
        if (isStep(id) && isStep(anchor) && m_graph[id].origin == m_graph[anchor].origin) {
            m_result.refusal = {fmt::format("One kernel has one set of rows and columns, but {} takes two steps along "
                                            "different axes, over {} terms and then over {}.",
                                            mention(m_graph, id), termCount(m_graph, std::min(id, anchor)),
                                            termCount(m_graph, std::max(id, anchor))),
                                {id, anchor}};
            return;
        }
        m_result.refusal = {
            fmt::format("One kernel has one set of rows and columns, and {} does not reduce along those of {}.",
                        describeReduction(m_graph, id), describeReduction(m_graph, anchor)),
            {id, anchor}};
    }

    /// There is a thread for each column of the widest matrix, so the narrower tensors are guarded.
    void lowerProducts(NodeId anchor) {
        const int64_t rows = m_graph[anchor].shape[0];
        int64_t columns = 2;
        for (const NodeId id : m_region.reductions) {
            const Node& node = m_graph[id];
            if (node.kind != Kind::Matmul || node.shape[0] != rows)
                return refuseMismatch(id, anchor);
            columns = std::max({columns, node.shape[1], m_graph[node.operands[0]].shape[1]});
        }
        const Placement placement{.space = makeIterationSpace(m_context.algebra, rows, nextPowerOfTwo(columns))};
        ProgramBuilder builder(m_context, m_region, placement, m_options);
        std::erase_if(m_waiting, [&](NodeId id) {
            const Shape& shape = m_graph[id].shape;
            if (m_result.refusal || !m_region.members.at(id).needsReduction)
                return false;
            if (elementCount(shape) % rows != 0 || elementCount(shape) / rows > columns)
                refuseUnplaced(id);
            else
                m_result.refusal = builder.store(id, sourceOf(id), placeInRows(m_context, placement.space, shape));
            return true;
        });
        if (m_result.programs.emplace_back(builder.take()).products.empty() && !m_result.refusal)
            refuseUnplaced(m_region.stored.back());
    }

    /// Each column stands for one tile, and has a store for each of the tile's elements.
    void lowerTiles() {
        IndexAlgebra& algebra = m_context.algebra;
        const Placement placement{.space = makeIterationSpace(algebra, 1, m_options.tiles)};
        ProgramBuilder builder(m_context, m_region, placement, m_options);
        const size_t stored = std::erase_if(m_waiting, [&](NodeId id) {
            const Shape& shape = m_graph[id].shape;
            const std::optional<Size> each = exactQuotient(symbolicCount(shape), m_options.tiles);
            if (!each || each->hint() > maxTileElements)
                return false;
            const int64_t size = each->fixed();
            for (int64_t element = 0; element < size && !m_result.refusal; ++element) {
                const Coordinates inTile = {placement.space.column, algebra.constant(element)};
                m_result.refusal =
                    builder.store(id, sourceOf(id), {.at = reshaped(algebra, inTile, {m_options.tiles, size}, shape)});
            }
            return true;
        });
        if (stored > 0)
            m_result.programs.push_back(builder.take());
    }

    NodeId sourceOf(NodeId stored) const {
        return m_graph[stored].kind == Kind::Boundary ? m_graph[stored].operands[0] : stored;
    }

    void lowerReductions() {
        for (const NodeId id : m_region.reductions)
            if (m_graph[id].kind == Kind::Matmul)
                return lowerProducts(id);
        // The anchor has the most terms. Among equals, it is an outer reduction if those are to run along the rows.
        const NodeId anchor = std::ranges::max(m_region.reductions, {}, [&](NodeId id) {
            return std::pair(symbolicCount(m_graph[m_graph[id].operands[0]].shape).hint(),
                             m_options.outerAsRows && !reducesInnermostAxis(m_context, id));
        });
        const std::optional<GroupedAxes> grouped =
            m_options.outerAsRows ? std::nullopt : findGroupedAxes(m_context, m_region);
        const bool alongColumns = m_options.outerAsRows || reducesInnermostAxis(m_context, anchor);
        const Placement placement = grouped ? placeInGroups(m_context, m_region, *grouped)
                                            : placeAroundReduction(m_context, m_region, anchor, alongColumns);
        for (const NodeId id : m_region.reductions)
            if (!linesUp(placement, id))
                return refuseMismatch(id, anchor);
        lowerPlaced(placement);
        for (const NodeId id : m_waiting)
            if (m_region.members.at(id).needsReduction && !m_result.refusal)
                refuseUnplaced(id);
    }

    bool sumsColumns(const Placement& placement) const {
        return std::ranges::any_of(m_region.reductions, [&](NodeId id) {
            const auto place = placement.places.find(id);
            return place != placement.places.end() && place->second.level == Level::Column;
        });
    }

    /// Whether the reduction's terms span the iteration space, and each of its results is one row's or one column's.
    bool linesUp(const Placement& placement, NodeId id) const {
        const auto result = placement.places.find(id);
        const auto terms = placement.places.find(m_graph[id].operands[0]);
        if (result == placement.places.end() || terms == placement.places.end() ||
            terms->second.level != Level::Element)
            return false;
        if (const Node& node = m_graph[id]; node.kind == Kind::Scan)
            return result->second.at == terms->second.at && result->second.at[node.axis] == placement.space.column &&
                   isSame(node.shape.symbolic(node.axis), placement.space.sizes.columns) && !sumsColumns(placement);
        return withoutAxes(terms->second.at, m_graph[id].axes) == result->second.at;
    }

    /// Builds one Program from the waiting tensors that belong in this iteration space.
    void lowerPlaced(const Placement& placement) {
        ProgramBuilder builder(m_context, m_region, placement, m_options);
        std::erase_if(m_waiting, [&](NodeId id) {
            const std::optional<Place> place = placeOf(m_context, placement, id);
            if (m_result.refusal || !place ||
                (place->level != Level::Element && !m_region.members.at(id).needsReduction))
                return false;
            m_result.refusal = builder.store(id, sourceOf(id), *place);
            return true;
        });
        Program program = builder.take();
        // A slice can hide a reduction from all that seemed to need it, and with it the code that stores its results.
        for (const TensorStore& store : program.stores) {
            const bool isStranded = store.level == Level::Column ? program.columnReductions.empty()
                                    : store.level == Level::Row  ? program.rowReductions.empty()
                                                                 : program.space.rows > 1 && !program.reduces();
            const bool lacksGroups =
                program.space.groups > 1 && (program.rowReductions.empty() || program.columnReductions.empty());
            if ((isStranded || lacksGroups) && !m_result.refusal)
                refuseUnplaced(store.node);
        }
        if (!program.stores.empty())
            m_result.programs.push_back(std::move(program));
    }

    const Context& m_context;
    const Graph& m_graph;
    const Region& m_region;
    const LoweringOptions& m_options;
    std::vector<NodeId> m_waiting;
    LoweredRegion m_result;
};

} // namespace

Size tileCountOf(const Graph& graph, const Region& region) {
    Size tiles = std::numeric_limits<int64_t>::max();
    for (const NodeId id : region.unrolled)
        if (const Size count = symbolicCount(graph[graph[id].operands[0]].shape.part(0, graph[id].axes[0]));
            count.hint() < tiles.hint())
            tiles = count;
    return tiles;
}

LoweredRegion lower(const Context& context, const Region& region, const LoweringOptions& options) {
    LoweredRegion lowered = RegionLowering(context, region, options).run();
    if (context.open != nullptr && !lowered.refusal) {
        const auto recipe = std::make_shared<const LoweringRecipe>(LoweringRecipe{region, options});
        for (Program& program : lowered.programs)
            program.recipe = recipe;
    }
    return lowered;
}

} // namespace fuselens
