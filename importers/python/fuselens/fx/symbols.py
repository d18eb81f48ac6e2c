"""Symbolic sizes. The engine plans for exact sizes, so a graph is imported once for each set of its symbols' values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from fuselens.fx.nodes import SYMBOLIC_NUMBERS, Node, value_of


class Symbols:
    """The values of the symbols that decide a graph's sizes. Any other number stays an argument of the kernels."""

    def __init__(self, values: dict[Any, int] | None = None) -> None:
        self._values = values or {}

    def knows(self, number: Any) -> bool:
        return not isinstance(number, SYMBOLIC_NUMBERS) or number.node.expr.free_symbols <= self._values.keys()

    def resolve(self, number: Any) -> Any:
        if not isinstance(number, SYMBOLIC_NUMBERS):
            return number
        return number.node.pytype(number.node.expr.xreplace(self._values))

    def is_constant(self, node: Node) -> bool:
        """Whether the node is a number that follows from the sizes alone."""
        value = value_of(node)
        return isinstance(value, (*SYMBOLIC_NUMBERS, int, float)) and self.knows(value)

    def sizes(self, tensor: Any) -> list[int]:
        return [self.resolve(size) for size in tensor.shape]

    def strides(self, tensor: Any) -> list[int]:
        return [self.resolve(stride) for stride in tensor.stride()]

    def knows_layout(self, tensor: Any) -> bool:
        return all(map(self.knows, (*tensor.shape, *tensor.stride())))

    def bytes_of(self, node: Node) -> int:
        """The size of the node's tensor. It is 0 for anything else."""
        value = value_of(node)
        if not isinstance(value, torch.Tensor) or not all(map(self.knows, value.shape)):
            return 0
        return int(math.prod(self.sizes(value)) * value.dtype.itemsize)


class _Source(NamedTuple):
    """Where a call's arguments give a symbol's value: as an integer, or among a tensor's sizes and strides."""

    argument: int
    position: int | None


class SymbolReader:
    """Reads the values of a graph's size symbols from the arguments of a call."""

    def __init__(self, graph: Any) -> None:
        tensors = [value for value in map(value_of, graph.nodes) if _is_strided(value)]
        in_layouts = {
            symbol
            for tensor in tensors
            for number in (*tensor.shape, *tensor.stride())
            if isinstance(number, torch.SymInt)
            for symbol in number.node.expr.free_symbols
        }
        self._sources: dict[Any, _Source] = {}
        for number, source in _input_numbers(graph):
            symbol = number.node.expr
            # A size that depends on a tensor's values is new on almost every call, and is not worth compiling for.
            if symbol in in_layouts and not number.node.shape_env.is_unbacked_symint(symbol):
                self._sources.setdefault(symbol, source)

    def values_in(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        return tuple(
            arguments[slot] if position is None else (*arguments[slot].shape, *arguments[slot].stride())[position]
            for slot, position in self._sources.values()
        )

    def symbols(self, values: Sequence[int]) -> Symbols:
        return Symbols(dict(zip(self._sources, values, strict=True)))


def _is_strided(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def _input_numbers(graph: Any) -> Iterator[tuple[Any, _Source]]:
    for slot, value in enumerate(map(value_of, graph.find_nodes(op="placeholder"))):
        if isinstance(value, torch.SymInt):
            yield value, _Source(slot, None)
        elif _is_strided(value):
            numbers = enumerate((*value.shape, *value.stride()))
            yield from ((number, _Source(slot, at)) for at, number in numbers if isinstance(number, torch.SymInt))
