"""ATen ops that view a tensor or move its elements. Inside a fusion these only change how indices are computed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from fuselens.fx.builder import Builder, Translator, axis_of
from fuselens.fx.open_sizes import OpenSize
from fuselens.recorder.recording import Value


def _same(builder: Builder, x: Value, *_: Any, **__: Any) -> Value:
    """Every translated value is cast to its node's type, and stored in its node's layout."""
    return x


def _reshape(builder: Builder, x: Value, *_: Any) -> Value:
    return builder.reshape(x, builder.result_sizes)


def _with_axis(sizes: Sequence[int], axis: int, *replacement: int) -> list[int]:
    return [*sizes[:axis], *replacement, *sizes[axis + 1 :]]


def _bounds(size: int, start: Any, end: Any) -> tuple[int, int]:
    """Wraps and clamps as Python's slices do, but leaves an open size open."""

    def within(bound: int) -> int:
        return max(bound + size, 0) if bound < 0 else min(size, bound)

    first = 0 if start is None else within(start)
    return first, max(size if end is None else within(end), first)


def _slice(builder: Builder, x: Value, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Value:
    axis, sizes = axis_of(x, dim), builder.sizes(x)
    start, count = _bounds(sizes[axis], start, end)[0], builder.result_sizes[axis]
    if step == 1 or count == 1:
        return builder.narrow(x, axis, start, count)
    # The engine's slices have no step. So the axis is cut into groups of `step` elements, and one of each is taken.
    span = count * step
    first = max(min(start, sizes[axis] - span), 0)
    x = builder.narrow(builder.pad(x, axis, 0, max(span - sizes[axis], 0)), axis, first, span)
    groups = builder.reshape(x, _with_axis(sizes, axis, count, step))
    return builder.reshape(builder.narrow(groups, axis + 1, start - first, 1), builder.result_sizes)


def _select(builder: Builder, x: Value, dim: int, index: int) -> Value:
    axis = axis_of(x, dim)
    position = index + builder.sizes(x)[axis] if index < 0 else index
    return builder.reshape(builder.narrow(x, axis, position, 1), builder.result_sizes)


def _split(builder: Builder, x: Value, lengths: list[int], dim: int = 0) -> list[Value]:
    pieces = zip(accumulate(lengths, initial=0), lengths, strict=False)
    return [builder.narrow(x, axis_of(x, dim), start, length) for start, length in pieces]


def _cat(builder: Builder, pieces: list[Value], dim: int = 0) -> Value:
    # PyTorch skips an empty piece of rank 1, whatever the rank of the others.
    filled = [builder.cast(piece, builder.result_type) for piece in pieces if math.prod(builder.sizes(piece)) > 0]
    return builder.record("cat", filled, axis_of(filled[0], dim)) if len(filled) > 1 else filled[0]


def _slice_scatter(
    builder: Builder, base: Value, source: Value, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Value:
    axis, sizes = axis_of(base, dim), builder.sizes(base)
    start, end = _bounds(sizes[axis], start, end)
    count = builder.sizes(source)[axis]
    if count == 0:
        return base
    source = builder.cast(source, base.type_name)
    if step == 1:
        before = builder.narrow(base, axis, 0, start)
        after = builder.narrow(base, axis, end, sizes[axis] - end)
        return _cat(builder, [before, source, after], axis)

    def spread(x: Value) -> Value:
        span = count * step
        spaced = builder.pad(builder.unsqueeze(x, axis + 1), axis + 1, 0, step - 1)
        joined = builder.reshape(spaced, _with_axis(builder.sizes(x), axis, span))
        return builder.pad(joined, axis, start, sizes[axis] - start - span)

    along_axis = _with_axis([1] * len(sizes), axis, count)
    is_replaced = builder.with_sizes(builder.record("full", along_axis, True, "Bool"), along_axis)
    return builder.record("where", spread(is_replaced), spread(source), base)


def _select_scatter(builder: Builder, base: Value, source: Value, dim: int, index: int) -> Value:
    axis, sizes = axis_of(base, dim), builder.sizes(base)
    is_replaced = builder.record("eq", builder.positions(sizes, axis), index % sizes[axis])
    return builder.record("where", is_replaced, builder.unsqueeze(builder.cast(source, base.type_name), axis), base)


def _pad(builder: Builder, x: Value, widths: list[int], value: Any = 0) -> Value:
    return builder.record(
        "pad",
        x,
        widths,
        builder.record("define_scalar", int(value) if isinstance(value, OpenSize) else value, x.type_name),
    )


def _repeat(builder: Builder, x: Value, repeats: list[int]) -> Value:
    sizes = [1] * (len(repeats) - len(builder.sizes(x))) + builder.sizes(x)
    spaced = builder.reshape(x, [entry for size in sizes for entry in (1, size)])
    copies = builder.expand(spaced, [entry for pair in zip(repeats, sizes, strict=True) for entry in pair])
    return builder.reshape(copies, builder.result_sizes)


# Their results lie in their operand's memory.
VIEWS: dict[str, Translator] = {
    "aten.alias.default": _same,
    "aten.detach.default": _same,
    "aten.view.default": _reshape,
    "aten.squeeze.default": _reshape,
    "aten.squeeze.dim": _reshape,
    "aten.squeeze.dims": _reshape,
    "aten.unsqueeze.default": lambda builder, x, dim: builder.unsqueeze(x, dim % len(builder.result_sizes)),
    "aten.expand.default": lambda builder, x, *_, **__: builder.expand(x, builder.result_sizes),
    "aten.permute.default": lambda builder, x, dims: builder.permute(x, [axis_of(x, dim) for dim in dims]),
    "aten.slice.Tensor": _slice,
    "aten.select.int": _select,
    "aten.split_with_sizes.default": _split,
}

COPIES: dict[str, Translator] = {
    "aten.clone.default": _same,
    "aten.lift_fresh_copy.default": _same,
    "aten._to_copy.default": _same,
    "prims.convert_element_type.default": _same,
    "aten.copy.default": lambda builder, _, source, *__: builder.expand(source, builder.result_sizes),
    "aten.cat.default": _cat,
    "aten.constant_pad_nd.default": _pad,
    "aten.repeat.default": _repeat,
    "aten.slice_scatter.default": _slice_scatter,
    "aten.select_scatter.default": _select_scatter,
}
