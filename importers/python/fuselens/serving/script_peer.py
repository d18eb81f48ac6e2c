"""`--against-script FILE[:FUNCTION]`: one call of a user's own script as a peer, and how it differs from the fusion."""

from __future__ import annotations

import os
import traceback
from typing import Any

import torch

from fuselens.errors import FuselensError, describe
from fuselens.pytorch.tensors import type_name
from fuselens.serving.bound_peer import BoundPeer
from fuselens.serving.top_level_calls import Call, TopLevelCalls, tensors_in
from fuselens.standin.cuda_on_cpu import map_cuda_to_cpu

# In units of the type's precision: a script may round after each op where the fusion does not, but an op that is
# missing or different moves the result by far more.
_ALLOWED_ROUNDINGS = 8
_LEAST_TOLERANCE = 1e-3


def _signature(tensors: list[Any]) -> str:
    return ", ".join(f"{type_name(tensor)}{list(tensor.shape)}" for tensor in tensors) or "no tensor"


def _agree(actual: Any, expected: Any) -> bool:
    if not (expected.is_floating_point() or expected.is_complex()):
        return bool(torch.equal(actual, expected))
    tolerance = max(_ALLOWED_ROUNDINGS * torch.finfo(expected.dtype).eps, _LEAST_TOLERANCE)
    wide = torch.complex128 if expected.is_complex() else torch.float64
    actual, expected = (tensor.detach().to(wide) for tensor in (actual, expected))
    finite = expected.isfinite()
    if not torch.equal(actual.isfinite(), finite):
        return False
    return bool(torch.where(finite, actual - expected, 0).norm() <= tolerance * torch.where(finite, expected, 0).norm())


class ScriptPeer:
    def __init__(self, spec: str, eager: BoundPeer, is_random: bool, on_gpu: bool) -> None:
        path, _, name = (spec, "", "") if os.path.exists(spec) or ":" not in spec else spec.rpartition(":")
        self._eager = eager
        self._title = os.path.basename(path)
        if not on_gpu:
            map_cuda_to_cpu()
        try:
            self._call = self._choose(path, name, on_gpu)
            called = getattr(self._call.function, "__name__", type(self._call.function).__name__)
            place = f"at line {self._call.line}" if self._call.line else "with the fusion's inputs"
            self.notes = [f"The script's figures are for the call of {called} {place} of {self._title}."]
            self.notes += self._differences(is_random)
        except FuselensError as error:
            raise FuselensError(f"{path}: {error.message}", error.kind) from None
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            raise FuselensError(f"{path}{f':{lines[-1]}' if lines else ''}: {describe(error)}") from None

    def _choose(self, path: str, name: str, on_gpu: bool) -> Call:
        calls = TopLevelCalls("cuda" if on_gpu else "cpu", name)
        calls.run(path)
        if calls.chosen is not None:
            return calls.chosen
        if not name:
            raise FuselensError("no call at its top level computes a tensor on the GPU; name one as FILE:FUNCTION")
        if not callable(calls.names.get(name)):
            raise FuselensError(f"it has no function {name}")
        return Call(calls.names[name], tuple(tensor.clone() for tensor in self._eager.inputs))

    def _differences(self, is_random: bool) -> list[str]:
        shares_values = not is_random and self._take_the_fusions_values()
        actual = tensors_in(self._call())
        expected = self._eager.results()
        warning = f"Warning: the outputs of {self._title} differ from the fusion's, so it does other work:"
        if _signature(actual) != _signature(expected):
            return [f"{warning} it gives {_signature(actual)}, and the fusion {_signature(expected)}."]
        if not shares_values:
            reason = "the fusion draws random numbers" if is_random else "its inputs are not the fusion's"
            return [f"The outputs of {self._title} have the fusion's shapes. Values were not compared: {reason}."]
        unequal = [str(i) for i, pair in enumerate(zip(actual, expected, strict=True)) if not _agree(*pair)]
        if unequal:
            return [f"{warning} on the same inputs, other values in output {', '.join(unequal)}."]
        return [f"The outputs of {self._title} agree with the fusion's on the same inputs."]

    def _take_the_fusions_values(self) -> bool:
        given = self._call.tensors()
        if _signature(given) != _signature(self._eager.inputs):
            return False
        try:
            with torch.no_grad():
                for tensor, source in zip(given, self._eager.inputs, strict=True):
                    tensor.copy_(source)
        except RuntimeError:
            return False  # An expanded tensor cannot be written.
        # One tensor given twice cannot hold two inputs' values.
        return all(torch.equal(tensor, source) for tensor, source in zip(given, self._eager.inputs, strict=True))

    def execute(self) -> None:
        self._call()

    def close(self) -> None:
        self._eager.close()
