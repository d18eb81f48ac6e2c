"""The forms of `define_tensor`, as the arguments of the one form that the engine knows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fuselens.errors import FuselensError
from fuselens.nvfuser.data_type import DataType
from fuselens.recorder.layout import compute_tensor_descriptor, memory_order

_OLDER_KEYWORDS = {"symbolic_sizes": "shape", "contiguous": "contiguity", "ndims": "rank"}


def tensor_declaration(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named = {_OLDER_KEYWORDS.get(keyword, keyword): value for keyword, value in kwargs.items()}
    second = args[1] if len(args) > 1 else None
    has_strides = isinstance(second, list | tuple) and any(type(item) is int for item in second)
    try:
        if "rank" in named or (args and isinstance(args[0], int)):
            return _from_rank(*args, **named)
        if has_strides or not named.keys().isdisjoint(("sizes", "strides", "static_sizes")):
            return _from_strides(*args, **named)
        if isinstance(second, DataType):
            return _from_shape(args[0], None, *args[1:], **named)
        return _from_shape(*args, **named)
    except TypeError as error:
        cause = str(error).split("() ", 1)[-1]
        raise FuselensError(f"define_tensor takes (shape, contiguity, …) or (sizes, strides, …): {cause}") from None


def _from_rank(rank: int, dtype: DataType = DataType.Float) -> dict[str, Any]:
    return _from_shape([-1] * rank, dtype=dtype)


def _from_strides(
    sizes: Sequence[int],
    strides: Sequence[int],
    dtype: DataType = DataType.Float,
    static_sizes: bool = False,
    is_cpu: bool = False,
) -> dict[str, Any]:
    contiguity, stride_order = compute_tensor_descriptor(sizes, strides)
    shape = [size if static_sizes or size == 1 else -1 for size in sizes]
    return _from_shape(shape, contiguity, dtype, is_cpu, stride_order)


def _from_shape(
    shape: Sequence[int],
    contiguity: Sequence[bool | None] | bool | None = None,
    dtype: DataType = DataType.Float,
    is_cpu: bool = False,
    stride_order: Sequence[int] | None = None,
) -> dict[str, Any]:
    is_broadcast = [shape[axis] == 1 for axis in memory_order(stride_order, len(shape))]
    if contiguity is None or isinstance(contiguity, bool):
        contiguity = [None if broadcast else bool(contiguity) for broadcast in is_broadcast]
    elif len(contiguity) == is_broadcast.count(False) < len(shape):
        # For a while, broadcast axes had no entry.
        flags = iter(contiguity)
        contiguity = [None if broadcast else next(flags) for broadcast in is_broadcast]
    declaration = {"shape": shape, "contiguity": contiguity, "dtype": dtype, "is_cpu": is_cpu}
    return {**declaration, "stride_order": stride_order} if stride_order else declaration
