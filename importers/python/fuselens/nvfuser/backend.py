"""What happens when a script executes a fusion: a reader notes the inputs, and `run` launches kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from fuselens.nvfuser.recording import ScriptRecording
from fuselens.nvfuser.values import Owner
from fuselens.pytorch import require_torch
from fuselens.recipes import InputSet


class Backend(Protocol):
    def defined(self, recording: ScriptRecording) -> None:
        """Called when a definition has been completed."""

    def abandoned(self, error: Exception) -> None:
        """Called when an exception ends a definition early. The script may yet catch it."""

    def execute(self, recording: ScriptRecording, inputs: Sequence[Any], device: Any, profile: bool) -> list[Any]: ...

    def validate(
        self, recording: ScriptRecording, inputs: Sequence[Any], references: Any, device: Any
    ) -> list[Any]: ...

    def is_on_cpu(self, tensor: Any) -> bool:
        """This is False wherever `cuda` is mapped to the CPU, since the two devices cannot be told apart there."""

    def describe(self, recording: ScriptRecording, inputs: Sequence[Any]) -> InputSet: ...

    def without_values(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs, with each tensor replaced by one of the same layout that keeps no memory alive."""

    def listing(self, recording: ScriptRecording, kind: str, inputs: Sequence[Any] | None) -> str:
        """`kind` is "cuda", "cuda with helpers" or "schedule". With no inputs, the latest execution is listed."""

    def has_plan(self, recording: ScriptRecording, inputs: Sequence[Any]) -> bool:
        """Whether executing on these inputs would find its kernels compiled already."""

    def segments(self, recording: ScriptRecording, inputs: Sequence[Any]) -> list[Any]: ...

    def profile(self, recording: ScriptRecording | None) -> Any:
        """The profile of this fusion's latest profiled execution, or with None that of any fusion."""


class Current:
    backend: Backend | None = None
    # Whether a `with PythonProfiler()` block is running.
    profiling = False
    # The definition whose `with` block is running.
    definition: Owner | None = None
    # The exception that ended the latest definition early, if there was one.
    interruption: BaseException | None = None
    # How many definitions have been completed.
    definitions = 0


def backend() -> Backend:
    return Current.backend or _start_backend(on_gpu=True)


def use_interpreter() -> None:
    """For a program that imports Fuselens: fusions then take CPU tensors, and the reference interpreter runs them."""
    _start_backend(on_gpu=False)


def _start_backend(on_gpu: bool) -> Backend:
    require_torch(on_gpu)
    from fuselens.nvfuser.torch_backend import TorchBackend

    Current.backend = TorchBackend(on_gpu)
    return Current.backend
