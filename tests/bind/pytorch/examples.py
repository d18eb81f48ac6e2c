"""The form of an example, and the values that examples are given."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from fuselens.nvfuser import DataType

NAN, INF = math.nan, math.inf
INTEGERS = [torch.int32, torch.int64]
NARROW = [torch.float16, torch.bfloat16]
FLOATS = [*NARROW, torch.float32, torch.float64]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
COMPLEX = [torch.complex64, torch.complex128]
REALS = [torch.bool, *INTEGERS, *FLOATS]
EVERY_TYPE = [*REALS, *FP8, *COMPLEX]

DATA_TYPES = {
    torch.bool: DataType.Bool,
    torch.int32: DataType.Int32,
    torch.int64: DataType.Int,
    torch.uint64: DataType.UInt64,
    torch.float8_e4m3fn: DataType.Float8_e4m3fn,
    torch.float8_e5m2: DataType.Float8_e5m2,
    torch.float8_e8m0fnu: DataType.Float8_e8m0fnu,
    torch.float16: DataType.Half,
    torch.bfloat16: DataType.BFloat16,
    torch.float32: DataType.Float,
    torch.float64: DataType.Double,
    torch.complex64: DataType.ComplexFloat,
    torch.complex128: DataType.ComplexDouble,
}


@dataclass
class Example:
    """`define(fd, *values)` gives the outputs, and `expect(*inputs)` what PyTorch says they are, dtypes included.

    `expect` may change its inputs, as the fusion must then change its own.
    """

    name: str
    inputs: list
    define: Callable
    expect: Callable
    # For a sum of many terms: how many times the dtype's usual tolerance is allowed.
    terms: int = 1


@dataclass
class OnHost:
    """An input that is declared with `is_cpu`."""

    tensor: torch.Tensor


def edges(dtype):
    """A vector of the values at which ops go wrong."""
    if dtype == torch.bool:
        return torch.tensor([False, True, True])
    if dtype in INTEGERS:
        return torch.tensor([0, 1, -1, 2, -2, 3, 7, -7, 12, 31], dtype=dtype)
    if dtype in COMPLEX:
        return torch.tensor([0.5 + 0.25j, -1.5 + 2j, 3 - 0.5j, -0.25 - 0.75j, 0.25j, 0.75, 1e-3 + 1e-3j], dtype=dtype)
    numbers = [0.0, -0.0, 0.25, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, -7.25, 20.0, 1e-3, NAN]
    return torch.tensor(numbers if dtype in FP8 else [*numbers, INF, -INF]).to(dtype)


def noise(dtype, *sizes):
    """Seeded, and different at each call."""
    noise.calls += 1
    generator = torch.Generator().manual_seed(noise.calls)
    if dtype == torch.bool:
        return torch.rand(sizes, generator=generator) < 0.5
    if dtype in INTEGERS:
        return torch.randint(-4, 5, sizes, generator=generator, dtype=dtype)
    return torch.randn(sizes, generator=generator, dtype=dtype if dtype in COMPLEX else torch.float64).to(dtype)


noise.calls = 0


def wide(x):
    """In the widest type of its kind, with Bool as an integer."""
    return x.to(torch.complex128 if x.is_complex() else torch.float64 if x.is_floating_point() else torch.int64)


def widened(dtype):
    """The type of arithmetic on `dtype`."""
    return torch.float32 if dtype in NARROW + FP8 else dtype


def floating(dtype):
    return widened(dtype) if dtype.is_floating_point or dtype.is_complex else torch.float32


def via_wide(function):
    """`function` of the widest types, rounded to its first argument's."""
    return lambda *inputs: function(*map(wide, inputs)).to(inputs[0].dtype)
