"""The memory behind stand-in tensors: not elements, but how to make them."""

from __future__ import annotations

import copy
from array import array

from fuselens.recipes import LITERAL, NORMAL, RANGE, UNIFORM, Number, ResultValues, StorageRecipe, random_storage
from fuselens.standin.attributes import BOOLEAN, COMPLEX, FLOATING, DType

COMPUTED = -1


class Storage:
    # How often any storage has been written in place.
    writes = 0

    def __init__(self, fill: int, dtype: DType, length: int, first: Number = 0, second: Number = 0) -> None:
        self.fill = fill
        self.length = length
        self.first = first
        self.second = second
        # The type that it is made as, then each that it is cast to.
        self.dtypes: tuple[DType, ...] = (dtype,)
        # For LITERAL: the elements, or else their bytes.
        self.values: list[Number] = []
        self.data = b""
        # For COMPUTED: the call that the stand-in did not evaluate.
        self.origin = ""
        self.from_result = False
        self.positive = False
        # For COMPUTED, while it is all of what `execute` returned.
        self.result_values: ResultValues | None = None
        # The length that the script gave it, if a view has since needed more.
        self.grown_from: int | None = None

    @staticmethod
    def literal(values: list[Number], dtype: DType) -> Storage:
        storage = Storage(LITERAL, dtype, len(values))
        storage.values = [as_kind(value, dtype) for value in values]
        return storage

    @staticmethod
    def constant(value: Number, dtype: DType, length: int) -> Storage:
        return Storage(RANGE, dtype, length, as_kind(value, dtype))

    @staticmethod
    def computed(origin: str, dtype: DType, length: int, from_result: bool = False) -> Storage:
        storage = Storage(COMPUTED, dtype, length)
        storage.origin, storage.from_result = origin, from_result
        return storage

    @property
    def is_ordered(self) -> bool:
        """Whether it matters where each element lies. Otherwise any part of it is like the whole."""
        return self.fill == LITERAL or (self.fill == RANGE and self.second != 0) or self.result_values is not None

    def copy(self) -> Storage:
        storage = copy.copy(self)
        storage.grown_from = None
        return storage

    def become(self, other: Storage) -> None:
        vars(self).update(vars(other))
        Storage.writes += 1

    def grow(self, length: int) -> None:
        self.grown_from = self.length if self.grown_from is None else self.grown_from
        self.length = length

    def element(self, position: int) -> Number | None:
        """As it was made, before any cast; None where it is random or computed."""
        if self.fill == RANGE:
            return as_kind(self.first + position * self.second, self.dtypes[0])
        return self.values[position] if self.fill == LITERAL and self.values else None

    def scaled(self, scale: Number, shift: Number, dtype: DType) -> Storage | None:
        """The recipe for `scale * x + shift` as `dtype`, if there is one."""
        if any(earlier.kind != dtype.kind for earlier in self.dtypes) or dtype.kind in (BOOLEAN, COMPLEX):
            return None
        storage = self.copy()
        if self.fill == LITERAL and not self.data:
            storage.values = [scale * value + shift for value in self.values]
        elif self.fill == RANGE:
            storage.first, storage.second = scale * self.first + shift, scale * self.second
        elif self.fill == NORMAL:
            storage.first, storage.second = scale * self.first + shift, abs(scale) * self.second
        elif self.fill == UNIFORM and scale != 0 and (dtype.kind == FLOATING or scale == 1):
            ends = [(scale * end + shift).real for end in (self.first, self.second)]
            storage.first, storage.second = min(ends), max(ends)
        else:
            return None
        return storage

    def type_names(self) -> list[str]:
        return [dtype.engine_name or ("Int" if dtype.kind < FLOATING else "Float") for dtype in self.dtypes]

    def recipe(self) -> StorageRecipe:
        """Its last dtype must be one that nvFuser has."""
        made, *casts = self.type_names()
        if self.fill == COMPUTED:
            return random_storage([made, *casts][-1], self.length, self.positive)
        if self.fill != LITERAL or self.data:
            return StorageRecipe(self.fill, made, self.length, self.first, self.second, self.data, tuple(casts))
        widest, data = _pack(self.values, self.dtypes[0].kind)
        return StorageRecipe(LITERAL, widest, self.length, 0, 0, data, (*([] if made == widest else [made]), *casts))


def _pack(values: list[Number], kind: int) -> tuple[str, bytes]:
    if kind == COMPLEX:
        return "ComplexDouble", array("d", [part for value in values for part in (value.real, value.imag)]).tobytes()
    if kind == FLOATING:
        return "Double", array("d", [value.real for value in values]).tobytes()
    if kind == BOOLEAN:
        return "Bool", bytes(map(bool, values))
    return "Int", array("Q", [int(value.real) % 2**64 for value in values]).tobytes()


def as_kind(value: Number, dtype: DType) -> Number:
    if dtype.kind == COMPLEX:
        return complex(value)
    return (bool, int, float)[dtype.kind](value.real)
