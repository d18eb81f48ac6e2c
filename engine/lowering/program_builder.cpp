#include "engine/lowering/program_builder.h"

#include "engine/ir/indices.h"
#include "engine/ir/rounding.h"
#include "engine/lowering/rolls.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselens {
namespace {

/// Every rank-0 node is evaluated at this site, which has no coordinates and no guard.
constexpr int scalarSite = 0;

Guard joined(Guard guard, const Guard& more) {
    guard.insert(guard.end(), more.begin(), more.end());
    std::ranges::sort(guard);
    return guard;
}

/// The conditions of `guard` without which `id` may be no element of its tensor, such as one computed from the 0 of a
/// masked load. The others are left out because they could make an index that a whole row shares vary along that row.
Guard whereMeaningful(const Program& program, ValueId id, const Guard& guard) {
    std::set<Index> masks;
    std::set<ValueId> seen;
    for (std::vector<ValueId> pending = {id}; !pending.empty() && !guard.empty();) {
        const Value& value = program[pending.back()];
        pending.pop_back();
        if (value.kind == Value::Kind::Load)
            masks.insert(value.guard.begin(), value.guard.end());
        else if (value.kind != Value::Kind::Compute && value.kind != Value::Kind::Select && value.dependence != 0)
            return guard;
        else
            std::ranges::copy_if(value.operands, std::back_inserter(pending),
                                 [&](ValueId operand) { return seen.insert(operand).second; });
    }
    Guard kept = guard;
    std::erase_if(kept, [&](Index condition) { return !masks.contains(condition); });
    return kept;
}

bool isComputedFrom(const Program& program, ValueId id, ValueId source) {
    std::set<ValueId> seen;
    for (std::vector<ValueId> pending = {id}; !pending.empty() && !seen.contains(source);) {
        const Value& value = program[pending.back()];
        pending.pop_back();
        std::ranges::copy_if(value.operands, std::back_inserter(pending),
                             [&](ValueId operand) { return operand >= source && seen.insert(operand).second; });
    }
    return seen.contains(source);
}

bool isPositiveZero(const Node& node) {
    return node.kind == Kind::Constant && realOf(node.constant) == 0 && !std::signbit(realOf(node.constant));
}

std::string boundaryReason(const Graph& graph, NodeId id) {
    if (graph[id].isForced)
        return "A what-if or a tuning forces this cut.";
    // A script's own `segment_set` may have a layout too, but it is the result of a statement.
    if (!graph[id].axes.empty() && !graph[id].isResult)
        return "A broadcast input is contiguous along another axis than its readers, so it is transposed once, rather "
               "than read uncoalesced each time that it repeats.";
    return fmt::format("{} asks for a cut here.", mention(graph, id));
}

Parameter parameterOf(const Node& scalar) {
    using enum Parameter::Source;
    return {scalar.type == DType::Int ? Integer : scalar.axis == 1 ? Imaginary : Real, scalar.slot};
}

} // namespace

ProgramBuilder::ProgramBuilder(const Context& context, const Region& region, const Placement& placement,
                               const LoweringOptions& options)
    : m_context(context), m_graph(context.graph), m_algebra(context.algebra), m_region(region), m_placement(placement),
      m_options(options), m_program{.space = placement.space} {
    siteOf({}, {});
}

std::optional<Refusal> ProgramBuilder::store(NodeId tensor, NodeId source, const Place& place, Size shift) {
    const int site = siteOf(place.at, place.guard);
    need(source, site);
    while (!m_stack.empty() && !m_refusal) {
        const Demand demand = m_stack.back();
        const auto waiting = std::ssize(m_stack);
        if (m_values.contains(demand.key()))
            m_stack.pop_back();
        else if (const ValueId value = build(demand); value != pending)
            m_values.emplace(demand.key(), value);
        else // Operands are evaluated left to right, as the script has them.
            std::reverse(m_stack.begin() + waiting, m_stack.end());
        if (std::ssize(m_values) > m_options.maxEvaluations)
            refuse(fmt::format("One kernel would compute {} over and over, at too many different positions.",
                               mention(m_graph, demand.node)),
                   {demand.node});
    }
    if (m_refusal)
        return m_refusal;
    const ValueId value = need(source, site);
    if (m_program[value].afterRows && place.level != Level::Column)
        refuseEarlyUse(value, tensor);
    else if (place.level == Level::Column && (m_program[value].dependence & onRow))
        refuse(fmt::format("{} needs the results of other rows than a block holds.", mention(m_graph, tensor)),
               {tensor});
    const Index offset = m_algebra.shift(offsetOf(m_algebra, place.at, m_context.layouts[tensor].strides), shift);
    m_program.stores.push_back({tensor, value, offset, place.level, place.guard});
    return m_refusal;
}

Program ProgramBuilder::take() {
    for (std::vector<ValueId>* reductions : {&m_program.rowReductions, &m_program.columnReductions}) {
        for (const ValueId mean : *reductions)
            for (const ValueId variance : *reductions)
                if (m_graph[m_program[mean].node].is(Reduction::Mean) &&
                    m_graph[m_program[variance].node].is(Reduction::SquaredDeviations) &&
                    m_program[mean].operands == m_program[variance].operands)
                    m_program.values[mean].sharesStateOf = variance;
        std::erase_if(*reductions, [&](ValueId id) { return m_program[id].sharesStateOf.has_value(); });
    }
    return std::move(m_program);
}

int ProgramBuilder::siteOf(Coordinates at, Guard guard) {
    const auto [entry, isNew] = m_siteIds.try_emplace({std::move(at), std::move(guard)}, int(m_sites.size()));
    if (isNew)
        m_sites.push_back(&entry->first);
    return entry->second;
}

ValueId ProgramBuilder::need(NodeId node, int site) {
    const Demand demand{node, m_graph[node].shape.empty() ? scalarSite : site};
    if (const auto known = m_values.find(demand.key()); known != m_values.end())
        return known->second;
    m_stack.push_back(demand);
    return pending;
}

ValueId ProgramBuilder::add(Value value) {
    if (std::ranges::count(value.operands, pending) > 0)
        return pending;
    const auto useIndex = [&](Index index) {
        value.dependence |= m_algebra[index].dependence & (onRow | onColumn);
        if (m_algebra[index].dependence & onPosition)
            for (const int atom : m_algebra.atomsOf(index))
                if (const int position = m_algebra.atom(atom).tag; position >= 0)
                    value.operands.push_back(position);
    };
    useIndex(value.index);
    std::ranges::for_each(value.guard, useIndex);
    for (const ValueId operand : value.operands) {
        value.dependence |= m_program[operand].dependence;
        value.stage = std::max(value.stage, m_program[operand].stage);
        value.afterRows |= m_program[operand].afterRows;
    }
    m_program.values.push_back(std::move(value));
    return static_cast<ValueId>(m_program.values.size()) - 1;
}

ValueId ProgramBuilder::refuse(std::string reason, std::vector<NodeId> blamed) {
    reason[0] = static_cast<char>(std::toupper(reason[0]));
    if (!m_refusal)
        m_refusal = Refusal{std::move(reason), std::move(blamed)};
    return pending;
}

ValueId ProgramBuilder::refuseEarlyUse(ValueId value, NodeId user) {
    while (m_program[value].kind != Value::Kind::ColumnReduce)
        value = *std::ranges::find_if(m_program[value].operands, [&](ValueId id) { return m_program[id].afterRows; });
    const NodeId reduction = m_program[value].node;
    return refuse(
        fmt::format("{} runs down the rows, so its result is complete only when every block has finished, and "
                    "{} needs it before then.",
                    mention(m_graph, reduction), mention(m_graph, user)),
        {reduction, user});
}

/// Adds `condition` ≥ 0 unless it is sure to hold. Returns false if it cannot.
bool ProgramBuilder::require(Index condition, const Guard& known, Guard& conditions) const {
    if (!m_algebra.isNeverNegative(condition) && !std::ranges::binary_search(known, condition))
        conditions.push_back(condition);
    // What is out of reach for the hints must stay so, since the segmenter may not have made it available.
    const Size highest = m_algebra[condition].bounds.high;
    return highest.hint() >= 0 || highest >= 0;
}

ValueId ProgramBuilder::build(Demand demand) {
    const NodeId id = demand.node;
    const Node& node = m_graph[id];
    const Site& site = *m_sites[demand.site];
    if (m_region.members.at(id).isLoaded)
        return add({.kind = Value::Kind::Load,
                    .type = node.type,
                    .node = id,
                    .index = offsetOf(m_algebra, site.at, m_context.layouts[id].strides),
                    .guard = site.guard});
    if (const auto place = m_placement.places.find(id);
        place != m_placement.places.end() && place->second.source != noNode && place->second.at == site.at)
        return need(place->second.source, siteOf(m_placement.places.at(place->second.source).at, site.guard));
    switch (node.kind) {
    case Kind::ScalarInput:
        return add({.kind = Value::Kind::Parameter, .type = node.type, .node = id, .parameter = parameterOf(node)});
    case Kind::Constant: return add({.kind = Value::Kind::Constant, .type = node.type, .node = id});
    case Kind::OpenSize:
        return add({.kind = Value::Kind::Parameter,
                    .type = node.type,
                    .node = id,
                    .parameter = sizeParameter(node.offsets.symbolic(0))});
    case Kind::Iota: return add({.kind = Value::Kind::Count, .type = node.type, .node = id, .index = site.at[0]});
    case Kind::Random: return buildRandom(id, site);
    case Kind::Elementwise: return buildElementwise(id, demand.site);
    case Kind::Pad: return buildPad(id, site);
    case Kind::Cat: return buildCat(id, site);
    case Kind::Gather: return buildGather(id, demand.site);
    case Kind::Reduce: return m_region.members.at(id).isUnrolled ? buildUnrolled(id, site) : buildReduce(id, site);
    case Kind::Scan: return buildScan(id, site);
    case Kind::Matmul: return buildProduct(id, site);
    case Kind::Boundary: return refuse(boundaryReason(m_graph, id), {id});
    default: return buildView(id, site);
    }
}

ValueId ProgramBuilder::buildRandom(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    Value random{.kind = Value::Kind::Random,
                 .type = node.type,
                 .node = id,
                 .index = offsetOf(m_algebra, site.at, denseStrides(node.shape))};
    for (const NodeId operand : node.operands)
        random.operands.push_back(need(operand, scalarSite));
    if (node.operands.empty())
        for (const auto source : {Parameter::Source::GeneratorSeed, Parameter::Source::GeneratorOffset})
            random.operands.push_back(
                add({.kind = Value::Kind::Parameter, .type = DType::Int, .node = id, .parameter = {source}}));
    return add(std::move(random));
}

ValueId ProgramBuilder::buildElementwise(NodeId id, int site) {
    const Node& node = m_graph[id];
    Value value{.kind = Value::Kind::Compute, .type = node.type, .node = id, .op = node.op};
    for (const NodeId operand : node.operands)
        value.operands.push_back(need(operand, site));
    return node.op == Op::Set ? value.operands[0] : add(std::move(value));
}

ValueId ProgramBuilder::buildView(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    Coordinates at = operandCoordinates(m_algebra, m_graph, node, site.at);
    if (weightOf(m_algebra, at) > m_options.maxWeight) {
        m_refusal = refuseTangled(m_graph, node.operands[0], "reshapes");
        return pending;
    }
    // What is broadcast is small. Reading it with no guard, where that is safe, lets it be shared and hoisted.
    bool isSafe = node.kind == Kind::Broadcast;
    for (size_t axis = 0; axis < at.size() && isSafe; ++axis)
        isSafe = m_algebra.isAlwaysBelow(at[axis], m_graph[node.operands[0]].shape.symbolic(axis));
    return need(node.operands[0], siteOf(std::move(at), isSafe ? Guard{} : site.guard));
}

/// Whether the value is a load that these conditions mask, or a cast of one. Then it needs no choice to pad it with 0.
bool ProgramBuilder::isZeroOutside(ValueId id, const Guard& inside) const {
    for (; m_program[id].type != DType::Float8E8M0; id = m_program[id].operands[0]) { // That type has no 0.
        const Value& value = m_program[id];
        if (value.kind != Value::Kind::Compute || value.op != Op::Cast)
            return value.kind == Value::Kind::Load && std::ranges::all_of(inside, [&](Index condition) {
                       return std::ranges::binary_search(value.guard, condition);
                   });
    }
    return false;
}

ValueId ProgramBuilder::buildPad(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    const Shape& inner = m_graph[node.operands[0]].shape;
    Coordinates at = operandCoordinates(m_algebra, m_graph, node, site.at);
    Guard inside;
    for (size_t axis = 0; axis < at.size(); ++axis) {
        const Size before = node.offsets.symbolic(axis);
        const Index room = m_algebra.add(m_algebra.constant(inner.symbolic(axis) - 1), at[axis], -1);
        if ((!isSame(before, 0) && !require(at[axis], site.guard, inside)) ||
            (!isSame(before + inner.symbolic(axis), node.shape.symbolic(axis)) && !require(room, site.guard, inside)))
            return need(node.operands[1], scalarSite);
    }
    const ValueId value = need(node.operands[0], siteOf(std::move(at), joined(site.guard, inside)));
    if (inside.empty() || value == pending ||
        (isPositiveZero(m_graph[node.operands[1]]) && isZeroOutside(value, inside)))
        return value;
    return add({.kind = Value::Kind::Select,
                .type = node.type,
                .node = id,
                .operands = {value, need(node.operands[1], scalarSite)},
                .guard = std::move(inside)});
}

ValueId ProgramBuilder::buildCat(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    if (isWideCat(node))
        return refuse(fmt::format("{} joins {} pieces, which are copied one by one rather than chosen among for every "
                                  "element.",
                                  mention(m_graph, id), node.operands.size()),
                      {id});
    if (const NodeId source = sourceOfRoll(m_graph, m_region, id); source != noNode)
        if (std::optional<Coordinates> at = placeInSource(m_context, m_program.space, node, site.at);
            at && weightOf(m_algebra, *at) <= m_options.maxWeight)
            return need(source, siteOf(std::move(*at), site.guard));
    std::vector<ValueId> pieces;
    std::vector<Index> ends;
    Size start = 0;
    for (const NodeId piece : node.operands) {
        const Size length = m_graph[piece].shape.symbolic(node.axis);
        Coordinates at = site.at;
        at[node.axis] = m_algebra.shift(at[node.axis], -start);
        const Index room = m_algebra.add(m_algebra.constant(length - 1), at[node.axis], -1);
        Guard inside;
        if ((isSame(start, 0) || require(at[node.axis], site.guard, inside)) &&
            (isSame(start + length, node.shape.symbolic(node.axis)) || require(room, site.guard, inside))) {
            pieces.push_back(need(piece, siteOf(std::move(at), joined(site.guard, inside))));
            ends.push_back(room);
        }
        start += length;
    }
    if (std::ranges::count(pieces, pending) > 0)
        return pending;
    ValueId choice = pieces.back();
    for (auto i = std::ssize(pieces) - 2; i >= 0; --i)
        choice = add({.kind = Value::Kind::Select,
                      .type = node.type,
                      .node = id,
                      .operands = {pieces[i], choice},
                      .guard = {ends[i]}});
    return choice;
}

ValueId ProgramBuilder::buildGather(NodeId id, int site) {
    const Node& node = m_graph[id];
    Coordinates at = m_sites[site]->at;
    const ValueId wanted = need(node.operands[1], site);
    if (wanted == pending)
        return pending;
    const auto [entry, isNew] = m_positions.try_emplace(Demand{id, site}.key());
    if (isNew)
        entry->second = add({.kind = Value::Kind::Position,
                             .type = DType::Int,
                             .node = id,
                             .operands = {wanted},
                             .guard = whereMeaningful(m_program, wanted, m_sites[site]->guard)});
    const ValueId position = entry->second;
    at[node.axis] = m_algebra.variable(fmt::format("t{}", position), indexedSize(m_graph, node),
                                       m_program[position].dependence | onPosition, position);
    const ValueId value = need(node.operands[0], siteOf(std::move(at), m_sites[site]->guard));
    if (value == pending || !needsIndexCheck(m_graph, node) || isComputedFrom(m_program, value, position))
        return value;
    // Along a broadcast axis every index gives the same value. A choice with no guard has the index checked even so.
    return add({.kind = Value::Kind::Select, .type = node.type, .node = id, .operands = {value, position}});
}

ValueId ProgramBuilder::buildReduce(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    const Place& place = m_placement.places.at(id);
    if (site.at != place.at)
        return refuse(fmt::format("A result of {} is needed in another {} than the one that computes it.",
                                  mention(m_graph, id), place.level == Level::Row ? "row" : "column"),
                      {id});
    if (const auto known = m_reductions.find(id); known != m_reductions.end())
        return known->second;
    const ValueId term = need(node.operands[0], siteOf(m_placement.places.at(node.operands[0]).at, {}));
    if (term == pending)
        return pending;
    if (m_program[term].afterRows)
        return refuseEarlyUse(term, id);

    const bool isRow = place.level == Level::Row;
    const ValueId result = add({.kind = isRow ? Value::Kind::RowReduce : Value::Kind::ColumnReduce,
                                .type = node.type,
                                .node = id,
                                .operands = {term}});
    Value& value = m_program.values[result];
    value.dependence = isRow ? onRow : onColumn;
    value.afterRows = !isRow;
    value.stage += isRow ? 1 : 0;
    m_program.stages = std::max(m_program.stages, value.stage);
    (isRow ? m_program.rowReductions : m_program.columnReductions).push_back(result);
    return m_reductions[id] = result;
}

ValueId ProgramBuilder::buildScan(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    if (site.at != m_placement.places.at(id).at)
        return refuse(fmt::format("A result of {} is needed by another thread than the one that computes it.",
                                  mention(m_graph, id)),
                      {id});
    if (const auto known = m_reductions.find(id); known != m_reductions.end())
        return known->second;
    const ValueId result = add({.kind = Value::Kind::RowScan,
                                .type = node.type,
                                .node = id,
                                .operands = {need(node.operands[0], siteOf(site.at, {}))},
                                .op = joiningOp(node.reduction),
                                .index = m_program.space.column});
    if (result == pending)
        return pending;
    Value& value = m_program.values[result];
    value.dependence = onRow | onColumn;
    m_program.stages = std::max(m_program.stages, ++value.stage);
    m_program.rowScans.push_back(result);
    return m_reductions[id] = result;
}

ValueId ProgramBuilder::buildUnrolled(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    Coordinates at = site.at;
    for (const int axis : node.axes)
        at.insert(at.begin() + axis, Index{});
    std::vector<ValueId> terms;
    for (int64_t term = 0; term < termCount(m_graph, id).fixed(); ++term) {
        spread(m_algebra, m_algebra.constant(term), m_graph[node.operands[0]].shape, node.axes, at);
        terms.push_back(need(node.operands[0], siteOf(at, site.guard)));
    }
    if (std::ranges::count(terms, pending) > 0)
        return pending;
    const Op op = joiningOp(node.reduction);
    ValueId result = terms[0];
    for (const ValueId term : std::span(terms).subspan(1))
        result =
            add({.kind = Value::Kind::Compute, .type = node.type, .node = id, .operands = {result, term}, .op = op});
    return result;
}

ValueId ProgramBuilder::buildProduct(NodeId id, const Site& site) {
    const Node& node = m_graph[id];
    const Place place = placeInRows(m_context, m_program.space, node.shape);
    if (site.at != place.at)
        return refuse(fmt::format("A result of {} is needed by another thread than the one that computes it.",
                                  mention(m_graph, id)),
                      {id});
    if (const auto known = m_reductions.find(id); known != m_reductions.end())
        return known->second;
    if (m_region.members.at(node.operands[1]).needsReduction)
        return refuse(
            fmt::format("Every row of {} needs the whole of its right operand, which another product computes.",
                        mention(m_graph, id)),
            {id});
    const Shape& leftShape = m_graph[node.operands[0]].shape;
    const Place left = placeInRows(m_context, m_program.space, leftShape);
    const Index term = m_algebra.variable("term", leftShape[1], onTerm);
    // A single column has the same coordinates in every thread of the row, so all of them must compute it.
    const Guard guard = node.shape[1] == 1 ? Guard{} : place.guard;
    Value product{.kind = Value::Kind::Product,
                  .type = node.type,
                  .node = id,
                  .operands = {need(node.operands[0], siteOf(left.at, left.guard)),
                               need(node.operands[1], siteOf({term, place.at[1]}, guard))},
                  .index = term};
    if (node.operands.size() > 2)
        product.operands.push_back(need(node.operands[2], siteOf({place.at[1]}, guard)));
    const ValueId result = add(std::move(product));
    if (result != pending)
        m_program.products.push_back(m_reductions[id] = result);
    return result;
}

} // namespace fuselens
