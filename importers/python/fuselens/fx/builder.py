"""Records the statements that one ATen op stands for. A size is an integer, or an OpenSize that acts as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from fuselens import _native
from fuselens.fx.nodes import Node
from fuselens.fx.open_sizes import OpenSize, are_same, is_same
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


class SizeNotTracked(Exception):
    """A translator has asked for an open size that the Builder has no formula for."""


def compute_type(type_name: str) -> str:
    """The type in which PyTorch's CUDA kernels do arithmetic on this one."""
    return "Float" if type_name in _NARROW_TYPES else type_name


class Builder:
    def __init__(self) -> None:
        self.recording = Recording()
        self._views: set[int] = set()
        # The recorder knows only constant sizes, so those of the values that translators ask about are here.
        self._sizes: dict[int, list[Any]] = {}
        # Each open size that a statement uses is a scalar input of the fusion, after all the others.
        self.size_inputs: dict[str, tuple[OpenSize, Value]] = {}
        # These describe the node that is being translated. An op with several results has those of its first.
        self.node: Node = None
        self.line = 0
        self.result_sizes: list[int] = []
        self.result_type = ""

    def record_all(self, op: str, *positional: Any, **named: Any) -> list[Value]:
        arguments = dict(zip(_PARAMETERS[op], positional, strict=False), **named)
        results = self.recording.record(
            op, {name: self.argument(given) for name, given in arguments.items()}, self.line
        )
        if op in _VIEWS:
            self._views.add(results[0].index)
        return results

    def record(self, op: str, *positional: Any, **named: Any) -> Value:
        return self.record_all(op, *positional, **named)[0]

    def argument(self, given: Any) -> Any:
        """Replaces each OpenSize with a scalar Value."""
        if isinstance(given, list | tuple):
            return [self.argument(entry) for entry in given]
        if not isinstance(given, OpenSize):
            return given
        if given.formula not in self.size_inputs:
            self.size_inputs[given.formula] = given, self.record("define_scalar", None, "Int")
        return self.size_inputs[given.formula][1]

    def known_sizes(self, x: Value) -> list[Any]:
        """Has -1 for an open size that has not been noted."""
        noted = self._sizes.get(x.index)
        return list(noted or (size for size, _ in _native.known_axes(self.recording.recorder, x.index) or ()))

    def sizes(self, x: Value) -> list[Any]:
        sizes = self.known_sizes(x)
        if any(is_same(size, -1) for size in sizes):
            raise SizeNotTracked
        return sizes

    def with_sizes(self, x: Value, sizes: Sequence[Any]) -> Value:
        """Notes the sizes of `x`, and returns it."""
        self._sizes[x.index] = list(sizes)
        return x

    def is_view(self, x: Value) -> bool:
        return x.index in self._views

    def cast(self, x: Value, type_name: str) -> Value:
        if x.type_name == type_name:
            return x
        sizes = self.known_sizes(x)
        # PyTorch converts to a narrow type by way of float32, which can round twice.
        if type_name in _NARROW_TYPES and x.type_name != "Float":
            x = self.record("cast", x, "Float")
        return self.with_sizes(self.record("cast", x, type_name), sizes)

    def widen(self, x: Value) -> Value:
        return self.cast(x, compute_type(x.type_name))

    def reshape(self, x: Value, sizes: Sequence[int]) -> Value:
        return x if are_same(self.known_sizes(x), sizes) else self.with_sizes(self.record("reshape", x, sizes), sizes)

    def expand(self, x: Value, sizes: Sequence[int]) -> Value:
        return x if are_same(self.known_sizes(x), sizes) else self.with_sizes(self.record("expand", x, sizes), sizes)

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        if list(order) == sorted(order):
            return x
        sizes = self.known_sizes(x)
        return self.with_sizes(self.record("permute", x, list(order)), [sizes[axis] for axis in order])

    def unsqueeze(self, x: Value, axis: int) -> Value:
        sizes = self.known_sizes(x)
        sizes.insert(axis, 1)
        return self.with_sizes(self.record("broadcast", x, [place == axis for place in range(len(sizes))]), sizes)

    def narrow(self, x: Value, axis: int, start: int, length: int) -> Value:
        sizes = self.sizes(x)
        if is_same(length, sizes[axis]):
            return x
        starts, ends = [0] * len(sizes), list(sizes)
        starts[axis], ends[axis], sizes[axis] = start, start + length, length
        return self.with_sizes(self.record("slice", x, starts, ends), sizes)

    def pad(self, x: Value, axis: int, before: int, after: int) -> Value:
        """Adds zeros at the ends of one axis. A negative width cuts elements off."""
        if are_same((before, after), (0, 0)):
            return x
        sizes = self.sizes(x)
        sizes[axis] += before + after
        return self.with_sizes(self.record("pad", x, [0, 0] * (len(sizes) - 1 - axis) + [before, after]), sizes)

    def positions(self, sizes: Sequence[int], axis: int) -> Value:
        """Counts along one axis of a tensor of these sizes, and broadcasts over the others."""
        counted = self.record("iota", sizes[axis], dtype="Int32" if sizes[axis] < 2**31 else "Int")
        return self.record("broadcast", counted, [position != axis for position in range(len(sizes))])


def axis_of(x: Value, dim: int) -> int:
    """Wraps a negative axis. PyTorch lets a tensor of rank 0 have the axes 0 and -1."""
    return dim % max(x.rank or 0, 1)
