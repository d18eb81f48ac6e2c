"""Lets a script that was written for a GPU run on the CPU: its tensors stay there, and its CUDA calls do nothing."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext, _device_constructors

from fuselens.standin.gpu import GPU_ANSWERS
from fuselens.standin.unknown import Unknown, returning

_IDLE = (
    "synchronize empty_cache set_device init reset_peak_memory_stats set_sync_debug_mode manual_seed manual_seed_all "
    "reset_max_memory_allocated reset_accumulated_memory_stats ipc_collect set_per_process_memory_fraction "
    "nvtx.range_push nvtx.range_pop nvtx.range_start nvtx.range_end nvtx.mark profiler.start profiler.stop"
)


def _mapped(device: Any) -> Any:
    is_cuda = isinstance(device, str | torch.device) and str(device).partition(":")[0] == "cuda"
    return "cpu" if is_cuda else device


class _CudaOnCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = dict(kwargs or {})
        if "device" in options:
            options["device"] = "cpu" if type(options["device"]) is int else _mapped(options["device"])
        options.pop("pin_memory", None)
        if function is torch.Tensor.cuda or function is torch.Tensor.pin_memory:
            return args[0]
        if function is torch.Tensor.to and len(args) > 1:
            args = (args[0], "cpu" if type(args[1]) is int else _mapped(args[1]), *args[2:])
        if function is torch.Tensor.type and len(args) > 1:
            args = (args[0], _cpu_type(args[1]), *args[2:])
        return function(*args, **options)


def _cpu_type(tensor_type: Any) -> Any:
    """Old scripts name the device in a type, such as `torch.cuda.HalfTensor`."""
    if getattr(tensor_type, "is_cuda", False) is True:
        return getattr(torch, tensor_type.__name__)
    return tensor_type.replace("torch.cuda.", "torch.") if isinstance(tensor_type, str) else tensor_type


class _Event:
    """Work on the CPU has ended when its call returns, so the clock is enough."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return (end._seconds - self._seconds) * 1e3

    synchronize = wait = returning(None)
    query = returning(True)


def _for_the_script(real: Callable[..., Any], pretence: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's own code must go on seeing the truth, or it would call into CUDA."""

    # Thunder looks PyTorch's functions up by their names.
    @functools.wraps(real)
    def choose(*args: Any, **options: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return (real if caller.partition(".")[0] == "torch" else pretence)(*args, **options)

    return choose


def map_cuda_to_cpu() -> None:
    pretences: dict[str, Callable[..., Any]] = {
        **GPU_ANSWERS,
        **dict.fromkeys(_IDLE.split(), returning(None)),
        **dict.fromkeys(("device", "stream", "nvtx.range", "profiler.profile"), returning(contextlib.nullcontext())),
        **{name: returning(Unknown(f"torch.cuda.{name}")) for name in ("current_stream", "default_stream", "cudart")},
    }
    for path, pretence in pretences.items():
        submodule, _, name = path.rpartition(".")
        module = getattr(torch.cuda, submodule) if submodule else torch.cuda
        real = getattr(module, name)
        setattr(
            module,
            name,
            _made_by(real, pretence) if isinstance(real, type) else _for_the_script(real, pretence),
        )
    if hasattr(torch, "accelerator"):
        torch.accelerator.synchronize = _for_the_script(torch.accelerator.synchronize, returning(None))
    torch.cuda.Event = _made_by(torch.cuda.Event, _Event)
    torch.cuda.Stream = _made_by(torch.cuda.Stream, returning(Unknown("torch.cuda.Stream")))
    torch.Generator = _made_by(torch.Generator, lambda device="cpu": torch._C.Generator(_mapped(device)))

    set_default_type = torch.set_default_tensor_type
    torch.set_default_tensor_type = lambda tensor_type: set_default_type(_cpu_type(tensor_type))
    start_context = DeviceContext.__init__
    DeviceContext.__init__ = lambda self, device: start_context(self, _mapped(device))
    enter_for_good(_CudaOnCpu())


def enter_for_good(mode: Any) -> None:
    """PyTorch leaves a mode while it handles `backward`, so a custom Function's backward enters it again."""
    mode.__enter__()
    backward = BackwardCFunction.apply

    @functools.wraps(backward)
    def backward_in_mode(*args: Any) -> Any:
        with mode:
            return backward(*args)

    BackwardCFunction.apply = backward_in_mode


def map_cuda_in_dynamo() -> None:
    """In PyTorch 2.11, Dynamo traces most factories, such as `torch.arange`, without asking the function mode."""
    from torch._dynamo.variables.torch import get_overridable_functions

    get_overridable_functions().update(_device_constructors())


def _made_by(real: Any, pretence: Callable[..., Any]) -> Any:
    """It stays a class, since PyTorch's modules name it in annotations and `isinstance` when they are imported."""
    behaviour = {
        "__call__": lambda cls, *args, **options: pretence(*args, **options),
        "__instancecheck__": lambda cls, instance: isinstance(instance, real),
    }
    return type("Pretended", (type(real),), behaviour)(real.__name__, (real,), {})
