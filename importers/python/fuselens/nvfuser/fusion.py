"""nvFuser's `Fusion`, `FusionExecutorCache` and the caches above them, as views of a recorded definition."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.nvfuser.backend import Current, backend
from fuselens.nvfuser.recording import ScriptRecording

# The default of nvFuser's own caches.
_MAX_FUSIONS = 16384


class Fusion:
    """`fd.fusion`. Until early 2023 a script made one itself, filled it by `FusionDefinition(fusion)`, and ran it."""

    def __init__(self, recording: ScriptRecording | None = None) -> None:
        self._recording = recording

    @property
    def recording(self) -> ScriptRecording:
        if self._recording is None:
            raise FuselensError("this Fusion is empty; define it inside `with FusionDefinition(fusion) as fd:`")
        return self._recording

    @recording.setter
    def recording(self, recording: ScriptRecording) -> None:
        self._recording = recording

    def id(self) -> int | None:
        return self.recording.id

    def inputs(self) -> list[Any]:
        return [value for value, _ in self.recording.inputs]

    def outputs(self) -> list[Any]:
        return list(self.recording.outputs)

    def vals(self) -> list[Any]:
        return list(self.recording.values)

    def print_math(self, from_outputs_only: bool = True) -> str:
        return f"\n{_native.definition_text(self.recording.recorder)}\n"

    def print(self) -> None:
        print(self.print_math())

    print_ir = print

    def print_kernel(self, *args: Any, **options: Any) -> str:
        return backend().listing(self.recording, "cuda", None)

    def execute(self, inputs: Sequence[Any]) -> list[Any]:
        return FusionExecutorCache(self).execute(inputs)


def function_text(fusion: Fusion, name: str) -> str:
    """The definition as a Python function of this name. nvFuser's tests run that text, and call it by its name."""
    return f"\ndef {name}({fusion.print_math().partition('(')[2]}"


def translate_fusion(fusion: Fusion) -> str:
    return function_text(fusion, "nvfuser_fusion")


class FusionExecutorCache:
    """`fd.fec`. The plans themselves belong to the recording."""

    def __init__(self, fusion: Fusion, fusion_id: int = 0, auto_schedule: bool = True) -> None:
        self._fusion = fusion

    def fusion(self) -> Fusion:
        return self._fusion

    def execute(
        self,
        inputs: Sequence[Any],
        *,
        device: Any = None,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
    ) -> list[Any]:
        return backend().execute(self._fusion.recording, inputs, device, Current.profiling)

    def is_compiled(self, inputs: Sequence[Any], device: Any = None) -> bool:
        return backend().has_plan(self._fusion.recording, inputs)

    def get_cuda_kernel(self, inputs: Sequence[Any], intrinsic_code: bool = False, device: Any = None) -> str:
        return backend().listing(self._fusion.recording, "cuda with helpers" if intrinsic_code else "cuda", inputs)

    def get_scheduled_ir(self, inputs: Sequence[Any], tensor_transforms: bool = False, device: Any = None) -> str:
        return backend().listing(self._fusion.recording, "schedule", inputs)

    def get_most_recent_scheduled_ir(self, tensor_transforms: bool = False) -> str:
        return backend().listing(self._fusion.recording, "schedule", None)

    def get_output_shardings(self) -> list[Any]:
        """Every fusion runs on one device, for which nvFuser returns an empty list too."""
        return []


class LRUCache:
    """Hands equal definitions one executor, so that they are planned and compiled once."""

    def __init__(self, max_fusions: int = _MAX_FUSIONS) -> None:
        self._max_fusions = max_fusions
        self._executors: OrderedDict[str, FusionExecutorCache] = OrderedDict()
        self._lookups = 0
        self._hits = 0

    def cache_compile(self, fusion: Fusion) -> FusionExecutorCache:
        key = fusion.recording.body()
        self._lookups += 1
        self._hits += key in self._executors
        executor = self._executors.setdefault(key, FusionExecutorCache(fusion))
        self._executors.move_to_end(key)
        if len(self._executors) > self._max_fusions:
            self._executors.popitem(last=False)
        return executor

    def num_fusions(self) -> int:
        return len(self._executors)

    def stats(self) -> str:
        return (
            f"Max Fusions Allowed: {self._max_fusions}\nTotal Fusions in Cache: {self.num_fusions()}\n"
            f"Cache Lookups: {self._lookups}\nCache Hits: {self._hits}\n"
        )


class LruFusionCache:
    """Decorates a function that returns a FusionDefinition, and passes each of those through an LRUCache."""

    def __init__(self, max_fusions: int = _MAX_FUSIONS) -> None:
        self.cache = LRUCache(max_fusions)

    def __call__(self, define: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(define)
        def cached(*args: Any, **kwargs: Any) -> Any:
            fd = define(*args, **kwargs)
            fd.fec = self.cache.cache_compile(fd.fusion)
            return fd

        vars(cached).update(stats=self.cache.stats, num_fusions=self.cache.num_fusions)
        return cached


class FusionCache:
    """The legacy module's cache. Each definition keeps its own plans, so this class only counts definitions."""

    _forgotten = 0

    @classmethod
    def get(cls, *args: Any, **kwargs: Any) -> FusionCache:
        return cls()

    @classmethod
    def reset(cls, *args: Any, **kwargs: Any) -> None:
        cls._forgotten = Current.definitions

    def num_fusions(self) -> int:
        return Current.definitions - self._forgotten

    def stats(self) -> str:
        return f"Total Fusions: {self.num_fusions()}\n"

    def serialize(self, filename: str) -> None:
        """Compiled kernels are always cached on disk, so the file that a script asks for holds only a remark."""
        with open(filename, "w") as file:
            file.write("Fuselens keeps compiled kernels in its own cache folder, so this file holds none.\n")

    def deserialize(self, filename: str) -> None:
        """There is nothing to load, since kernels come from the cache on disk when a fusion first needs them."""
