"""The timers that Thunder's benchmark files import, for where Thunder is not installed."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch.utils.benchmark import Measurement, TaskSpec, Timer

from fuselens.nvfuser import PythonProfiler

_KERNEL_SAMPLES = 15


class _Timer:
    """Thunder has called `time` both on the class and on an instance, whose limits are replaced by PyTorch's own."""

    def __init__(self, *args: Any, **limits: Any) -> None:
        pass


class WallTime(_Timer):
    @staticmethod
    def time(stmt: str = "pass", setup: str = "pass", globals: Any = None, **limits: Any) -> Any:
        return Timer(stmt, setup, globals=globals, description="wall time").blocked_autorange()


class WallTimeWithMemoryUsage(_Timer):
    @staticmethod
    def time(*args: Any, **options: Any) -> Any:
        torch.cuda.reset_peak_memory_stats()
        measurement = WallTime.time(*args, **options)
        measurement.max_allocated_memory = torch.cuda.max_memory_allocated()
        return measurement


class KernelTime(_Timer):
    @staticmethod
    def time(stmt: str = "pass", setup: str = "pass", globals: Any = None, **limits: Any) -> Any:
        """The statement must execute one fusion. On the CPU no kernel runs, and wall time is given, labelled so."""
        names = dict(globals or {})
        exec(setup, names)
        seconds = []
        for _ in range(1 + _KERNEL_SAMPLES):
            with PythonProfiler() as profiler:
                exec(stmt, names)
            if profiler.profile is None or not profiler.profile.kernel_profiles:
                return WallTime.time(stmt, setup, globals)
            seconds.append(profiler.profile.kernel_time_ms / 1e3)
        return Measurement(1, seconds[1:], TaskSpec(stmt, setup, description="kernel time"))


def install_where_missing() -> None:
    if find_spec("thunder") is None:
        for name in ("thunder", "thunder.dynamo"):
            sys.modules[name] = ModuleType(name)
        sys.modules["thunder.dynamo.benchmark_utils"] = sys.modules[__name__]
