// Graph nodes as values, so that a lowering reads like its formula. A step that would change nothing adds no node.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

struct Expr {
    Graph* graph = nullptr;
    NodeId id = noNode;

    explicit operator bool() const { return id != noNode; }
    DType type() const { return (*graph)[id].type; }
    Shape shape() const { return (*graph)[id].shape; }
    int rank() const { return static_cast<int>((*graph)[id].shape.size()); }
    /// Another node of the same Graph.
    Expr with(NodeId node) const { return {graph, node}; }
    /// A constant of this one's type.
    Expr number(const Scalar& value) const;
    /// The node's value, if it is a constant.
    std::optional<double> constantValue() const;
};

Expr constant(Graph& graph, DType type, const Scalar& value);
/// A rank-0 value of this type, which is a constant unless the size is open.
Expr sizeAs(Graph& graph, DType type, Size size);
/// 0, 1, 2, … as Int along one axis of `shape`.
Expr coordinates(Graph& graph, const Shape& shape, int axis);

Expr compute(Op op, Expr x);
Expr compute(Op op, Expr a, Expr b);
Expr compute(Op op, Expr a, double b);
Expr where(Expr condition, Expr a, Expr b);
Expr cast(Expr x, DType type);

// clang-format off
inline Expr operator-(Expr x) { return compute(Op::Neg, x); }
inline Expr operator+(Expr a, Expr b) { return compute(Op::Add, a, b); }
inline Expr operator-(Expr a, Expr b) { return compute(Op::Sub, a, b); }
inline Expr operator*(Expr a, Expr b) { return compute(Op::Mul, a, b); }
inline Expr operator/(Expr a, Expr b) { return compute(Op::Div, a, b); }
inline Expr operator&(Expr a, Expr b) { return compute(Op::BitwiseAnd, a, b); }
inline Expr operator|(Expr a, Expr b) { return compute(Op::BitwiseOr, a, b); }
inline Expr operator+(Expr a, double b) { return compute(Op::Add, a, b); }
inline Expr operator-(Expr a, double b) { return compute(Op::Sub, a, b); }
inline Expr operator*(Expr a, double b) { return compute(Op::Mul, a, b); }
inline Expr operator/(Expr a, double b) { return compute(Op::Div, a, b); }
inline Expr operator-(double a, Expr b) { return b.number(a) - b; }
// clang-format on

Expr broadcast(Expr x, const Shape& shape, const Axes& landings);
/// Broadcasts with the axes aligned at the right.
Expr broadcastTo(Expr x, const Shape& shape);
/// Broadcasts the result of a reduction over `reduced` back to `shape`.
Expr restore(Expr x, const Shape& shape, const Axes& reduced);
Expr reshape(Expr x, const Shape& shape);
Expr permute(Expr x, const Axes& axes);
/// Swaps the last two axes.
Expr transpose(Expr x);
Expr slice(Expr x, const Shape& starts, const Shape& sizes);
/// A slice along one axis.
Expr narrow(Expr x, int axis, Size start, Size size);
/// Negative widths crop.
Expr pad(Expr x, Expr fill, const Shape& before, const Shape& after);
Expr gather(Expr x, Expr positions, int axis);
/// The axes ascend. There may be none, and they may have size 0.
Expr reduce(Reduction reduction, Expr x, const Axes& axes);

} // namespace fuselens
