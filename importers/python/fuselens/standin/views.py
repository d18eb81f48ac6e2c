"""Views of a stand-in tensor, with the sizes, strides and offset that PyTorch gives them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from fuselens.recipes import NORMAL, UNIFORM, dense_strides, storage_span
from fuselens.standin.conversions import clone
from fuselens.standin.tensor import FUNCTIONS, Tensor, integers, modelled, wrap_axis


@modelled("as_strided")
def as_strided(x: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    view = x.viewed(integers([size]), integers([stride]), storage_offset)
    if len(view.shape) != len(view.strides) or min((*view.shape, *view.strides, view.offset)) < 0:
        raise RuntimeError(
            f"as_strided: sizes {list(size)} and strides {list(stride)} must be as many, and not negative"
        )
    end = view.offset + storage_span(view.shape, view.strides)
    if view.numel() and end > x.memory.length:
        if x.memory.fill not in (NORMAL, UNIFORM):
            raise RuntimeError(f"as_strided: the view needs {end} elements, but its storage has {x.memory.length}")
        # nvFuser once printed random buffers that were too small for strides with gaps.
        x.memory.grow(end)
    return view


def _resolved(x: Tensor, sizes: list[int]) -> list[int]:
    known = math.prod(size for size in sizes if size != -1)
    resolved = [x.numel() // known if size == -1 and known else size for size in sizes]
    if sizes.count(-1) > 1 or min(resolved, default=0) < 0 or math.prod(resolved) != x.numel():
        raise RuntimeError(f"shape '{sizes}' is invalid for input of size {x.numel()}")
    return resolved


def _reshaped_strides(x: Tensor, sizes: list[int]) -> Sequence[int] | None:
    """None when no view has that shape: a new axis would straddle two runs of evenly spaced elements."""
    if x.numel() <= 1:
        return dense_strides(tuple(sizes))
    runs: list[list[int]] = []  # Length and step, innermost first.
    for size, stride in zip(reversed(x.shape), reversed(x.strides), strict=True):
        if runs and (size == 1 or stride == runs[-1][0] * runs[-1][1]):
            runs[-1][0] *= size
        elif size != 1:
            runs.append([size, stride])
    strides = []
    left, step = runs.pop(0)
    for size in reversed(sizes):
        if left == 1 and size != 1:
            left, step = runs.pop(0)
        if left % size:
            return None
        strides.append(step)
        left, step = left // size, step * size
    return strides[::-1]


@modelled("reshape")
def reshape(x: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    resolved = _resolved(x, integers(sizes or [shape]))
    strides = _reshaped_strides(x, resolved)
    if strides is None:
        return clone(x, "contiguous_format").viewed(resolved, dense_strides(tuple(resolved)))
    return x.viewed(resolved, strides)


@modelled("view")
def view(x: Tensor, *sizes: Any) -> Tensor:
    result = reshape(x, *sizes)
    if result.memory is not x.memory:
        raise RuntimeError("view size is not compatible with input tensor's size and stride; use reshape")
    return result


@modelled("flatten ravel")
def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    start, end = wrap_axis(start_dim, x.ndim), wrap_axis(end_dim, x.ndim) + 1
    return reshape(x, [*x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:]])


@modelled("unflatten")
def unflatten(x: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    axis = wrap_axis(dim, x.ndim)
    return reshape(x, [*x.shape[:axis], *sizes, *x.shape[axis + 1 :]])


def _with_axes(x: Tensor, axes: Sequence[int]) -> Tensor:
    return x.viewed([x.shape[axis] for axis in axes], [x.strides[axis] for axis in axes])


@modelled("permute")
def permute(x: Tensor, *axes: Any, dims: Any = None) -> Tensor:
    order = [wrap_axis(axis, x.ndim) for axis in integers(axes or [dims])]
    if sorted(order) != list(range(x.ndim)):
        raise RuntimeError(f"permute: {order} is not an order of {x.ndim} dimensions")
    return _with_axes(x, order)


@modelled("transpose swapaxes swapdims")
def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    a, b = wrap_axis(dim0, x.ndim), wrap_axis(dim1, x.ndim)
    return _with_axes(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


@modelled("movedim moveaxis")
def movedim(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.ndim))
    order.insert(wrap_axis(destination, x.ndim), order.pop(source))
    return _with_axes(x, order)


@modelled("squeeze")
def squeeze(x: Tensor, dim: Any = None) -> Tensor:
    chosen = range(x.ndim) if dim is None else [wrap_axis(axis, x.ndim) for axis in integers([dim])]
    return _with_axes(x, [axis for axis in range(x.ndim) if x.shape[axis] != 1 or axis not in chosen])


@modelled("unsqueeze")
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    axis = wrap_axis(dim, x.ndim + 1)
    stride = x.shape[axis] * x.strides[axis] if axis < x.ndim else 1
    return x.viewed([*x.shape[:axis], 1, *x.shape[axis:]], [*x.strides[:axis], stride, *x.strides[axis:]])


@modelled("expand broadcast_to")
def expand(x: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    wanted = integers(sizes or [size])
    while x.ndim < len(wanted):
        x = unsqueeze(x, 0)
    if x.ndim > len(wanted) or any(new not in (-1, old) and old != 1 for new, old in zip(wanted, x.shape, strict=True)):
        raise RuntimeError(f"a tensor of size {list(x.shape)} cannot be expanded to {wanted}")
    wanted = [old if new == -1 else new for new, old in zip(wanted, x.shape, strict=True)]
    return x.viewed(wanted, [step * (new == old) for step, new, old in zip(x.strides, wanted, x.shape, strict=True)])


def _sliced(x: Tensor, axis: int, part: slice) -> Tensor:
    start, stop, step = part.indices(x.shape[axis])
    if step <= 0:
        raise ValueError("step must be greater than zero")
    sizes, strides = list(x.shape), list(x.strides)
    sizes[axis], strides[axis] = len(range(start, stop, step)), strides[axis] * step
    return x.viewed(sizes, strides, x.offset + start * x.strides[axis])


@modelled("narrow")
def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    start += x.shape[dim] if start < 0 else 0
    return _sliced(x, wrap_axis(dim, x.ndim), slice(start, start + length))


@modelled("select")
def select(x: Tensor, dim: int, index: int) -> Tensor:
    if not -x.shape[dim] <= index < x.shape[dim]:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {x.shape[dim]}")
    return squeeze(narrow(x, dim, index, 1), dim)


@modelled("unfold")
def unfold(x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    axis = wrap_axis(dimension, x.ndim)
    starts = _sliced(x, axis, slice(0, x.shape[axis] - size + 1, step))
    return x.viewed([*starts.shape, size], [*starts.strides, x.strides[axis]])


@modelled("split")
def split(x: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    sections = split_size_or_sections
    lengths = [sections] * -(-x.shape[dim] // sections) if isinstance(sections, int) else list(sections)
    return tuple(narrow(x, dim, sum(lengths[:i]), length) for i, length in enumerate(lengths))


@modelled("indexing")
def index(x: Tensor, key: Any) -> Tensor:
    parts = key if isinstance(key, tuple) else (key,)
    axis = 0
    for position, part in enumerate(parts):
        if part is Ellipsis:
            axis = x.ndim - sum(later is not None for later in parts[position + 1 :])
        elif part is None:
            x, axis = unsqueeze(x, axis), axis + 1
        elif isinstance(part, slice):
            x, axis = _sliced(x, axis, part), axis + 1
        elif type(part) is int:
            x = select(x, axis, part)
        else:
            raise NotImplementedError
    return x


FUNCTIONS.update(
    t=lambda x: _with_axes(x, range(x.ndim)[::-1]),
    T=lambda x: _with_axes(x, range(x.ndim)[::-1]),
    mT=lambda x: transpose(x, -1, -2),
    view_as=lambda x, other: view(x, other.shape),
    reshape_as=lambda x, other: reshape(x, other.shape),
    expand_as=lambda x, other: expand(x, other.shape),
    chunk=lambda x, chunks, dim=0: split(x, -(-x.shape[dim] // chunks), dim),
    unbind=lambda x, dim=0: tuple(select(x, dim, i) for i in range(x.shape[dim])),
)
