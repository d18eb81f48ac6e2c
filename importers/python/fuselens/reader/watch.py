"""Keeps the parent told of the script's line, so that it can say where a script looped or crashed."""

from __future__ import annotations

import _thread
import faulthandler
import os
import signal
import sys
import time

from fuselens import _native
from fuselens.script_lines import line_of, script_frame

PHASE = "import"
_INTERVAL_SECONDS = 0.2


def report_crashes(file_name: str) -> None:
    _native.send_progress(PHASE, 0)
    traceback = _native.memory_file()
    _native.send_line_on_signals(traceback, file_name, PHASE)
    faulthandler.enable(traceback, all_threads=False)
    faulthandler.register(signal.SIGTERM, traceback, all_threads=False, chain=True)


def report_lines() -> None:
    _thread.start_new_thread(_watch, (_thread.get_ident(),))

    leave = os._exit

    def leave_from_line(status: int) -> None:
        line = line_of(script_frame())
        if line:
            _native.send_progress(PHASE, line)
        leave(status)

    os._exit = leave_from_line  # type: ignore[assignment]


def _watch(script_thread: int) -> None:
    while True:
        time.sleep(_INTERVAL_SECONDS)
        line = line_of(script_frame(sys._current_frames().get(script_thread)))
        try:
            if line:
                _native.send_progress(PHASE, line)
        except RuntimeError:
            os._exit(1)  # The parent has gone, and nobody else would end a script that loops.
