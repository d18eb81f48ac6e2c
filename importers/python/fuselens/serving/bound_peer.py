"""A PyTorch peer bound to the runner's memory, which it views and never owns."""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Any

import torch

from fuselens.peers import make_peer
from fuselens.pytorch.tensors import DTYPES, type_name

# The address of a storage and its length, then a view's dtype, sizes, strides and offset. All count elements.
TensorAt = tuple[int, int, str, tuple[int, ...], tuple[int, ...], int]


def _storage(address: int, length: int, dtype: Any, on_gpu: bool) -> Any:
    size = length * dtype.itemsize
    if size == 0:
        return torch.empty(0, dtype=dtype, device="cuda:0" if on_gpu else "cpu")
    if not on_gpu:
        return torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=dtype)
    # The interface has no name for bfloat16 or fp8, so the memory comes in as bytes.
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "strides": None, "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda:0").view(dtype)


class BoundTensors:
    """A peer's inputs, and the outputs of its latest execution."""

    def __init__(self, inputs: list[TensorAt], on_gpu: bool) -> None:
        self._device = "cuda:0" if on_gpu else "cpu"
        self._outputs: list[Any] = []
        # Views of one storage must come from one tensor, or torch.compile would not see that they may overlap.
        storages: dict[tuple[int, int, str], Any] = {}
        self.inputs = []
        for address, length, name, sizes, strides, offset in inputs:
            if (address, length, name) not in storages:
                storages[address, length, name] = _storage(address, length, DTYPES[name], on_gpu)
            self.inputs.append(storages[address, length, name].as_strided(sizes, strides, offset))

    def outputs(self) -> list[tuple[int, str, tuple[int, ...], tuple[int, ...]]]:
        self._outputs = [tensor.resolve_conj().resolve_neg().to(self._device) for tensor in self._outputs]
        return [(x.data_ptr(), type_name(x), tuple(x.shape), x.stride()) for x in self._outputs]

    def close(self) -> None:
        """PyTorch would keep the memory that it used, which the engine needs for the next Case."""
        self.inputs, self._outputs = [], []
        if self._device != "cpu":
            torch.cuda.empty_cache()


class BoundPeer(BoundTensors):
    """The eager replay."""

    def __init__(self, description: str, inputs: list[TensorAt], on_gpu: bool) -> None:
        super().__init__(inputs, on_gpu)
        self._function = make_peer(description, False, self._device)
        # The first execution is the one that is checked and is never timed, so it may take the time to sort ties.
        self._next = make_peer(description, False, self._device, stable_ties=True)

    def execute(self) -> None:
        self._outputs = []  # This frees the previous outputs, so that the new ones can reuse their memory.
        self._outputs = self._next(*self.inputs)
        self._next = self._function

    def results(self) -> list[Any]:
        """Executes the replay as a user would write it, and returns its tensors."""
        return [tensor.to(self._device) for tensor in self._function(*self.inputs)]
