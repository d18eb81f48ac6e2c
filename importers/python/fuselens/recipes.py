"""How to make a fusion's inputs. These mirror engine/report/definition.h field for field; types are nvFuser's names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from fuselens.errors import FuselensError

Number = bool | int | float | complex
# Computes the memory of a fusion's result, or gives None where that would take long.
ResultValues = Callable[[], bytes | None]

UNIFORM, NORMAL, RANGE, LITERAL = range(4)


class StorageRecipe(NamedTuple):
    fill: int
    type: str
    length: int
    first: Number = 0
    second: Number = 0
    data: bytes = b""
    casts: tuple[str, ...] = ()


class InputRecipe(NamedTuple):
    scalar: Number | None
    type: str
    storage: int = -1
    sizes: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    offset: int = 0


class InputSet:
    """The arguments of one `execute`, and what the user should know about how they were found."""

    def __init__(self) -> None:
        self.storages: list[StorageRecipe] = []
        self.inputs: list[InputRecipe] = []
        self.notes: list[str] = []
        # Random values stand in for some that real PyTorch would have computed.
        self.wants_torch = False
        # Costly steps that complete `storages` and `notes`. An input set that repeats an earlier one never needs them.
        self.deferred: list[Callable[[], None]] = []

    def add_scalar(self, value: object, label: str) -> None:
        if not isinstance(value, int | float | complex):
            if not hasattr(value, "item"):
                raise FuselensError(f"{label} is {value!r}, which is neither a tensor nor a number")
            return self.add_scalar(value.item(), label)  # One of NumPy's.
        kinds = {bool: "Bool", int: "Int", float: "Double", complex: "ComplexDouble"}
        self.inputs.append(InputRecipe(value, next(name for kind, name in kinds.items() if isinstance(value, kind))))

    def add_random(self, type: str, sizes: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.inputs.append(InputRecipe(None, type, len(self.storages), sizes, strides))
        self.storages.append(random_storage(type, storage_span(sizes, strides)))

    def identity(self) -> str:
        """Equal for input sets with the same layouts and scalars. As text, NaN equals itself and 1 is not True."""
        return repr(self.inputs)

    def values(self) -> object:
        """Equal for input sets that are filled alike. It must be taken before the deferred steps."""
        fills = [(each.fill, repr((each.first, each.second)), each.data) for each in self.storages]
        return (*fills, len(self.deferred), self.wants_torch)


def flatten(inputs: Any) -> list[Any]:
    """One entry for each of a Definition's inputs. A caller passes a vector input as a list of its items."""
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"execute takes a list or a tuple of inputs, not a {type(inputs).__name__}")
    return [item for entry in inputs for item in (entry if isinstance(entry, list | tuple) else (entry,))]


def random_storage(type: str, length: int, positive: bool = False) -> StorageRecipe:
    """For an input whose values are not known. Integers are 0 or 1, which index nearly any axis."""
    if type in ("Bool", "Int32", "Int", "UInt64"):
        return StorageRecipe(UNIFORM, type, length, 0, 2)
    if positive:
        return StorageRecipe(UNIFORM, type, length, 0.125, 1.0)
    return StorageRecipe(NORMAL, type, length, 0.0, 1.0)


def storage_span(sizes: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """The elements from a view's first to its last, both included."""
    return 0 if 0 in sizes else 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def dense_strides(sizes: tuple[int, ...], order: list[int] | None = None) -> tuple[int, ...]:
    """Strides with no gaps, for axes that lie in memory in `order`, outermost first; row-major by default."""
    strides, step = [0] * len(sizes), 1
    for axis in reversed(order or range(len(sizes))):
        strides[axis] = step
        step *= max(sizes[axis], 1)
    return tuple(strides)
