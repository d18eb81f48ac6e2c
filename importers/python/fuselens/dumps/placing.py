"""Places Fuselens's ops in another compiler's segments, through the Definition's values that both compute."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from typing import Any

from fuselens.dumps.matching import kinds_of
from fuselens.dumps.recording import IDLE_KINDS, UNKNOWN_SIZE, Recording

_LEAVES = ("input", "scalar", "constant")
# An op with no counterpart goes into at most this many of its users' segments, which keeps the work linear.
_MAX_COPIES = 64


class Placement:
    """`ops` are those of a FusionReport in JSON, and the recording's ops have their `values`."""

    def __init__(self, recording: Recording, ops: list[dict[str, Any]]) -> None:
        self._recording = recording
        self._ops = ops
        self._kinds = kinds_of(recording.ops)
        self._ops_of_value: dict[int, list[int]] = defaultdict(list)
        for position, op in enumerate(ops):
            if "value" in op and op["name"] not in ("scalar", "constant"):
                self._ops_of_value[op["value"]].append(position)
        self._segments: list[set[int]] = [set() for _ in ops]
        self._counterparts: dict[str, int | None] = {}
        self._carriers: dict[str, int | None] = {}
        for name, tensor in recording.ops.items():
            own = [position for value in tensor.values for position in self._ops_of_value[value]]
            if own and tensor.shape and len(tensor.shape) == len(sizes := ops[max(own)].get("shape", ())):
                # The other compiler may have left a size open.
                tensor.shape = tuple(
                    ours if size == UNKNOWN_SIZE else size for size, ours in zip(tensor.shape, sizes, strict=True)
                )
            viewed = self._counterparts[tensor.operands[0]] if self._is_idle(name) and tensor.operands else None
            self._counterparts[name] = max(own, default=viewed)
            self._carriers[name] = max(own) if own else self._carrier_among_operands(name)
        self._place_matched()
        self._place_by_neighbours()
        self._place_copies()

    def ops_by_segment(self) -> list[list[int]]:
        lists: list[list[int]] = [[] for _ in self._recording.segments]
        for position, segments in enumerate(self._segments):
            for segment in segments:
                lists[segment].append(position)
        return lists

    def counterparts(self, names: list[str]) -> list[int]:
        """A view or a cast that has no counterpart stands for the tensor that it shows."""
        return sorted({found for name in names if (found := self._counterparts[name]) is not None})

    def carriers(self, names: list[str]) -> list[int]:
        """Returns the ops that hold these tensors' data. They differ from the counterparts where Fuselens has folded
        a multiply into a multiply-add: such a product is carried by its latest computed operand."""
        return sorted({found for name in names if (found := self._carriers[name]) is not None})

    def unmatched(self, names: list[str]) -> list[str]:
        """Returns those of the recording's ops that compute something and have no counterpart."""
        return [name for name in names if not self._is_idle(name) and not self._recording.ops[name].values]

    def _is_idle(self, name: str) -> bool:
        return self._kinds[name] in IDLE_KINDS

    def _carrier_among_operands(self, name: str) -> int | None:
        tensor = self._recording.ops[name]
        if self._is_idle(name):
            return self._carriers[tensor.operands[0]] if tensor.operands else None
        operands = self.carriers(tensor.operands) if tensor.values and self._kinds[name] == "mul" else []
        return max((op for op in operands if self._ops[op]["name"] not in _LEAVES), default=None)

    def _place_matched(self) -> None:
        for number, segment in enumerate(self._recording.segments):
            matched = [(value, False) for value in segment.values]
            matched += [
                (value, self._is_idle(name)) for name in segment.ops for value in self._recording.ops[name].values
            ]
            for value, is_idle in matched:
                for position in self._ops_of_value[value]:
                    # A narrow op ends in a cast, which may lie in another segment than its arithmetic.
                    name = self._ops[position]["name"]
                    if name not in _LEAVES and (not is_idle or name in IDLE_KINDS):
                        self._segments[position].add(number)

    def _place_by_neighbours(self) -> None:
        """An op lies between its producers and its users. It stays unmatched if that leaves a doubt."""
        segments = self._recording.segments
        # Only these segments hold an op that might be the counterpart of one of ours.
        doubtful = [number for number, segment in enumerate(segments) if self.unmatched(segment.ops) or not segment.ops]
        is_known = {value for op in self._recording.ops.values() for value in op.values}
        earliest: list[int | None] = []
        for position, op in enumerate(self._ops):
            before = (earliest[operand] for operand in op.get("operands", ()))
            latest = max((number for number in before if number is not None), default=None)
            earliest.append(min(self._segments[position], default=latest))
        users: list[set[int]] = [set() for _ in self._ops]
        for position, op in reversed([*enumerate(self._ops)]):
            if not self._segments[position] and op["name"] not in _LEAVES:
                is_free = op["name"] in IDLE_KINDS or op.get("value") in is_known
                self._segments[position] = self._between(
                    earliest[position], users[position], [] if is_free else doubtful
                )
            for operand in op.get("operands", ()):
                if len(users[operand]) < _MAX_COPIES:
                    users[operand] |= self._segments[position] or users[position]

    def _place_copies(self) -> None:
        """An output that only rearranges an input has no neighbours. It goes to the segment that does just that."""
        copiers: dict[int, list[int]] = defaultdict(list)
        for number, segment in enumerate(self._recording.segments):
            for read in (
                self.counterparts(segment.reads) if segment.ops and all(map(self._is_idle, segment.ops)) else ()
            ):
                copiers[read].append(number)
        origins: list[int] = []
        for position, op in enumerate(self._ops):
            is_view = op["name"] in IDLE_KINDS and bool(op.get("operands"))
            origins.append(origins[op["operands"][0]] if is_view else position)
            if is_view and not self._segments[position] and len(copiers[origins[-1]]) == 1:
                self._segments[position] = {*copiers[origins[-1]]}

    def _between(self, first: int | None, users: set[int], doubtful: list[int]) -> set[int]:
        count = len(self._recording.segments)
        low, high = first or 0, min(users, default=count - 1)
        if low == high:
            return {low} | users if not doubtful else {low}
        start = bisect_left(doubtful, low)
        candidates = [number for number in doubtful[start : start + 2] if number <= high]
        if candidates:
            return {*candidates} if len(candidates) == 1 else set()
        # The other compiler has no such op, so it is shown with what uses it, or else with what it uses.
        return {*users} or ({first} if first is not None else set())
