// The ways in which a node can be computed. One is chosen for each node before copies are added and the Graph is
// segmented, since it decides which layouts the node needs and whether it can share a kernel.
#pragma once

#include "engine/ir/graph.h"

#include <map>
#include <span>

namespace fuselens {

enum class Implementation {
    Fused,      ///< The node becomes scalar values of a generated kernel.
    RowProduct, ///< A product of narrow matrices is a stage of a generated kernel, with a thread for each column.
    RowScan,    ///< A scan along short rows is a stage of a generated kernel, with one vector for each thread.
    Library,    ///< cuBLASLt computes a matrix product.
    /// A generated kernel computes a product of 16-bit matrices, and the elementwise ops after it. Unless a what-if has
    /// chosen, the segmenter moves a product here from cuBLASLt wherever that is estimated to be faster.
    TensorCore,
    Attention, ///< One kernel computes both products of attention on the tensor cores, and all that lies between.
    Template,  ///< The kernels of resources/templates compute a scan, a sort or a scatter.
};

/// How a node's operands must lie in memory. An operand that lies otherwise is copied first.
enum class OperandLayout {
    Any,      ///< The kernel computes each address, so any view will do, and the operand need not be stored at all.
    Matrices, ///< The two matrices have strides that cuBLASLt takes, and the bias is dense.
    Rows,     ///< The rows of each matrix are contiguous, and start on multiples of 16 bytes.
    RowMajor, ///< Each operand is a view whose axes are in row-major order. It may have gaps and expanded axes.
};

struct ImplementationInfo {
    std::string_view name;
    OperandLayout operands;
    bool hasRowMajorResult;    ///< Otherwise the result follows the order of its operands.
    std::string_view whyAlone; ///< A clause that says why it shares no kernel. It is empty where the node can.
};

const ImplementationInfo& infoOf(Implementation implementation);

/// Whether the node is lowered into a generated kernel, which it may share with its neighbours.
inline bool isGenerated(Implementation implementation) {
    return infoOf(implementation).whyAlone.empty();
}

/// The implementations that can compute the node, the best first. There is always one.
std::span<const Implementation> candidatesFor(const Graph& graph, const Node& node);

/// Overrides the best implementation, by `Node::origin`. A choice holds for each node of that origin that has it among
/// its candidates.
using ImplementationChoices = std::map<int, Implementation>;

/// Gives the choice that holds for the node, if there is one.
std::optional<Implementation> choiceFor(const Graph& graph, const Node& node, const ImplementationChoices& choices);

/// A row product's matrices have at most this many columns.
constexpr int64_t widestRowProduct = 64;

} // namespace fuselens
