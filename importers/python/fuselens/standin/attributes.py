"""The small values that describe a stand-in tensor: its dtype, device and size."""

from __future__ import annotations

import math
from typing import Any, ClassVar, SupportsIndex

from fuselens.recorder.type_names import TORCH_NAMES

BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class DType:
    def __init__(self, name: str, kind: int, itemsize: int) -> None:
        self.name = name
        self.kind = kind
        self.itemsize = itemsize
        self.is_floating_point = kind == FLOATING
        self.is_complex = kind == COMPLEX
        # None for the types that nvFuser lacks: a script may use them, but not as an input.
        self.engine_name = next((ours for ours, theirs in TORCH_NAMES.items() if theirs == name), None)

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __deepcopy__(self, memo: object) -> DType:
        return self


DTYPES = {
    name: DType(name, kind, itemsize)
    for kind, itemsize, names in (
        (BOOLEAN, 1, "bool"),
        (INTEGER, 1, "uint8 int8"),
        (INTEGER, 2, "int16 uint16"),
        (INTEGER, 4, "int32 uint32"),
        (INTEGER, 8, "int64 uint64"),
        (FLOATING, 1, "float8_e4m3fn float8_e5m2 float8_e8m0fnu float4_e2m1fn_x2"),
        (FLOATING, 2, "float16 bfloat16"),
        (FLOATING, 4, "float32"),
        (FLOATING, 8, "float64"),
        (COMPLEX, 8, "complex64"),
        (COMPLEX, 16, "complex128"),
    )
    for name in names.split()
}
DTYPE_ALIASES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
DTYPES.update({alias: DTYPES[name] for alias, name in DTYPE_ALIASES.items()})


class Device:
    def __init__(self, type: str | int | Device, index: int | None = None) -> None:
        text = f"cuda:{type}" if isinstance(type, int) else str(type)
        self.type, _, number = text.partition(":")
        self.index = int(number) if number.isdigit() else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device('{self}')"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.type, self.index or 0) == (other.type, other.index or 0)

    def __hash__(self) -> int:
        return hash(self.type)

    def __enter__(self) -> Device:
        self._outer, Defaults.device = Defaults.device, self
        return self

    def __exit__(self, *exception: object) -> None:
        Defaults.device = self._outer


class Defaults:
    """What `torch.set_default_dtype` and `torch.set_default_device` change."""

    dtype = DTYPES["float32"]
    device = Device("cpu")


class Size(tuple[int, ...]):
    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        return Size(super().__getitem__(key)) if isinstance(key, slice) else super().__getitem__(key)

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class FloatLimits:
    """`torch.finfo`."""

    # Fraction bits, the smallest normal exponent, and the largest value.
    _FORMATS: ClassVar[dict[str, tuple[int, int, float]]] = {
        "float8_e4m3fn": (3, -6, 448.0),
        "float8_e5m2": (2, -14, 57344.0),
        "float16": (10, -14, 65504.0),
        "bfloat16": (7, -126, (2 - 2.0**-7) * 2.0**127),
        "float32": (23, -126, (2 - 2.0**-23) * 2.0**127),
        "float64": (52, -1022, (2 - 2.0**-52) * 2.0**1023),
    }

    def __init__(self, type: DType | None = None) -> None:
        type = type or Defaults.dtype
        fraction, exponent, self.max = self._FORMATS[type.name]
        self.min = -self.max
        self.bits = 8 * type.itemsize
        self.eps = 2.0**-fraction
        self.tiny = self.smallest_normal = 2.0**exponent


class IntegerLimits:
    """`torch.iinfo`."""

    def __init__(self, type: DType) -> None:
        self.bits = 8 * type.itemsize
        self.min = 0 if type.name.startswith("u") else -(1 << (self.bits - 1))
        self.max = self.min + (1 << self.bits) - 1


def dtype_of_number(value: object) -> DType:
    if isinstance(value, bool):
        return DTYPES["bool"]
    if isinstance(value, int):
        return DTYPES["int64"]
    if isinstance(value, float):
        return Defaults.dtype
    if isinstance(value, complex):
        return DTYPES["complex64"]
    raise TypeError(f"{value!r} is not a number")


def promote_types(a: DType, b: DType) -> DType:
    if a is not b and (a.kind, a.itemsize) == (b.kind, b.itemsize) == (FLOATING, 2):
        return DTYPES["float32"]
    if {a.kind, b.kind} == {FLOATING, COMPLEX} and DTYPES["float64"] in (a, b):
        return DTYPES["complex128"]
    return max(a, b, key=lambda dtype: (dtype.kind, dtype.itemsize))
