"""Which of the script's lines is running."""

from __future__ import annotations

import os
import sys
from bisect import bisect_right
from types import CodeType, FrameType, TracebackType

_PACKAGE = os.path.dirname(__file__) + os.sep


class Script:
    # The file name that the script's code was compiled with. None where Fuselens is a library: then any caller counts.
    file_name: str | None = None


def is_script(code: CodeType) -> bool:
    if Script.file_name is None:
        return not code.co_filename.startswith(_PACKAGE)
    return code.co_filename == Script.file_name


def script_frame(frame: FrameType | None = None) -> FrameType | None:
    """The innermost of the script's frames, from the caller or from `frame` outwards."""
    frame = frame or sys._getframe(1)
    while frame is not None and not is_script(frame.f_code):
        frame = frame.f_back
    return frame


# By the id of a code object, which the entry keeps alive: where each run of bytecode starts, and its line.
_tables: dict[int, tuple[CodeType, list[int], list[int]]] = {}


def line_of(frame: FrameType | None) -> int:
    """`frame.f_lineno` scans the function's line table on each call, which is quadratic over a long fusion."""
    if frame is None:
        return 0
    code = frame.f_code
    if id(code) not in _tables:
        runs = list(code.co_lines())
        _tables[id(code)] = (code, [start for start, _, _ in runs], [line or 0 for _, _, line in runs])
    _, starts, lines = _tables[id(code)]
    return lines[bisect_right(starts, frame.f_lasti) - 1]


def line_of_traceback(traceback: TracebackType | None) -> int:
    line = 0
    while traceback is not None:
        if is_script(traceback.tb_frame.f_code):
            line = traceback.tb_lineno or 0
        traceback = traceback.tb_next
    return line
