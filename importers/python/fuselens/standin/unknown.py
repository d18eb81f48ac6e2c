"""Values that the stand-ins do not model. Most never matter: they feed a profiler, a log line or an eager reference."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NoReturn


class ValueNeeded(BaseException):
    """The script depends on a value that was never computed. Its own `except Exception` must not hide that."""

    def __init__(self, origin: str, from_result: bool = False) -> None:
        super().__init__(origin)
        self.origin = origin
        self.from_result = from_result


class UnknownBase:
    """What a script's class derives from when it names an Unknown, such as `torch.optim.Optimizer`, as its base."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Unknown(f"{type(self).__name__}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)


class Unknown:
    """Absorbs calls, attributes, indexing and arithmetic. Only asking for its value stops the script."""

    def __init__(self, origin: str, from_result: bool = False, called: bool = False) -> None:
        self._origin = origin
        self._from_result = from_result
        self._called = called

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self if self._called else Unknown(f"{self._origin}.{name}", self._from_result)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        name = self._origin.rpartition(".")[2]
        # Thunder's `last_traces(function)` and its kin ask about a function.
        if len(args) == 1 and isinstance(args[0], FunctionType | type) and not name.startswith(("last_", "get_")):
            return args[0]  # A decorator, or a compiler such as `torch.compile`.
        return self._absorb(*args)

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        return (UnknownBase,)

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __enter__(self) -> Unknown:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<{self._origin}: not evaluated>"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __eq__(self, other: object) -> Any:
        """A name such as `torch.Generator` may stand in an annotation, where `typing` compares it."""
        return self._absorb(other) if self._called else self is other

    __hash__ = object.__hash__

    def __iter__(self) -> Iterator[Unknown]:
        """In `a, b = unknown` the caller's instruction tells how many there are."""
        from opcode import opname

        caller = sys._getframe(1)
        instruction, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        if opname[instruction] != "UNPACK_SEQUENCE":
            self._refuse()
        return iter([self._absorb()] * count)

    def _absorb(self, *operands: object) -> Unknown:
        return Unknown(self._origin, self._from_result or any(map(is_from_result, operands)), called=True)

    def _refuse(self, *operands: object) -> NoReturn:
        raise ValueNeeded(self._origin, self._from_result)

    __bool__ = __int__ = __index__ = __float__ = __complex__ = __len__ = __contains__ = _refuse


def is_from_result(value: object) -> bool:
    """Whether the value depends on what `execute` returned."""
    if isinstance(value, list | tuple):
        return any(map(is_from_result, value))
    return getattr(value, "_from_result", False) is True


def returning(value: object) -> Callable[..., Any]:
    """A function that takes anything and gives `value`."""
    return lambda *args, **kwargs: value


ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")

for _name in (*ARITHMETIC, *(f"r{name}" for name in ARITHMETIC), *COMPARISONS[1:]):
    setattr(Unknown, f"__{_name}__", Unknown._absorb)
for _name in ("getitem", "neg", "pos", "abs", "invert", "round"):
    setattr(Unknown, f"__{_name}__", Unknown._absorb)
