"""Elementwise ATen ops, with PyTorch's promotion.

As in eager, operands are converted to their common type, narrow types are computed in float32, and every result is
rounded to its own type. So values do not depend on where the graph is cut.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from fuselens.fx.builder import FLOATING_TYPES, Builder, Translator, Unsupported, compute_type
from fuselens.fx.nodes import TYPE_NAMES, is_host_scalar, value_of
from fuselens.recorder.recording import Value

_SAME_NAME = (
    "abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_not bitwise_or "
    "bitwise_right_shift bitwise_xor ceil cos cosh erf erfc erfinv exp exp2 expm1 floor fmod frac gcd lgamma log log10 "
    "log1p log2 maximum minimum mul neg pow reciprocal relu remainder rsqrt sigmoid sign silu sin sinh sqrt tan "
    "tanh trunc"
)
_PREDICATES = "eq ge gt isfinite isinf isnan isneginf isposinf le lt ne signbit"


def _traced_arguments(builder: Builder) -> tuple[Any, ...]:
    return tuple(torch.fx.node.map_arg(builder.node.args, value_of))


def _is_scalar(operand: Any) -> bool:
    return not isinstance(operand, Value) or operand.rank is None


def _operands(builder: Builder, *given: Any) -> list[Any]:
    """Converts the op's leading arguments to its result's type. Numbers from the host keep float32's precision."""
    wide = compute_type(builder.result_type)
    return [
        builder.cast(operand, wide if _is_scalar(operand) or is_host_scalar(traced) else builder.result_type)
        if isinstance(operand, Value)
        else operand
        for operand, traced in zip(given, _traced_arguments(builder), strict=False)
    ]


def _converted(builder: Builder, operand: Any, type_name: str) -> Any:
    """Unlike `_operands`, this also rounds a number to a narrow type."""
    if isinstance(operand, Value):
        return builder.cast(operand, type_name)
    return builder.record("define_scalar", operand, type_name)


def _plain(op: str, builder: Builder, *operands: Any) -> Value:
    return builder.record(op, *_operands(builder, *operands))


def _predicate(op: str, builder: Builder, *operands: Any) -> Value:
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    _, common = elementwise_dtypes(*_traced_arguments(builder), type_promotion_kind=kind)
    if common not in TYPE_NAMES:
        raise Unsupported(f"Fuselens does not fuse ops on {common}.")
    return builder.record(op, *(_converted(builder, operand, TYPE_NAMES[common]) for operand in operands))


def _logical(op: str, builder: Builder, *operands: Value) -> Value:
    return builder.record(op, *(builder.cast(operand, "Bool") for operand in operands))


def _add_or_subtract(op: str, builder: Builder, x: Any, y: Any, alpha: Any = 1) -> Value:
    x, y = _operands(builder, x, y)
    if isinstance(alpha, Value) or alpha != 1:
        y = builder.record("mul", y, _converted(builder, alpha, compute_type(builder.result_type)))
    return builder.record(op, x, y)


def _divide(builder: Builder, x: Any, y: Any, rounding_mode: str | None = None) -> Value:
    x, y = _operands(builder, x, y)
    if rounding_mode is None:
        return builder.record("div", x, y)
    if builder.result_type in FLOATING_TYPES:
        raise Unsupported("PyTorch rounds a floating quotient to an integer with corrections that Fuselens lacks.")
    if rounding_mode == "trunc":
        return builder.record("div", x, y)
    # The two remainders differ exactly where truncation has rounded a negative quotient up.
    was_rounded_up = builder.record("ne", builder.record("fmod", x, y), builder.record("remainder", x, y))
    return builder.record("sub", builder.record("div", x, y), builder.cast(was_rounded_up, builder.result_type))


def _round(builder: Builder, x: Value, decimals: int = 0) -> Value:
    if decimals:
        raise Unsupported("Fuselens rounds only to whole numbers.")
    return builder.record("round", x)


def _clamp(builder: Builder, x: Value, min: Any = None, max: Any = None) -> Value:
    x = builder.cast(x, builder.result_type)
    for op, bound in (("maximum", min), ("minimum", max)):
        if bound is not None:
            x = builder.record(op, x, _converted(builder, bound, builder.result_type))
    return x


def _where(builder: Builder, condition: Value, x: Value, y: Value) -> Value:
    return builder.record("where", condition, *(builder.cast(operand, builder.result_type) for operand in (x, y)))


# By the op's name without its overload. Any operand may be a number, also one that is known only at run time.
ELEMENTWISE: dict[str, Translator] = {
    **{f"aten.{op}": partial(_plain, op) for op in _SAME_NAME.split()},
    **{f"aten.{op}": partial(_predicate, op) for op in _PREDICATES.split()},
    **{f"aten.{op}": partial(_logical, op) for op in ("logical_and", "logical_or", "logical_not")},
    **{f"aten.{op}": partial(_add_or_subtract, op) for op in ("add", "sub")},
    "aten.logical_xor": partial(_logical, "ne"),
    "aten.sgn": partial(_plain, "sign"),
    "aten.div": _divide,
    "aten.floor_divide": partial(_divide, rounding_mode="floor"),
    "aten.round": _round,
    "aten.clamp": _clamp,
    "aten.clamp_min": _clamp,
    "aten.clamp_max": lambda builder, x, bound: _clamp(builder, x, None, bound),
    "aten.where": _where,
    "aten.scalar_tensor": lambda builder, value, **_: builder.record("full", [], value, builder.result_type),
    "aten.full": lambda builder, _, value, **__: builder.record(
        "full", builder.result_sizes, value, builder.result_type
    ),
}
