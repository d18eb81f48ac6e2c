"""Matches Inductor's ops with the Definition's values, where Inductor compiled the user's own calls.

Both come from PyTorch's decompositions of the same calls, so ops are matched within each call: by kind, and in order.
"""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any

from fuselens.dumps.matching import Graph, definition_graph, kinds_of
from fuselens.dumps.recording import IDLE_KINDS, Recording


def match_within_calls(recording: Recording, description: str, outline: str) -> None:
    """The recording's `values` hold the numbers of calls at first, and those of the Definition's values afterwards."""
    values_of_calls = json.loads(description).get("computes", [])

    def values_of(calls: Any) -> tuple[int, ...]:
        return tuple(
            sorted({value for call in calls if call < len(values_of_calls) for value in values_of_calls[call]})
        )

    ours = definition_graph(json.loads(outline)["source"])
    theirs_by_call: dict[tuple[int, ...], Graph] = defaultdict(dict)
    for name, op in recording.ops.items():
        theirs_by_call[values_of(op.values)][name] = op
        op.values = ()
    for segment in recording.segments:
        segment.values = {*values_of(segment.values)}
    listed = {f"v{value}" for values in values_of_calls for value in values}
    their_kinds, our_kinds = kinds_of(recording.ops), kinds_of(ours)
    for values, theirs in theirs_by_call.items():
        own_by_kind = _by_kind(_with_borrowed_ops(values, ours, listed), our_kinds)
        holders = [segment for segment in recording.segments if not theirs.keys().isdisjoint(segment.ops)]
        for kind, names in _by_kind(theirs, their_kinds).items():
            partners = own_by_kind.get(kind, [])
            for position, name in enumerate(names):
                if len(partners) == len(names):
                    theirs[name].values = ours[partners[position]].values
                elif len(holders) == 1:
                    # The two decompose the call otherwise, but there is no doubt where it runs.
                    theirs[name].values = values
        if len(holders) == 1:
            holders[0].values |= {*values}


def _with_borrowed_ops(values: tuple[int, ...], ours: Graph, listed: set[str]) -> Graph:
    """A backward call may share ops with a forward call that is not listed, as a norm's does with its normalising."""
    found: Graph = {}
    pending = [f"v{value}" for value in values]
    while pending:
        if (name := pending.pop()) in ours and name not in found:
            found[name] = ours[name]
            pending += (operand for operand in ours[name].operands if operand not in listed)
    return found


def _by_kind(graph: Graph, kinds: dict[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in sorted(graph, key=lambda name: graph[name].rank):
        if kinds[name] not in IDLE_KINDS:
            groups[kinds[name]].append(name)
    return groups
