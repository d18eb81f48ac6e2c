"""Benchmark scripts save their results. A reader's results mean nothing, and must not replace real ones.

This guards against accidents, not against a hostile script.
"""

from __future__ import annotations

import builtins
import io
import os
from typing import Any

from fuselens import _native


def keep_writes_in_memory() -> None:
    """A file that `open` writes lives in memory from then on, until the reader ends."""
    real_open = builtins.open
    scratch: dict[str | bytes, str] = {}

    def scratch_open(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        if isinstance(file, int) or options.get("opener"):
            return real_open(file, mode, *args, **options)
        path = os.path.abspath(file)
        if path not in scratch and not set(mode).isdisjoint("wax+") and not os.fsdecode(path).startswith("/dev/"):
            scratch[path] = f"/proc/self/fd/{_native.memory_file()}"
        if path in scratch:
            return real_open(scratch[path], mode.replace("x", "w"), *args, **options)
        return real_open(file, mode, *args, **options)

    builtins.open = io.open = scratch_open
