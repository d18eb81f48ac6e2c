#include "engine/lowering/program.h"

#include "engine/ir/print.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselens {

IterationSpace makeIterationSpace(IndexAlgebra& algebra, Size rows, Size columns, Size groups) {
    return {rows.hint(),
            columns.hint(),
            algebra.variable("row", rows, onRow),
            algebra.variable("column", columns, onColumn),
            groups.hint(),
            algebra.variable("group", groups, 0),
            {rows, columns, groups}};
}

void forEachIndex(const Program& program, const std::function<void(Index)>& visit) {
    for (const Value& value : program.values) {
        visit(value.index);
        std::ranges::for_each(value.guard, visit);
    }
    for (const TensorStore& store : program.stores) {
        visit(store.offset);
        std::ranges::for_each(store.guard, visit);
    }
}

bool isOpen(const IndexAlgebra& algebra, const Program& program) {
    bool found = program.space.sizes.elements().isOpen() ||
                 std::ranges::any_of(program.values, [](const Value& value) { return value.parameter.size.isOpen(); });
    forEachIndex(program, [&](Index index) { found = found || algebra[index].isOpen; });
    return found;
}

Op joiningOp(Reduction reduction) {
    constexpr std::array ops = {Op::Add, Op::Mul, Op::Maximum, Op::Minimum}; // They are in the order of Reduction.
    return ops.at(static_cast<size_t>(reduction));
}

std::string mention(const Graph& graph, NodeId id) {
    const Node& node = graph[id];
    std::string_view name = opNameOf(node);
    if (node.kind == Kind::Reduce && node.reduction == Reduction::SumExp)
        name = "sum of exponentials";
    else if (node.kind == Kind::Reduce && node.reduction == Reduction::SquaredDeviations)
        name = "variance";
    if (const std::string_view value = scriptNameOf(graph, id); !value.empty())
        return node.line > 0 ? fmt::format("the {} at line {} ({})", name, node.line, value)
                             : fmt::format("the {} {}", name, value);
    return node.line > 0 ? fmt::format("the {} at line {}", name, node.line) : fmt::format("the {} t{}", name, id);
}

Refusal refuseTangled(const Graph& graph, NodeId id, std::string_view views) {
    return {fmt::format("So many {} lie in between that finding an element of {} would cost more than a copy.", views,
                        mention(graph, id)),
            {id}};
}

} // namespace fuselens
