"""Rewrites of a traced graph. For training they run on forward and backward together, before those are separated."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils.checkpoint import CheckpointPolicy

from fuselens.fx.aliasing import escapes, may_alias_operand, viewed_by
from fuselens.fx.attention import ATTENTION
from fuselens.fx.nodes import Node, insert_node, is_item, op_name, value_of, writes_in_place
from fuselens.fx.padding import align_product
from fuselens.fx.translation import RANDOM, is_elementwise, translator_of

aten = torch.ops.aten

_CASTS = ("aten._to_copy.default", "prims.convert_element_type.default")
_MAY_DRAW = {*RANDOM, *ATTENTION}
# A ReLU's operand is searched this many ops deep for the normalisation that it comes from.
_MAX_OPS_AFTER_NORM = 12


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
    _merge_equal_nodes(graph)


def _merge_equal_nodes(graph: Any) -> None:
    """Each layer may build the same mask, and both products of a backward pad the same gradient."""
    first_of: dict[str, Node] = {}
    for node in list(graph.nodes):
        if writes_in_place(node):
            first_of.clear()
        elif is_item(node) or (translator_of(node) is not None and op_name(node) not in _MAY_DRAW):
            # As text, 1 differs from 1.0 and from True, and NaN equals itself.
            first = first_of.setdefault(repr((op_name(node), node.args, node.kwargs, node.meta.get("recompute"))), node)
            # Two results that the caller gets must not come to share their memory.
            if first is not node and not escapes(node):
                node.replace_all_uses_with(first)
                graph.erase_node(node)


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
    if not (counts_from_zero and is_zero and all(_has_shape_of(node, total) for node in (target, of_row))):
        return None

    from_first = insert_node(total, aten.ge.Scalar, target, 0)
    before_end = insert_node(total, aten.lt.Scalar, target, classes.args[0])
    result = insert_node(
        total, aten.where.self, insert_node(total, aten.logical_and.default, from_first, before_end), of_row, elsewhere
    )
    for dtype in reversed(casts):
        result = insert_node(total, aten._to_copy.default, result, dtype=dtype)
    return result


def _has_shape_of(node: Any, other: Node) -> bool:
    traced: Any = value_of(node) if isinstance(node, torch.fx.Node) else None
    shape = tuple(value_of(other).shape)
    has_rank = isinstance(traced, torch.Tensor) and traced.ndim == len(shape)
    return has_rank and bool(statically_known_true(sym_eq(tuple(traced.shape), shape)))


def _recompute_log_probabilities(difference: Node) -> None:
    """Has the backward of a loss start from the logits. PyTorch's partitioner would rather store a tensor as large."""
    shifted, logarithm = difference.args[:2]
    if not all(isinstance(operand, torch.fx.Node) for operand in (shifted, logarithm)):
        return
    if (op_name(shifted), op_name(logarithm)) != ("aten.sub.Tensor", "aten.log.default"):
        return
    copies = [difference]
    for node in copies:
        copies += [user for user in node.users if op_name(user) in (*_CASTS, "aten.alias.default")]
    is_in_a_loss = any(op_name(user) == "aten.gather.default" for node in copies for user in node.users)
    if is_in_a_loss and not any(map(escapes, copies)):
        for node in (shifted, *copies):
            node.meta.setdefault("recompute", CheckpointPolicy.PREFER_RECOMPUTE)


def _mask_from_before_relu(comparison: Node) -> Node | None:
    """A norm's backward reads the norm's input anyway, so it can recompute the ReLU's mask and spare a read."""
    result, bound = comparison.args
    while op_name(result) in ("aten.alias.default", "aten.detach.default"):
        result = result.args[0]
    if bound != 0 or op_name(result) != "aten.relu.default":
        return None
    level, leaves = {result.args[0]}, set()
    for _ in range(_MAX_OPS_AFTER_NORM):
        cheap = {
            node
            for node in level
            if op_name(node) in _CASTS or (is_elementwise(node) and node.target is not result.target)
        }
        leaves |= level - cheap
        level = {operand for node in cheap for operand in node.all_input_nodes}
    leaves |= level
    norms = {node.args[0] for node in leaves if is_item(node) and op_name(node.args[0]) == "aten.var_mean.correction"}
    # Any other large operand, such as a residual, would have to be read instead.
    large = [node for node in leaves if _has_shape_of(node, result)]
    return insert_node(comparison, aten.le.Scalar, result.args[0], 0) if 0 < len(large) <= len(norms) else None


def _as_view(strided: Node) -> Node | None:
    """Group norm's decomposition spells a reshape this way, which would cut it in two."""
    source, sizes, _, *offset = strided.args
    old, new = value_of(source), value_of(strided)
    if offset or strided.kwargs or not all(isinstance(number, int) for number in (*old.shape, *old.stride(), *sizes)):
        return None
    is_reshape = old.is_contiguous() and old.numel() == new.numel() and old.view(sizes).stride() == new.stride()
    return insert_node(strided, aten.view.default, source, sizes) if is_reshape else None


def _skip_double_transpose(outer: Node) -> Node | None:
    inner = outer.args[0]
    undoes = op_name(inner) == "aten.permute.default" and list(inner.args[1]) == list(outer.args[1]) == [1, 0]
    return inner.args[0] if undoes and not escapes(outer) else None


# A rule returns the node that replaces the given one, or None.
_RULES: dict[str, Callable[[Node], Node | None]] = {
    "aten.addmm.default": align_product,
    "aten.as_strided.default": _as_view,
    "aten.clone.default": _skip_copy,
    "aten.le.Scalar": _mask_from_before_relu,
    "aten.mm.default": align_product,
    "aten.permute.default": _skip_double_transpose,
    "aten.sub.Tensor": _recompute_log_probabilities,
    "aten.sum.dim_IntList": _sum_of_one_hot_rows,
}
