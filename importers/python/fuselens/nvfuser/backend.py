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
        """The definition is complete."""

    def execute(self, recording: ScriptRecording, inputs: Sequence[Any], device: Any, profile: bool) -> list[Any]: ...

    def validate(
        self, recording: ScriptRecording, inputs: Sequence[Any], references: Any, device: Any
    ) -> list[Any]: ...

    def is_on_cpu(self, tensor: Any) -> bool:
        """False where `cuda` is mapped to the CPU, since the two cannot be told apart."""

    def describe(self, recording: ScriptRecording, inputs: Sequence[Any]) -> InputSet: ...

    def listing(self, recording: ScriptRecording, kind: str, inputs: Sequence[Any] | None) -> str:
        """The "cuda", "cuda with helpers" or "schedule" for these inputs, or else for the latest."""

    def segments(self, recording: ScriptRecording, inputs: Sequence[Any]) -> list[Any]: ...

    def profile(self, recording: ScriptRecording | None) -> Any:
        """That of the latest profiled execution, of this fusion or of any."""


class Current:
    backend: Backend | None = None
    # Inside `with PythonProfiler()`.
    profiling = False
    # The definition whose `with` block is running.
    definition: Owner | None = None
    # What cut the latest definition short, if anything did.
    interruption: BaseException | None = None
    # How many have been completed.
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
