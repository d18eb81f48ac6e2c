"""Ops that pick, order, join or pad the elements of stand-in tensors. They give only sizes and a dtype."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from fuselens.standin.arithmetic import computed, reduction
from fuselens.standin.attributes import DTYPES, promote_types
from fuselens.standin.conversions import copy_strides
from fuselens.standin.tensor import FUNCTIONS, Tensor, integers, modelled
from fuselens.standin.views import flatten, unsqueeze


class Ranked(NamedTuple):
    values: Tensor
    indices: Tensor


def _resized(name: str, x: Tensor, dim: int, length: int, *others: Tensor) -> Tensor:
    sizes = list(x.shape)
    sizes[dim] = length
    return computed(name, [x, *others], sizes, x.dtype)


def _with_indices(name: str, values: Tensor) -> Ranked:
    return Ranked(values, computed(name, [values], values.shape, DTYPES["int64"]))


def _extreme(name: str, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    if isinstance(dim, Tensor):
        return FUNCTIONS[f"{name}imum"](x, dim)
    return reduction(name, x) if dim is None else _with_indices(name, reduction(name, x, dim, keepdim))


@modelled("sort")
def sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Ranked:
    result = _with_indices("sort", computed("sort", [x], x.shape, x.dtype))
    result.values.strides = result.indices.strides = tuple(copy_strides(x, "preserve_format"))
    return result


@modelled("topk")
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Ranked:
    return _with_indices("topk", _resized("topk", x, dim, k))


@modelled("cat concat concatenate")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    result = _resized("cat", tensors[0], dim, sum(x.shape[dim] for x in tensors), *tensors)
    result.memory.dtypes = (reduce(promote_types, (x.dtype for x in tensors)),)
    return result


@modelled("stack")
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat([unsqueeze(x, dim) for x in tensors], dim)


@modelled("repeat tile")
def repeat(x: Tensor, *repeats: Any) -> Tensor:
    counts = integers(repeats)
    counts = [1] * (x.ndim - len(counts)) + counts
    sizes = [1] * (len(counts) - x.ndim) + list(x.shape)
    return computed("repeat", [x], [count * size for count, size in zip(counts, sizes, strict=True)], x.dtype)


@modelled("repeat_interleave")
def repeat_interleave(x: Tensor, repeats: int, dim: int | None = None) -> Tensor:
    if not isinstance(repeats, int):
        raise NotImplementedError
    x, dim = (flatten(x), 0) if dim is None else (x, dim)
    return _resized("repeat_interleave", x, dim, x.shape[dim] * repeats)


@modelled("pad")
def pad(x: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    sizes = list(x.shape)
    for position, width in enumerate(pad):
        sizes[-1 - position // 2] += width
    return computed("pad", [x], sizes, x.dtype)


@modelled("one_hot")
def one_hot(x: Tensor, num_classes: int) -> Tensor:
    if num_classes < 0:
        raise NotImplementedError
    return computed("one_hot", [x], [*x.shape, num_classes], x.dtype)


FUNCTIONS.update(
    max=partial(_extreme, "max"),
    min=partial(_extreme, "min"),
    argsort=lambda *args, **options: sort(*args, **options).indices,
    gather=lambda x, dim, index: computed("gather", [x, index], index.shape, x.dtype),
    index_select=lambda x, dim, index: _resized("index_select", x, dim, index.numel(), index),
    embedding=lambda x, weight: computed("embedding", [x, weight], [*x.shape, weight.shape[1]], weight.dtype),
)
