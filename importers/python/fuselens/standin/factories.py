"""The calls that make a stand-in tensor, or fill one in place."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from fuselens.recipes import LITERAL, NORMAL, RANGE, UNIFORM, Number, dense_strides, storage_span
from fuselens.standin.attributes import (
    BOOLEAN,
    DTYPES,
    FLOATING,
    Defaults,
    Device,
    DType,
    dtype_of_number,
    promote_types,
)
from fuselens.standin.conversions import clone, copy_strides, format_order, to
from fuselens.standin.storage import Storage
from fuselens.standin.tensor import FUNCTIONS, LARGEST_LITERAL, Tensor, integers, modelled
from fuselens.standin.views import index

# Gives the Storage of a dtype and a length.
Filling = Callable[[DType, int], Storage]


def _make(
    filling: Filling,
    sizes: Sequence[int],
    dtype: DType | None = None,
    device: Any = None,
    memory_format: str = "contiguous_format",
    strides: Sequence[int] | None = None,
    *,
    requires_grad: bool = False,
    layout: object = None,
    pin_memory: bool = False,
) -> Tensor:
    shape = tuple(integers([sizes]))
    if min(shape, default=0) < 0:
        raise RuntimeError(f"a tensor cannot have a negative size: {list(shape)}")
    strides = dense_strides(shape, format_order(memory_format, len(shape))) if strides is None else tuple(strides)
    storage = filling(dtype or Defaults.dtype, storage_span(shape, strides))
    return Tensor(storage, shape, Defaults.device if device is None else Device(device), strides)


def _normal(mean: float = 0.0, std: float = 1.0) -> Filling:
    def filling(dtype: DType, length: int) -> Storage:
        if dtype.kind >= FLOATING:
            return Storage(NORMAL, dtype, length, float(mean), float(std))
        # PyTorch refuses this, yet nvFuser's oldest repros were printed so.
        return Storage(UNIFORM, dtype, length, 0, 2 if dtype.kind == BOOLEAN else 10)

    return filling


def _uniform(low: float = 0.0, high: float = 1.0) -> Filling:
    if low > high:
        raise RuntimeError(f"a random range cannot run from {low} down to {high}")
    if low == high:
        return _constant(low)

    def filling(dtype: DType, length: int) -> Storage:
        if dtype.kind >= FLOATING:
            return Storage(UNIFORM, dtype, length, float(low), float(high))
        if dtype.kind == BOOLEAN:
            return Storage(UNIFORM, dtype, length, max(math.ceil(low), 0), min(math.ceil(high), 2))
        return Storage(UNIFORM, dtype, length, math.ceil(low), min(math.ceil(high), 2**63 - 1))

    return filling


def _whole_numbers(low: int, high: int) -> Filling:
    def filling(dtype: DType, length: int) -> Storage:
        storage = _uniform(low, high)(dtype if dtype.kind < FLOATING else DTYPES["int64"], length)
        storage.dtypes += (dtype,) if dtype.kind >= FLOATING else ()
        return storage

    return filling


def _constant(value: Number) -> Filling:
    return partial(Storage.constant, value.item() if isinstance(value, Tensor) else value)


def _sized(filling: Filling, *sizes: Any, size: Any = None, **options: Any) -> Tensor:
    return _make(filling, integers(sizes or [size]), **options)


def _like(filling: Filling, x: Tensor, memory_format: str = "preserve_format", **options: Any) -> Tensor:
    return _new(filling, x, x.shape, strides=copy_strides(x, memory_format), **options)


def _new(filling: Filling, x: Tensor, *sizes: Any, dtype: Any = None, device: Any = None, **options: Any) -> Tensor:
    return _sized(filling, *sizes, dtype=dtype or x.dtype, device=x.device if device is None else device, **options)


def _refill(filling: Filling, x: Tensor) -> Tensor:
    storage = filling(x.dtype, x.memory.length)
    if not x.covers_storage():
        raise NotImplementedError
    x.memory.become(storage)
    return x


# What `empty` holds is arbitrary, and random values exercise a kernel better than zeros.
for _name, _filling in {
    "randn": _normal(),
    "empty": _normal(),
    "rand": _uniform(),
    "zeros": _constant(0),
    "ones": _constant(1),
}.items():
    FUNCTIONS[_name] = partial(_sized, _filling)
    FUNCTIONS[f"{_name}_like"] = partial(_like, _filling)
    FUNCTIONS[f"new_{_name}"] = partial(_new, _filling)

FUNCTIONS.update(
    empty_strided=lambda size, stride, **options: _make(_normal(), size, strides=stride, **options),
    normal=lambda mean, std, size, **options: _make(_normal(mean, std), size, **options),
    full_like=lambda x, fill_value, **options: _like(_constant(fill_value), x, **options),
    new_full=lambda x, size, fill_value, **options: _new(_constant(fill_value), x, size, **options),
    scalar_tensor=lambda value, **options: _make(_constant(value), (), **options),
    normal_=lambda x, mean=0.0, std=1.0: _refill(_normal(mean, std), x),
    uniform_=lambda x, a=0.0, b=1.0: _refill(_uniform(a, b), x),
    random_=lambda x, low, high=None: _refill(_whole_numbers(*((0, low) if high is None else (low, high))), x),
    fill_=lambda x, value: _refill(_constant(value), x),
    zero_=partial(_refill, _constant(0)),
)


@modelled("full")
def full(size: Sequence[int], fill_value: Any, dtype: DType | None = None, **options: Any) -> Tensor:
    return _make(_constant(fill_value), size, dtype or dtype_of_number(fill_value), **options)


def _bounds(given: Sequence[Any], options: dict[str, Any]) -> Filling:
    bounds = [*given, *(options.pop(name) for name in ("low", "high") if name in options)]
    return _whole_numbers(*([0, *bounds] if len(bounds) == 1 else bounds))


@modelled("randint")
def randint(*args: Any, dtype: DType | None = None, **options: Any) -> Tensor:
    *bounds, size = (*args, options.pop("size")) if "size" in options else args
    return _make(_bounds(bounds, options), size, dtype or DTYPES["int64"], **options)


@modelled("randint_like")
def randint_like(x: Tensor, *bounds: Any, **options: Any) -> Tensor:
    return _like(_bounds(bounds, options), x, **options)


@modelled("make_tensor")
def make_tensor(
    *sizes: Any, dtype: DType, low: Any = None, high: Any = None, noncontiguous: bool = False, **options: Any
) -> Tensor:
    options.pop("exclude_zero", None)
    shape = tuple(integers(sizes or [options.pop("shape")]))
    lowest, highest = (-9, 9) if dtype.kind >= FLOATING else (0 if dtype.name.startswith("u") else -9, 10)
    filling = _uniform(lowest if low is None else low, highest if high is None else high)
    options["memory_format"] = options.get("memory_format") or "contiguous_format"
    if noncontiguous and math.prod(shape) > 1:
        return index(_make(filling, (*shape[:-1], 2 * shape[-1]), dtype, **options), (..., slice(1, None, 2)))
    return _make(filling, shape, dtype, **options)


def _range(first: Number, step: Number, length: int, dtype: DType, **options: Any) -> Tensor:
    def filling(dtype: DType, length: int) -> Storage:
        exact = isinstance(first, int) and isinstance(step, int) and dtype.kind < FLOATING
        storage = Storage(RANGE, dtype if exact or dtype.kind >= FLOATING else DTYPES["float64"], length, first, step)
        storage.dtypes += () if storage.dtypes == (dtype,) else (dtype,)
        return storage

    return _make(filling, [length], dtype, **options)


@modelled("arange")
def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: DType | None = None, **options: Any) -> Tensor:
    start, end = (0, start) if end is None else (start, end)
    dtype = dtype or reduce(promote_types, map(dtype_of_number, (start, end, step)))
    return _range(start, step, max(math.ceil((end - start) / step), 0), dtype, **options)


@modelled("linspace")
def linspace(start: Any, end: Any, steps: int, dtype: DType | None = None, **options: Any) -> Tensor:
    return _range(float(start), (end - start) / max(steps - 1, 1), steps, dtype or Defaults.dtype, **options)


@modelled("randperm")
def randperm(n: int, dtype: DType | None = None, **options: Any) -> Tensor:
    from random import Random

    if n > LARGEST_LITERAL:
        return _make(partial(Storage.computed, "torch.randperm"), [n], dtype or DTYPES["int64"], **options)
    return tensor(Random(n).sample(range(n), n), dtype or DTYPES["int64"], **options)


@modelled("tensor as_tensor asarray")
def tensor(data: Any, dtype: DType | None = None, device: Any = None, **options: Any) -> Tensor:
    if isinstance(data, Tensor):
        return clone(to(data, dtype, device))
    shape, values = [], [data]
    while values and isinstance(values[0], list | tuple | range):
        shape.append(len(values[0]))
        if any(len(row) != shape[-1] for row in values):
            raise ValueError(f"expected sequences of length {shape[-1]} at dimension {len(shape) - 1}")
        values = [item for row in values for item in row]
    inferred = reduce(promote_types, set(map(dtype_of_number, values)) or {Defaults.dtype})
    return _make(lambda dtype, _: Storage.literal(values, dtype), shape, dtype or inferred, device, **options)


@modelled("eye")
def eye(n: int, m: int | None = None, dtype: DType | None = None, **options: Any) -> Tensor:
    m = n if m is None else m
    if n * m > LARGEST_LITERAL:
        return _make(partial(Storage.computed, "torch.eye"), [n, m], dtype, **options)
    return tensor([[row == column for column in range(m)] for row in range(n)], dtype or Defaults.dtype, **options)


@modelled("copy_")
def copy_(x: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    if source.memory.is_ordered:
        raise NotImplementedError
    storage = clone(to(source, x.dtype)).memory
    storage.length = x.memory.length
    return _refill(lambda dtype, length: storage, x)


@modelled("frombuffer")
def frombuffer(buffer: bytes, *, dtype: DType) -> Tensor:
    storage = Storage(LITERAL, dtype, len(buffer) // dtype.itemsize)
    storage.data = bytes(buffer)
    return Tensor(storage, [storage.length], Device("cpu"))
