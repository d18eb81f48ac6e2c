// A fusion bound to concrete inputs: an append-only array of SSA nodes in topological order. Its sizes are
// constants, or else open sizes of at least 2; see engine/ir/size.h.
// Every conversion and every broadcast is a node of its own, and every node's value is rounded to its type.
#pragma once

#include "engine/ir/dtype.h"
#include "engine/ir/ops.h"
#include "engine/ir/shape.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fuselens {

using NodeId = int;
constexpr NodeId noNode = -1;

enum class Kind {
    Input,       ///< The tensor `inputs[slot]`.
    ScalarInput, ///< The host scalar `inputs[slot]` as Int or Double, rank 0. `axis` is 1 for an imaginary part.
    Constant,    ///< `constant`, rank 0.
    OpenSize,    ///< The open size `offsets[0]` as Int, rank 0.
    Iota,        ///< 0, 1, 2, … as Int, rank 1.
    Random,      ///< Random Float numbers in [0, 1); see Graph::random.
    Elementwise, ///< `op` on operands that have this node's shape, or rank 0.
    Broadcast,   ///< Operand axis i lands at `axes[i]`, ascending; an axis of size 1 may be repeated.
    Reshape,     ///< It keeps the elements' row-major order, whatever their strides.
    Permute,     ///< Axis i is the operand's `axes[i]`.
    Slice,       ///< Starts at `offsets`.
    Pad,         ///< Operand 0 starts at `offsets`, none negative; the rank-0 operand 1 fills the rest.
    Cat,         ///< The operands, joined along `axis`.
    Gather,      ///< Operand 0 with coordinate `axis` taken from operand 1, which must be in range; operand 1's shape.
    Reduce,      ///< `reduction` over `axes`, ascending, which are dropped. Narrow types accumulate in Float.
    Matmul,      ///< [batch…, m, k] × [batch…, k, n], plus an optional bias [n] and then an optional residual
                 ///< [batch…, m, n]. All have one floating type, and the result is rounded once.
    Scores,      ///< The dot products of two tensors' rows. This and the next two are explained in ir/attention.h.
    Attention,   ///< A function of Scores, perhaps through a softmax, times a matrix of values.
    LogSumExp,   ///< The logarithm of that softmax's denominator.
    Scan,        ///< The inclusive `reduction` along `axis`.
    Sort,        ///< The first or all Int positions that sort `axis`, stably, with NaN greatest; maybe `descending`.
    Scatter,     ///< Operand 0 with operand 2 written where operand 1 (of operand 2's shape, in range) points along
                 ///< `axis`. With `accumulate` repeats add up; without it the last one wins.
    Boundary,    ///< Its operand, which must pass through memory (`segment_set`), in the order of any `axes`.
};

enum class Reduction {
    Sum,
    Prod,
    Max,
    Min,
    SumExp,            ///< Σ exp(x − max x), in one pass over x. This and the rest take only Float and Double.
    SquaredDeviations, ///< Σ (x − mean x)², in one pass over x. It stays accurate however large the mean is.
    Mean,              ///< It is exact for equal terms. Its node may be Double over Float terms, to keep more digits.
};

/// A mean and a variance of the same terms come from one running state, which holds their moments.
constexpr bool isMoment(Reduction reduction) {
    return reduction == Reduction::SquaredDeviations || reduction == Reduction::Mean;
}

/// How an Attention node turns its first operand into weights. Where a whole row is −∞, a softmax gives NaN, and
/// `SoftmaxOrZeros` gives weights of 0 and a LogSumExp of 0.
enum class Weighing { AsGiven, Softmax, SoftmaxOrZeros };

struct Node {
    Kind kind = Kind::Constant;
    DType type = DType::Float;
    Shape shape;
    std::vector<NodeId> operands;
    Op op = Op::Set;
    Reduction reduction = Reduction::Sum;
    Weighing weighing = Weighing::AsGiven;
    DType weightType = DType::Float; ///< A Float matrix product may round its left operand to this type.
    Axes axes;
    Shape offsets;
    int axis = 0;
    int slot = 0;
    bool descending = false;
    bool accumulate = false;
    bool fusedIntoSum = false; ///< This product's only user is a sum, which may add it up without rounding it.
    bool allowsTf32 = false;   ///< This Float matrix product may round its operands to TF32.
    bool isForced = false;     ///< A what-if has asked for this boundary, and the script has not.
    Scalar constant;           ///< It is a bool, an int64_t or a double, and is already rounded to the node's type.
    int line = 0;              ///< The script's line.
    int origin = -1;           ///< The Definition's value that this node computes, or helps to.
    bool isResult = false;     ///< It is that value itself, as it was bound.

    bool is(Op wanted) const { return kind == Kind::Elementwise && op == wanted; }
    bool is(Reduction wanted) const { return kind == Kind::Reduce && reduction == wanted; }
};

/// One argument of `execute`. A complex tensor appears as a real one with a last axis of 2.
struct GraphInput {
    bool isTensor = true; ///< False for host scalars, CPU tensors of rank 0 among them.
    DType type = DType::Float;
    Shape sizes;
    Shape strides;
    int alignment = 16;  ///< A power of two, at most 16, that divides the first element's address.
    int storage = -1;    ///< Inputs whose memory may overlap share a number; −1 when it overlaps none.
    bool pinned = false; ///< A host scalar whose value shaped the Graph, which therefore serves no other value.
};

struct GraphOutput {
    NodeId node = noNode;
    DType declaredType = DType::Float; ///< The node's type, UInt64, or complex: then the node's last axis is (re, im).
    std::optional<Axes> order;         ///< The axes' order in memory, outermost first, where the script fixes it.
    int overwrites = -1;               ///< The input that receives this value, using that input's strides.
    bool returned = true;              ///< With `overwrites`, the returned tensor is that input.
    /// Numbers the script's tensor that this output is or views. Outputs with one number may share memory, but for −1.
    int viewedTensor = -1;
    bool isComputed = false; ///< That tensor is no input, so the output needs new memory even if it equals an input.
    Axes expandedAxes;       ///< The script expands these, so they may be returned with stride 0.
};

/// The builders infer shapes and `ensure` their preconditions: binding has already refused a script's mistakes.
class Graph {
public:
    std::vector<GraphInput> inputs;
    std::vector<GraphOutput> outputs;
    /// By `Node::origin`, the names that people know. It is null where the script gives none; see engine/ir/print.h.
    std::shared_ptr<const std::vector<std::string>> valueNames;

    const Node& operator[](NodeId id) const { return m_nodes[id]; }
    int size() const { return static_cast<int>(m_nodes.size()); }
    /// One execution advances the generator's offset by this much.
    int generatorDraws() const { return m_generatorDraws; }

    /// Nodes added from now on carry this line and origin.
    void setSource(int line, int origin);
    NodeId add(Node node);
    /// Gives a node to annotate. Its kind, type, shape and operands must stay as they are.
    Node& annotate(NodeId id) { return m_nodes[id]; }

    /// Appends to `inputs`. The node of a host scalar is Int for integers and Bool, else Double.
    NodeId input(GraphInput description);
    /// A new row-major input.
    NodeId input(DType type, const Shape& sizes);
    NodeId constant(DType type, Scalar value);
    /// A rank-0 Int, which is a constant unless the size is open.
    NodeId number(Size size);
    NodeId iota(Size length);
    /// Element i, counted row-major, is (word >> 8) / 2²⁴, the word being number i mod 4 of Philox4x32-10 with key
    /// `seed` and counter (i div 4, offset). The two are rank-0 Int operands; without them they are the generator's,
    /// and the node's `slot` is added to the offset.
    NodeId random(Shape shape, NodeId seed = noNode, NodeId offset = noNode);
    NodeId elementwise(Op op, std::vector<NodeId> operands);
    NodeId cast(NodeId x, DType type);
    NodeId broadcast(NodeId x, Shape shape, Axes landings);
    NodeId reshape(NodeId x, Shape shape);
    NodeId permute(NodeId x, Axes axes);
    NodeId slice(NodeId x, Shape starts, Shape sizes);
    NodeId pad(NodeId x, NodeId fill, Shape before, const Shape& after);
    NodeId cat(std::vector<NodeId> pieces, int axis);
    NodeId gather(NodeId x, NodeId positions, int axis);
    NodeId reduce(Reduction reduction, NodeId x, Axes axes);
    NodeId matmul(NodeId a, NodeId b, NodeId bias = noNode);
    NodeId scan(Reduction reduction, NodeId x, int axis);
    NodeId sort(NodeId x, int axis, bool descending);
    NodeId scatter(NodeId x, NodeId positions, NodeId values, int axis, bool accumulate);
    NodeId boundary(NodeId x);
    /// Returns the node as a plain result.
    void output(NodeId x);

private:
    friend Graph withValues(const Graph& graph, const std::function<int64_t(Size)>& valueOf);

    /// A node of `kind` with the type and shape of its first operand.
    Node like(Kind kind, std::vector<NodeId> operands) const;

    std::vector<Node> m_nodes;
    int m_generatorDraws = 0;
    int m_line = 0;
    int m_origin = -1;
};

using SizeEvaluation = std::function<int64_t(Size)>;

/// These replace each open size with its value. The Graph's nodes keep their ids.
Shape withValues(Shape sizes, const SizeEvaluation& valueOf);
Graph withValues(const Graph& graph, const SizeEvaluation& valueOf);

/// Whether the node's own shape or offsets have an open size.
inline bool isOpen(const Node& node) {
    return node.shape.isOpen() || node.offsets.isOpen();
}
bool isOpen(const Graph& graph);

} // namespace fuselens
