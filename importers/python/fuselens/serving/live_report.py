"""Puts the Recording of a compiler that has just run, or planned, into the Report."""

from __future__ import annotations

import json

from fuselens.dumps.launches import join_launches
from fuselens.dumps.matching import definition_graph, match
from fuselens.dumps.recording import Kernel, Launch, Recording
from fuselens.dumps.report import Json, add_recording, answer_to, timing_key

# A launch's name, grid, block, bytes of shared memory and registers. A memset and a memcpy have only the name.
LaunchFacts = tuple[str, tuple[int, int, int], tuple[int, int, int], int, int]


def live_answer(
    outline_text: str, recording: Recording, origin: str, launches: list[LaunchFacts], dump_name: str
) -> str:
    """Answers an outline, as engine/report/outline.h describes. Most ops already have their `values`."""
    outline = json.loads(outline_text)
    _match_the_rest(recording, outline)
    key = timing_key(recording.compiler)
    timing = outline.get("timings", {}).get(key)
    if launches:
        join_launches(recording, [Launch(Kernel(name, "", *facts)) for name, *facts in launches])  # type: ignore[arg-type]
    elif recording.segments and not any(segment.library_call for segment in recording.segments) and origin == "planned":
        recording.launch_count = len(recording.segments)
    answer = answer_to(outline)
    entry = add_recording(answer, recording.compiler, recording, origin)
    entry["dumps"] = {dump_name: recording.dump} if recording.dump.strip() else {}
    # The timer lists each launch only if every execution ran the same ones.
    if timing and [activity["name"] for activity in timing["activities"]] == [launch[0] for launch in launches]:
        for activity, launch in zip(timing["activities"], recording.launches, strict=True):
            if launch.segment:
                activity["segment"] = recording.segments.index(launch.segment)
            if launch.kernel.source:
                activity["name"] = launch.kernel.name
        answer["timings"][key] = timing
    return json.dumps(answer)


def _match_the_rest(recording: Recording, outline: Json) -> None:
    """A compiler's passes make new ops, which are known only by their structure."""
    graph = definition_graph(outline["source"])
    known = {value for op in recording.ops.values() for value in op.values}
    latest_known = max((op.rank for op in recording.ops.values() if op.values), default=0)
    for name, values in (match(recording, graph) or {}).items():
        if not recording.ops[name].values and known.isdisjoint(values):
            recording.ops[name].values = values
    # An op with several results is known by any one of them.
    results = {value: op.values for op in graph.values() for value in op.values if len(op.values) > 1}
    for op in recording.ops.values():
        if op.kind != "set" and op.values:
            op.values = results.get(op.values[0], op.values)
    # nvFuser may spell such an op out, as it does a Welford reduction. The new steps lead to its results.
    for op in reversed(recording.ops.values()):
        for operand in map(recording.ops.__getitem__, op.operands) if len(op.values) > 1 else ():
            if not operand.values and operand.rank > latest_known:
                operand.values = op.values
