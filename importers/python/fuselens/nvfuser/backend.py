"""What happens when a script executes a fusion: a reader notes the inputs, and `run` launches kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from fuselens.pytorch import require_torch
from fuselens.recipes import InputSet

if TYPE_CHECKING:
    from fuselens.nvfuser.definition import FusionDefinition


class Backend(Protocol):
    def defined(self, fd: FusionDefinition) -> None:
        """The definition is complete."""

    def execute(self, fd: FusionDefinition, inputs: Sequence[Any], device: Any, profile: bool) -> list[Any]: ...

    def validate(self, fd: FusionDefinition, inputs: Sequence[Any], references: Any, device: Any) -> list[Any]: ...

    def is_on_cpu(self, tensor: Any) -> bool:
        """False where `cuda` is mapped to the CPU, since the two cannot be told apart."""

    def describe(self, fd: FusionDefinition, inputs: Sequence[Any]) -> InputSet: ...

    def listing(self, fd: FusionDefinition, kind: str, inputs: Sequence[Any] | None) -> str:
        """The "cuda", "cuda with helpers" or "schedule" for these inputs, or else for the latest."""

    def segments(self, fd: FusionDefinition, inputs: Sequence[Any]) -> list[Any]: ...

    def profile(self, fd: FusionDefinition | None) -> Any:
        """That of the latest profiled execution, of this fusion or of any."""


class Current:
    backend: Backend | None = None
    # Inside `with PythonProfiler()`.
    profiling = False
    # The definition whose `with` block is running.
    definition: FusionDefinition | None = None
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
    from fuselens.running.backend import TorchBackend

    Current.backend = TorchBackend(on_gpu)
    return Current.backend


def flatten(inputs: Any) -> list[Any]:
    """A vector is given as a list of its items."""
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"execute takes a list or a tuple of inputs, not a {type(inputs).__name__}")
    return [item for entry in inputs for item in (entry if isinstance(entry, list | tuple) else (entry,))]
