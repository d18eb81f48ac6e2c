#include "engine/lowering/epilogue.h"

#include "engine/ir/products.h"
#include "engine/lowering/program_builder.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// An epilogue has at most this many nodes, since its warps have few registers.
constexpr int64_t maxEpilogueNodes = 200;
/// With more terms than this, computing a product in an epilogue takes longer than storing and loading it would.
constexpr int64_t mostShallowTerms = 64;

/// Says why a tensor cannot be in the epilogue, in a clause.
Refusal refuseEpilogue(const Graph& graph, NodeId product, NodeId id, std::string_view clause) {
    return {fmt::format("Only elementwise ops can share a kernel with {}, and {} {}.", mention(graph, product),
                        mention(graph, id), clause),
            {id, product}};
}

std::optional<Refusal> checkAccesses(const Context& context, const Program& program, KernelProducts products) {
    const NodeId product = products.tiled;
    IndexAlgebra& algebra = context.algebra;
    const IterationSpace& space = program.space;
    const Index ownElement = algebra.add(space.column, space.row, space.columns);
    const auto isStrided = [&](Index offset) {
        const int64_t step = algebra.evaluate(offset, {{space.column, 1}}) - algebra.evaluate(offset, {});
        return (algebra[offset].dependence & onRow) != 0 && std::abs(step) > 1;
    };
    const auto refuseStrided = [&](NodeId id) {
        return Refusal{fmt::format("The epilogue of {} would access {} across its rows, uncoalesced.",
                                   mention(context.graph, product), mention(context.graph, id)),
                       {id, product}};
    };
    for (const Value& value : program.values) {
        if (products.isElement(value) && (value.index != ownElement || !value.guard.empty()))
            return Refusal{fmt::format("A result of {} is needed by another thread than the one that computes it.",
                                       mention(context.graph, value.node)),
                           {value.node}};
        if (value.kind == Value::Kind::Load && isStrided(value.index))
            return refuseStrided(value.node);
    }
    for (const TensorStore& store : program.stores)
        if (isStrided(store.offset))
            return refuseStrided(store.node);
    return std::nullopt;
}

} // namespace

std::vector<NodeId> KernelProducts::nodes() const {
    return shallow == noNode ? std::vector{tiled} : std::vector{tiled, shallow};
}

bool fitsInEpilogue(const Graph& graph, NodeId tiled, NodeId shallow) {
    return graph[tiled].shape == graph[shallow].shape &&
           termsOf(graph, shallow) <= std::min(termsOf(graph, tiled), mostShallowTerms);
}

LoweredRegion lowerEpilogue(const Context& context, const Region& region, KernelProducts products) {
    const Graph& graph = context.graph;
    const NodeId product = products.tiled;
    if (!region.reductions.empty())
        return {.refusal = refuseEpilogue(graph, product, region.reductions[0], "combines several elements")};
    if (std::ssize(region.nodes) > maxEpilogueNodes)
        return {.refusal = Refusal{fmt::format("An epilogue of {} ops would need more registers than the kernel of {} "
                                               "has to spare.",
                                               region.nodes.size(), mention(graph, product)),
                                   {product}}};
    Placement placement = placeMatrix(context, product);
    spreadPlacement(context, region, placement);
    const LoweringOptions options{.maxEvaluations = 2 * maxEpilogueNodes, .maxWeight = heaviestCoordinate};
    ProgramBuilder builder(context, region, placement, options);
    for (const NodeId id : region.stored) {
        const std::optional<Place> place = placeOf(context, placement, id);
        if (elementCount(graph[id].shape) != placement.space.elements() || isWideCat(graph[id]))
            return {.refusal = refuseEpilogue(graph, product, id, "has another number of elements")};
        const NodeId source = graph[id].kind == Kind::Boundary ? graph[id].operands[0] : id;
        if (source != id && products.contains(context.layouts[source].base))
            return {.refusal = refuseEpilogue(graph, product, id, "asks for a cut")};
        if (std::optional<Refusal> refusal = builder.store(id, source, place.value()))
            return {.refusal = std::move(refusal)};
    }
    LoweredRegion lowered{.programs = {builder.take()}};
    lowered.refusal = checkAccesses(context, lowered.programs[0], products);
    return lowered;
}

} // namespace fuselens
