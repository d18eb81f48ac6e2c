"""What the extension module asks of PyTorch; see importers/binding/execution/torch_bridge.h."""

from __future__ import annotations

import threading
from typing import Any

import torch

from fuselens.errors import FuselensError
from fuselens.execution.outputs import prepare_outputs
from fuselens.pytorch.tensors import type_name

HOST_DEVICE, OTHER_DEVICE = -1, -2
# `torch.randint` advances the generator's offset by this much for one integer.
_OFFSET_OF_ONE_DRAW = 4


class Hooks:
    tensor_type = torch.Tensor
    prepare_outputs = staticmethod(prepare_outputs)

    def __init__(self) -> None:
        self.exchange_api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        # The private function is the one that torch.compile's own launchers call; the public one takes microseconds.
        self.current_stream = getattr(
            torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream
        )
        # These are what `torch.cuda.caching_allocator_alloc` and its twin wrap. A PyTorch without CUDA lacks them.
        self.allocate = getattr(torch._C, "_cuda_cudaCachingAllocator_raw_alloc", None)
        self.free = getattr(torch._C, "_cuda_cudaCachingAllocator_raw_delete", None)
        self._generator_lock = threading.Lock()

    def current_device(self) -> int:
        torch.cuda.init()
        return int(torch.cuda.current_device())

    def layout_of(self, tensor: Any) -> tuple[int, int, str, tuple[int, ...], tuple[int, ...]]:
        if tensor.is_conj():
            raise FuselensError("an input is a lazily conjugated tensor: pass its resolve_conj() instead")
        device = tensor.device.index if tensor.is_cuda else HOST_DEVICE if tensor.is_cpu else OTHER_DEVICE
        return tensor.data_ptr(), device, type_name(tensor), tuple(tensor.shape), tensor.stride()

    def draw(self, device: int) -> Any:
        """Draws one integer: as a tensor, or on a GPU outside a capture as the seed and offset that would give it."""
        if device == HOST_DEVICE:
            return torch.randint(2**62, (1,), device="cpu")
        if torch.cuda.is_current_stream_capturing():
            return torch.randint(2**62, (1,), device=torch.device("cuda", device))
        generator = torch.cuda.default_generators[device]
        with self._generator_lock:
            offset = generator.get_offset()
            generator.set_offset(offset + _OFFSET_OF_ONE_DRAW)
        return generator.initial_seed(), offset
