"""Every way in which an op's arguments have been written, mapped onto the engine's one table of signatures."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.nvfuser.data_type import DataType
from fuselens.nvfuser.values import Tensor


class Signature:
    def __init__(self, parameters: list[tuple[str, bool, bool]]) -> None:
        self.names = [name for name, _, _ in parameters]
        self.required = [name for name, required, _ in parameters if required]
        self.positional = [name for name, _, keyword_only in parameters if not keyword_only]


SIGNATURES = {op: Signature(parameters) for op, parameters in _native.signatures()}

# For a keyword that an op does not have: the parameters that it may mean, of which the op's first is taken.
_OLDER_KEYWORDS = {
    "axes": ("dims",),
    "axis": ("dims", "dim"),
    "dim": ("dims",),
    "keep_dim": ("keepdim",),
    "output_shape": ("shape",),
    "size": ("shape",),
    "shape": ("new_shape",),
    "arg": ("fill_value", "a", "input"),
    "arg1": ("arg", "a"),
    "arg2": ("b",),
    "arg3": ("c",),
    "input": ("arg", "a"),
    "min": ("min_val",),
    "max": ("max_val",),
    "log_sumexp": ("logsumexp",),
}


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _reduction(positional: list[Any], named: dict[str, Any]) -> None:
    if len(positional) == 2 and isinstance(positional[1], DataType):
        named["dtype"] = positional.pop()


def _without_original_shape(positional: list[Any], named: dict[str, Any]) -> None:
    """`reshape` and `squeeze` used to be told their operand's shape."""
    named.pop("original_shape", None)
    follows = _is_list(positional[2]) if len(positional) > 2 else "new_shape" in named or "dims" in named
    if len(positional) > 1 and follows:
        del positional[1]


def _full(positional: list[Any], named: dict[str, Any]) -> None:
    """It was once printed with its fill value first."""
    if len(positional) == 1 and not _is_list(positional[0]) and ("shape" in named or "size" in named):
        named["fill_value"] = positional.pop()


def _random(positional: list[Any], named: dict[str, Any]) -> None:
    """A seed and an offset may follow the two operands, with the shape named after them."""
    if len(positional) == 4 and not _is_list(positional[2]) and "shape" in named:
        named["rng_offset"], named["rng_seed"] = positional.pop(), positional.pop()


def _attention(positional: list[Any], named: dict[str, Any]) -> None:
    """`bias` and `mask` came later, and in the middle."""
    tail = positional[3:]
    older = ("dropout_p", "is_causal", "scale")[: len(tail)]
    if (
        len(older) == len(tail)
        and not any(isinstance(value, Tensor) for value in tail)
        and named.keys().isdisjoint(older)
    ):
        named.update(zip(older, tail, strict=True))
        del positional[3:]


_REARRANGEMENTS: dict[str, Callable[[list[Any], dict[str, Any]], None]] = {
    **dict.fromkeys(("sum", "prod", "max", "min", "fmax", "fmin"), _reduction),
    "reshape": _without_original_shape,
    "squeeze": _without_original_shape,
    "full": _full,
    "uniform": _random,
    "normal": _random,
    "sdpfa_fwd": _attention,
}


def canonical_arguments(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The call's arguments by their names in the table."""
    signature = SIGNATURES[op]
    positional, named = list(args), dict(kwargs)
    if op in _REARRANGEMENTS:
        _REARRANGEMENTS[op](positional, named)
    if len(positional) > len(signature.positional):
        raise FuselensError(
            f"{op} takes at most {len(signature.positional)} positional arguments "
            f"({', '.join(signature.positional)}), but was given {len(positional)}"
        )

    arguments = dict(zip(signature.positional, positional, strict=False))
    for keyword, value in named.items():
        name = next((name for name in (keyword, *_OLDER_KEYWORDS.get(keyword, ())) if name in signature.names), None)
        if name is None:
            raise FuselensError(f"{op} has no parameter '{keyword}'; it takes {', '.join(signature.names)}")
        if name in arguments:
            raise FuselensError(f"{op} was given '{name}' twice")
        arguments[name] = value
    for name in signature.required:
        if name not in arguments:
            raise FuselensError(f"{op} needs the argument '{name}'")
    return arguments
