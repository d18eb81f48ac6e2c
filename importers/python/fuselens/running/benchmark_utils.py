"""`nvfuser.benchmark_utils`: the clocks that nvFuser's benchmarks give to pytest-benchmark.

Each is called before and after the timed function, and returns a time in seconds that only grows.
"""

from __future__ import annotations

import time
from typing import Any

import torch

from fuselens.errors import FuselensError
from fuselens.execution.engine import selected_device_type
from fuselens.nvfuser.peripherals import get_fusion_profile


class Timer:
    def __init__(self) -> None:
        self.current_time = 0.0
        self._is_running = False

    def __call__(self) -> float:
        self._is_running = not self._is_running
        if self._is_running:
            self._start()
        else:
            self.current_time += self._stop()
        return self.current_time

    def cleanup(self) -> None:
        self._is_running = False

    def _start(self) -> None:
        """A timer that reads a profile afterwards has nothing to start."""

    def _stop(self) -> float:
        """The seconds that were measured since the start."""
        raise NotImplementedError


class CuptiTimer(Timer):
    """Counts the time of everything that runs on the GPU. Under `--device cpu` it counts wall time."""

    _profiler: Any = None

    def cleanup(self) -> None:
        super().cleanup()
        if self._profiler is not None:
            self._profiler.stop()
            self._profiler = None

    def _start(self) -> None:
        if selected_device_type() == "cuda":
            torch.cuda.synchronize()
            self._profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
            self._profiler.start()
        self._started = time.perf_counter()

    def _stop(self) -> float:
        if self._profiler is None:
            return time.perf_counter() - self._started
        torch.cuda.synchronize()
        profiler = self._profiler
        self.cleanup()
        on_gpu = [event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA]
        if not on_gpu:
            raise FuselensError("CuptiTimer: nothing ran on the GPU between its two calls")
        return float(sum(event.time_range.elapsed_us() for event in on_gpu)) / 1e6


# Its name before it used CUPTI directly.
TorchProfileTimer = CuptiTimer


class FusionProfileTimer(Timer):
    """Counts the host's time in the latest profiled execution."""

    def set_fd(self, fd: Any) -> None:
        self.fd = fd

    def _stop(self) -> float:
        return float(get_fusion_profile().host_time_ms) / 1e3
