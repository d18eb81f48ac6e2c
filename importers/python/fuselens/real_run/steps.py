"""Finds where the steps of a run begin, and profiles two warm ones: the first for its tensors, the second for times."""

from __future__ import annotations

import atexit
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from fuselens.capture.call_stack import OPTIMIZERS
from fuselens.errors import FuselensError, describe
from fuselens.fx.tracing import Pass, trace
from fuselens.real_run.gpu_trace import STEP_MARK, read_step
from fuselens.real_run.report import ScriptLines, write_report
from fuselens.real_run.watching import StepLog, WatchedPass

# Recording starts again this often if a step compiles something. More waits longer for sizes to settle, and keeps the
# profiler running for longer where they never do.
_MAX_RESTARTS = 8
_SLOW_HOST_NOTE = (
    "The step was not repeated at the same sizes, so these are the times of a step in which Fuselens also noted every "
    "tensor or compiled something. That makes idle times too long."
)


def recording_to(path: Any) -> Recording:
    """All the graphs that name one file are recorded together."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix != ".json":
        raise FuselensError(f"the option 'report' takes the path of a .json file, not {path!r}")
    file = Path(path).absolute()
    if file.is_dir() or not os.access(file.parent, os.W_OK):
        raise FuselensError(f"the option 'report' names {file}, which cannot be written")
    return _recording(file)


class Recording:
    """A step ends when a graph is called again with the same parameters. In training, a backward must have run too."""

    def __init__(self, file: Path) -> None:
        self.log: StepLog | None = None
        self._file = file
        self._lines = ScriptLines()
        self._device: int | None = None
        self._profiler: Any = None
        self._logs: list[StepLog] = []
        self._called: set[Any] = set()
        self._trains = self._has_run_backward = self._is_done = False
        self._restarts = 0
        self._process = os.getpid()
        atexit.register(self._finish_at_exit)

    def trace(self, module: Any, inputs: Sequence[Any], device_type: str) -> Callable[..., Any]:
        is_optimizer = any(OPTIMIZERS in (node.meta.get("stack_trace") or "") for node in module.graph.nodes)
        calling_line = self._lines.calling_line()
        gpus = [x.device.index for x in inputs if torch.is_tensor(x) and x.is_cuda]
        if device_type == "cuda" and gpus:
            self._device = gpus[0]
        slots = [slot for slot, x in enumerate(inputs) if isinstance(x, torch.nn.Parameter)]

        def compile_pass(traced: Pass) -> WatchedPass:
            self._lines.annotate(traced.module.graph, calling_line)
            return WatchedPass(traced, device_type, "optimizer" if is_optimizer else traced.kind, self)

        compiled = trace(module, inputs, device_type, compile_pass)

        def run(*arguments: Any) -> Any:
            if not self._is_done:
                self._note_graph((id(compiled), *(id(arguments[slot]) for slot in slots)))
            return compiled(*arguments)

        return run

    def note_compile(self) -> None:
        if self.log is not None:
            self.log.has_compiled = True

    def note_backward(self) -> None:
        if not self._trains:
            # What was taken for steps until now were repeated calls within one forward, or an evaluation.
            self._trains, self._is_done, self._restarts = True, False, 0
            for log in self._logs:
                log.has_compiled = True
        self._has_run_backward = True

    def _note_graph(self, call: Any) -> None:
        # Activation checkpointing calls a forward again from within the backward.
        if torch._C._current_autograd_node() is not None:
            return
        if call in self._called and self._has_run_backward == self._trains and self._may_profile():
            self._called.clear()
            self._has_run_backward = False
            self._begin_step()
        self._called.add(call)

    def _may_profile(self) -> bool:
        """The profiler waits for the GPU, which would end the capture of a CUDA graph. Only one profiler can run."""
        is_capturing = self._device is not None and torch.cuda.is_current_stream_capturing()
        is_taken = self._profiler is None and torch.autograd.profiler._is_profiler_enabled
        return not is_capturing and not is_taken and _is_first_rank()

    def _begin_step(self) -> None:
        if self._logs and self._logs[0].has_compiled and self._restarts < _MAX_RESTARTS:
            self._restarts += 1
            self._stop()
        if len(self._logs) == 2:
            return self._finish(last_is_whole=True)
        if self._profiler is None:
            kinds = torch.profiler.ProfilerActivity
            activities = [kinds.CPU] if self._device is None else [kinds.CPU, kinds.CUDA]
            self._profiler = torch.profiler.profile(activities=activities, profile_memory=True)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*clears events at the end of each cycle")
                self._profiler.start()
        self.log = StepLog(describes=not self._logs)
        self._logs.append(self.log)
        with torch.profiler.record_function(STEP_MARK):
            pass

    def _stop(self) -> tuple[Any, list[StepLog]]:
        profiler, logs = self._profiler, self._logs
        self._profiler, self._logs, self.log = None, [], None
        profiler.stop()
        return profiler, logs

    def _finish(self, last_is_whole: bool) -> None:
        self._is_done = True
        try:
            profiler, logs = self._stop()
            described, last = logs[0], logs[-1]
            repeats = (last.sites, last.sizes) == (described.sites, described.sizes) and not last.has_compiled
            step = len(logs) - 1 if repeats else 0
            notes = [] if step else [_SLOW_HOST_NOTE]
            if not last_is_whole and step == len(logs) - 1:
                notes.append("The script ended with this step, so it includes whatever ran after it.")
            with tempfile.TemporaryDirectory() as folder:
                profiler.export_chrome_trace(f"{folder}/trace.json")
                events = json.loads(Path(folder, "trace.json").read_bytes(), strict=False)["traceEvents"]
            write_report(self._file, described, read_step(events, step, self._device), self._lines, self._device, notes)
            print(f"fuselens: recorded one step in {self._file}", file=sys.stderr)
        except Exception as error:
            # The run is worth more than its Report.
            print(f"fuselens: {self._file} was not written: {describe(error)}", file=sys.stderr)

    def _finish_at_exit(self) -> None:
        if self._is_done or os.getpid() != self._process or not _is_first_rank():
            return
        if self._logs:
            self._finish(last_is_whole=False)
        else:
            print(f"fuselens: {self._file} was not written, since no warm step could be profiled", file=sys.stderr)


_recording = cache(Recording)


def _is_first_rank() -> bool:
    distributed = torch.distributed
    is_joined = distributed.is_available() and distributed.is_initialized()
    return bool(distributed.get_rank() == 0) if is_joined else os.environ.get("RANK", "0") == "0"
