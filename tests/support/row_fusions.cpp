#include "tests/support/row_fusions.h"

#include "engine/ir/axes.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

/// A node that does arithmetic by operators.
struct Tensor {
    Graph& graph;
    NodeId id;

    Tensor apply(Op op) const { return {graph, graph.elementwise(op, {id})}; }
    Tensor apply(Op op, Tensor other) const { return {graph, graph.elementwise(op, {id, other.id})}; }
    Tensor number(double value) const { return {graph, graph.constant(DType::Float, convert(value, DType::Float))}; }
    Tensor operator+(Tensor other) const { return apply(Op::Add, other); }
    Tensor operator-(Tensor other) const { return apply(Op::Sub, other); }
    Tensor operator*(Tensor other) const { return apply(Op::Mul, other); }
    Tensor reduce(Reduction reduction, const Axes& axes) const { return {graph, graph.reduce(reduction, id, axes)}; }
    Tensor sum(const Axes& axes) const { return reduce(Reduction::Sum, axes); }
    Tensor mean(const Axes& axes) const {
        const Tensor total = sum(axes);
        const Size count = countAlong(graph[id].shape, axes);
        return total.apply(Op::Div, count.isOpen() ? Tensor{graph, graph.cast(graph.number(count), DType::Float)}
                                                   : number(static_cast<double>(count.hint())));
    }
    /// Undoes a reduction of `whole` over `axes`.
    Tensor over(Tensor whole, const Axes& axes) const {
        Axes kept = identityAxes(graph[whole.id].shape.size());
        std::erase_if(kept, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
        return {graph, graph.broadcast(id, graph[whole.id].shape, kept)};
    }
};

const Axes alongRow = {1};
const Axes downColumn = {0};

void normForward(Tensor x, Tensor weight, const Tensor* bias, DType type) {
    Graph& graph = x.graph;
    const Tensor mean = x.mean(alongRow);
    const Tensor centred = bias ? x - mean.over(x, alongRow) : x;
    const Tensor scale = ((centred * centred).mean(alongRow) + x.number(1e-5)).apply(Op::Rsqrt);
    const Tensor scaled = centred * scale.over(x, alongRow) * weight.over(x, downColumn);
    graph.output(graph.cast((bias ? scaled + bias->over(x, downColumn) : scaled).id, type));
    graph.output(scale.id);
    if (bias)
        graph.output(mean.id);
}

void normBackward(Tensor x, Tensor gradient, Tensor weight, bool centres, DType type) {
    Graph& graph = x.graph;
    const auto perRow = [&] {
        return Tensor{graph, graph.input(DType::Float, {graph[x.id].shape.symbolic(0)})}.over(x, alongRow);
    };
    const Tensor scale = perRow();
    const Tensor normal = (centres ? x - perRow() : x) * scale;
    const Tensor weighted = gradient * weight.over(x, downColumn);
    const Tensor projected = weighted - normal * (weighted * normal).mean(alongRow).over(x, alongRow);
    graph.output(
        graph.cast(((centres ? projected - weighted.mean(alongRow).over(x, alongRow) : projected) * scale).id, type));
    graph.output(graph.cast((gradient * normal).sum(downColumn).id, type));
    if (centres)
        graph.output(graph.cast(gradient.sum(downColumn).id, type));
}

} // namespace

std::span<const std::string_view> rowFusionNames() {
    static constexpr std::array<std::string_view, 8> names = {
        "softmax",  "softmax_backward",  "layer_norm", "layer_norm_backward",
        "rms_norm", "rms_norm_backward", "row_sum",    "column_sum"};
    return names;
}

Graph linearChain(DType type, int64_t rows, const Shape& widths) {
    Graph graph;
    NodeId x = graph.input(type, {rows, widths[0]});
    for (size_t layer = 1; layer < widths.size(); ++layer) {
        const NodeId weights = graph.permute(graph.input(type, {widths[layer], widths[layer - 1]}), {1, 0});
        const NodeId product = graph.matmul(x, weights, graph.input(type, {widths[layer]}));
        const NodeId zero = graph.constant(type, 0.0);
        const NodeId mask = graph.elementwise(Op::Gt, {product, zero});
        graph.output(mask);
        graph.output(x = graph.elementwise(Op::Where, {mask, product, zero}));
    }
    return graph;
}

NodeId softmaxOf(Graph& graph, NodeId x, const Axes& axes) {
    const Tensor input{graph, x};
    const Tensor power = (input - input.reduce(Reduction::Max, axes).over(input, axes)).apply(Op::Exp);
    return (power * power.sum(axes).over(input, axes).apply(Op::Reciprocal)).id;
}

NodeId standardised(Graph& graph, NodeId x, const Axes& axes) {
    const Tensor input{graph, x};
    const Tensor centred = input - input.mean(axes).over(input, axes);
    return (centred * ((centred * centred).mean(axes) + input.number(1e-5)).apply(Op::Rsqrt).over(input, axes)).id;
}

Graph rowFusion(std::string_view name, DType type, Size rows, Size columns) {
    ensure(std::ranges::count(rowFusionNames(), name) == 1, "the name of a row fusion");
    Graph graph;
    const auto input = [&](const Shape& shape) {
        return Tensor{graph, graph.cast(graph.input(type, shape), DType::Float)};
    };
    const Tensor x = input({rows, columns});
    if (name == "softmax") {
        graph.output(graph.cast(softmaxOf(graph, x.id, alongRow), type));
    } else if (name.ends_with("_sum")) {
        graph.output(graph.cast(x.sum(name == "row_sum" ? alongRow : downColumn).id, type));
    } else if (name == "softmax_backward") {
        const Tensor gradient = input({rows, columns});
        graph.output(graph.cast((x * (gradient - (x * gradient).sum(alongRow).over(x, alongRow))).id, type));
    } else if (name.ends_with("_backward")) {
        const Tensor gradient = input({rows, columns});
        normBackward(x, gradient, input({columns}), name.starts_with("layer"), type);
    } else if (const Tensor weight = input({columns}); name == "layer_norm") {
        const Tensor bias = input({columns});
        normForward(x, weight, &bias, type);
    } else {
        normForward(x, weight, nullptr, type);
    }
    return graph;
}

} // namespace fuselens
