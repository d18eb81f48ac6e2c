#include "engine/bind/expression.h"

#include "engine/ir/axes.h"
#include "engine/ir/identity.h"
#include "engine/ir/rounding.h"

#include <algorithm>

namespace fuselens {

Expr Expr::number(const Scalar& value) const {
    return constant(*graph, type(), value);
}

std::optional<double> Expr::constantValue() const {
    const Node& node = (*graph)[id];
    return node.kind == Kind::Constant ? std::optional(realOf(node.constant)) : std::nullopt;
}

Expr constant(Graph& graph, DType type, const Scalar& value) {
    return {&graph, graph.constant(type, convert(value, type))};
}

Expr sizeAs(Graph& graph, DType type, Size size) {
    return size.isOpen() ? cast({&graph, graph.number(size)}, type) : constant(graph, type, size.hint());
}

Expr coordinates(Graph& graph, const Shape& shape, int axis) {
    return broadcast({&graph, graph.iota(shape.symbolic(axis))}, shape, {axis});
}

Expr compute(Op op, Expr x) {
    return x.with(x.graph->elementwise(op, {x.id}));
}

Expr compute(Op op, Expr a, Expr b) {
    return a.with(a.graph->elementwise(op, {a.id, b.id}));
}

Expr compute(Op op, Expr a, double b) {
    return compute(op, a, a.number(b));
}

Expr where(Expr condition, Expr a, Expr b) {
    return a.with(a.graph->elementwise(Op::Where, {condition.id, a.id, b.id}));
}

Expr cast(Expr x, DType type) {
    return x.type() == type ? x : x.with(x.graph->cast(x.id, type));
}

Expr broadcast(Expr x, const Shape& shape, const Axes& landings) {
    return x.shape() == shape ? x : x.with(x.graph->broadcast(x.id, shape, landings));
}

Expr broadcastTo(Expr x, const Shape& shape) {
    Axes landings = identityAxes(shape.size());
    landings.erase(landings.begin(), landings.end() - x.rank());
    return broadcast(x, shape, landings);
}

Expr restore(Expr x, const Shape& shape, const Axes& reduced) {
    return broadcast(x, shape, otherAxes(reduced, std::ssize(shape)));
}

Expr reshape(Expr x, const Shape& shape) {
    return isSame(x.shape(), shape) ? x : x.with(x.graph->reshape(x.id, shape));
}

Expr permute(Expr x, const Axes& axes) {
    return std::ranges::is_sorted(axes) ? x : x.with(x.graph->permute(x.id, axes));
}

Expr transpose(Expr x) {
    Axes axes = identityAxes(x.rank());
    std::swap(axes[x.rank() - 2], axes[x.rank() - 1]);
    return permute(x, axes);
}

Expr slice(Expr x, const Shape& starts, const Shape& sizes) {
    return isSame(x.shape(), sizes) ? x : x.with(x.graph->slice(x.id, starts, sizes));
}

Expr narrow(Expr x, int axis, Size start, Size size) {
    Shape starts(x.rank(), 0);
    Shape sizes = x.shape();
    starts.set(axis, start);
    sizes.set(axis, size);
    return slice(x, starts, sizes);
}

Expr pad(Expr x, Expr fill, const Shape& before, const Shape& after) {
    Shape starts;
    Shape kept;
    Shape front;
    Shape back;
    Shape padded = x.shape();
    for (size_t axis = 0; axis < padded.size(); ++axis) {
        const Size ahead = before.symbolic(axis);
        const Size behind = after.symbolic(axis);
        front.push_back(ahead >= 0 ? ahead : Size(0));
        back.push_back(behind >= 0 ? behind : Size(0));
        starts.push_back(front.symbolicBack() - ahead);
        padded.set(axis, padded.symbolic(axis) + ahead + behind);
        kept.push_back(padded.symbolic(axis) - front.symbolicBack() - back.symbolicBack());
    }
    if (isEmpty(kept))
        return broadcastTo(fill, padded);
    x = slice(x, starts, kept);
    return isSame(kept, padded) ? x : x.with(x.graph->pad(x.id, fill.id, front, back));
}

Expr gather(Expr x, Expr positions, int axis) {
    return x.with(x.graph->gather(x.id, positions.id, axis));
}

Expr reduce(Reduction reduction, Expr x, const Axes& axes) {
    if (axes.empty())
        return reduction == Reduction::SquaredDeviations ? x - x : x;
    if (const Shape shape = x.shape(); isEmpty(shape))
        return broadcastTo(x.number(identityOf(reduction, x.type())), withoutAxes(shape, axes));
    if (x.type() == DType::Bool) {
        const bool any = reduction == Reduction::Sum || reduction == Reduction::Max;
        return cast(reduce(any ? Reduction::Max : Reduction::Min, cast(x, DType::Int32), axes), DType::Bool);
    }
    return x.with(x.graph->reduce(reduction, x.id, axes));
}

} // namespace fuselens
