"""Pads matrix products whose sizes are misaligned, such as those with a vocabulary of 50,257."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fuselens.fx.nodes import Node, insert_node, op_name, uses_tf32, value_of

aten = torch.ops.aten

# cuBLAS uses its fastest tensor-core kernels only if every matrix's rows start on a multiple of this many bytes.
_ROW_ALIGNMENT_BYTES = 16
# A product with a side shorter than this is bound by memory, and the copies that pad it would cost more than they gain.
_MIN_PADDED_SIDE = 384


def align_product(product: Node) -> Node | None:
    """Pads a product with zeros along each side that is misaligned and contiguous in one of its three matrices."""
    *bias, left, right = product.args
    traced = value_of(product)
    on_tensor_cores = traced.dtype.itemsize == 2 or (traced.dtype == torch.float32 and uses_tf32())
    (rows, depth), columns = value_of(left).shape, traced.shape[1]
    if not on_tensor_cores or any(isinstance(side, int) and side < _MIN_PADDED_SIDE for side in (rows, depth, columns)):
        return None
    if bias and (value_of(bias[0]).ndim != 1 or not statically_known_true(value_of(bias[0]).shape[0] == columns)):
        return None

    def shortfall(side: Any, is_contiguous: bool) -> int:
        alignment = _ROW_ALIGNMENT_BYTES // int(traced.dtype.itemsize)
        return -side % alignment if is_contiguous and isinstance(side, int) else 0

    more_rows = shortfall(rows, _is_column_major(left))
    more_depth = shortfall(depth, not _is_column_major(left) or _is_column_major(right))
    more_columns = shortfall(columns, True)
    if not (more_rows or more_depth or more_columns):
        return None
    if bias and more_columns:
        bias = [insert_node(product, aten.constant_pad_nd.default, bias[0], [0, more_columns])]
    matrices = _padded(product, left, more_rows, more_depth), _padded(product, right, more_depth, more_columns)
    result = insert_node(product, product.target, *bias, *matrices, **product.kwargs)
    if more_rows:
        result = insert_node(product, aten.slice.Tensor, result, 0, 0, rows)
    if more_columns:
        # The users expect dense rows. This copy costs nothing where fusions read it.
        result = insert_node(product, aten.slice.Tensor, result, 1, 0, columns)
        result = insert_node(product, aten.clone.default, result, memory_format=torch.contiguous_format)
    return result


def _is_column_major(matrix: Node) -> bool:
    return bool(statically_known_true(value_of(matrix).stride(0) == 1))


def _padded(product: Node, matrix: Node, more_rows: int, more_columns: int) -> Node:
    """A transposed matrix is padded before its transposition, so that both products of a backward share one copy."""
    if not (more_rows or more_columns):
        return matrix
    if not _is_column_major(matrix):
        return insert_node(product, aten.constant_pad_nd.default, matrix, [0, more_columns, 0, more_rows])
    is_transposed = op_name(matrix) == "aten.permute.default" and list(matrix.args[1]) == [1, 0]
    stored = matrix.args[0] if is_transposed else insert_node(product, aten.permute.default, matrix, [1, 0])
    padded = insert_node(product, aten.constant_pad_nd.default, stored, [0, more_rows, 0, more_columns])
    return insert_node(product, aten.permute.default, padded, [1, 0])
