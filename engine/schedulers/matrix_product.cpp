#include "engine/schedulers/matrix_product.h"

namespace fuselens {
namespace {

MatrixOperand operandOf(const Context& context, NodeId id, bool isLeft) {
    const Shape& shape = context.graph[id].shape;
    const Layout& layout = context.layouts[id];
    const Shape strides = matrixStrides(shape, layout.viewStrides).value();
    const bool isRowMajor = strides[2] == 1 && strides[1] >= shape.back();
    const int64_t runs = shape[shape.size() - (isRowMajor ? 2 : 1)];
    const int64_t leading = strides[isRowMajor ? 1 : 2];
    return {.base = layout.base,
            .offset = layout.viewOffset,
            .lines = shape[shape.size() - (isLeft ? 2 : 1)],
            .isTransposed = isRowMajor != isLeft,
            // A single run is never stepped over.
            .leading = runs == 1 ? roundUp(leading, alignedRunElements) : leading,
            .batchStride = strides[0]};
}

} // namespace

bool MatrixProduct::hasTermVectors(const MatrixOperand& operand) const {
    return !operand.isTransposed && (operand.leading | operand.batchStride | depth) % termVectorElements == 0;
}

int64_t MatrixProduct::operandElements() const {
    return ((left.batchStride == 0 ? 1 : batches) * rows() + (right.batchStride == 0 ? 1 : batches) * columns()) *
           depth;
}

MatrixProduct matrixProductOf(const Context& context, NodeId product) {
    const Node& node = context.graph[product];
    MatrixProduct result{.node = product,
                         .depth = context.graph[node.operands[0]].shape.back(),
                         .left = operandOf(context, node.operands[0], true),
                         .right = operandOf(context, node.operands[1], false)};
    result.batches = elementCount(node.shape) / (result.rows() * result.columns());
    return result;
}

} // namespace fuselens
