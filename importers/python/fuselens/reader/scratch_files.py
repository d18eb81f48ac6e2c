"""Benchmark scripts save their results. Confinement would refuse that, and end a reading that has no need to fail."""

from __future__ import annotations

import builtins
import io
import os
from contextlib import suppress
from typing import Any


def divert_writes(folder: str, notes: list[str]) -> None:
    """A file that `open` writes lives in `folder` from then on, and a folder that may not be made is passed over."""
    real_open, real_mkdir = builtins.open, os.mkdir
    diverted: dict[str, str] = {}

    def scratch_open(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        if isinstance(file, int) or options.get("opener"):
            return real_open(file, mode, *args, **options)
        path = os.path.abspath(os.fsdecode(file))
        if path not in diverted and not set(mode).isdisjoint("wax+") and not path.startswith(("/dev/", f"{folder}/")):
            if not diverted:
                notes.append(
                    f"The script may not write to {path} or any other file of yours; what it wrote was dropped."
                )
            diverted[path] = os.path.join(folder, f"diverted-{len(diverted)}")
            real_open(diverted[path], "w").close()
        if path in diverted:
            return real_open(diverted[path], mode.replace("x", "w"), *args, **options)
        if path in ("/dev/stdout", "/dev/stderr"):
            return real_open(os.dup(2), mode, *args, **options)
        return real_open(file, mode, *args, **options)

    def scratch_mkdir(*args: Any, **options: Any) -> None:
        with suppress(PermissionError, FileNotFoundError):
            real_mkdir(*args, **options)

    builtins.open = io.open = scratch_open
    os.mkdir = scratch_mkdir
