"""A traced graph's symbolic sizes. The graph is imported once for all the sizes that meet that import's conditions."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._sympy.printers import PythonPrinter

from fuselens.fx.nodes import SYMBOLIC_NUMBERS, Node, value_of
from fuselens.fx.open_sizes import Conditions, OpenSize, compile_formulas

# In `Symbols.elsewhere`, each symbol moves by another multiple of this, so that only equal formulas stay equal.
_SPACING = 1009


class Symbols:
    """The values of the symbols that decide a graph's sizes. Any other number stays an argument of the kernels."""

    def __init__(self, values: dict[Any, int] | None = None) -> None:
        self._values = values or {}
        self._conditions: Conditions = {}
        self._resolved: dict[Any, Any] = {}
        # This turns each open size into what `resolve` gives.
        self._convert: Callable[[OpenSize], Any] = lambda size: size

    def as_hints(self) -> Symbols:
        """The same symbols, giving plain integers and recording nothing, for choices that are right either way."""
        return self._giving(lambda size: size.hint)

    def as_fixed(self) -> Symbols:
        """The same symbols, giving plain integers. Each size that is asked for must then keep its value."""
        return self._giving(int)

    def _giving(self, convert: Callable[[OpenSize], int]) -> Symbols:
        view = copy.copy(self)
        view._convert = convert
        return view

    def function_of(self, formulas: Iterable[str]) -> Callable[..., tuple[Any, ...]]:
        """It takes the symbols' values in a call, and gives those of the formulas."""
        return compile_formulas(map(str, self._values), formulas)

    def checker(self) -> Callable[[Sequence[int]], bool]:
        """It says whether the symbols' values in a call meet all the conditions so far."""
        answer = self.function_of([" and ".join(self._conditions) or "True"])
        return lambda values: bool(answer(*values)[0])

    def elsewhere(self, sizes: Sequence[Any]) -> tuple[int, ...]:
        """What these sizes would be in another call, in which every symbol has changed."""
        if not any(isinstance(size, OpenSize) for size in sizes):
            return tuple(sizes)
        moved = [value + _SPACING * (number + 1) ** 2 for number, value in enumerate(self._values.values())]
        return self.function_of(map(repr, sizes))(*moved)

    def knows(self, number: Any) -> bool:
        """A float or a flag that follows from the sizes is not known, and so is computed in each call."""
        if not isinstance(number, SYMBOLIC_NUMBERS):
            return True
        return bool(
            number.node.expr.free_symbols <= (self._values.keys() if isinstance(number, torch.SymInt) else set())
        )

    def resolve(self, number: Any) -> Any:
        """Gives a plain number, or an OpenSize."""
        if not isinstance(number, SYMBOLIC_NUMBERS):
            return number
        expression = number.node.expr
        if not expression.free_symbols:
            return number.node.pytype(expression)
        if expression not in self._resolved:
            formula = f"({PythonPrinter().doprint(expression)})"
            self._resolved[expression] = OpenSize(formula, int(expression.xreplace(self._values)), self._conditions)
        return self._convert(self._resolved[expression])

    def is_constant(self, node: Node) -> bool:
        """Whether the node is a number that follows from the sizes alone."""
        value = value_of(node)
        return isinstance(value, (*SYMBOLIC_NUMBERS, int, float)) and self.knows(value)

    def sizes(self, tensor: Any) -> list[Any]:
        return [self.resolve(size) for size in tensor.shape]

    def strides(self, tensor: Any) -> list[Any]:
        return [self.resolve(stride) for stride in tensor.stride()]

    def knows_layout(self, tensor: Any) -> bool:
        return all(map(self.knows, (*tensor.shape, *tensor.stride())))

    def bytes_of(self, node: Node) -> int:
        """The size of the node's tensor in the call being imported. It is 0 for anything else."""
        value = value_of(node)
        if not isinstance(value, torch.Tensor) or not all(map(self.knows, value.shape)):
            return 0
        return int(math.prod(self.as_hints().sizes(value)) * value.dtype.itemsize)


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
