"""Reads from a `torch.profiler` trace which kernels each call of one step launched, and when the GPU was idle.

A kernel belongs to the call that the launching thread was in: a marked call of a compiled pass, or else the outermost
PyTorch op. All times are in microseconds.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Event = dict[str, Any]

STEP_MARK = "fuselens step"
# The number of the call in its step follows this.
CALL_MARK = "fuselens call "
_ACTIVITIES = ("kernel", "gpu_memcpy", "gpu_memset")
_LAUNCHES = ("cuda_runtime", "cuda_driver")
_RANGES = ("cpu_op", "user_annotation")
_PASS_MARKS = {"autograd::engine::evaluate_function": "backward", "Optimizer.step#": "optimizer"}
# This is `c10::DeviceType::CUDA`.
_CUDA = 1


class Kernel(NamedTuple):
    name: str
    start: float
    duration: float


@dataclass(eq=False)
class TracedCall:
    # It is None for work outside the compiled passes.
    number: int | None
    name: str
    pass_name: str
    host_start: float
    host_end: float
    # Their starts count from the start of the step.
    kernels: list[Kernel] = field(default_factory=list)
    idle: float = 0
    live_bytes: int = 0


class TracedStep(NamedTuple):
    # These are in the host's order.
    calls: list[TracedCall]
    # From the end of the previous step's last kernel to the end of its own. It is 0 if no kernel ran.
    duration: float


class _Outermost:
    """Finds which of some ranges of the host's time, not counting those inside another, holds an event."""

    def __init__(self, ranges: Iterable[Event]) -> None:
        self._ranges: dict[Any, list[Event]] = defaultdict(list)
        for each in sorted(ranges, key=lambda each: (each["ts"], -each["dur"])):
            known = self._ranges[each["tid"]]
            if not known or each["ts"] >= _end(known[-1]):
                known.append(each)

    def around(self, event: Event) -> Event | None:
        ranges = self._ranges[event["tid"]]
        position = bisect_right(ranges, event["ts"], key=lambda each: each["ts"])
        return ranges[position - 1] if position and event["ts"] <= _end(ranges[position - 1]) else None


def read_step(events: list[Event], step: int, device: int | None) -> TracedStep:
    """Steps count from 0. With no device, the calls have no kernels."""
    ranges = [event for event in events if event.get("cat") in _RANGES]
    begin, end = [*sorted(each["ts"] for each in ranges if each["name"] == STEP_MARK), math.inf][step : step + 2]
    marks = [each for each in ranges if each["name"].startswith(CALL_MARK) and begin <= each["ts"] < end]
    calls = {
        id(mark): TracedCall(int(mark["name"].removeprefix(CALL_MARK)), "", "", mark["ts"], _end(mark))
        for mark in marks
    }
    marked = _Outermost(marks)
    ops = _Outermost(each for each in ranges if "::" in each["name"] and "autograd::engine" not in each["name"])
    passes = _Outermost(each for each in ranges if each["name"].startswith(tuple(_PASS_MARKS)))

    def call_of(launch: Event, activity: Event) -> TracedCall:
        # A kernel that no op launched, such as one of Triton's, is a call of its own.
        caller = marked.around(launch) or ops.around(launch) or launch
        if id(caller) not in calls:
            around = (passes.around(launch) or {"name": ""})["name"]
            pass_name = next((name for mark, name in _PASS_MARKS.items() if around.startswith(mark)), "other")
            name = activity["name"] if caller is launch else caller["name"].replace("::", ".")
            calls[id(caller)] = TracedCall(None, name, pass_name, caller["ts"], _end(caller))
        return calls[id(caller)]

    launched = _with_launches(events, device)
    own = [(launch, activity) for launch, activity in launched if begin <= launch["ts"] < end]
    start = max((_end(activity) for launch, activity in launched if launch["ts"] < begin), default=begin)
    busy_until = start = min([start, *(activity["ts"] for _, activity in own[:1])])
    for launch, activity in own:
        call = call_of(launch, activity)
        call.kernels.append(Kernel(activity["name"], activity["ts"] - start, activity["dur"]))
        call.idle += max(activity["ts"] - busy_until, 0)
        busy_until = max(busy_until, _end(activity))
    in_order = sorted(calls.values(), key=lambda call: call.host_start)
    _add_memory(in_order, events, device)
    return TracedStep(in_order, busy_until - start)


def _end(event: Event) -> float:
    return float(event["ts"] + event["dur"])


def _with_launches(events: list[Event], device: int | None) -> list[tuple[Event, Event]]:
    """Gives each of the GPU's activities, in order, after the host's event that launched it."""
    launches = {each["args"]["correlation"]: each for each in events if each.get("cat") in _LAUNCHES}
    activities = (each for each in events if each.get("cat") in _ACTIVITIES and each["args"]["device"] == device)
    # Work that was launched before the profiler started belongs to no step, but keeps the GPU busy.
    earlier = {"ts": -math.inf}
    pairs = [(launches.get(activity["args"]["correlation"], earlier), activity) for activity in activities]
    return sorted(pairs, key=lambda pair: pair[1]["ts"])


def _add_memory(calls: list[TracedCall], events: list[Event], device: int | None) -> None:
    changes = sorted(
        (each["ts"], each["args"]["Total Allocated"])
        for each in events
        if each.get("name") == "[memory]"
        and (each["args"]["Device Type"], each["args"]["Device Id"]) == (_CUDA, device)
    )
    for call in calls if changes else ():
        first = max(bisect_left(changes, (call.host_start,)) - 1, 0)
        last = max(bisect_left(changes, (call.host_end,)), 1)
        call.live_bytes = max(total for _, total in changes[first:last])
