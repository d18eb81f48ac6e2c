"""The names that nvFuser exports beside FusionDefinition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fuselens.errors import unsupported
from fuselens.nvfuser.backend import Current, backend


class Refused:
    """A feature that a script may import, and is refused where it is used."""

    def __init__(self, feature: str, name: str) -> None:
        self._feature = feature
        self._name = name

    def __getattr__(self, name: str) -> Refused:
        if name.startswith("__"):
            raise AttributeError(name)
        return Refused(self._feature, f"{self._name}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise unsupported(f"{self._feature} ({self._name})")


ParallelType = Refused("manual scheduling", "ParallelType")
SchedulerType = Refused("manual scheduling", "SchedulerType")


class FusionCache:
    """Each FusionDefinition keeps its own plans, so this only counts them."""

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


class LruFusionCache:
    """Decorates a function that makes a FusionDefinition. Equal kernels compile once without it."""

    def __init__(self, max_fusions: int = 16384) -> None:
        self.max_fusions = max_fusions

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function


class PythonProfiler:
    def __init__(self, auto_scheduled: bool = False) -> None:
        self.profile: Any = None

    def __enter__(self) -> PythonProfiler:
        Current.profiling = True
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        Current.profiling = False
        if error_type is None:
            self.profile = backend().profile(None)


class ModuleOperators:
    """`nvfuser_direct.ops`, which records into the definition whose `with` block is running."""

    def __getattr__(self, op: str) -> Any:
        if op.startswith("__") or Current.definition is None:
            raise AttributeError(f"ops.{op} was used outside `with FusionDefinition() as fd:`")
        return getattr(Current.definition.ops, op)
