"""The names that nvFuser exports beside FusionDefinition."""

from __future__ import annotations

from typing import Any

from fuselens.errors import FuselensError, unsupported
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


def get_fusion_profile() -> Any:
    """The profile of the latest execution inside `with PythonProfiler()`."""
    profile = backend().profile(None)
    if profile is None:
        raise FuselensError("get_fusion_profile needs an earlier execution inside `with PythonProfiler():`")
    return profile


class PythonProfiler:
    _last_profile: Any = None

    def __init__(self, auto_scheduled: bool = False) -> None:
        """The argument is accepted for nvFuser's sake. Fuselens schedules every fusion itself."""

    @property
    def profile(self) -> Any:
        """The latest execution's profile, which can be read inside the `with` block too."""
        return backend().profile(None) if Current.profiling else self._last_profile

    def reset(self) -> None:
        """Each execution starts a profile of its own, so there is nothing to reset."""

    def __enter__(self) -> PythonProfiler:
        Current.profiling = True
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        Current.profiling = False
        if error_type is None:
            self._last_profile = backend().profile(None)


class ModuleOperators:
    """`nvfuser_direct.ops`, which records into the definition whose `with` block is running."""

    def __getattr__(self, op: str) -> Any:
        if op.startswith("__") or Current.definition is None:
            raise AttributeError(f"ops.{op} was used outside `with FusionDefinition() as fd:`")
        return getattr(Current.definition.ops, op)
