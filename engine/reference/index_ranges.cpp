#include "engine/reference/index_ranges.h"

#include "engine/ir/axes.h"
#include "engine/ir/indices.h"
#include "engine/ir/rounding.h"
#include "engine/ir/views.h"
#include "engine/reference/index_masks.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace fuselens {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Both ends are included.
struct Interval {
    double low = -infinity;
    double high = infinity;

    bool isBounded() const { return low > -infinity && high < infinity; }
    bool isUnlimited() const { return low == -infinity && high == infinity; }
};

/// Of two demands that exclude each other the higher wins, as it should in `where(i < 0, i + n, i)`.
Interval meet(Interval a, Interval b) {
    const Interval both{std::max(a.low, b.low), std::min(a.high, b.high)};
    return both.low <= both.high ? both : a.low > b.low ? a : b;
}

bool keepsValues(const Node& node) {
    return isView(node) || node.kind == Kind::Boundary || node.is(Op::Cast) || node.is(Op::Floor) || node.is(Op::Trunc);
}

/// Bounds the nodes that are computed from constants, scalars and iotas, such as an offset that is added to an index.
std::vector<Interval> knownBounds(const Graph& graph, const Case& source) {
    std::vector<Interval> bounds(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        if (node.kind == Kind::Constant || node.kind == Kind::ScalarInput) {
            const double value = realOf(node.kind == Kind::Constant ? node.constant : *source.inputs[node.slot].scalar);
            bounds[id] = {value, value};
        } else if (node.kind == Kind::Iota) {
            bounds[id] = {0, static_cast<double>(node.shape[0] - 1)};
        } else if (keepsValues(node)) {
            bounds[id] = bounds[node.operands[0]];
        } else if (node.kind == Kind::Elementwise && node.operands.size() == 2) {
            const Interval a = bounds[node.operands[0]];
            const Interval b = bounds[node.operands[1]];
            if (node.op == Op::Add)
                bounds[id] = {a.low + b.low, a.high + b.high};
            else if (node.op == Op::Sub)
                bounds[id] = {a.low - b.high, a.high - b.low};
            else if (node.op == Op::Mul && a.low >= 0 && b.low >= 0)
                bounds[id] = {a.low * b.low, a.high * b.high};
        }
    }
    return bounds;
}

/// What one operand of an elementwise op must lie in for the result to lie in `allowed`, given the other's bounds.
Interval allowedOperand(Op op, int position, Interval allowed, Interval other) {
    switch (op) {
    case Op::Where: return position > 0 ? allowed : Interval{};
    case Op::Add:
        return other.isBounded() ? Interval{allowed.low - other.low, allowed.high - other.high}
                                 : Interval{allowed.low / 2, allowed.high / 2};
    case Op::Sub:
        return !other.isBounded() ? Interval{}
               : position == 0    ? Interval{allowed.low + other.high, allowed.high + other.low}
                                  : Interval{other.high - allowed.high, other.low - allowed.low};
    case Op::Mul:
        return other.isBounded() && other.low > 0 ? Interval{allowed.low / other.low, allowed.high / other.high}
                                                  : Interval{};
    case Op::Div:
        return position == 0 && other.isBounded() && other.low > 0
                   ? Interval{allowed.low * other.high, allowed.high * other.low}
                   : Interval{};
    case Op::Abs: return {-allowed.high, allowed.high};
    case Op::Relu: return {-infinity, allowed.high};
    case Op::Minimum: return {allowed.low, other.high <= allowed.high ? infinity : allowed.high};
    case Op::Maximum: return {other.low >= allowed.low ? -infinity : allowed.low, allowed.high};
    default: return {};
    }
}

/// For each node, what its values must lie in for the indices that follow from them to be in range.
std::vector<Interval> allowedValues(const Graph& graph, const Case& source) {
    const std::vector<Interval> known = knownBounds(graph, source);
    std::vector<Interval> allowed(graph.size());
    const auto demand = [&](NodeId id, Interval interval) {
        if (interval.low <= interval.high)
            allowed[id] = meet(allowed[id], interval);
    };
    for (const NodeId id : indexingNodes(graph))
        demand(graph[id].operands[1], {0, static_cast<double>(indexedSize(graph, graph[id]) - 1)});
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        const Node& node = graph[id];
        const bool isExtreme =
            node.kind == Kind::Reduce && (node.reduction == Reduction::Max || node.reduction == Reduction::Min);
        for (int i = 0; i < std::ssize(node.operands) && !allowed[id].isUnlimited(); ++i) {
            const bool isIndexing = node.kind == Kind::Gather || node.kind == Kind::Scatter;
            const NodeId other = i == 0 ? node.operands.back() : node.operands.front();
            if (keepsValues(node) || isExtreme || node.kind == Kind::Pad || node.kind == Kind::Cat ||
                (isIndexing && i != 1))
                demand(node.operands[i], allowed[id]);
            else if (node.kind == Kind::Elementwise)
                demand(node.operands[i], allowedOperand(node.op, i, allowed[id], known[other]));
        }
    }
    return allowed;
}

/// Makes a random recipe draw only what is `allowed`. Returns false if it was left as it is.
bool narrow(StorageRecipe& recipe, Interval allowed) {
    using Fill = StorageRecipe::Fill;
    if ((recipe.fill != Fill::Uniform && recipe.fill != Fill::Normal) || recipe.type == DType::Bool ||
        isComplex(recipe.type))
        return false;
    const bool isWhole = isInteger(recipe.type);
    const Interval drawn =
        recipe.fill == Fill::Normal ? Interval{} : Interval{realOf(recipe.first), realOf(recipe.second) - isWhole};
    // A floating index is truncated, so everything below the next integer is in range.
    const bool isInRange = drawn.low >= allowed.low && drawn.high <= allowed.high + (isWhole ? 0 : 1);
    Interval kept{std::max(drawn.low, allowed.low), std::min(drawn.high, allowed.high)};
    kept = kept.low <= kept.high ? kept : allowed;
    if (isWhole)
        kept = {std::ceil(kept.low), std::floor(kept.high)};
    if (isInRange || !kept.isBounded() || kept.low > kept.high)
        return false;
    recipe.fill = Fill::Uniform;
    recipe.first = isWhole ? Scalar(static_cast<int64_t>(kept.low)) : Scalar(kept.low);
    recipe.second = isWhole ? Scalar(static_cast<int64_t>(kept.high) + 1) : Scalar(kept.high);
    return true;
}

int64_t extremeOf(Machine& machine, Reduction reduction, const Tensor& indices) {
    const Tensor distinct = slicedView(indices, Shape(indices.sizes.size()), distinctSizes(indices));
    int64_t extreme = 0;
    const Tensor result = newTensor(machine, DType::Int, {}, true);
    copyInto(machine, result,
             reduce({machine, Arithmetic::Declared}, reduction, distinct, identityAxes(distinct.sizes.size())));
    machine.download(&extreme, result.planes.value, sizeof extreme);
    return extreme;
}

} // namespace

std::vector<NodeId> indexingNodes(const Graph& graph) {
    std::vector<bool> isNeeded(graph.size());
    for (const GraphOutput& output : graph.outputs)
        isNeeded[output.node] = true;
    std::vector<NodeId> nodes;
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
        if (!isNeeded[id] || elementCount(graph[id].shape) == 0)
            continue;
        for (const NodeId operand : graph[id].operands)
            isNeeded[operand] = true;
        if (needsIndexCheck(graph, graph[id]))
            nodes.push_back(id);
    }
    std::ranges::reverse(nodes);
    return nodes;
}

std::vector<std::string> drawIndicesInRange(const Graph& graph, Case& source) {
    const std::vector<Interval> allowed = allowedValues(graph, source);
    std::vector<std::string> notes;
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph[id].kind != Kind::Input || allowed[id].isUnlimited())
            continue;
        const int storage = source.inputs[graph[id].slot].storage;
        if (storage < 0 || storage >= std::ssize(source.storages) || !narrow(source.storages[storage], allowed[id]))
            continue;
        const StorageRecipe& recipe = source.storages[storage];
        notes.push_back(fmt::format("The random values of input {} would give indices that are out of range, "
                                    "so they were drawn from [{}, {}) instead.",
                                    graph[id].slot, realOf(recipe.first), realOf(recipe.second)));
    }
    // No recipe reaches an index that the fusion itself puts out of range, such as a label that it pads with -100.
    for (NodeId id = 0; id < graph.size(); ++id) {
        if (!graph[id].is(Op::Where) || allowed[id].isUnlimited())
            continue;
        if (const std::optional<int> mask = fitMaskToIndices(graph, id, allowed[id].low, allowed[id].high, source))
            notes.push_back(fmt::format("The random mask in input {} would choose indices that are out of range, so it "
                                        "was flipped in those places.",
                                        *mask));
    }
    return notes;
}

void requireIndicesInRange(const Evaluation& evaluation) {
    const Graph& graph = evaluation.graph;
    std::set<NodeId> wanted;
    std::multimap<NodeId, NodeId> users;
    for (const NodeId id : indexingNodes(graph)) {
        wanted.insert(graph[id].operands[1]);
        users.emplace(graph[id].operands[1], id);
    }
    evaluateNodes(evaluation, Arithmetic::Declared, wanted, [&](NodeId id, const Tensor& indices) {
        const int64_t least = extremeOf(evaluation.machine, Reduction::Min, indices);
        const int64_t greatest = extremeOf(evaluation.machine, Reduction::Max, indices);
        for (auto [user, end] = users.equal_range(id); user != end; ++user) {
            const Node& node = graph[user->second];
            if (const int64_t size = indexedSize(graph, node); least < 0 || greatest >= size)
                throw IndexFault{least < 0 ? least : greatest, static_cast<uint64_t>(size),
                                 static_cast<uint64_t>(node.line)}
                    .error();
        }
    });
}

} // namespace fuselens
