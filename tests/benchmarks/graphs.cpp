#include "tests/benchmarks/graphs.h"

namespace fuselens::benchmarks {
namespace {

const Shape smallMatrix = {256, 16};

/// Builds on matrices of one shape, in Float.
class Rows {
public:
    Rows(Graph& graph, Size rows, int64_t columns) : m_graph(graph), m_shape{rows, columns} {}

    NodeId matrixInput() { return m_graph.cast(m_graph.input(DType::BFloat16, m_shape), DType::Float); }
    /// An input along one axis, repeated along the other.
    NodeId vectorInput(int axis) {
        return m_graph.broadcast(m_graph.input(DType::Float, {m_shape.symbolic(axis)}), m_shape, {axis});
    }
    NodeId apply(Op op, NodeId a, NodeId b) { return m_graph.elementwise(op, {a, b}); }
    NodeId constant(double value) {
        return m_graph.constant(DType::Float, static_cast<double>(static_cast<float>(value)));
    }
    NodeId rowMean(NodeId x) { return apply(Op::Div, m_graph.reduce(Reduction::Sum, x, {1}), constant(m_shape[1])); }
    NodeId alongRows(NodeId x) { return m_graph.broadcast(x, m_shape, {0}); }

private:
    Graph& m_graph;
    Shape m_shape;
};

} // namespace

Graph layerChain(int ops) {
    Graph graph;
    const int64_t width = smallMatrix[1];
    NodeId x = graph.input(DType::Float, smallMatrix);
    while (graph.size() < ops) {
        const NodeId weight = graph.permute(graph.input(DType::Float, {width, width}), {1, 0});
        x = graph.elementwise(Op::Relu, {graph.matmul(x, weight, graph.input(DType::Float, {width}))});
    }
    graph.output(x);
    return graph;
}

Graph diamonds(int ops) {
    Graph graph;
    NodeId x = graph.input(DType::Float, smallMatrix);
    while (graph.size() < ops)
        x = graph.elementwise(Op::Add, {graph.elementwise(Op::Cos, {x}), graph.elementwise(Op::Sin, {x})});
    graph.output(x);
    return graph;
}

Graph fanOut(int ops) {
    Graph graph;
    const NodeId x = graph.elementwise(Op::Exp, {graph.input(DType::Float, smallMatrix)});
    while (graph.size() < ops)
        graph.output(graph.elementwise(Op::Mul, {x, graph.constant(DType::Float, static_cast<double>(graph.size()))}));
    return graph;
}

Graph manyInputs(int ops) {
    Graph graph;
    NodeId sum = graph.input(DType::Float, smallMatrix);
    while (graph.size() < ops)
        sum = graph.elementwise(Op::Add, {sum, graph.input(DType::Float, smallMatrix)});
    graph.output(sum);
    return graph;
}

Graph residualBlocks(int ops) {
    constexpr int64_t width = 128;
    Graph graph;
    Rows build(graph, smallMatrix[0], width);
    std::vector<NodeId> activations{build.matrixInput()};
    while (graph.size() + 2 * std::ssize(activations) < ops) {
        const NodeId x = activations.back();
        const NodeId scale = graph.elementwise(Op::Rsqrt, {build.rowMean(build.apply(Op::Mul, x, x))});
        const NodeId normal = build.apply(Op::Mul, x, build.alongRows(scale));
        activations.push_back(build.apply(Op::Add, x, graph.matmul(normal, graph.input(DType::Float, {width, width}))));
    }
    NodeId gradient = build.matrixInput();
    for (auto activation = activations.rbegin(); activation != activations.rend(); ++activation) {
        gradient = build.apply(Op::Mul, gradient, *activation);
        graph.output(graph.reduce(Reduction::Sum, gradient, {0}));
    }
    return graph;
}

Graph viewChain(int ops) {
    Graph graph;
    NodeId x = graph.input(DType::Float, smallMatrix);
    while (graph.size() < ops) {
        x = graph.permute(x, {1, 0});
        graph.output(graph.elementwise(Op::Neg, {x}));
    }
    return graph;
}

Graph growingTensor(int ops) {
    Graph graph;
    const NodeId row = graph.input(DType::Float, {1, smallMatrix[1]});
    const NodeId zero = graph.constant(DType::Float, 0.0);
    NodeId x = graph.input(DType::Float, smallMatrix);
    while (graph.size() < ops)
        x = graph.cat({graph.pad(x, zero, {1, 0}, {0, 0}), row}, 0);
    graph.output(x);
    return graph;
}

Graph shiftedUpdates(int ops) {
    Graph graph;
    graph.input(DType::Float, smallMatrix);
    while (graph.size() < ops) {
        graph.output(graph.elementwise(Op::Neg, {graph.input(DType::Float, smallMatrix)}));
        graph.outputs.back().overwrites = static_cast<int>(graph.inputs.size()) - 2;
    }
    return graph;
}

Graph layerNorm(Size rows, int64_t columns) {
    Graph graph;
    Rows build(graph, rows, columns);
    const NodeId x = build.matrixInput();
    const NodeId weight = build.vectorInput(1);
    const NodeId bias = build.vectorInput(1);
    const NodeId mean = build.rowMean(x);
    const NodeId centred = build.apply(Op::Sub, x, build.alongRows(mean));
    const NodeId variance = build.rowMean(build.apply(Op::Mul, centred, centred));
    const NodeId scale = graph.elementwise(Op::Rsqrt, {build.apply(Op::Add, variance, build.constant(1e-5))});
    const NodeId normal = build.apply(Op::Mul, centred, build.alongRows(scale));
    graph.output(graph.cast(build.apply(Op::Add, build.apply(Op::Mul, normal, weight), bias), DType::BFloat16));
    graph.output(mean);
    graph.output(scale);
    return graph;
}

Graph layerNormBackward(Size rows, int64_t columns) {
    Graph graph;
    Rows build(graph, rows, columns);
    const NodeId gradient = build.matrixInput();
    const NodeId x = build.matrixInput();
    const NodeId mean = build.vectorInput(0);
    const NodeId scale = build.vectorInput(0);
    const NodeId weighted = build.apply(Op::Mul, gradient, build.vectorInput(1));
    const NodeId normal = build.apply(Op::Mul, build.apply(Op::Sub, x, mean), scale);
    const NodeId centred = build.apply(Op::Sub, weighted, build.alongRows(build.rowMean(weighted)));
    const NodeId slope = build.alongRows(build.rowMean(build.apply(Op::Mul, weighted, normal)));
    const NodeId residual = build.apply(Op::Sub, centred, build.apply(Op::Mul, normal, slope));
    graph.output(graph.cast(build.apply(Op::Mul, residual, scale), DType::BFloat16));
    graph.output(graph.reduce(Reduction::Sum, build.apply(Op::Mul, gradient, normal), {0}));
    graph.output(graph.reduce(Reduction::Sum, gradient, {0}));
    return graph;
}

} // namespace fuselens::benchmarks
