"""Turns the launches that a profiler saw into a Recording, or joins them to the segments of one."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuselens.dumps.recording import IDLE_KINDS, Kernel, Launch, Recording, Segment

_NVFUSER_KERNEL = re.compile(r"\bnvfuser_(\w{1,40}?)_f\d+_c\d+_r\d+_g\d+")
_OLD_NVFUSER_KERNEL = re.compile(r"\bCudaCodeGen::(?:nvfuser_)?kernel\d+")
_TRITON_KERNEL = re.compile(r"\btriton_(poi|red|per|tem|spl|for)_\w+")
_FILL = re.compile("FillFunctor|memset", re.IGNORECASE)
_TRITON_SCHEDULERS = {
    "poi": "pointwise",
    "red": "reduction",
    "per": "persistent",
    "tem": "template",
    "spl": "split scan",
    "for": "combo kernel",
}
# One execution with more launches than this is shown with one row for each distinct kernel.
_MAX_LISTED_LAUNCHES = 200
# Each row is a segment to lay out and to rank, so beyond this many the quickest kernels share one row.
_MAX_ROWS = 1000
_MAX_NAME_LENGTH = 500


@dataclass
class Event:
    kernel: Kernel
    start: float
    duration_us: float


def short_name(name: str) -> str:
    """Returns a generated kernel's name without its namespace and parameters."""
    found = _NVFUSER_KERNEL.search(name) or _OLD_NVFUSER_KERNEL.search(name) or _TRITON_KERNEL.match(name)
    return (found[0] if found else name)[:_MAX_NAME_LENGTH]


def scheduler_of(name: str) -> str:
    if found := _NVFUSER_KERNEL.search(name):
        return found[1]
    return _TRITON_SCHEDULERS[found[1]] if (found := _TRITON_KERNEL.match(name)) else "unknown"


def _compiler_of(name: str) -> str | None:
    if _NVFUSER_KERNEL.search(name) or _OLD_NVFUSER_KERNEL.search(name):
        return "nvfuser"
    return "inductor" if _TRITON_KERNEL.match(name) else None


def recording_of_events(events: list[Event], profiler: str, device: str) -> Recording:
    """A list of launches that repeats exactly is taken as several executions of the same work."""
    events = sorted(events, key=lambda event: event.start)
    keys = [(event.kernel.name, event.kernel.grid, event.kernel.block) for event in events]
    period = period_of(keys)
    compilers = {_compiler_of(event.kernel.name) for event in events[:period]} - {None}
    recording = Recording(str(compilers.pop()) if len(compilers) == 1 else profiler, device=device, launch_count=period)
    rows: dict[object, Launch] = {}
    for position, event in enumerate(events):
        row = keys[position] if period > _MAX_LISTED_LAUNCHES else position % period
        if row not in rows:
            kernel = replace(event.kernel, name=short_name(event.kernel.name))
            rows[row] = Launch(kernel, [0.0] * (len(events) // period), _segment_of(kernel))
        rows[row].samples_us[position // period] += event.duration_us
    recording.launches = _with_quickest_joined([*rows.values()])
    recording.segments = [launch.segment for launch in recording.launches if launch.segment]
    if period > _MAX_LISTED_LAUNCHES:
        recording.notes.append(f"Its {period} launches are shown as {len(rows)} distinct ones, with their total times.")
    return recording


def _with_quickest_joined(rows: list[Launch]) -> list[Launch]:
    if len(rows) <= _MAX_ROWS:
        return rows
    ranked = sorted(range(len(rows)), key=lambda at: sum(rows[at].samples_us), reverse=True)
    kept, joined = sorted(ranked[: _MAX_ROWS - 1]), ranked[_MAX_ROWS - 1 :]
    name = f"the {len(joined)} quickest kernels"
    samples_us = [sum(times) for times in zip(*(rows[at].samples_us for at in joined), strict=True)]
    return [*(rows[at] for at in kept), Launch(Kernel(name), samples_us, Segment("extern", library_call=name))]


def _segment_of(kernel: Kernel) -> Segment:
    if kernel.grid is None and re.search("memcpy|memset", kernel.name, re.IGNORECASE):
        return Segment("extern", library_call=kernel.name)
    return Segment(scheduler_of(kernel.name) if _compiler_of(kernel.name) else "extern", kernel=kernel)


def period_of(keys: Sequence[object]) -> int:
    """Returns the length of the shortest list that, repeated, gives `keys`. This is Knuth, Morris and Pratt's table."""
    borders = [0] * len(keys)
    for position in range(1, len(keys)):
        border = borders[position - 1]
        while border and keys[position] != keys[border]:
            border = borders[border - 1]
        borders[position] = border + (keys[position] == keys[border])
    period = len(keys) - borders[-1]
    return period if len(keys) % period == 0 else len(keys)


def join_launches(recording: Recording, launches: list[Launch]) -> None:
    """Gives each launch of one execution its segment, and each generated kernel its launch configuration."""
    waiting: dict[str, deque[Segment]] = defaultdict(deque)
    for segment in recording.segments:
        if segment.kernel:
            waiting[segment.kernel.name].append(segment)
    for launch in launches:
        named = waiting[short_name(launch.kernel.name)]
        launch.segment = named.popleft() if named else None
        if launch.segment and (kernel := launch.segment.kernel):
            launch.segment.kernel = launch.kernel = replace(launch.kernel, name=kernel.name, source=kernel.source)
    _place_library_launches(recording, launches)
    recording.launches = launches


def _holds_only_views(recording: Recording, segment: Segment) -> bool:
    return all(recording.ops[name].kind in IDLE_KINDS for name in segment.ops)


def _place_library_launches(recording: Recording, launches: list[Launch]) -> None:
    """The launches between two generated kernels belong to the library calls between them, if that leaves no doubt."""
    calls_before: dict[Segment | None, list[Segment]] = {}
    calls: list[Segment] = []
    for segment in recording.segments:
        if segment.kernel:
            calls_before[segment], calls = calls, []
        else:
            calls.append(segment)
    calls_before[None] = calls
    unplaced: list[Launch] = []
    for launch in [*launches, None]:
        if launch and not launch.segment:
            unplaced.append(launch)
            continue
        following = launch.segment if launch else None
        owners: list[Segment | None] = [*calls_before[following]]
        computing = [call for call in calls_before[following] if not _holds_only_views(recording, call)]
        # A view launches nothing, unless it must copy. A fill with no other owner clears the next kernel's workspace.
        if computing or all(_FILL.search(other.kernel.name) for other in unplaced):
            owners = [*computing] or [following]
        if len(owners) in (1, len(unplaced)) and owners:
            for position, other in enumerate(unplaced):
                other.segment = owners[position % len(owners)]
        unplaced = []
