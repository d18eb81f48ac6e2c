"""Stand-ins for the timers that scripts use. Each runs its statement once, and every time that it reports is NaN."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from fuselens.script_lines import script_frame
from fuselens.standin.unknown import Unknown, returning


def run_once(statement: Any, setup: Any = "pass", names: dict[str, Any] | None = None) -> None:
    frame = script_frame()
    scope = {**(frame.f_globals if frame else {}), **(names or {})}
    for step in (setup, statement):
        if callable(step):
            step()
        else:
            from textwrap import dedent

            exec(compile(dedent(step), "<timed statement>", "exec"), scope)


class Measurement(Unknown):
    mean = median = iqr = math.nan
    times = raw_times = (math.nan,)

    def __init__(self) -> None:
        super().__init__("a timer", from_result=True, called=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return (Measurement, ())


class BenchmarkTimer:
    """`torch.utils.benchmark.Timer`."""

    def __init__(self, stmt: Any = "pass", setup: Any = "pass", *args: Any, **options: Any) -> None:
        self._arguments = (stmt, setup, options.get("globals"))

    def timeit(self, *args: Any, **options: Any) -> Measurement:
        run_once(*self._arguments)
        return Measurement()

    blocked_autorange = adaptive_autorange = timeit


class StandardTimer(BenchmarkTimer):
    """`timeit.Timer`."""

    def timeit(self, *args: Any, **options: Any) -> Any:
        super().timeit()
        return math.nan

    def repeat(self, *args: Any, **options: Any) -> list[float]:
        return [self.timeit()]

    def autorange(self, callback: object = None) -> tuple[int, float]:
        return 1, self.timeit()


class ThunderTimer:
    """`WallTime` and its kin, whose `time` has been called both on the class and on an instance."""

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    @staticmethod
    def time(stmt: Any = "pass", setup: Any = "pass", globals: Any = None, *args: Any, **options: Any) -> Measurement:
        return BenchmarkTimer(stmt, setup, globals=globals).timeit()


class Event:
    """`torch.cuda.Event`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    record = synchronize = wait = returning(None)
    query = returning(True)
    elapsed_time = returning(math.nan)


def do_bench(fn: Callable[[], object], *args: Any, quantiles: Any = None, **options: Any) -> Any:
    """Triton's."""
    fn()
    return math.nan if quantiles is None else [math.nan] * len(quantiles)
