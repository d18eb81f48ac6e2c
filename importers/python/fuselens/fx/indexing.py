"""ATen ops that read at positions held in a tensor. The engine raises for a position that is out of range."""

from __future__ import annotations

import math
from typing import Any

from fuselens.fx.builder import Builder, Translator, Unsupported, axis_of
from fuselens.recorder.recording import Value


def _index_select(builder: Builder, x: Value, dim: int, index: Value) -> Value:
    return builder.record("index_select", x, index, axis_of(x, dim))


def _flip(builder: Builder, x: Value, dims: list[int]) -> Value:
    for axis in (axis_of(x, dim) for dim in dims if x.rank):
        size = builder.result_sizes[axis]
        x = builder.record("index_select", x, builder.record("iota", size, size - 1, -1), axis)
    return x


def _wrapped(builder: Builder, index: Value, size: int) -> Value:
    index = builder.cast(index, "Int")
    return builder.record("where", builder.record("lt", index, 0), builder.record("add", index, size), index)


def _flat_position(builder: Builder, indices: list[Value], sizes: list[int]) -> Value:
    """The position in the merged axes. It is -1 where any one index is out of range, so that the engine raises."""
    position = _wrapped(builder, indices[0], sizes[0])
    for index, size in zip(indices[1:], sizes[1:], strict=True):
        inner = _wrapped(builder, index, size)
        fits = builder.record("logical_and", builder.record("ge", inner, 0), builder.record("lt", inner, size))
        position = builder.record(
            "where", fits, builder.record("add", builder.record("mul", position, size), inner), -1
        )
    return position


def _index(builder: Builder, x: Value, optional_indices: list[Value | None]) -> Value:
    """NumPy's advanced indexing. The indexed axes are merged into one, in front unless they are neighbours."""
    indices = {axis: index for axis, index in enumerate(optional_indices) if index is not None}
    if not indices or any(index.type_name == "Bool" for index in indices.values()):
        raise Unsupported("The size of a selection by a mask depends on the mask's values.")
    sizes = builder.sizes(x)
    others = [axis for axis in range(len(sizes)) if axis not in indices]
    front = min(indices) if max(indices) - min(indices) + 1 == len(indices) else 0
    indexed_sizes = [sizes[axis] for axis in indices]
    merged_sizes = [sizes[axis] for axis in others]
    merged_sizes.insert(front, math.prod(indexed_sizes))
    merged = builder.reshape(builder.permute(x, [*others[:front], *indices, *others[front:]]), merged_sizes)

    positions = _flat_position(builder, list(indices.values()), indexed_sizes)
    positions = builder.record("reshape", positions, [-1])
    return builder.reshape(builder.record("index_select", merged, positions, front), builder.result_sizes)


def _gather(builder: Builder, x: Value, dim: int, index: Value, sparse_grad: Any = False) -> Value:
    return builder.record("gather", x, index, axis_of(x, dim))


INDEXING: dict[str, Translator] = {
    "aten.embedding.default": lambda builder, weight, index, *_: builder.record("embedding_fwd", index, weight),
    "aten.flip.default": _flip,
    "aten.gather.default": _gather,
    "aten.index.Tensor": _index,
    "aten.index_select.default": _index_select,
}
