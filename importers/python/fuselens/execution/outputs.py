"""How a call's outputs are made from PyTorch's allocator. It is worked out once for each Plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from fuselens.pytorch.tensors import DTYPES
from fuselens.recipes import flatten

# The sizes, strides and offset that an output has in one call.
Layout = tuple[tuple[int, ...], tuple[int, ...], int]
Assembler = Callable[[Sequence[Any], list[Any], list[Layout]], list[Any]]


class Output(NamedTuple):
    """A complex output is stored as a real one with a last axis of 2, and UInt64 as Int. Absent indices are -1."""

    declared_type: str
    stored_type: str
    buffer: int
    # The buffer is allocated as this output, and its other outputs are views of this one.
    owns_buffer: bool
    viewed_input: int
    overwritten_input: int


def prepare_outputs(
    ordinal: int, buffer_types: Sequence[str], described: list[tuple[Any, ...]]
) -> tuple[list[Callable[..., Any]], Assembler | None]:
    """An allocator for each buffer, which takes its sizes and strides, and what makes the outputs if they differ."""
    device = torch.device("cpu") if ordinal < 0 else torch.device("cuda", ordinal)
    outputs = [Output(*fields) for fields in described]
    allocators: list[Callable[..., Any]] = [
        partial(torch.empty_strided, dtype=DTYPES[name], device=device) for name in buffer_types
    ]
    if len(outputs) == len(allocators) and all(x.owns_buffer and x.buffer == i for i, x in enumerate(outputs)):
        return allocators, None
    owned = {x.buffer for x in outputs if x.owns_buffer}

    def maker(x: Output) -> Callable[[Sequence[Any], list[Any], Layout], Any]:
        if x.buffer not in owned or x.declared_type != x.stored_type:
            return partial(_view, x, device)
        if x.owns_buffer:
            return lambda _, buffers, __: buffers[x.buffer]
        return lambda _, buffers, layout: buffers[x.buffer].as_strided(*layout)

    makers = [maker(output) for output in outputs]
    uses_inputs = any(output.viewed_input >= 0 for output in outputs)

    def assemble(inputs: Sequence[Any], buffers: list[Any], layouts: list[Layout]) -> list[Any]:
        arguments = flatten(inputs) if uses_inputs else inputs
        return [make(arguments, buffers, layout) for make, layout in zip(makers, layouts, strict=True)]

    return allocators, assemble


def _view(output: Output, device: Any, inputs: Sequence[Any], buffers: list[Any], layout: Layout) -> Any:
    if output.overwritten_input >= 0:
        return inputs[output.overwritten_input]
    sizes, strides, offset = layout
    stored, declared = DTYPES[output.stored_type], DTYPES[output.declared_type]
    if 0 in sizes:
        return torch.empty(sizes[: -1 if declared.is_complex else None], dtype=declared, device=device)
    base = inputs[output.viewed_input].detach() if output.viewed_input >= 0 else buffers[output.buffer]
    base = torch.view_as_real(base) if base.is_complex() else base.view(stored)
    tensor = torch.as_strided(base, sizes, strides, base.storage_offset() + offset)
    return torch.view_as_complex(tensor) if declared.is_complex else tensor.view(declared)
