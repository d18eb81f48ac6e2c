"""Sizes that change from call to call, as numbers that the importer can compute with.

As in the engine, arithmetic gives formulas, and a comparison answers for the call that is being imported and records
that answer as a condition. Using a size as a plain integer records that it must keep its value. So code that knows
nothing of open sizes stays right, and at worst has the graph imported again for other sizes.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

# The conditions so far, as Python expressions. It is a dictionary so that they keep their order.
Conditions = dict[str, None]


def _arithmetic(sign: str, function: Callable[[int, int], int], swapped: bool = False) -> Callable[..., Any]:
    def method(self: OpenSize, other: Any) -> Any:
        if isinstance(other, float):
            return function(*((other, int(self)) if swapped else (int(self), other)))
        if not isinstance(other, int | OpenSize):
            return NotImplemented
        left, right = (other, self) if swapped else (self, other)
        # Leaving out what changes nothing lets equal sizes keep equal formulas.
        if is_same(right, 1 if sign in ("*", "//") else 0) and sign != "%":
            return left
        if sign in "+*" and is_same(left, int(sign == "*")):
            return right
        if sign == "-" and is_same(left, right):
            return 0
        return OpenSize(
            f"({formula_of(left)} {sign} {formula_of(right)})", function(*hints((left, right))), self.conditions
        )

    return method


def _comparison(sign: str, function: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def method(self: OpenSize, other: Any) -> Any:
        if not isinstance(other, int | float | OpenSize):
            return NotImplemented
        holds = function(self.hint, hint_of(other))
        if not is_same(self, other):
            self.conditions[f"{'' if holds else 'not '}{self.formula} {sign} {formula_of(other)}"] = None
        return holds

    return method


class OpenSize:
    """`formula` is a Python expression of the graph's symbols, and `hint` is its value in the call being imported."""

    def __init__(self, formula: str, hint: int, conditions: Conditions) -> None:
        self.formula = formula
        self.hint = hint
        self.conditions = conditions

    __add__, __radd__ = _arithmetic("+", operator.add), _arithmetic("+", operator.add, swapped=True)
    __sub__, __rsub__ = _arithmetic("-", operator.sub), _arithmetic("-", operator.sub, swapped=True)
    __mul__, __rmul__ = _arithmetic("*", operator.mul), _arithmetic("*", operator.mul, swapped=True)
    __mod__, __rmod__ = _arithmetic("%", operator.mod), _arithmetic("%", operator.mod, swapped=True)
    __floordiv__ = _arithmetic("//", operator.floordiv)
    __rfloordiv__ = _arithmetic("//", operator.floordiv, swapped=True)
    __eq__, __ne__ = _comparison("==", operator.eq), _comparison("!=", operator.ne)
    __lt__, __le__ = _comparison("<", operator.lt), _comparison("<=", operator.le)
    __gt__, __ge__ = _comparison(">", operator.gt), _comparison(">=", operator.ge)

    def __neg__(self) -> Any:
        return 0 - self

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        self.conditions[f"{self.formula} == {self.hint}"] = None
        return self.hint

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return self.formula


def hint_of(number: Any) -> Any:
    return number.hint if isinstance(number, OpenSize) else number


def hints(sizes: Iterable[Any]) -> tuple[int, ...]:
    return tuple(map(hint_of, sizes))


def formula_of(number: Any) -> str:
    return number.formula if isinstance(number, OpenSize) else f"({number!r})"


def is_same(a: Any, b: Any) -> bool:
    """Whether two sizes are plainly equal in every call. It records nothing, so a no must be safe for equal sizes."""
    return formula_of(a) == formula_of(b)


def are_same(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(is_same, a, b))


def compile_formulas(names: Iterable[str], formulas: Iterable[str]) -> Callable[..., tuple[Any, ...]]:
    """A function from the symbols' values to those of the formulas, which PyTorch and this module have written."""
    source = f"lambda {', '.join(names)}: ({''.join(f'{formula}, ' for formula in formulas)})"
    function: Callable[..., tuple[Any, ...]] = eval(source, {"math": math, "inf": math.inf, "torch": torch})
    return function
