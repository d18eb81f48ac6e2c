"""How a call's outputs are made from PyTorch's allocator. It is worked out once for each Plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from fuselens.pytorch.tensors import DTYPES
from fuselens.recipes import flatten, storage_span


class Output(NamedTuple):
    """A complex output is stored as a real one with a last axis of 2, and UInt64 as Int. Absent indices are -1."""

    declared_type: str
    stored_type: str
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    buffer: int
    viewed_input: int
    overwritten_input: int

    def is_all_of(self, buffer: int, size: int) -> bool:
        fills = storage_span(self.sizes, self.strides) * DTYPES[self.stored_type].itemsize >= size
        return fills and (self.buffer, self.offset, self.declared_type) == (buffer, 0, self.stored_type)


def prepare_outputs(
    ordinal: int, buffer_sizes: Sequence[int], described: list[tuple[Any, ...]], open_batch: int
) -> tuple[list[Callable[..., Any]], Callable[[Sequence[Any], list[Any]], list[Any]] | None]:
    """An allocator for each buffer, and what makes the outputs from the inputs and those buffers, if they differ.

    Unless `open_batch` is 0, it is the batch size that is described, and the allocators take another.
    """
    device = torch.device("cpu") if ordinal < 0 else torch.device("cuda", ordinal)
    outputs = [Output(*fields) for fields in described]
    if open_batch:
        return [_batch_allocator(output, open_batch, device) for output in outputs], None
    if len(outputs) == len(buffer_sizes) and all(x.is_all_of(i, buffer_sizes[i]) for i, x in enumerate(outputs)):
        return [
            partial(torch.empty_strided, x.sizes, x.strides, dtype=DTYPES[x.stored_type], device=device)
            for x in outputs
        ], None

    # In whole 8-byte words, so that a buffer can be viewed as any stored type.
    allocators: list[Callable[..., Any]] = [
        partial(torch.empty, max(-(-size // 8), 1), dtype=torch.int64, device=device) for size in buffer_sizes
    ]

    def assemble(inputs: Sequence[Any], buffers: list[Any]) -> list[Any]:
        arguments = flatten(inputs)
        return [_view(output, arguments, buffers, device) for output in outputs]

    return allocators, assemble


def _batch_allocator(output: Output, described_batch: int, device: Any) -> Callable[[int], Any]:
    empty, dtype, sizes, strides = torch.empty_strided, DTYPES[output.stored_type], output.sizes, output.strides
    if not sizes or sizes[0] % described_batch:
        return lambda _: empty(sizes, strides, dtype=dtype, device=device)
    rows, rest = sizes[0] // described_batch, tuple(sizes[1:])
    return lambda batch: empty((batch * rows, *rest), strides, dtype=dtype, device=device)


def _view(output: Output, inputs: list[Any], buffers: list[Any], device: Any) -> Any:
    if output.overwritten_input >= 0:
        return inputs[output.overwritten_input]
    stored, declared = DTYPES[output.stored_type], DTYPES[output.declared_type]
    if 0 in output.sizes:
        return torch.empty(output.sizes[: -1 if declared.is_complex else None], dtype=declared, device=device)
    base = inputs[output.viewed_input].detach() if output.viewed_input >= 0 else buffers[output.buffer]
    base = torch.view_as_real(base) if base.is_complex() else base.view(stored)
    tensor = torch.as_strided(base, output.sizes, output.strides, base.storage_offset() + output.offset)
    return torch.view_as_complex(tensor) if declared.is_complex else tensor.view(declared)
