"""Records the statements that one ATen op stands for. All sizes are known integers here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from fuselens import _native
from fuselens.fx.nodes import Node
from fuselens.recorder.recording import Recording, Value

_PARAMETERS = {op: [name for name, _, _ in parameters] for op, parameters in _native.signatures()}
_NARROW_TYPES = ("Half", "BFloat16")
FLOATING_TYPES = (*_NARROW_TYPES, "Float", "Double")
# The results of these statements may lie in their operand's memory.
_VIEWS = frozenset(("define_tensor", "broadcast", "expand", "permute", "reshape", "slice"))

# It takes a Builder and then the op's own arguments, with Values for tensors, and returns the op's result or results.
Translator = Callable[..., Any]


class Unsupported(Exception):
    """An op is left to PyTorch. The text is the reason, as a sentence for users."""


def compute_type(type_name: str) -> str:
    """The type in which PyTorch's CUDA kernels do arithmetic on this one."""
    return "Float" if type_name in _NARROW_TYPES else type_name


class Builder:
    def __init__(self) -> None:
        self.recording = Recording()
        self._views: set[int] = set()
        # These describe the node that is being translated. An op with several results has those of its first.
        self.node: Node = None
        self.line = 0
        self.result_sizes: list[int] = []
        self.result_type = ""

    def record_all(self, op: str, *positional: Any, **named: Any) -> list[Value]:
        results = self.recording.record(op, dict(zip(_PARAMETERS[op], positional, strict=False), **named), self.line)
        if op in _VIEWS:
            self._views.add(results[0].index)
        return results

    def record(self, op: str, *positional: Any, **named: Any) -> Value:
        return self.record_all(op, *positional, **named)[0]

    def sizes(self, x: Value) -> list[int]:
        return [size for size, _ in _native.known_axes(self.recording.recorder, x.index) or ()]

    def is_view(self, x: Value) -> bool:
        return x.index in self._views

    def cast(self, x: Value, type_name: str) -> Value:
        if x.type_name == type_name:
            return x
        # PyTorch converts to a narrow type by way of float32, which can round twice.
        if type_name in _NARROW_TYPES and x.type_name != "Float":
            x = self.record("cast", x, "Float")
        return self.record("cast", x, type_name)

    def widen(self, x: Value) -> Value:
        return self.cast(x, compute_type(x.type_name))

    def reshape(self, x: Value, sizes: Sequence[int]) -> Value:
        return x if self.sizes(x) == list(sizes) else self.record("reshape", x, list(sizes))

    def expand(self, x: Value, sizes: Sequence[int]) -> Value:
        return x if self.sizes(x) == list(sizes) else self.record("expand", x, list(sizes))

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        return x if list(order) == sorted(order) else self.record("permute", x, list(order))

    def unsqueeze(self, x: Value, axis: int) -> Value:
        return self.record("broadcast", x, [position == axis for position in range(len(self.sizes(x)) + 1)])

    def narrow(self, x: Value, axis: int, start: int, length: int) -> Value:
        ends = self.sizes(x)
        if length == ends[axis]:
            return x
        starts = [0] * len(ends)
        starts[axis], ends[axis] = start, start + length
        return self.record("slice", x, starts, ends)

    def pad(self, x: Value, axis: int, before: int, after: int) -> Value:
        """Adds zeros at the ends of one axis. A negative width cuts elements off."""
        inner_axes = len(self.sizes(x)) - 1 - axis
        return self.record("pad", x, [0, 0] * inner_axes + [before, after]) if before or after else x

    def positions(self, sizes: Sequence[int], axis: int) -> Value:
        """Counts along one axis of a tensor of these sizes, and broadcasts over the others."""
        counted = self.record("iota", sizes[axis], dtype="Int32" if sizes[axis] < 2**31 else "Int")
        return self.record("broadcast", counted, [position != axis for position in range(len(sizes))])


def axis_of(x: Value, dim: int) -> int:
    """Wraps a negative axis. PyTorch lets a tensor of rank 0 have the axes 0 and -1."""
    return dim % max(x.rank or 0, 1)
