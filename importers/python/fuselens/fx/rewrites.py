"""Rewrites of a traced graph. For training they run on forward and backward together, before those are separated."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from fuselens.fx.aliasing import escapes, may_alias_operand, viewed_by
from fuselens.fx.nodes import Node, is_item, op_name, value_of
from fuselens.fx.translation import is_elementwise

aten = torch.ops.aten

_CASTS = ("aten._to_copy.default", "prims.convert_element_type.default")
# cuBLAS uses its fastest tensor-core kernels only if every matrix's rows start on a multiple of this many bytes.
_ROW_ALIGNMENT_BYTES = 16
# A product with a side shorter than this is bound by memory, and the copies that pad it would cost more than they gain.
_MIN_PADDED_SIDE = 384
# A ReLU's operand is searched this many ops deep for the normalisation that it comes from.
_MAX_OPS_AFTER_NORM = 10


def rewrite(graph: Any) -> None:
    for node in list(graph.nodes):
        rule = _RULES.get(op_name(node))
        if rule is not None and node.users:
            with graph.inserting_before(node):
                replacement = rule(node)
            if replacement is not None:
                node.replace_all_uses_with(replacement)
    # These checks held when the graph was traced, and each would force its tensor into memory.
    for check in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(check)
    graph.eliminate_dead_code()


def _insert(replaced: Node, op: Any, *args: Any, **kwargs: Any) -> Node:
    """Adds a node with the origin of the one that it helps to replace."""
    node = replaced.graph.call_function(op, args, kwargs)
    node.meta = {key: value for key, value in replaced.meta.items() if key != "tensor_meta"}
    with value_of(replaced).fake_mode:
        node.meta["val"] = op(*torch.fx.node.map_arg(args, value_of), **kwargs)
    return node


def _skip_copy(clone: Node) -> Node | None:
    """A copy into the same layout, such as that of a dropout that is turned off, would be a wasted kernel."""
    source = clone.args[0]
    base = viewed_by(source)
    producer = base.args[0] if is_item(base) else base
    if may_alias_operand(producer) or escapes(clone):
        return None
    old, new = value_of(source), value_of(clone)
    if old.layout != torch.strided or old.is_conj() or old.is_neg():
        return None
    return source if statically_known_true(sym_eq((*old.stride(), old.storage_offset()), (*new.stride(), 0))) else None


def _sum_of_one_hot_rows(total: Node) -> Node | None:
    """The gradient of log-softmax sums that of the loss, whose rows each hold one value. That sum needs no pass."""
    operand, *options = total.args
    casts = []
    while op_name(operand) in _CASTS and value_of(operand).is_floating_point():
        casts.append(value_of(operand).dtype)
        operand = operand.args[0]
    if op_name(operand) != "aten.where.self" or options not in ([[1], True], [[-1], True]) or total.kwargs:
        return None
    is_target, of_row, elsewhere = operand.args
    if op_name(is_target) != "aten.eq.Tensor" or not value_of(operand).is_floating_point():
        return None
    classes, target = is_target.args
    counts_from_zero = op_name(classes) == "prims.iota.default" and (
        classes.kwargs["start"],
        classes.kwargs["step"],
    ) == (0, 1)
    is_zero = op_name(elsewhere) == "aten.scalar_tensor.default" and elsewhere.args[0] == 0
    if not (counts_from_zero and is_zero and all(_is_column(node, total) for node in (target, of_row))):
        return None

    from_first = _insert(total, aten.ge.Scalar, target, 0)
    before_end = _insert(total, aten.lt.Scalar, target, classes.args[0])
    result = _insert(
        total, aten.where.self, _insert(total, aten.logical_and.default, from_first, before_end), of_row, elsewhere
    )
    for dtype in reversed(casts):
        result = _insert(total, aten._to_copy.default, result, dtype=dtype)
    return result


def _is_column(node: Any, total: Node) -> bool:
    shape = getattr(value_of(node), "shape", ()) if isinstance(node, torch.fx.Node) else ()
    return len(shape) == 2 and bool(statically_known_true(sym_eq(tuple(shape), tuple(value_of(total).shape))))


def _mask_from_before_relu(comparison: Node) -> Node | None:
    """A norm's backward reads the norm's input anyway, so it can recompute the ReLU's mask and spare a read."""
    result, bound = comparison.args
    while op_name(result) in ("aten.alias.default", "aten.detach.default"):
        result = result.args[0]
    if bound != 0 or op_name(result) != "aten.relu.default":
        return None
    level = [result.args[0]]
    for _ in range(_MAX_OPS_AFTER_NORM):
        if any(is_item(node) and op_name(node.args[0]) == "aten.var_mean.correction" for node in level):
            return _insert(comparison, aten.le.Scalar, result.args[0], 0)
        cheap = [node for node in level if is_elementwise(node) or op_name(node) in _CASTS]
        level = [
            operand for node in cheap for operand in node.all_input_nodes if op_name(operand) != "aten.relu.default"
        ]
    return None


def _align_product(product: Node) -> Node | None:
    """Pads a product with zeros along each side that is misaligned and contiguous in one of its three matrices."""
    *bias, left, right = product.args
    traced = value_of(product)
    on_tensor_cores = traced.dtype.itemsize == 2 or (traced.dtype == torch.float32 and _uses_tf32())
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
        bias = [_insert(product, aten.constant_pad_nd.default, bias[0], [0, more_columns])]
    matrices = _padded(product, left, more_rows, more_depth), _padded(product, right, more_depth, more_columns)
    result = _insert(product, product.target, *bias, *matrices, **product.kwargs)
    if more_rows:
        result = _insert(product, aten.slice.Tensor, result, 0, 0, rows)
    if more_columns:
        # The users expect dense rows. This copy costs nothing where fusions read it.
        result = _insert(product, aten.slice.Tensor, result, 1, 0, columns)
        result = _insert(product, aten.clone.default, result, memory_format=torch.contiguous_format)
    return result


def _uses_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def _is_column_major(matrix: Node) -> bool:
    return bool(statically_known_true(value_of(matrix).stride(0) == 1))


def _padded(product: Node, matrix: Node, more_rows: int, more_columns: int) -> Node:
    """A transposed matrix is padded before its transposition, so that both products of a backward share one copy."""
    if not (more_rows or more_columns):
        return matrix
    if not _is_column_major(matrix):
        return _insert(product, aten.constant_pad_nd.default, matrix, [0, more_columns, 0, more_rows])
    is_transposed = op_name(matrix) == "aten.permute.default" and list(matrix.args[1]) == [1, 0]
    stored = matrix.args[0] if is_transposed else _insert(product, aten.permute.default, matrix, [1, 0])
    padded = _insert(product, aten.constant_pad_nd.default, stored, [0, more_rows, 0, more_columns])
    return _insert(product, aten.permute.default, padded, [1, 0])


def _skip_double_transpose(outer: Node) -> Node | None:
    inner = outer.args[0]
    undoes = op_name(inner) == "aten.permute.default" and list(inner.args[1]) == list(outer.args[1]) == [1, 0]
    return inner.args[0] if undoes and not escapes(outer) else None


_RULES = {
    "aten.addmm.default": _align_product,
    "aten.clone.default": _skip_copy,
    "aten.le.Scalar": _mask_from_before_relu,
    "aten.mm.default": _align_product,
    "aten.permute.default": _skip_double_transpose,
    "aten.sum.dim_IntList": _sum_of_one_hot_rows,
}
