"""Pooling and upsampling as elementwise ops on views, so that they fuse. Their gradients need no atomics."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import torch
from torch._prims_common import suggest_memory_format

# Each element of the window is one more load and comparison in the kernel. PyTorch's loop is better for larger ones.
_MAX_WINDOW_ELEMENTS = 16


class _Axis(NamedTuple):
    """One of the two pooled axes. `dim` is its place in the tensor, once the axes are in their order in memory."""

    dim: int
    size: int
    window: int
    stride: int
    padding: int

    def pooled_size(self) -> int:
        return (self.size + 2 * self.padding - self.window) // self.stride + 1

    def positions(self, length: int, device: Any) -> Any:
        counted = torch.arange(length, dtype=torch.int32, device=device)
        return counted.view([length if dim == self.dim else 1 for dim in range(4)])

    def pad(self, x: Any, before: int, after: int, value: float) -> Any:
        return torch.ops.aten.constant_pad_nd(x, [0, 0] * (3 - self.dim) + [before, after], value)


def _pooled_axes(x: Any, *options: Any) -> tuple[_Axis, _Axis] | None:
    """The rows and the columns, or None for a pooling that is left to PyTorch."""
    *lists, ceil_mode = options
    window, stride, padding, dilation = ([*entry] * (2 // max(len(entry), 1)) for entry in lists)
    is_static = all(isinstance(number, int) for number in (*x.shape[-2:], *window, *stride, *padding))
    is_plain = x.ndim == 4 and x.is_floating_point() and dilation == [1, 1]
    if not (is_static and is_plain and math.prod(window) <= _MAX_WINDOW_ELEMENTS):
        return None
    first = 1 if _is_channels_last(x) else 2
    rows, columns = (_Axis(first + i, x.shape[2 + i], window[i], (stride or window)[i], padding[i]) for i in (0, 1))
    has_partial_windows = any((axis.size + 2 * axis.padding - axis.window) % axis.stride for axis in (rows, columns))
    return None if ceil_mode and has_partial_windows else (rows, columns)


def _is_channels_last(x: Any) -> bool:
    return bool(suggest_memory_format(x) == torch.channels_last)


def _in_memory_order(x: Any, rows: _Axis) -> Any:
    return x.permute(0, 2, 3, 1) if rows.dim == 1 else x


def _in_logical_order(x: Any, rows: _Axis) -> Any:
    return x.contiguous().permute(0, 3, 1, 2) if rows.dim == 1 else x.contiguous()


def _window_elements(x: Any, axes: tuple[_Axis, _Axis], padding: float) -> Iterator[tuple[int, int, Any]]:
    """For each row and column of the window, the element that every window has there."""
    rows, columns = axes
    padded = _in_memory_order(x, rows)
    for axis in axes:
        # The far end gets a little more than it needs, so that each strided slice is made of whole groups.
        end = axis.pooled_size() * axis.stride + axis.window - 1
        padded = axis.pad(padded, axis.padding, max(end - axis.size - axis.padding, 0), padding)
    for row, column in product(range(rows.window), range(columns.window)):
        element = padded
        for axis, start in ((rows, row), (columns, column)):
            end = start + axis.pooled_size() * axis.stride
            element = torch.ops.aten.slice(element, axis.dim, start, end, axis.stride)
        yield row, column, element


def max_pool2d_with_indices(
    x: Any,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Any:
    axes = _pooled_axes(x, window, stride, padding, dilation, ceil_mode)
    if axes is None:
        return NotImplemented
    rows, columns = axes
    top, left = (axis.positions(axis.pooled_size(), x.device) * axis.stride - axis.padding for axis in axes)
    corner = top * columns.size + left

    # As in PyTorch, the first of equal elements wins, a NaN beats everything, and padding is never chosen.
    best, position = None, top.clamp_min(0) * columns.size + left.clamp_min(0)
    for row, column, element in _window_elements(x, axes, -math.inf):
        if best is None:
            best, position = element, position.expand(element.shape)
        else:
            wins = (element > best) | element.isnan()
            best = torch.where(wins, element, best)
            position = torch.where(wins, corner + (row * columns.size + column), position)
    return _in_logical_order(best, rows), _in_logical_order(position.long(), rows)


def max_pool2d_with_indices_backward(gradient: Any, x: Any, *options_and_indices: Any) -> Any:
    """Each input element looks at the few windows that cover it, and sums the gradients of those that chose it."""
    *options, indices = options_and_indices
    axes = _pooled_axes(x, *options)
    if axes is None:
        return NotImplemented
    rows, columns = axes
    own_position = rows.positions(rows.size, x.device) * columns.size + columns.positions(columns.size, x.device)
    wide = torch.promote_types(gradient.dtype, torch.float32)
    chosen, gradient = _in_memory_order(indices.int(), rows), _in_memory_order(gradient, rows)

    total = None
    for steps_back in _covering_windows(axes):
        was_chosen = _at_input_elements(chosen, axes, steps_back) == own_position
        term = torch.where(was_chosen, _at_input_elements(gradient, axes, steps_back).to(wide), 0)
        total = term if total is None else total + term
    assert total is not None
    return _in_logical_order(total.to(x.dtype), rows)


def _covering_windows(axes: Sequence[_Axis]) -> Iterator[tuple[int, ...]]:
    """How many steps back along each axis the windows lie that may cover an input element."""
    return product(*(range(math.ceil(axis.window / axis.stride)) for axis in axes))


def _at_input_elements(pooled: Any, axes: Sequence[_Axis], steps_back: Sequence[int]) -> Any:
    """For each input element, the value of the last window that starts at or before it, or of one further back.

    It is 0 where there is no such window, which adds nothing to a gradient.
    """
    for axis, steps in zip(axes, steps_back, strict=True):
        sizes = list(pooled.shape)
        sizes.insert(axis.dim + 1, axis.stride)
        repeated = pooled.unsqueeze(axis.dim + 1).expand(sizes).flatten(axis.dim, axis.dim + 1)
        before = steps * axis.stride - axis.padding
        pooled = axis.pad(repeated, before, axis.size - before - repeated.shape[axis.dim], 0)
    return pooled


def avg_pool2d(
    x: Any,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    axes = _pooled_axes(x, window, stride, padding, (1,), ceil_mode)
    if axes is None:
        return NotImplemented
    wide = torch.promote_types(x.dtype, torch.float32)
    total = reduce(torch.add, (element.to(wide) for _, _, element in _window_elements(x, axes, 0)))
    return _in_logical_order((total / (divisor or _counts(axes, counts_padding, x.device))).to(x.dtype), axes[0])


def avg_pool2d_backward(gradient: Any, x: Any, *options: Any) -> Any:
    window, stride, padding, ceil_mode, counts_padding, divisor = options
    axes = _pooled_axes(x, window, stride, padding, (1,), ceil_mode)
    if axes is None:
        return NotImplemented
    wide = torch.promote_types(gradient.dtype, torch.float32)
    share = _in_memory_order(gradient, axes[0]).to(wide) / (divisor or _counts(axes, counts_padding, x.device))
    terms = []
    for steps_back in _covering_windows(axes):
        term = _at_input_elements(share, axes, steps_back)
        for axis, steps in zip(axes, steps_back, strict=True):
            if (steps + 1) * axis.stride > axis.window:
                place_in_window = (
                    axis.positions(axis.size, x.device) + axis.padding
                ) % axis.stride + steps * axis.stride
                term = torch.where(place_in_window < axis.window, term, 0)
        terms.append(term)
    return _in_logical_order(reduce(torch.add, terms).to(x.dtype), axes[0])


def _counts(axes: Sequence[_Axis], counts_padding: bool, device: Any) -> Any:
    """How many elements each window averages."""
    count: Any = 1
    for axis in axes:
        if counts_padding or axis.padding == 0:
            count = count * axis.window
        else:
            start = axis.positions(axis.pooled_size(), device) * axis.stride - axis.padding
            count = count * ((start + axis.window).clamp_max(axis.size) - start.clamp_min(0))
    return count


def _repeating_axes(x: Any, small: Any, large: Any, scales: Sequence[float | None]) -> tuple[_Axis, _Axis] | None:
    """Upsampling by whole factors is the reverse of pooling with windows that neither overlap nor leave gaps."""
    if not all(isinstance(size, int) for size in (*small, *large)) or not x.is_floating_point():
        return None
    factors = [after // before for before, after in zip(small, large, strict=True)]
    is_whole = all(before * factor == after for before, factor, after in zip(small, factors, large, strict=True))
    if not is_whole or any(scale not in (None, factor) for scale, factor in zip(scales, factors, strict=False)):
        return None
    first = 1 if _is_channels_last(x) else 2
    rows, columns = (_Axis(first + i, large[i], factors[i], factors[i], 0) for i in (0, 1))
    return rows, columns


def upsample_nearest2d(x: Any, sizes: Sequence[int], *scales: float | None) -> Any:
    axes = _repeating_axes(x, x.shape[2:], sizes, scales)
    if axes is None:
        return NotImplemented
    return _in_logical_order(_at_input_elements(_in_memory_order(x, axes[0]), axes, (0, 0)), axes[0])


def upsample_nearest2d_backward(gradient: Any, sizes: Any, input_sizes: Any, *scales: float | None) -> Any:
    axes = _repeating_axes(gradient, input_sizes[2:], sizes, scales)
    if axes is None:
        return NotImplemented
    rows, columns = axes
    groups = _in_memory_order(gradient, rows)
    for axis in (columns, rows):
        groups = groups.unflatten(axis.dim, (-1, axis.stride))
    return _in_logical_order(groups.sum((rows.dim + 1, columns.dim + 2)), rows)
