"""Stand-ins for pytest and for nvFuser's own test harness, whose tests are often pasted as repros."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from fuselens.errors import FuselensError
from fuselens.nvfuser import FusionDefinition
from fuselens.standin.unknown import Unknown, returning


class Skipped(BaseException):
    """`pytest.skip` was called."""


class ExpectedError:
    """`pytest.raises`. The error that a test expected of nvFuser may not come from Fuselens, which is no failure."""

    # Every error that a test expected, and so is no mistake of the script's.
    caught: ClassVar[list[BaseException]] = []

    def __init__(self, *args: Any, **options: Any) -> None:
        self.value: BaseException | None = None

    def __enter__(self) -> ExpectedError:
        return self

    def __exit__(self, error_type: type[BaseException] | None, error: BaseException | None, traceback: object) -> bool:
        self.value = error
        if error is not None:
            self.caught.append(error)
        return isinstance(error, Exception)


class Marks:
    """`pytest.mark`. Only `parametrize` means anything to a reader."""

    def parametrize(self, argnames: Any, argvalues: Any, *args: Any, **options: Any) -> Callable[[Any], Any]:
        names = argnames.replace(",", " ").split() if isinstance(argnames, str) else list(argnames)
        rows = [row if isinstance(row, Row) or len(names) > 1 else (row,) for row in argvalues]

        def decorate(function: Any) -> Any:
            function.parameter_sets = [
                {**earlier, **dict(zip(names, row, strict=False))}
                for earlier in getattr(function, "parameter_sets", [{}])
                for row in rows
            ]
            return function

        return decorate

    def __getattr__(self, name: str) -> Unknown:
        return Unknown(f"pytest.mark.{name}")


class Row(tuple[Any, ...]):
    """What `pytest.param` gives."""


def skip(reason: str = "", **options: Any) -> None:
    raise Skipped(reason)


class Harness:
    """`NVFuserTest`, `unittest.TestCase` and the fixture `nvfuser_direct_test`. Its assertions all pass."""

    assertRaises = assertRaisesRegex = ExpectedError

    def exec_nvfuser(self, fusion_func: Callable[[Any], object], inputs: Sequence[Any], **options: Any) -> Any:
        with FusionDefinition() as fd:
            fusion_func(fd)
        return fd.execute(inputs), fd

    def __getattr__(self, name: str) -> Any:
        if name.startswith("assert") or name in ("subTest", "setUp"):
            return returning(Unknown(name))
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")


class Benchmark(Unknown):
    """The fixture of pytest-benchmark."""

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


def run_benchmark(benchmark: object, benchmark_fn: Any, inputs: Any, *args: Any, **options: Any) -> Any:
    """That of nvFuser's Python benchmarks."""
    if benchmark_fn is not None:
        return benchmark_fn(inputs)
    if "fusion_fn" not in options:
        raise FuselensError("run_benchmark needs a function to run")
    return Harness().exec_nvfuser(options["fusion_fn"], inputs)[0]


def fixture(name: str) -> Any:
    if name in ("self", "nvfuser_direct_test"):
        return Harness()
    if name.startswith("disable_"):
        return False
    return Benchmark(name) if name == "benchmark" else Unknown(f"the fixture '{name}'")
