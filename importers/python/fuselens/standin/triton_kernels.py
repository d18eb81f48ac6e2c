"""The stand-in `triton`. Scripts set a Triton kernel beside a fusion to compare them, and a reader runs no kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fuselens.script_lines import line_of, script_frame
from fuselens.standin.unknown import Unknown, returning


class _Kernel(Unknown):
    def __init__(self, notes: list[str]) -> None:
        super().__init__("a Triton kernel", called=True)
        self._notes = notes

    def __getitem__(self, grid: object) -> Callable[..., Any]:
        self._notes.append(
            f"The Triton kernel at line {line_of(script_frame())} was not run, so its outputs keep their old values."
        )
        return self


def triton_names(notes: list[str]) -> dict[str, Any]:
    def jit(function: object = None, **options: Any) -> Any:
        return jit if function is None else _Kernel(notes)

    return {
        "jit": jit,
        **dict.fromkeys(("autotune", "heuristics"), returning(lambda kernel: kernel)),
        "cdiv": lambda count, size: -(-count // size),
        "next_power_of_2": lambda count: 1 << max(count - 1, 0).bit_length(),
    }
