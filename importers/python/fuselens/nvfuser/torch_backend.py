"""The backend that executes fusions on real tensors."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.execution.engine import select_engine
from fuselens.nvfuser.introspection import Profile, Segment, Trace, cuda_listing, schedule_listing, segments_of
from fuselens.nvfuser.pytorch_utils import get_device_properties
from fuselens.nvfuser.recording import ScriptRecording
from fuselens.nvfuser.validation import EagerResults, compare
from fuselens.pytorch.tensors import describe_inputs
from fuselens.recipes import InputSet, flatten


class TorchBackend:
    def __init__(self, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._engine = select_engine(on_gpu)
        # The engine makes its GPU's context current, which with several GPUs must be undone after each call.
        self._has_several_gpus = on_gpu and torch.cuda.device_count() > 1
        self._latest_profile: Profile | None = None

    def defined(self, recording: ScriptRecording) -> None:
        """Nothing can be planned before the inputs are known."""

    def abandoned(self, error: Exception) -> None:
        """The exception reaches the script, which is all that is needed."""

    def execute(self, recording: ScriptRecording, inputs: Sequence[Any], device: Any, profile: bool) -> list[Any]:
        fusion = self._callable(recording)
        with self._on_device(inputs, device):
            if not profile:
                return _native.call(fusion, inputs)
            misses = _native.cache_misses(fusion)
            trace = Trace(*_native.trace_call(fusion, inputs))
            peak = get_device_properties()["gpu_peak_bandwidth_gbps"] if self._on_gpu else None
        was_planned = _native.cache_misses(fusion) > misses
        recording.profile = Profile(
            recording.id, self._report(recording, None), flatten(inputs), trace, was_planned, peak
        )
        self._latest_profile = recording.profile
        return trace.outputs

    def validate(self, recording: ScriptRecording, inputs: Sequence[Any], references: Any, device: Any) -> list[Any]:
        with self._on_device(inputs, device):
            eager = EagerResults(recording, flatten(inputs), "cuda" if self._on_gpu else "cpu")
            outputs = self.execute(recording, inputs, device, profile=False)
            self._engine.finish()
            compare(outputs, references, _native.reduced_extents(self._callable(recording)), eager)
        return outputs

    def is_on_cpu(self, tensor: Any) -> bool:
        return self._on_gpu and bool(tensor.is_cpu)

    def describe(self, recording: ScriptRecording, inputs: Sequence[Any]) -> InputSet:
        return describe_inputs(recording, flatten(inputs))

    def without_values(self, inputs: Sequence[Any]) -> list[Any]:
        mode = torch._subclasses.FakeTensorMode()
        return [mode.from_tensor(x) if isinstance(x, torch.Tensor) else x for x in inputs]

    def listing(self, recording: ScriptRecording, kind: str, inputs: Sequence[Any] | None) -> str:
        report = self._report(recording, inputs)
        return schedule_listing(report) if kind == "schedule" else cuda_listing(report, kind == "cuda with helpers")

    def has_plan(self, recording: ScriptRecording, inputs: Sequence[Any]) -> bool:
        if recording.callable is None:
            return False
        misses = _native.cache_misses(recording.callable)
        self._report(recording, inputs)
        return _native.cache_misses(recording.callable) == misses

    def segments(self, recording: ScriptRecording, inputs: Sequence[Any]) -> list[Segment]:
        return segments_of(self._report(recording, inputs))

    def profile(self, recording: ScriptRecording | None) -> Any:
        if recording is not None and recording.profile is None:
            raise FuselensError("profile needs an earlier execute(inputs, profile=True)")
        return self._latest_profile if recording is None else recording.profile

    def _callable(self, recording: ScriptRecording) -> _native.CallableFusion:
        if recording.callable is None:
            recording.callable = self._callable(recording.twin) if recording.twin else self._engine.callable(recording)
            recording.warm_call = None if self._has_several_gpus else partial(_native.call, recording.callable)
        return recording.callable

    def _report(self, recording: ScriptRecording, inputs: Sequence[Any] | None) -> Any:
        with self._on_device(inputs or (), None):
            return json.loads(_native.plan_report(self._callable(recording), inputs))

    def _on_device(self, inputs: Sequence[Any], device: Any) -> contextlib.AbstractContextManager[Any]:
        if not self._on_gpu:
            return contextlib.nullcontext()
        if device is not None and not isinstance(device, int):
            if torch.device(device).type != "cuda":
                raise FuselensError(f"execute needs a CUDA device, not {device}")
            device = torch.device(device).index
        found = next((x.device.index for x in flatten(inputs) if isinstance(x, torch.Tensor) and x.is_cuda), device)
        if device is not None and found != device:
            raise FuselensError(f"execute was given device={device}, but its inputs are on cuda:{found}")
        return contextlib.nullcontext() if found is None else torch.cuda.device(found)
