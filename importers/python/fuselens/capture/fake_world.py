"""Lets an ordinary script run on fake tensors: it may name the GPU, move modules and print values."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import _disable_current_modes

from fuselens.capture.cuda_rules import follow_cuda
from fuselens.capture.recorder import Recorder
from fuselens.capture.surroundings import stand_in_for_surroundings
from fuselens.capture.traced_graphs import intercept_torch_compile
from fuselens.script_lines import is_script
from fuselens.standin.cuda_on_cpu import map_cuda_in_dynamo, map_cuda_to_cpu


def enter_fake_world(recorder: Recorder, notes: list[str]) -> None:
    """It lasts until the process ends."""
    torch.manual_seed(0)  # A small random tensor may decide a branch, and every reading must give the same graph.
    follow_cuda()
    map_cuda_to_cpu()
    map_cuda_in_dynamo()
    # In a function that Dynamo leaves untraced, it would make a graph of each single op that the mode passes on.
    skip_code(torch.overrides._get_current_function_mode().__torch_function__.__code__)
    intercept_torch_compile(recorder)
    stand_in_for_surroundings(notes)
    torch.nn.Module._apply = _apply
    # A real tensor is copied for real. A fake one may hold one, as a batch norm's count of batches does.
    torch.Tensor.__deepcopy__ = _copying_real_tensors(torch.Tensor.__deepcopy__)
    # A lazy parameter changes its class, which a fake one cannot. Its memory is real, but is never touched.
    for lazy in (torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer):
        lazy.__new__, lazy.materialize = map(_for_real, (lazy.__new__, lazy.materialize))
    # Under inference mode, composite ops such as `linear` would arrive whole.
    torch._C._InferenceMode = lambda is_on: torch.no_grad() if is_on else contextlib.nullcontext()
    for name in ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool"):
        setattr(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
    # Copying a module asks for this, and the user could do nothing about it.
    warnings.filterwarnings("ignore", "Accessing the data pointer of FakeTensor")
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    _answer_with_values(mode, recorder)
    mode.__enter__()


def _for_real(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        with _disable_current_modes():
            return function(*args, **options)

    return call


def _copying_real_tensors(copy: Callable[..., Any]) -> Callable[..., Any]:
    def __deepcopy__(tensor: Any, memo: dict[int, Any]) -> Any:
        return (copy if isinstance(tensor, FakeTensor) else _for_real(copy))(tensor, memo)

    return __deepcopy__


def _apply(self: Any, convert: Callable[[Any], Any], recurse: bool = True) -> Any:
    """PyTorch's own method swaps parameters, which fails for fake ones."""

    def converting(tensor: Any) -> Any:
        return convert(tensor) if isinstance(tensor, FakeTensor) else _for_real(convert)(tensor)

    for module in self.modules() if recurse else [self]:
        with torch.no_grad():
            for name, parameter in list(module.named_parameters(recurse=False)):
                converted = converting(parameter)
                if converted.device == parameter.device:
                    parameter.data = converted
                else:
                    setattr(module, name, torch.nn.Parameter(converted, parameter.requires_grad))
        for name, buffer in module._buffers.items():
            module._buffers[name] = None if buffer is None else converting(buffer)
    return self


def _answer_with_values(mode: Any, recorder: Recorder) -> None:
    def on_values(name: str) -> Callable[..., Any]:
        usual = getattr(FakeTensor, name)

        def method(tensor: Any, *args: Any, **options: Any) -> Any:
            # Dynamo has fake tensors of its own.
            if tensor.fake_mode is not mode or args == ("",):
                return usual(tensor, *args, **options)
            value = recorder.read(tensor)
            with _disable_current_modes():
                return getattr(value, name)(*args, **options)

        return method

    for name in ("tolist", "numpy", "__format__"):
        setattr(FakeTensor, name, on_values(name))
    FakeTensor.is_cuda = property(lambda _: is_script(sys._getframe(1).f_code))
