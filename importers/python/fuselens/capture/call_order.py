"""Lists a step's calls in order, with the tensors that pass between them and the memory that those hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from fuselens.capture.parts import Json, Part, location_of
from fuselens.capture.tape import Origin

# A tensor is given by any key that names its memory, and by its own size in bytes. A view has its base's key.
Tensor = tuple[Hashable, int]


@dataclass(eq=False)
class _Memory:
    size: int
    # These are positions of calls. Memory that no call of the step allocates, such as a weight's, is always held.
    allocated_at: int | None = None
    written_at: int | None = None
    # It is None for memory that outlives the step.
    freed_after: int | None = None


@dataclass
class _Entry:
    part: Part
    origin: Origin
    # The bytes that it reads from each earlier call.
    reads: Counter[int] = field(default_factory=Counter)


class CallOrder:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._memories: dict[Hashable, _Memory] = {}
        self._all_memories: list[_Memory] = []

    def add(self, part: Part, origin: Origin, reads: Iterable[Tensor], writes: Iterable[Tensor]) -> None:
        """Writing to a key that is not known yet allocates its memory."""
        position, entry = len(self._entries), _Entry(part, origin)
        self._entries.append(entry)
        part.count += 1
        for key, size in dict.fromkeys(reads):
            memory = self._memory_of(key, size, None)
            if memory.written_at is not None:
                entry.reads[memory.written_at] += min(size, memory.size)
            # A gradient is kept until the next step clears it.
            is_gradient = part.pass_name == "optimizer" and self._pass_at(memory.allocated_at) == "backward"
            memory.freed_after = None if is_gradient else position
        for key, size in writes:
            self._memory_of(key, size, position).written_at = position

    def allocate(self, key: Hashable, size: int) -> None:
        """The key names new memory from the next call on, whatever it named before."""
        self._memories.pop(key, None)
        self._memory_of(key, size, len(self._entries))

    def alias(self, key: Hashable, tensor: Tensor) -> None:
        self._memories[key] = self._memory_of(*tensor, None)

    def free_if_unread(self, key: Hashable) -> None:
        """Without this, a result that no call reads is taken to be kept by the script."""
        memory = self._memories[key]
        if memory.freed_after is None:
            memory.freed_after = memory.written_at

    def as_json(self, references: dict[Part, Json]) -> list[Json]:
        """Gives the StepCalls of engine/report/report.h."""
        changes = [0] * (len(self._entries) + 1)
        for memory in self._all_memories:
            changes[memory.allocated_at or 0] += memory.size
            if memory.allocated_at is not None and memory.freed_after is not None:
                changes[memory.freed_after + 1] -= memory.size
        return [
            {
                **references[entry.part],
                "pass": entry.part.pass_name,
                **location_of(entry.origin),
                "reads": [{"from": source, "bytes": size} for source, size in sorted(entry.reads.items())],
                "live_bytes": live_bytes,
            }
            for entry, live_bytes in zip(self._entries, accumulate(changes), strict=False)
        ]

    def _memory_of(self, key: Hashable, size: int, allocated_at: int | None) -> _Memory:
        if key not in self._memories:
            self._all_memories.append(_Memory(size, allocated_at))
            self._memories[key] = self._all_memories[-1]
        memory = self._memories[key]
        if memory.allocated_at is None:
            # Such memory is known only through its views, and is as large as the largest.
            memory.size = max(memory.size, size)
        return memory

    def _pass_at(self, position: int | None) -> str:
        return "" if position is None else self._entries[position].part.pass_name
