"""Real tensors in the engine's terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fuselens.errors import FuselensError
from fuselens.recipes import InputRecipe, InputSet, StorageRecipe, random_storage, storage_span
from fuselens.recorder.recording import Recording
from fuselens.recorder.type_names import TORCH_NAMES

DTYPES = {ours: getattr(torch, theirs) for ours, theirs in TORCH_NAMES.items() if hasattr(torch, theirs)}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def type_name(tensor: Any) -> str:
    if tensor.dtype not in _NAMES:
        raise FuselensError(f"an input is a tensor of {tensor.dtype}, which nvFuser has no DataType for")
    return _NAMES[tensor.dtype]


def whole_storage(tensor: Any) -> Any:
    return tensor.detach().as_strided((tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0)


def any_values(described: InputSet, label: str, storage: Any) -> StorageRecipe:
    return random_storage(type_name(storage), storage.numel())


def describe_inputs(
    recording: Recording, inputs: list[Any], recipe_of: Callable[[InputSet, str, Any], StorageRecipe] = any_values
) -> InputSet:
    """`recipe_of` is given each storage once, as a flat tensor."""
    described = InputSet()
    numbers: dict[tuple[int, Any], int] = {}
    for slot, value in enumerate(inputs):
        label = recording.input_label(slot)
        if not isinstance(value, torch.Tensor):
            described.add_scalar(value, label)
        elif value.ndim == 0 and recording.declaration(slot).get("is_cpu", True) and not value.is_meta:
            described.inputs.append(InputRecipe(value.item(), type_name(value)))
        else:
            key = (value.untyped_storage().data_ptr() or id(value), value.dtype)
            if key not in numbers:
                numbers[key] = len(described.storages)
                described.storages.append(recipe_of(described, label, whole_storage(value)))
            layout = (tuple(value.shape), value.stride(), value.storage_offset())
            described.inputs.append(InputRecipe(None, type_name(value), numbers[key], *layout))
    return described


def grow_short_buffers() -> None:
    """nvFuser once printed buffers too small for their `as_strided`. Such a buffer is repeated until it is enough."""
    as_strided = torch.Tensor.as_strided

    def growing(self: Any, size: Any, stride: Any, storage_offset: int | None = None) -> Any:
        try:
            return as_strided(self, size, stride, storage_offset)
        except RuntimeError as error:
            if "out of bounds for storage" not in str(error) or self.numel() == 0:
                raise
        offset = self.storage_offset() if storage_offset is None else storage_offset
        storage = whole_storage(self)
        repeats = -(-(offset + storage_span(tuple(size), tuple(stride))) // storage.numel())
        return as_strided(storage.repeat(repeats), size, stride, offset)

    torch.Tensor.as_strided = growing
