"""ATen's reductions. As in PyTorch's kernels, narrow types accumulate in float32 and are rounded once."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from fuselens.fx.builder import FLOATING_TYPES, Builder, Translator, Unsupported, axis_of
from fuselens.recorder.recording import Value


def _axes(x: Value, dims: int | list[int] | None) -> list[int]:
    """No axes at all mean every axis."""
    if not x.rank:
        raise Unsupported("A tensor of rank 0 has nothing to reduce.")
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(axis_of(x, dim) for dim in listed)


def _reduce(op: str, builder: Builder, x: Value, dims: Any = None, keepdim: bool = False, dtype: Any = None) -> Value:
    return builder.record(op, builder.widen(builder.cast(x, builder.result_type)), _axes(x, dims), keepdim)


def _mean(builder: Builder, x: Value, dims: Any = None, keepdim: bool = False, dtype: Any = None) -> Value:
    count = math.prod(builder.sizes(x)[axis] for axis in _axes(x, dims))
    return builder.record("div", _reduce("sum", builder, x, dims, keepdim), count)


def _any(builder: Builder, x: Value, dims: Any = None, keepdim: bool = False) -> Value:
    # Unlike the other reductions, this one takes an empty list of axes literally.
    return x if dims == [] else _reduce("max", builder, x, dims, keepdim)


def _variance(
    op: str, builder: Builder, x: Value, dims: Any = None, correction: Any = None, keepdim: bool = False
) -> Value | list[Value]:
    results = builder.record_all(op, builder.widen(x), _axes(x, dims), 1 if correction is None else correction, keepdim)
    return results if op == "var_mean" else results[0]


def _extreme_and_position(op: str, builder: Builder, x: Value, dim: int, keepdim: bool = False) -> list[Value]:
    """The position is that of the first extreme element, or of the first NaN."""
    (axis,), sizes = _axes(x, dim), builder.sizes(x)
    x = builder.widen(x)
    extreme = builder.record(op, x, [axis], True)
    is_extreme = builder.record("eq", x, extreme)
    if x.type_name in FLOATING_TYPES:
        is_extreme = builder.record("logical_or", is_extreme, builder.record("isnan", x))
    candidates = builder.record("where", is_extreme, builder.positions(sizes, axis), sizes[axis])
    return [builder.reshape(extreme, builder.result_sizes), builder.record("min", candidates, [axis], keepdim)]


def _position(op: str, builder: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    if dim is None:
        x, dim = builder.reshape(x, [math.prod(builder.sizes(x))]), 0
    return builder.reshape(_extreme_and_position(op, builder, x, dim, keepdim)[1], builder.result_sizes)


def _linear(builder: Builder, x: Value, weight: Value, bias: Value | None) -> Value:
    """PyTorch never traces this op. `capture/passes.py` writes it for the small products that should fuse."""
    product = builder.record("matmul", builder.widen(x), builder.permute(builder.widen(weight), [1, 0]))
    return product if bias is None else builder.record("add", product, builder.widen(bias))


REDUCTIONS: dict[str, Translator] = {
    "aten.linear.default": _linear,
    **dict.fromkeys(("aten.sum.default", "aten.sum.dim_IntList"), partial(_reduce, "sum")),
    **dict.fromkeys(("aten.prod.default", "aten.prod.dim_int"), partial(_reduce, "prod")),
    **dict.fromkeys(("aten.max.default", "aten.amax.default"), partial(_reduce, "max")),
    **dict.fromkeys(("aten.min.default", "aten.amin.default"), partial(_reduce, "min")),
    **dict.fromkeys(("aten.mean.default", "aten.mean.dim"), _mean),
    **dict.fromkeys(("aten.any.default", "aten.any.dim", "aten.any.dims"), _any),
    **{f"aten.{op}.correction": partial(_variance, op) for op in ("var", "var_mean")},
    **{f"aten.{op}.dim": partial(_extreme_and_position, op) for op in ("max", "min")},
    **{f"aten.arg{op}.default": partial(_position, op) for op in ("max", "min")},
}
