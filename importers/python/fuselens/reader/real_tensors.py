"""Reading with real PyTorch: the script computes its inputs on the CPU, and their values go into the Case."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import torch
import torch.utils.benchmark
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fuselens.pytorch.tensors import DTYPES, describe_inputs, type_name
from fuselens.reader.real_gradients import Gradients, fit_gradients_to_devices, to_meta
from fuselens.reader.tensors import defer_result, note_computed
from fuselens.recipes import LITERAL, RANGE, UNIFORM, InputSet, ResultValues, StorageRecipe, random_storage
from fuselens.recorder.recording import Recording
from fuselens.standin.cuda_on_cpu import enter_for_good, map_cuda_to_cpu
from fuselens.standin.timers import BenchmarkTimer
from fuselens.standin.unknown import Unknown, ValueNeeded

# A Case travels as JSON and is stored with each run, so larger storages are described by their range.
_LARGEST_LITERAL_BYTES = 16 << 20
_READS_VALUES = frozenset(
    ["item", "tolist", "numpy", "nonzero", "__bool__", "__int__", "__float__", "__index__", "__array__"]
)
_GIVEN_GRADIENTS = ("gradient", "grad_tensors", "grad_outputs")


class _ValuelessResults(TorchFunctionMode):  # type: ignore[misc]
    """Results are meta tensors. Whatever is computed from one is too."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if not any(isinstance(leaf, torch.Tensor) and leaf.is_meta for leaf in tree_leaves((args, options))):
            return function(*args, **options)
        name = getattr(function, "__name__", "")
        if name in _READS_VALUES:
            raise ValueNeeded("a result", from_result=True)
        if name in ("cpu", "cuda"):
            return args[0]
        if name == "to":
            dtypes = [value for value in (*args, *options.values()) if isinstance(value, torch.dtype)]
            return args[0].to(dtypes[0]) if dtypes else args[0]
        if name in ("backward", "grad"):
            # The tensors to differentiate by must stay themselves.
            outputs = args[0]
            if all(output.is_meta for output in tree_leaves(outputs)):
                given = {key: options[key] for key in _GIVEN_GRADIENTS if key in options}
                options = {**options, **tree_map_only(torch.Tensor, to_meta, given)}
            return function(*args, **options)
        args, options = tree_map_only(torch.Tensor, to_meta, (args, options))
        return function(*args, **options)


class RealTensors:
    has_real_values = True

    def install(self, on_comparison: Callable[..., bool], on_seed: Callable[[Any], None]) -> None:
        map_cuda_to_cpu()
        enter_for_good(_ValuelessResults())
        fit_gradients_to_devices()
        torch.testing.assert_close = _unless_valueless(torch.testing.assert_close, on_comparison)
        torch.allclose = _unless_valueless(torch.allclose, on_comparison)
        torch.equal = _unless_valueless(torch.equal, on_comparison)
        torch.utils.benchmark.Timer = BenchmarkTimer
        torch.utils.benchmark.Compare = Unknown("torch.utils.benchmark.Compare")
        torch.compile = Unknown("torch.compile")
        set_seed = torch.manual_seed

        def manual_seed(seed: Any) -> Any:
            on_seed(seed)
            return set_seed(seed)

        torch.manual_seed = manual_seed

    def is_on_cpu(self, tensor: Any) -> bool:
        return False

    def version(self, inputs: list[Any]) -> object:
        with torch._C.DisableTorchFunction():
            # PyTorch does not count the writes to a tensor that was made in inference mode.
            return [object() if x.is_inference() else x._version for x in inputs if isinstance(x, torch.Tensor)]

    def describe(self, recording: Recording, inputs: list[Any]) -> InputSet:
        for value in inputs:
            if isinstance(value, Unknown):
                raise ValueNeeded(value._origin, value._from_result)
        resolved = [x.resolve_conj().resolve_neg() if isinstance(x, torch.Tensor) else x for x in inputs]
        described = describe_inputs(recording, resolved, _recipe)
        if Gradients.are_made_up:
            described.notes.append("Random values stand in for earlier gradients that came from a fusion's result.")
        return described

    def result(self, type_name: str, sizes: tuple[int, ...], strides: tuple[int, ...], values: ResultValues) -> Any:
        tensor = torch.empty_strided(sizes, strides, dtype=DTYPES[type_name], device="meta")
        tensor.untyped_storage().result = (type_name, values)
        return tensor


def _unless_valueless(compare: Callable[..., Any], on_comparison: Callable[..., bool]) -> Callable[..., Any]:
    def choose(*args: Any, **options: Any) -> Any:
        valueless = any(isinstance(x, Unknown) or getattr(x, "is_meta", False) for x in tree_leaves((args, options)))
        return (on_comparison if valueless or Gradients.are_made_up else compare)(*args, **options)

    return choose


def _recipe(described: InputSet, label: str, storage: Any) -> StorageRecipe:
    name, length = type_name(storage), storage.numel()
    if storage.is_meta:
        made_as, values = getattr(storage.untyped_storage(), "result", (None, None))
        if values is not None and made_as == name and storage._version == 0:
            defer_result(described, label, values, [name])
        else:
            note_computed(described, label, "a result", from_result=True)
        return random_storage(name, length)
    if storage.nbytes <= _LARGEST_LITERAL_BYTES:
        return StorageRecipe(LITERAL, name, length, data=ctypes.string_at(storage.data_ptr(), storage.nbytes))

    described.notes.append(f"Random values in the same range stand in for {label}, which is too large to keep.")
    if storage.is_floating_point() or storage.is_complex():
        values = torch.view_as_real(storage) if storage.is_complex() else storage.float()
        low, high = (float(end) for end in values.nan_to_num(0.0, 0.0, 0.0).aminmax())
        return (
            StorageRecipe(RANGE, name, length, low) if low == high else StorageRecipe(UNIFORM, name, length, low, high)
        )
    low, high = (int(end) for end in storage.long().aminmax())
    return StorageRecipe(UNIFORM, name, length, low, min(int(high) + 1, 2**63 - 1))
