"""Real tensors in the engine's terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fuselens.errors import FuselensError
from fuselens.recipes import InputRecipe, InputSet, StorageRecipe, random_storage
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
    """The recipes for these inputs. `recipe_of` is called once for each storage, with that as a flat tensor."""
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
