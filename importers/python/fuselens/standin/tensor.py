"""The stand-in `torch.Tensor`: a view of a Storage. Its methods are the functions that register themselves here."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeVar

from fuselens.recipes import Number, dense_strides, storage_span
from fuselens.standin.attributes import Device, DType, Size
from fuselens.standin.storage import Storage, as_kind
from fuselens.standin.unknown import ARITHMETIC, COMPARISONS, Unknown, ValueNeeded, is_from_result

# By name: what is both `torch.name(...)` and `tensor.name(...)`.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
# Beyond this many elements, values are not worked out one by one.
LARGEST_LITERAL = 1 << 18

Function = TypeVar("Function", bound=Callable[..., Any])


def modelled(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """A call that the stand-in has no model for, or whose arguments its model does not take, gives an Unknown."""
    kwargs.pop("generator", None)
    operands = [*args, *kwargs.values()]
    if name in FUNCTIONS and not any(isinstance(operand, Unknown) for operand in operands):
        try:
            return FUNCTIONS[name](*args, **kwargs)
        except (TypeError, AttributeError, NotImplementedError, ValueNeeded):
            pass
    written = args[0] if args and name.endswith("_") else kwargs.get("out")
    if isinstance(written, Tensor):
        written.overwrite(f"torch.{name}", is_from_result(operands))
        return written
    return Unknown(f"torch.{name}", is_from_result(operands), called=True)


class Tensor:
    requires_grad = False

    def __init__(
        self,
        storage: Storage,
        sizes: Sequence[int],
        device: Device,
        strides: Sequence[int] | None = None,
        offset: int = 0,
    ) -> None:
        self.memory = storage
        self.shape = Size(sizes)
        self.strides = dense_strides(self.shape) if strides is None else tuple(strides)
        self.offset = offset
        self.device = device

    def viewed(self, sizes: Sequence[int], strides: Sequence[int], offset: int | None = None) -> Tensor:
        return Tensor(self.memory, sizes, self.device, strides, self.offset if offset is None else offset)

    def memory_order(self) -> list[int]:
        """The axes, outermost first. As in PyTorch, an expanded axis keeps its logical place."""
        moving = [axis for axis in range(self.ndim) if self.strides[axis] != 0]
        ordered = iter(sorted(moving, key=lambda axis: (-self.strides[axis], -self.shape[axis])))
        return [axis if self.strides[axis] == 0 else next(ordered) for axis in range(self.ndim)]

    def has_strides(self, strides: Sequence[int]) -> bool:
        return 0 in self.shape or all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, strides, strict=True)
        )

    def is_dense(self) -> bool:
        return self.has_strides(dense_strides(self.shape, self.memory_order()))

    def covers_storage(self) -> bool:
        return self.offset == 0 and self.is_dense() and storage_span(self.shape, self.strides) == self.memory.length

    def overwrite(self, origin: str, from_result: bool = False) -> None:
        """Some of the storage has been given values that are not known."""
        self.memory.become(Storage.computed(origin, self.dtype, self.memory.length, from_result or self._from_result))

    def elements(self, order: Sequence[int] | None = None) -> list[Number] | None:
        """Before any cast, with the axes in `order`; None if they are not known, or too many."""
        if self.numel() > LARGEST_LITERAL or (self.numel() and self.memory.element(self.offset) is None):
            return None
        steps = [[i * self.strides[axis] for i in range(self.shape[axis])] for axis in order or range(self.ndim)]
        found = (self.memory.element(self.offset + sum(position)) for position in product(*steps))
        return [value for value in found if value is not None]

    @property
    def _from_result(self) -> bool:
        return self.memory.from_result

    @property
    def dtype(self) -> DType:
        return self.memory.dtypes[-1]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def nbytes(self) -> int:
        return self.numel() * self.dtype.itemsize

    def numel(self) -> int:
        return math.prod(self.shape)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> Any:
        return self.strides if dim is None else self.strides[dim]

    def tolist(self) -> Any:
        values: Any = self.elements()
        if values is None:
            raise ValueNeeded(self.memory.origin or "a random tensor", self._from_result)
        for dtype in self.memory.dtypes:
            values = [as_kind(value, dtype) for value in values]
        for size in reversed(self.shape):
            values = [values[i : i + size] for i in range(0, len(values), size)] if size else [[]]
        return values[0]

    def item(self) -> Any:
        if self.numel() != 1 and not self._from_result:
            raise RuntimeError(f"a Tensor with {self.numel()} elements cannot be converted to Scalar")
        if not self._from_result and self.elements() is None:
            # Mostly it is only printed.
            return Unknown(self.memory.origin or "a random tensor", called=True)
        return self.viewed((), ()).tolist()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "memory":
            raise AttributeError(name)
        if name in ("T", "mT", "data", "real", "imag", "itemsize", "grad"):
            return call(name, self)
        return partial(call, name, self)

    def __getitem__(self, key: Any) -> Any:
        return call("indexing", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        is_view = isinstance(target, Tensor) and target.memory is self.memory
        if is_view and isinstance(value, int | float | complex):
            call("fill_", target, value)
        else:
            self.overwrite("an assignment to elements", is_from_result(value))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a 0-d tensor")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    __index__ = __int__

    def __repr__(self) -> str:
        return f"tensor(..., size={tuple(self.shape)}, dtype={self.dtype}, device='{self.device}')"

    def __format__(self, specification: str) -> str:
        return repr(self)


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    return lambda self, *others: call(name, *others, self) if reflected else call(name, self, *others)


_FUNCTION_OF = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder", "invert": "bitwise_not"}
_FUNCTION_OF.update({name: f"bitwise_{name}" for name in ("and", "or", "xor")})
for _name in (*ARITHMETIC, *COMPARISONS, "neg", "abs", "invert"):
    setattr(Tensor, f"__{_name}__", _operator(_FUNCTION_OF.get(_name, _name)))
for _name in ARITHMETIC:
    setattr(Tensor, f"__r{_name}__", _operator(_FUNCTION_OF.get(_name, _name), reflected=True))
for _name in ("add", "sub", "mul", "truediv"):
    setattr(Tensor, f"__i{_name}__", _operator(_FUNCTION_OF.get(_name, _name) + "_"))


def integers(args: Sequence[Any]) -> list[int]:
    """Sizes or axes, given one by one or as a sequence."""
    items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple | range) else args
    return [item.__index__() for item in items]


def wrap_axis(axis: int, rank: int) -> int:
    if not -max(rank, 1) <= axis < max(rank, 1):
        raise IndexError(f"dimension {axis} is out of range for a tensor of rank {rank}")
    return axis % max(rank, 1)
