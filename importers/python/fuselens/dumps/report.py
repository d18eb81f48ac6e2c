"""Writes a Recording as the JSON of a Report's `others` and `timings`. See engine/report/outline.h."""

from __future__ import annotations

from typing import Any

from fuselens.dumps.placing import Placement
from fuselens.dumps.recording import Kernel, Recording, Segment

Json = dict[str, Any]


def timing_key(compiler: str) -> str:
    """As `timingKeyOf` in engine/report/compilers.cpp."""
    return "torch_compile" if compiler == "inductor" else compiler


def answer_to(outline: Json) -> Json:
    """Returns a FusionReport that refers to the outline's ops, and has no other compiler yet."""
    return {"name": outline["name"], "ops": outline.get("ops", []), "others": {}, "timings": {}}


def answer_alone(name: str, recording: Recording) -> Json:
    """Returns a FusionReport of the recording's own ops, each of which becomes its own counterpart."""
    positions = {name: position for position, name in enumerate(recording.ops)}
    ops = []
    for position, op in enumerate(recording.ops.values()):
        op.values = (position,)
        operands = [positions[operand] for operand in op.operands]
        entry = {"name": op.kind, "text": op.text, "operands": operands, "variable": op.name, "value": position}
        ops.append(_known({**entry, "shape": op.shape, "dtype": op.dtype}))
    return answer_to({"name": name, "ops": ops})


def add_recording(answer: Json, key: str, recording: Recording, origin: str, is_matched: bool = True) -> Json:
    """Adds the recording under `key`, and returns its entry. Unless `is_matched`, no op is placed in its segments."""
    placement = Placement(recording, answer["ops"] if is_matched else [])
    numbers = {segment: number for number, segment in enumerate(recording.segments)}
    placed = placement.ops_by_segment()
    cuts = []
    for cut in recording.cuts:
        # A view that could be traced only to an input is not to be found at that input's line.
        blamed = [op for op in placement.counterparts(cut.blamed) if answer["ops"][op]["name"] != "input"]
        entry = {"from": numbers[cut.producer], "to": numbers[cut.consumer], "reason": cut.reason}
        entry["bytes"] = recording.total_bytes(cut.tensors) if cut.bytes is None else cut.bytes
        entry.update(values=placement.carriers(cut.tensors), blamed=blamed)
        cuts.append(_known({**entry, "line": answer["ops"][blamed[0]].get("line") if blamed else None}))
    other = {"origin": origin, "version": recording.version, "device": recording.device, "notes": recording.notes}
    segments = [_segment(recording, segment, placement, placed[number]) for segment, number in numbers.items()]
    answer["others"][key] = _known({**other, "launches": recording.launch_count, "segments": segments, "cuts": cuts})
    if recording.launches and all(launch.samples_us for launch in recording.launches):
        activities = [
            _known({"name": launch.kernel.name, "segment": launch.segment and numbers[launch.segment]})
            | {"samples_us": launch.samples_us}
            for launch in recording.launches
        ]
        totals = [sum(times) for times in zip(*(launch.samples_us for launch in recording.launches), strict=True)]
        answer["timings"][timing_key(key)] = {"samples_us": totals, "activities": activities}
    result: Json = answer["others"][key]
    return result


def _known(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if value is not None}


def _segment(recording: Recording, segment: Segment, placement: Placement, ops: list[int]) -> Json:
    return _known(
        {
            "scheduler": segment.scheduler,
            "why": segment.why,
            "schedule": segment.schedule,
            "ops": ops,
            "reads": placement.carriers(segment.reads),
            "writes": placement.carriers(segment.writes),
            # Inductor's comments do not tell which results reach memory.
            "bytes": recording.total_bytes([*{*segment.reads, *segment.writes}]) if not segment.buffers else None,
            "library_call": segment.library_call,
            "kernels": [_kernel(segment.kernel)] if segment.kernel else [],
            "unmatched_ops": [recording.ops[name].text for name in placement.unmatched(segment.ops)],
        }
    )


def _kernel(kernel: Kernel) -> Json:
    return _known(vars(kernel))
