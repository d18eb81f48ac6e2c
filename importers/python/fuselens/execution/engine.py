"""The engine that executes this process's fusions: kernels on a GPU, or the reference interpreter on the CPU."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Sequence
from functools import cache

from fuselens import _native
from fuselens.errors import BAD_INPUT, FuselensError
from fuselens.execution.hooks import Hooks
from fuselens.pytorch import require_torch
from fuselens.recipes import InputRecipe
from fuselens.recorder.recording import Recording


class Engine:
    def __init__(self, on_gpu: bool) -> None:
        require_torch(on_gpu)
        self.on_gpu = on_gpu
        self._native = _native.start_engine(Hooks(), on_gpu)
        atexit.register(self._finish_at_exit)

    def callable(self, recording: Recording) -> _native.CallableFusion:
        """What `_native.call` executes. It plans and compiles the definition for each new signature of inputs."""
        return _native.new_callable(self._native, recording.recorder)

    def compile_ahead(
        self, fusions: Sequence[tuple[_native.CallableFusion, Sequence[InputRecipe], Sequence[InputRecipe]]]
    ) -> None:
        """Compiles these fusions' kernels side by side, for the current GPU, so that their first calls need not.

        Each comes with two sets of inputs. It is compiled for the first, and the sizes that differ are open.
        """
        _native.compile_ahead(self._native, fusions)

    def finish(self) -> None:
        """Waits for the kernels that take indices from a tensor, and raises if one was out of range."""
        _native.await_index_fault(self._native)

    def _finish_at_exit(self) -> None:
        """No call follows the last one, so its indices would go unreported."""
        try:
            self.finish()
        except FuselensError as error:
            # Other errors mean that the GPU cannot be reached any more, as in a forked child.
            if error.kind == BAD_INPUT:
                print(f"fuselens: {error.message}", file=sys.stderr)
                _native.fail_at_exit()


class _Selection:
    on_gpu = True


@cache
def _engine(on_gpu: bool) -> Engine:
    """All front ends share one engine, and with it the kernels that have been compiled."""
    return Engine(on_gpu)


def select_engine(on_gpu: bool) -> Engine:
    _Selection.on_gpu = on_gpu
    return _engine(on_gpu)


def selected_engine() -> Engine:
    """It is the GPU's, unless `run --device cpu` or `use_interpreter` has selected the interpreter."""
    return _engine(_Selection.on_gpu)


def selected_device_type() -> str:
    """PyTorch's name for the kind of device whose tensors the selected engine takes."""
    return "cuda" if _Selection.on_gpu else "cpu"
