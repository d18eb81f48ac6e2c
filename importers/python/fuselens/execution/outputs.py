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

    def is_all_of(self, buffer_size: int) -> bool:
        fills = storage_span(self.sizes, self.strides) * DTYPES[self.stored_type].itemsize >= buffer_size
        return fills and (self.offset, self.declared_type) == (0, self.stored_type)

    def sizes_at(self, described_batch: int, batch: int) -> tuple[int, ...]:
        if not described_batch or not self.sizes or self.sizes[0] % described_batch:
            return self.sizes
        return (self.sizes[0] // described_batch * batch, *self.sizes[1:])


def prepare_outputs(
    ordinal: int, buffer_sizes: Sequence[int], described: list[tuple[Any, ...]], open_batch: int
) -> tuple[list[Callable[..., Any]], Callable[[Sequence[Any], list[Any], int], list[Any]] | None]:
    """An allocator for each buffer, and what makes the outputs from the inputs and those buffers, if they differ.

    A buffer is allocated as the first output that spans it, and its other outputs are views of that one.
    Unless `open_batch` is 0, it is the batch size that is described, and the allocators take another.
    """
    device = torch.device("cpu") if ordinal < 0 else torch.device("cuda", ordinal)
    outputs = [Output(*fields) for fields in described]
    owners: dict[int, int] = {}
    for position, output in enumerate(outputs):
        if output.buffer >= 0 and output.is_all_of(buffer_sizes[output.buffer]):
            owners.setdefault(output.buffer, position)

    def allocator(buffer: int) -> Callable[..., Any]:
        if buffer not in owners:
            # It has whole 8-byte words, so that it can be viewed as any stored type.
            return partial(torch.empty, max(-(-buffer_sizes[buffer] // 8), 1), dtype=torch.int64, device=device)
        x = outputs[owners[buffer]]
        empty, dtype = torch.empty_strided, DTYPES[x.stored_type]
        if open_batch:
            return lambda batch: empty(x.sizes_at(open_batch, batch), x.strides, dtype=dtype, device=device)
        return partial(empty, x.sizes, x.strides, dtype=dtype, device=device)

    def maker(position: int, x: Output) -> Callable[[Sequence[Any], list[Any], int], Any]:
        if x.buffer not in owners or x.declared_type != x.stored_type:
            return lambda inputs, buffers, _: _view(x, inputs, buffers, device)
        if owners[x.buffer] == position:
            return lambda _, buffers, __: buffers[x.buffer]
        return lambda _, buffers, batch: buffers[x.buffer].as_strided(
            x.sizes_at(open_batch, batch), x.strides, x.offset
        )

    allocators = [allocator(buffer) for buffer in range(len(buffer_sizes))]
    if len(outputs) == len(buffer_sizes) and all(owners.get(i) == i for i in range(len(outputs))):
        return allocators, None
    makers = [maker(position, output) for position, output in enumerate(outputs)]
    uses_inputs = any(output.viewed_input >= 0 for output in outputs)

    def assemble(inputs: Sequence[Any], buffers: list[Any], batch: int) -> list[Any]:
        arguments = flatten(inputs) if uses_inputs else inputs
        return [make(arguments, buffers, batch) for make in makers]

    return allocators, assemble


def _view(output: Output, inputs: Sequence[Any], buffers: list[Any], device: Any) -> Any:
    if output.overwritten_input >= 0:
        return inputs[output.overwritten_input]
    stored, declared = DTYPES[output.stored_type], DTYPES[output.declared_type]
    if 0 in output.sizes:
        return torch.empty(output.sizes[: -1 if declared.is_complex else None], dtype=declared, device=device)
    base = inputs[output.viewed_input].detach() if output.viewed_input >= 0 else buffers[output.buffer]
    base = torch.view_as_real(base) if base.is_complex() else base.view(stored)
    tensor = torch.as_strided(base, output.sizes, output.strides, base.storage_offset() + output.offset)
    return torch.view_as_complex(tensor) if declared.is_complex else tensor.view(declared)
