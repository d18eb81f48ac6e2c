"""Reads the launches in a `torch.profiler` trace, and in the rows of `nsys stats --report cuda_gpu_trace`."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from typing import Any

from fuselens.dumps.launches import Event, recording_of_events
from fuselens.dumps.lines import lines_of
from fuselens.dumps.recording import Dim3, Kernel, Recording
from fuselens.errors import FuselensError

_GPU_CATEGORIES = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
# Every count and time in a profile is far below this, and sums of them stay finite.
_MAX_NUMBER = 1e18
_MAX_LAUNCH_SIZE = (1 << 31) - 1
# A row's figures and its device come within this many characters. Only the kernel's name may go on.
_MAX_ROW_LENGTH = 2000
_NUMBER = r"\d{1,20}(?:,\d{3}){0,6}(?:\.\d{1,12})?"
_CSV_HEADER = re.compile(r'\bCorrId[ "]{0,4}([,;\t])|([,;\t])[ "]{0,4}CorrId\b', re.IGNORECASE)
_ROW = re.compile(
    rf"[ >]*(?P<figures>(?:{_NUMBER} +){{3,12}})(?:(?:Device|Pageable|Pinned|Managed|Array|Unknown) +){{0,2}}"
    r"(?P<device>[A-Za-z][^()]{0,80}?) \(\d{1,3}\)(?: +\d{1,12}){2,3} +(?P<name>\S.*)"
)
# Every row of a table has the device's number in brackets, and then a context and a stream.
_ROW_END = re.compile(r" \(\d{1,3}\) {1,40}\d{1,12} {1,40}\d")
# A kernel's row has a start, a duration, an id, the grid, the block, registers, and static and dynamic shared memory.
_KERNEL_COLUMNS = ("Start", "Duration", "CorrId", *("GrdX", "GrdY", "GrdZ"), *("BlkX", "BlkY", "BlkZ"), "Reg/Trd")
_KERNEL_FIGURES = len(_KERNEL_COLUMNS) + 2
# A log's prefix ends in neither a digit nor a table's rule, so it cannot be mistaken for one of a row's figures.
_ROW_START = rf"(?<=[^\d\s.,|]) {{1,40}}(?:(?:{_NUMBER} {{1,200}}){{{_KERNEL_FIGURES}}}[A-Za-z]|Start \(\w+\),)"
_MICROSECONDS_PER_UNIT = {"ns": 1e-3, "nsec": 1e-3, "us": 1.0, "μs": 1.0, "usec": 1.0, "ms": 1e3, "msec": 1e3, "s": 1e6}


def read_trace(text: str) -> Recording:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        is_cut_short = error.msg.startswith("Unterminated") or re.fullmatch(r"[\w.+-]*\s*", text[error.pos :])
        cause = "it is cut short" if is_cut_short and error.msg != "Extra data" else error.msg.removesuffix(" at")
        raise FuselensError(f"the trace is not valid JSON: {cause}", line=error.lineno) from None
    except (RecursionError, ValueError):
        raise FuselensError("the trace is nested too deeply, or holds a number that is too long") from None
    entries = document.get("traceEvents") if isinstance(document, dict) else None
    on_gpu = [*filter(_ran_on_gpu, entries if isinstance(entries, list) else [])]
    events = [event for entry in on_gpu if (event := _trace_event(entry))]
    if not events:
        raise FuselensError(
            "the trace holds no GPU kernel. Record it with torch.profiler.profile(activities=[ProfilerActivity.CUDA])"
        )
    devices = document.get("deviceProperties")
    names = [device.get("name") for device in devices if isinstance(device, dict)] if isinstance(devices, list) else []
    device = ", ".join(dict.fromkeys(name for name in names if isinstance(name, str)))
    return _with_omissions(recording_of_events(events, "trace", device), len(on_gpu) - len(events))


def _with_omissions(recording: Recording, unread: int) -> Recording:
    if unread:
        launches = "1 launch" if unread == 1 else f"{unread} launches"
        recording.notes.append(f"Its times and counts leave out {launches} that could not be read.")
    return recording


def _is_number(value: Any, limit: float = _MAX_NUMBER) -> bool:
    return isinstance(value, int | float) and 0 <= value <= limit


def _count(value: Any) -> int | None:
    return int(value) if _is_number(value, _MAX_LAUNCH_SIZE) else None


def _dim3(values: Any) -> Dim3 | None:
    if not isinstance(values, list) or len(values) != 3 or not all(map(_count, values)):
        return None
    return int(values[0]), int(values[1]), int(values[2])


def _ran_on_gpu(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("ph") == "X" and str(entry.get("cat")).lower() in _GPU_CATEGORIES


def _trace_event(entry: dict[str, Any]) -> Event | None:
    if not isinstance(entry.get("name"), str) or not _is_number(entry.get("ts")) or not _is_number(entry.get("dur")):
        return None
    facts = entry["args"] if isinstance(entry.get("args"), dict) else {}
    kernel = Kernel(entry["name"], grid=_dim3(facts.get("grid")), block=_dim3(facts.get("block")))
    kernel.shared_bytes, kernel.registers = (
        _count(facts.get("shared memory")),
        _count(facts.get("registers per thread")),
    )
    return Event(kernel, entry["ts"], entry["dur"])


def read_nsys_rows(text: str) -> list[Recording]:
    """The rows may be a table, with or without its header, or CSV. Times are in nanoseconds unless a header says so."""
    events = []
    devices: dict[str, None] = {}
    unit = re.search(r"Duration ?\((\w{1,4})\)", text, re.IGNORECASE)
    scale = _MICROSECONDS_PER_UNIT.get(unit[1].lower() if unit else "ns")
    rows = [*_rows(lines_of(text, _ROW_START))] if scale else []
    for figures, device, name in filter(None, rows):
        kernel = Kernel(name.strip())
        if len(figures) >= len(_KERNEL_COLUMNS):
            # Shared memory is left out, since it is printed in megabytes with three decimals.
            kernel.grid, kernel.block, kernel.registers = _dim3(figures[3:6]), _dim3(figures[6:9]), _count(figures[9])
        events.append(Event(kernel, figures[0], figures[1] * (scale or 0)))
        devices[device] = None
    if not events:
        return []
    return [_with_omissions(recording_of_events(events, "nsys", ", ".join(devices)), len(rows) - len(events))]


def _figure(text: str) -> float:
    return float(text.replace(",", ""))


def _rows(lines: list[str]) -> Iterator[tuple[list[float], str, str] | None]:
    """Gives each row's leading figures, its device and its name; or None for a row that is damaged."""
    header: list[str] = []
    delimiter = ","
    for line in lines:
        head = line[:_MAX_ROW_LENGTH]
        if found := _CSV_HEADER.search(head):
            delimiter = found[1] or found[2]
            header = [cell.partition("(")[0].strip().lower() for cell in _cells(head, delimiter)]
        elif header and len(cells := _cells(head, delimiter)) >= len(header):
            row = dict(zip(header, cells, strict=False))
            texts = [row.get(column.lower(), "") for column in _KERNEL_COLUMNS]
            texts = texts if texts[-1] else texts[:2]
            # Where semicolons separate the cells, a comma is a decimal point.
            is_plain = all(re.fullmatch(_NUMBER, text) and not (delimiter == ";" and "," in text) for text in texts)
            if row.get("name") and is_plain:
                yield [*map(_figure, texts)], re.sub(r" \(\d+\)$", "", row.get("device", "")), row["name"]
            elif any(cells):
                yield None
        elif found := _ROW.match(head.replace("|", " ").replace("\t", " ")):
            figures = [*map(_figure, found["figures"].split())]
            if len(figures) == _KERNEL_FIGURES:
                yield figures, found["device"], found["name"]
            elif found["name"].startswith("[CUDA mem"):
                yield figures[:2], found["device"], found["name"]
            else:
                yield None
        elif _ROW_END.search(head):
            yield None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
