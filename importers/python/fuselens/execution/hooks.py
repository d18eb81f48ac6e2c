"""What the extension module asks of PyTorch; see importers/binding/execution/torch_bridge.h."""

from __future__ import annotations

from typing import Any

import torch

from fuselens.errors import FuselensError
from fuselens.execution.outputs import prepare_outputs
from fuselens.pytorch.tensors import type_name

HOST_DEVICE, OTHER_DEVICE = -1, -2
# PyTorch's offset counts 32-bit words, and Fuselens's counts Philox blocks.
_WORDS_PER_BLOCK = 4


class Hooks:
    tensor_type = torch.Tensor
    prepare_outputs = staticmethod(prepare_outputs)

    def __init__(self) -> None:
        self.exchange_api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        # The private function is the one that torch.compile's own launchers call; the public one takes microseconds.
        self.current_stream = getattr(
            torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream
        )

    def current_device(self) -> int:
        torch.cuda.init()
        return int(torch.cuda.current_device())

    def layout_of(self, tensor: Any) -> tuple[int, int, str, tuple[int, ...], tuple[int, ...]]:
        if tensor.is_conj():
            raise FuselensError("an input is a lazily conjugated tensor: pass its resolve_conj() instead")
        device = tensor.device.index if tensor.is_cuda else HOST_DEVICE if tensor.is_cpu else OTHER_DEVICE
        return tensor.data_ptr(), device, type_name(tensor), tuple(tensor.shape), tensor.stride()

    def draw(self, device: int, draws: int) -> tuple[int, int]:
        """A seed and an offset that no later draw of PyTorch's or Fuselens's uses again."""
        if device == HOST_DEVICE:
            return int(torch.randint(2**62, (), device="cpu")), 0
        generator = torch.cuda.default_generators[device]
        offset = generator.get_offset()
        generator.set_offset(offset + _WORDS_PER_BLOCK * draws)
        return generator.initial_seed(), offset // _WORDS_PER_BLOCK

    def wait_for_stream(self, device: int, handle: int) -> None:
        # A capture may not wait for work outside it, and PyTorch synchronises before it begins one.
        if not torch.cuda.is_current_stream_capturing():
            earlier = torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)
            torch.cuda.current_stream(device).wait_stream(earlier)
