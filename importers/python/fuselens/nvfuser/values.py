"""What a FusionDefinition's calls give to a script: tensors, scalars and vectors of scalars."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

from fuselens import _native
from fuselens.errors import FuselensError, unsupported
from fuselens.nvfuser.data_type import DataType
from fuselens.recorder import recording

_SCHEDULING_METHODS = frozenset(
    [
        "split",
        "merge",
        "parallelize",
        "axis",
        "reorder",
        "rfactor",
        "inner_split",
        "outer_split",
        "cache_after",
        "cache_before",
        "cache_fork",
        "set_device_mesh",
        "set_memory_type",
        "set_allocation_domain",
        "get_loop_domain",
        "get_logical_domain",
        "get_root_domain",
        "domain",
    ]
)


class Owner(Protocol):
    """What a value needs of its FusionDefinition, into which its operators and methods record."""

    ops: Any

    def define_scalar(self, value: Any) -> Any: ...


class Value(recording.Value):
    def __init__(self, fd: Owner, source: recording.Recording, index: int, type_name: str, rank: int | None) -> None:
        super().__init__(source, index, type_name, rank)
        self._fd = fd

    def dtype(self) -> DataType:
        return DataType[self.type_name]

    def is_tensor(self) -> bool:
        return isinstance(self, Tensor)

    def is_symbolic(self) -> bool:
        """Whether the value is known only when the fusion runs. Only a constant that the script defined is not."""
        statements = _native.statements(self.recording.recorder)
        return not any(
            op == "define_scalar" and results == [self.index] and arguments.get("value") is not None
            for op, arguments, results in statements
        )

    def __getattr__(self, name: str) -> Any:
        """Until April 2023 each op was also a method."""
        if name in _SCHEDULING_METHODS:
            raise unsupported(f"manual scheduling ({name})")
        if name.startswith("_") or not self._fd.ops.has(name):
            raise AttributeError(f"a fusion's {type(self).__name__} has no attribute '{name}'")
        return partial(getattr(self._fd.ops, name), self)

    def __eq__(self, other: object) -> Any:
        return self._compare("eq", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("ne", other)

    def __hash__(self) -> int:
        return self.index

    def _compare(self, op: str, other: object) -> Any:
        """Two values of one class compare by identity; a tensor and a scalar compare element by element."""
        if isinstance(other, Value) and type(other) is not type(self):
            return getattr(self._fd.ops, op)(self, other)
        return (self is other) == (op == "eq")

    def __neg__(self) -> Any:
        return self._fd.ops.neg(self)

    def __abs__(self) -> Any:
        return self._fd.ops.abs(self)

    def __invert__(self) -> Any:
        return self._fd.ops.bitwise_not(self)


class Scalar(Value):
    def __repr__(self) -> str:
        return f"Scalar(index={self.index})"


class Tensor(Value):
    @property
    def ndim(self) -> int:
        return self.rank or 0

    def __repr__(self) -> str:
        return f"Tensor(index={self.index}, ndim={self.ndim})"


class Vector(list[Any]):
    """Integers and Scalars. It is the legacy module's Vector, and the list that the direct module gives for one."""

    def __init__(self, fd: Owner, items: Iterable[Any]) -> None:
        super().__init__(items)
        self._fd = fd

    @property
    def size(self) -> int:
        return len(self)

    def at(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise FuselensError(f"at: index {index} is out of range for a vector of {len(self)}")
        item = self[index]
        return item if isinstance(item, Value) else self._fd.define_scalar(item)


def _operator(op: str, reflected: bool) -> Callable[[Value, object], Any]:
    def apply(self: Value, other: object) -> Any:
        return getattr(self._fd.ops, op)(*((other, self) if reflected else (self, other)))

    return apply


_ARITHMETIC = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "pow": "pow",
    "truediv": "div",
    "mod": "mod",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
for _name, _op in _ARITHMETIC.items():
    setattr(Value, f"__{_name}__", _operator(_op, reflected=False))
    setattr(Value, f"__r{_name}__", _operator(_op, reflected=True))
for _op in ("lt", "le", "gt", "ge"):
    setattr(Value, f"__{_op}__", _operator(_op, reflected=False))
