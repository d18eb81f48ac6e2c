"""The tensors that a script makes while it is read, and the recipes that they become."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from fuselens.errors import FuselensError
from fuselens.recipes import (
    LITERAL,
    NORMAL,
    UNIFORM,
    InputRecipe,
    InputSet,
    Number,
    ResultValues,
    StorageRecipe,
    storage_span,
)
from fuselens.recorder.layout import declared_strides
from fuselens.recorder.recording import Recording
from fuselens.recorder.type_names import TORCH_NAMES
from fuselens.standin.attributes import DTYPES, Device
from fuselens.standin.modules import install_torch
from fuselens.standin.storage import COMPUTED, Storage, as_kind
from fuselens.standin.tensor import Tensor
from fuselens.standin.unknown import Unknown, ValueNeeded


class Tensors(Protocol):
    # Whether each draw of random numbers is told from the last, rather than being the same recipe.
    has_real_values: bool

    def install(self, on_comparison: Callable[..., bool], on_seed: Callable[[Any], None]) -> None:
        """Makes `import torch` give these tensors. `allclose` and its kin call one hook, `manual_seed` the other."""

    def is_on_cpu(self, tensor: Any) -> bool: ...

    def describe(self, recording: Recording, inputs: list[Any]) -> InputSet: ...

    def version(self, inputs: list[Any]) -> object:
        """Changes whenever one of the inputs is written in place."""

    def result(self, type_name: str, sizes: tuple[int, ...], strides: tuple[int, ...], values: ResultValues) -> Any:
        """A tensor whose values the script cannot see; only another fusion can."""


class StandInTensors:
    has_real_values = False

    def install(self, on_comparison: Callable[..., bool], on_seed: Callable[[Any], None]) -> None:
        install_torch(on_comparison, on_seed)

    def is_on_cpu(self, tensor: Any) -> bool:
        return bool(tensor.is_cpu) and tensor.ndim == 0

    def version(self, inputs: list[Any]) -> object:
        return Storage.writes

    def describe(self, recording: Recording, inputs: list[Any]) -> InputSet:
        described = InputSet()
        numbers: dict[int, int] = {}
        for slot, value in enumerate(inputs):
            declaration, label = recording.declaration(slot), recording.input_label(slot)
            if isinstance(value, Unknown):
                _add_unknown(described, value, declaration, label)
            elif not isinstance(value, Tensor):
                described.add_scalar(value, label)
            elif value.dtype.engine_name is None:
                raise FuselensError(f"{label} is a tensor of {value.dtype}, which nvFuser has no DataType for")
            elif value.ndim == 0 and declaration.get("is_cpu", value.is_cpu):
                described.inputs.append(InputRecipe(_host_value(described, value, label), value.dtype.engine_name))
            else:
                if id(value.memory) not in numbers:
                    numbers[id(value.memory)] = len(described.storages)
                    _add_storage(described, value, label)
                storage, sizes = numbers[id(value.memory)], tuple(value.shape)
                described.inputs.append(
                    InputRecipe(None, value.dtype.engine_name, storage, sizes, value.strides, value.offset)
                )
        return described

    def result(self, type_name: str, sizes: tuple[int, ...], strides: tuple[int, ...], values: ResultValues) -> Tensor:
        dtype = DTYPES[TORCH_NAMES[type_name]]
        storage = Storage.computed("a result", dtype, storage_span(sizes, strides), from_result=True)
        storage.result_values = values
        return Tensor(storage, sizes, Device("cuda:0"), strides)


def note_computed(described: InputSet, label: str, origin: str, from_result: bool) -> None:
    source = "an earlier fusion's result" if from_result else f"{origin}, which the reader does not compute"
    described.notes.append(f"Random values stand in for {label}: it comes from {source}.")
    described.wants_torch |= not from_result


def defer_result(described: InputSet, label: str, values: ResultValues, type_names: list[str]) -> None:
    """Lets an earlier fusion's result replace the storage that is added next. It is cast through `type_names`."""
    number = len(described.storages)

    def replace() -> None:
        data = values()
        if data is None:
            return note_computed(described, label, "a result", from_result=True)
        length = described.storages[number].length
        described.storages[number] = StorageRecipe(LITERAL, type_names[0], length, 0, 0, data, tuple(type_names[1:]))

    described.deferred.append(replace)


def _add_storage(described: InputSet, tensor: Tensor, label: str) -> None:
    storage = tensor.memory
    if storage.result_values is not None:
        defer_result(described, label, storage.result_values, storage.type_names())
    elif storage.fill == COMPUTED:
        note_computed(described, label, storage.origin, storage.from_result)
    if storage.grown_from is not None:
        described.notes.append(
            f"The buffer of {label} was too small for its strides, and was grown from {storage.grown_from} to "
            f"{storage.length} elements."
        )
    if tensor.is_cpu:
        described.notes.append(f"The script makes {label} on the CPU; it is treated as a GPU tensor.")
    described.storages.append(storage.recipe())


def _add_unknown(described: InputSet, value: Unknown, declaration: dict[str, Any], label: str) -> None:
    sizes = tuple(declaration.get("shape", [-1]))
    if -1 in sizes or declaration["is_cpu"]:
        raise ValueNeeded(value._origin, value._from_result)
    note_computed(described, label, value._origin, value._from_result)
    described.add_random(declaration["dtype"], sizes, declared_strides(declaration, sizes))


def _host_value(described: InputSet, tensor: Tensor, label: str) -> Number:
    """A CPU scalar is part of a Case, so a random one is drawn here, and is always the same."""
    storage = tensor.memory
    value = storage.element(tensor.offset)
    if storage.fill == UNIFORM:
        value = storage.first + 0.75 * (storage.second - storage.first)
    elif storage.fill == NORMAL:
        value = storage.first + 0.75 * storage.second
    elif value is None:
        note_computed(described, label, storage.origin, storage.from_result)
        value = 1
    for dtype in storage.dtypes:
        value = as_kind(value, dtype)
    return value
