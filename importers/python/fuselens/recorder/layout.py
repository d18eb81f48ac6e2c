"""nvFuser's description of a layout: `stride_order` by logical axis, and `contiguity` in memory order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fuselens.errors import FuselensError
from fuselens.recipes import dense_strides


def memory_order(stride_order: Sequence[int] | None, rank: int) -> list[int]:
    """The axes, outermost first."""
    if not stride_order:
        return list(range(rank))
    if len(stride_order) != rank:
        raise FuselensError(f"stride_order has {len(stride_order)} entries for {rank} axes")
    return sorted(range(rank), key=lambda axis: -(stride_order[axis] % rank))


def compute_contiguity(sizes: Sequence[int], strides: Sequence[int]) -> list[bool | None]:
    flags: list[bool | None] = []
    dense_stride = 1
    for size, stride in zip(reversed(sizes), reversed(strides), strict=True):
        if size == 1 or stride == 0:
            flags.append(None)
        else:
            flags.append(stride == dense_stride)
            dense_stride = stride * size
    return flags[::-1]


def compute_tensor_descriptor(sizes: Sequence[int], strides: Sequence[int]) -> tuple[list[bool | None], list[int]]:
    """Gives `(contiguity, stride_order)`."""
    rank = len(sizes)
    if len(strides) != rank:
        raise FuselensError(f"there are {rank} sizes but {len(strides)} strides")
    # An axis of stride 0 lies nowhere in memory, and keeps its logical place.
    moving = iter(sorted((axis for axis in range(rank) if strides[axis] != 0), key=lambda axis: -strides[axis]))
    order = [axis if strides[axis] == 0 else next(moving) for axis in range(rank)]
    contiguity = compute_contiguity([sizes[axis] for axis in order], [strides[axis] for axis in order])
    return contiguity, [rank - 1 - order.index(axis) for axis in range(rank)]


def declared_strides(declaration: dict[str, Any], sizes: tuple[int, ...]) -> tuple[int, ...]:
    """Dense strides in the order that `define_tensor` gave, and 0 along its expanded axes."""
    order = memory_order(declaration.get("stride_order"), len(sizes))
    expanded = {
        axis for axis, flag in zip(order, declaration["contiguity"], strict=True) if flag is None and sizes[axis] != 1
    }
    strides = dense_strides(tuple(1 if axis in expanded else size for axis, size in enumerate(sizes)), order)
    return tuple(0 if axis in expanded else stride for axis, stride in enumerate(strides))
