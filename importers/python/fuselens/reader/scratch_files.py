"""Benchmark scripts save their results. Confinement would refuse that, and end a reading that has no need to fail."""

from __future__ import annotations

import builtins
import io
import os
from contextlib import suppress
from typing import Any

from fuselens.script_lines import line_of, script_frame

# Without Landlock no file can be opened for writing, so this many are opened beforehand. Each takes one of the reader's
# descriptors. What a script writes to further files goes to /dev/null.
_SPARE_FILES = 32
# Libraries probe these folders, and do as well without an answer.
_PROBED_FOLDERS = ("/proc/", "/sys/", "/etc/", "/dev/")


class ScratchFiles:
    """A file that `open` writes lives in `folder` from then on, and a folder that may not be made is passed over."""

    def __init__(self, folder: str, notes: list[str], can_create: bool) -> None:
        self._folder = folder
        self._notes = notes
        self._can_create = can_create
        self._real_open, self._real_mkdir = builtins.open, os.mkdir
        self._diverted: dict[str, str] = {}
        self._has_noted_a_write = False
        spares = [] if can_create else [os.devnull, *map(self._numbered, range(_SPARE_FILES))]
        self._descriptors = {path: os.open(path, os.O_RDWR | os.O_CREAT, 0o600) for path in spares}

    def install(self) -> None:
        builtins.open = io.open = self._open
        os.mkdir = self._mkdir
        if not self._can_create:
            import tempfile

            # It would otherwise try to make a file there, and conclude that there is no temporary folder.
            tempfile.tempdir = self._folder

    def _numbered(self, number: int) -> str:
        return os.path.join(self._folder, f"diverted-{number}")

    def _open(self, file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        if isinstance(file, int) or options.get("opener"):
            return self._real_open(file, mode, *args, **options)
        path = os.path.abspath(os.fsdecode(file))
        if path in ("/dev/stdout", "/dev/stderr"):
            return self._real_open(os.dup(2), mode, *args, **options)
        writes = not set(mode).isdisjoint("wax+")
        if writes and path not in self._diverted:
            self._divert(path)
            if "r" in mode and path in self._diverted:
                # A file that is opened for updating starts with its real contents.
                with self._real_open(path, "rb") as original, self._open(path, "wb") as copy:
                    copy.write(original.read())
        if writes and not self._can_create:
            file = self._spare_descriptor(self._diverted[path], truncates=not set(mode).isdisjoint("wx"))
        elif path in self._diverted:
            file, mode = self._diverted[path], mode.replace("x", "w")
        try:
            return self._real_open(file, mode, *args, **options)
        except PermissionError:
            self._note_refused_read(path)
            raise

    def _divert(self, path: str) -> None:
        is_users = not path.startswith(("/dev/", f"{self._folder}/"))
        if is_users and not self._has_noted_a_write:
            self._has_noted_a_write = True
            self._notes.append(
                f"The script may not write to {path} or any other file of yours; what it wrote was dropped."
            )
        place = self._numbered(len(self._diverted))
        if not self._can_create:
            self._diverted[path] = place if place in self._descriptors and path != os.devnull else os.devnull
        elif is_users:
            self._diverted[path] = place
            self._real_open(place, "w").close()

    def _spare_descriptor(self, place: str, truncates: bool) -> int:
        descriptor = os.dup(self._descriptors[place])
        if truncates and place != os.devnull:
            os.ftruncate(descriptor, 0)
        os.lseek(descriptor, 0, os.SEEK_SET)
        return descriptor

    def _note_refused_read(self, path: str) -> None:
        """A script may catch the error and go on with other sizes, which must not pass unnoticed."""
        line = line_of(script_frame())
        if line and not path.startswith(_PROBED_FOLDERS) and os.access(path, os.R_OK):
            self._notes.append(f"Line {line} was not allowed to read {path}; --allow-read lets it.")

    def _mkdir(self, *args: Any, **options: Any) -> None:
        with suppress(PermissionError, FileNotFoundError):
            self._real_mkdir(*args, **options)
