"""One straight-line Python function under construction.

Its text is made of this package's templates, numbers and generated names alone: nothing that a script wrote.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import torch

from fuselens.peers import composites
from fuselens.peers.description import Number, Value
from fuselens.recorder.type_names import TORCH_NAMES

# PyTorch has next to no ops on uint64, so a UInt64 is held as an int64, as in the engine.
_TORCH_NAMES = TORCH_NAMES | {"UInt64": "int64"}
_MOVES = {"set", "segment_set", "real", "where", "threshold", "pad", "cat", "triu", "topk", "scatter"}
_MOVES |= {"gather", "take_along_axis", "index_select", "embedding_fwd"}
_VARIABLE = re.compile(r"\b[vt]\d+\b")


def is_integer(dtype: str) -> bool:
    return "Int" in dtype


def is_fp8(dtype: str) -> bool:
    return dtype.startswith("Float8")


def dtype_text(dtype: str) -> str:
    return f"torch.{_TORCH_NAMES[dtype]}"


def literal(value: Any) -> str:
    """None, a number, or a sequence of numbers."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is not None and not isinstance(value, int | float):
        raise TypeError(f"{value!r} is not a number")
    return f"({value})" if str(value).startswith("-") else str(value)


def converted(number: Number, dtype: str) -> Number:
    source = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}[type(number)]
    given, name = torch.tensor(number, dtype=source), _TORCH_NAMES[dtype]
    own_cast = getattr(composites, f"to_{name}", None)
    result: Number = (own_cast(given) if own_cast else given.to(getattr(torch, name))).item()
    return result


class Program:
    def __init__(self, device: str, compiled: bool, clamps: bool) -> None:
        self.parameters: list[str] = []
        self.returned: list[str] = []
        # Whether it indexes with a tensor, and whether every call computes the same values and writes no input.
        self.has_indices = False
        self.repeats = True
        self._compiled = compiled
        self._clamps = clamps
        self._lines: list[tuple[list[str], str]] = []
        self._globals: dict[str, Any] = {"torch": torch, "composites": composites, "device": torch.device(device)}

    def assign(self, targets: list[str], expression: str) -> None:
        """With no targets, the expression is there for its effect."""
        self._lines.append((targets, expression))

    def temporary(self, expression: str) -> str:
        name = f"t{len(self._lines)}"
        self.assign([name], expression)
        return name

    def evaluate(self, expression: str) -> Any:
        """For an expression that uses no variable."""
        return eval(expression, self._globals)

    def tensor(self, operand: Value | Number, dtype: str | None = None) -> str:
        """The operand as a tensor of `dtype`; by default of its own, or of Float for fp8, which has few ops."""
        if isinstance(operand, Value):
            dtype = dtype or ("Float" if is_fp8(operand.dtype) else operand.dtype)
            return cast(operand.name, operand.dtype, dtype)
        dtype = dtype or "Double"
        text = f"torch.full([], {literal(converted(operand, dtype))}, dtype={dtype_text(dtype)}, device=device)"
        if self._compiled:
            return text
        # The compiler folds a fill into its kernels; eager would launch it on every call.
        name = f"constant{len(self._globals)}"
        self._globals[name] = self.evaluate(text)
        return name

    def number(self, operand: Value | Number | None, dtype: str) -> str:
        """For a parameter that PyTorch takes only as a number."""
        if isinstance(operand, Value):
            return f"{self.tensor(operand, dtype)}.item()"
        return literal(None if operand is None else converted(operand, dtype))

    def index(self, positions: Value, size: int, wraps_negative: bool = False) -> str:
        self.has_indices = True
        text = self.tensor(positions, "Int")
        if self._clamps and wraps_negative:
            text = f"torch.where({text} < 0, {text} + {size}, {text})"
        return f"clamp_index({text}, {size})" if self._clamps else text

    def source(self) -> str:
        """Without unused values, and with each tensor freed after its last use, as in code written by hand."""
        result = f"[{', '.join(self.returned)}]"
        live = set(_VARIABLE.findall(result))
        backwards = [f"return {result}"]
        for targets, expression in reversed(self._lines):
            if targets and live.isdisjoint(targets):
                continue
            last_used = sorted(set(_VARIABLE.findall(expression)) - live)
            if last_used:
                backwards.append(f"del {', '.join(last_used)}")
            backwards.append(f"{', '.join(targets)} = {expression}" if targets else expression)
            live.update(last_used)
        return "\n    ".join([f"def replay({', '.join(self.parameters)}):", *reversed(backwards)])

    def function(self, clamp_index: Callable[[Any, int], Any], stable_ties: bool = False) -> Callable[..., list[Any]]:
        topk = composites.stable_topk if stable_ties else composites.topk
        namespace = {**self._globals, "clamp_index": clamp_index, "topk": topk}
        exec(compile(self.source(), "<replay>", "exec"), namespace)
        replay: Callable[..., list[Any]] = namespace["replay"]
        return replay


def cast_back(expression: str, source: str, target: str, op: str) -> str:
    """Returns the result of `op` to its own type. An op that only moves elements keeps their infinities."""
    if is_fp8(target) and op in _MOVES:
        return f"{expression}.to({dtype_text(target)})"
    return cast(expression, source, target)


def cast(expression: str, source: str, target: str) -> str:
    """`expression` must bind as tightly as a call."""
    if _TORCH_NAMES[source] == _TORCH_NAMES[target]:
        return expression
    if source == "UInt64":
        expression += ".view(torch.uint64)"
    if source.startswith("Complex") and not target.startswith("Complex") and target != "Bool":
        expression += ".real"
    if target == "UInt64":
        return f"{expression}.to(torch.uint64).view(torch.int64)"
    if target in ("Float8_e5m2", "Float8_e8m0fnu"):
        return f"composites.to_{_TORCH_NAMES[target]}({expression})"
    return f"{expression}.to({dtype_text(target)})"
