"""Elementwise ops on every pair of edge values, and the promotion rules."""

from dataclasses import replace

import torch
from examples import (
    COMPLEX,
    DATA_TYPES,
    EVERY_TYPE,
    FLOATS,
    FP8,
    INF,
    INTEGERS,
    REALS,
    Example,
    edges,
    floating,
    noise,
    wide,
    widened,
)

from fuselens.nvfuser import DataType

NUMBERS = INTEGERS + FLOATS + FP8


def same(dtype):
    return dtype


def boolean(dtype):
    return torch.bool


def part(dtype):
    return dtype.to_real() if dtype.is_complex else dtype


def real(x):
    return x if x.is_complex() else x.double()


def call(op):
    return lambda fd, *operands: getattr(fd.ops, op)(*operands)


def unary(op, dtypes, result_type, function=None):
    function = function or getattr(torch, op)
    for dtype in dtypes:
        yield Example(
            f"{op} {dtype}", [edges(dtype)], call(op), lambda x: function(wide(x)).to(result_type(x.dtype)), terms=4
        )


def binary(op, dtypes, result_type, function=None, keep=lambda b: b):
    function = function or getattr(torch, op)
    for dtype in dtypes:
        inputs = [edges(dtype)[:, None], keep(edges(dtype))]
        yield Example(
            f"{op} {dtype}", inputs, call(op), lambda a, b: function(wide(a), wide(b)).to(result_type(a.dtype)), terms=4
        )


def divisors(b):
    return b if b.is_floating_point() or b.is_complex() else b[b != 0]


def unary_examples():
    analytic = "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh exp exp2 expm1 log log2 log10 log1p"
    for op in [*analytic.split(), "reciprocal", "rsqrt", "sqrt", "sigmoid"]:
        yield from unary(op, EVERY_TYPE, floating, lambda x, op=op: getattr(torch, op)(real(x)))
    for op in ["erf", "erfc", "erfinv", "lgamma"]:
        yield from unary(op, REALS, floating, lambda x, op=op: getattr(torch, op)(x.double()))
    yield from unary("erfcinv", REALS, floating, lambda x: torch.erfinv(1 - x.double()))
    for op in ["ceil", "floor", "round", "trunc", "relu", "sign"]:
        yield from unary(op, REALS + FP8, same)
    yield from unary("frac", REALS, same, lambda x: x.double().frac())
    yield from unary("silu", INTEGERS + FLOATS + COMPLEX, same, lambda x: real(x).to(floating(x.dtype)) * x.sigmoid())
    yield from unary("neg", NUMBERS + COMPLEX, widened)
    yield from unary("abs", EVERY_TYPE, part)
    yield from unary("real", EVERY_TYPE, part)
    yield from unary("imag", COMPLEX, part)
    for op in ["set", "segment_set"]:
        yield from unary(op, EVERY_TYPE, same, torch.clone)
    for op in ["isfinite", "isinf", "isnan", "isreal", "logical_not"]:
        yield from unary(op, EVERY_TYPE, boolean)
    for op in ["isneginf", "isposinf"]:
        yield from unary(op, REALS, boolean)
    for dtype in REALS:
        numbers = edges(dtype)
        yield Example(f"signbit {dtype}", [numbers[numbers == numbers]], call("signbit"), torch.signbit)
    for dtype in [torch.bool, *INTEGERS]:
        yield Example(f"bitwise_not {dtype}", [edges(dtype)], call("bitwise_not"), torch.bitwise_not)


def integer_power(a, b):
    return torch.where(b >= 0, a ** b.clamp(min=0), torch.where(a.abs() == 1, a ** b.abs(), 0))


def binary_examples():
    for op in ["add", "sub", "mul"]:
        yield from binary(op, EVERY_TYPE, widened)
    for op in ["minimum", "maximum"]:
        yield from binary(op, REALS + FP8, widened)
    yield from binary("div", FLOATS + FP8 + COMPLEX, widened)
    yield from binary("div", INTEGERS, same, lambda a, b: (a.double() / b).trunc(), divisors)
    yield from binary("ceilDiv", INTEGERS, same, lambda a, b: ((a + b - 1).double() / b).trunc(), divisors)
    yield from binary("truediv", EVERY_TYPE, floating, lambda a, b: real(a) / b)
    for op, function in [("mod", torch.fmod), ("fmod", torch.fmod), ("remainder", torch.remainder)]:
        yield from binary(op, NUMBERS, widened, function, divisors)
    yield from binary("pow", FLOATS, widened)
    # exp(b log a) multiplies the logarithm's error by |b log a|, which reaches 20 here.
    yield from (replace(example, terms=32) for example in binary("pow", COMPLEX, widened))
    yield from binary("pow", INTEGERS, same, integer_power)
    yield from binary("atan2", REALS, floating, lambda a, b: torch.atan2(a.double(), b.double()))
    for op in ["eq", "ne", "logical_and", "logical_or"]:
        yield from binary(op, EVERY_TYPE, boolean)
    for op in ["lt", "le", "gt", "ge"]:
        yield from binary(op, REALS + FP8, boolean)
    for op in ["bitwise_and", "bitwise_or", "bitwise_xor"]:
        yield from binary(op, [torch.bool, *INTEGERS], same)
    for op in ["bitwise_left_shift", "bitwise_right_shift"]:
        yield from binary(op, INTEGERS, same, keep=torch.abs)
    yield from binary("gcd", INTEGERS, same)
    yield from binary("logical_right_shift", [torch.int32], same, lambda a, b: (a & 0xFFFFFFFF) >> b, torch.abs)
    inputs = [torch.tensor([-1, -8, 8]), torch.tensor([1, 60, 2])]
    yield Example("shift Int", inputs, call("logical_right_shift"), lambda a, b: torch.tensor([2**63 - 1, 15, 2]))
    for dtype in [torch.float32, torch.float64]:
        inputs = [edges(dtype)[:, None], edges(dtype)]
        yield Example(f"nextafter {dtype}", inputs, call("nextafter"), torch.nextafter, terms=0)
        yield Example(f"complex {dtype}", inputs, call("complex"), torch.complex, terms=0)
    for power in [1, 2, 3, 0.5, -0.5, -1, -2, 0, 2.5]:
        for dtype in [torch.float32, torch.complex128]:
            yield Example(
                f"pow {dtype} {power}",
                [edges(dtype)],
                lambda fd, x, power=power: fd.ops.pow(x, fd.define_scalar(float(power))),
                lambda x, power=power: x**power,
                terms=4,
            )


def ternary_examples():
    for dtype in NUMBERS + COMPLEX:
        three = [noise(dtype, 3, 4), noise(dtype, 4), noise(dtype, 3, 1)]
        for op, function, inputs in [
            ("lerp", lambda a, b, w: a + w * (b - a), three),
            ("addcmul", lambda a, b, c, s: a + s * b * c, [*three, 3]),
            ("add_alpha", lambda a, b, s: a + s * b, [*three[:2], 3]),
            ("sub_alpha", lambda a, b, s: a - s * b, [*three[:2], 3]),
        ]:

            def expect(*values, function=function):
                return function(*(wide(torch.as_tensor(x)) for x in values)).to(widened(values[0].dtype))

            yield Example(f"{op} {dtype}", inputs, call(op), expect, terms=4)
    for dtype in EVERY_TYPE:
        yield Example(
            f"where {dtype}",
            [noise(torch.bool, 3, 1), edges(dtype), noise(dtype, 3, 1)],
            call("where"),
            lambda c, a, b: torch.where(c, wide(a), wide(b)).to(a.dtype),
        )
    for dtype in NUMBERS:
        x = [edges(dtype)]
        yield Example(f"clamp {dtype}", [*x, -1, 2], call("clamp"), lambda x, a, b: wide(x).clamp(a, b).to(x.dtype))
        yield Example(
            f"clamp above {dtype}",
            x,
            lambda fd, x: fd.ops.clamp(x, None, 2),
            lambda x: wide(x).clamp(max=2).to(x.dtype),
        )
        yield Example(
            f"threshold {dtype}",
            [*x, 1, -3],
            call("threshold"),
            lambda x, t, v: torch.nn.functional.threshold(x.double(), t, v).to(x.dtype),
        )


def cast_examples():
    for source in EVERY_TYPE:
        for target in EVERY_TYPE:
            x = edges(source)
            # PyTorch leaves undefined what a value that the target cannot hold becomes.
            if target in INTEGERS or target == torch.float8_e4m3fn:
                x = wide(x)[wide(x).isfinite()].to(source)
            # nvFuser saturates where PyTorch overflows; `edge_examples` has that case.
            if target == torch.float8_e5m2:
                x = wide(x)[~wide(x).isinf()].to(source)
            yield Example(
                f"cast {source} {target}",
                [x],
                lambda fd, x, target=target: fd.ops.cast(x, DATA_TYPES[target]),
                lambda x, target=target: (x if target in [torch.bool, *COMPLEX] else wide(x).real).to(target),
                terms=0,
            )
    for target, x in [(torch.float8_e8m0fnu, [0.25, 1.0, 7.0, 1024.0]), (torch.uint64, [0.0, 3.5, 2.0**63 + 2.0**40])]:
        yield Example(
            f"cast through {target}",
            [torch.tensor(x)],
            lambda fd, x, target=target: [y := fd.ops.cast(x, DATA_TYPES[target]), fd.ops.cast(y, DataType.Double)],
            lambda x, target=target: [x.to(target), x.to(target).double()],
        )


def promotion_examples():
    half, bfloat, single, double = FLOATS
    table = [
        (noise(half, 3), noise(half, 3), single),
        (noise(half, 3), noise(bfloat, 3), single),
        (noise(bfloat, 3), 0.3, single),
        (noise(single, 3), noise(double), single),
        (noise(single), noise(double), double),
        (noise(torch.int64, 3), 0.3, double),
        (noise(torch.bool, 3), 0.3, double),
        (noise(torch.bool, 3), 3, torch.int64),
        (noise(torch.int32, 3), 3, torch.int32),
        (noise(torch.int32, 3), noise(torch.int64), torch.int32),
        (noise(torch.int32, 3), noise(torch.int64, 3), torch.int64),
        (noise(torch.int64, 3), noise(half, 3), single),
        (noise(torch.int64, 3), noise(double), double),
        (noise(single, 3), 1 + 2j, torch.complex64),
        (noise(torch.int32, 3), 1 + 2j, torch.complex128),
        (noise(double, 3), noise(torch.complex64, 3), torch.complex128),
        (noise(single, 0, 3), noise(half, 3), single),
    ]
    for number, (a, b, dtype) in enumerate(table):

        def expect(a, b, dtype=dtype):
            return (wide(a) * (wide(b) if torch.is_tensor(b) else torch.tensor(b, dtype=torch.complex128))).to(dtype)

        yield Example(f"promotion {number}", [a, b], call("mul"), expect)
        if not torch.is_tensor(b):
            yield Example(
                f"promotion {number} of a constant",
                [a],
                lambda fd, a, b=b: fd.ops.mul(b, a),
                lambda a, b=b, expect=expect: expect(a, b),
            )
    condition = noise(torch.bool, 5)
    yield Example("where of scalars", [condition, 0.1, 2.0], call("where"), lambda c, a, b: b + c.double() * (a - b))
    yield Example("where keeps Half", [condition, noise(half, 5), 0.1], call("where"), torch.where)
    yield Example(
        "a full reduction promotes as a tensor with axes",
        [noise(double, 4), noise(single, 3)],
        lambda fd, a, b: fd.ops.add(fd.ops.sum(a), b),
        lambda a, b: a.sum() + b.double(),
    )
    yield Example(
        "bfloat16 is compared in Float",
        [torch.tensor([0.1], dtype=bfloat)],
        lambda fd, x: fd.ops.gt(x, 0.1),
        lambda x: torch.tensor([True]),
    )
    yield Example(
        "scalar arithmetic, folded and not",
        [noise(double, 3), 0.3, 7],
        lambda fd, x, s, n: fd.ops.mul(x, fd.ops.add(fd.ops.erf(s), fd.ops.div(n, fd.ops.size(x, 0)))),
        lambda x, s, n: x * (torch.tensor(s, dtype=double).erf() + 2),
    )


def edge_examples():
    """Results in which nvFuser differs from PyTorch or from the plain formula. Each is exact."""

    def example(name, inputs, define, right, dtype):
        return Example(name, inputs, define, lambda *_: torch.tensor(right).to(dtype), terms=0)

    def cast(dtype):
        return lambda fd, x: fd.ops.cast(x, DATA_TYPES[dtype])

    single, e5m2, e8m0 = torch.float32, torch.float8_e5m2, torch.float8_e8m0fnu
    ends = [torch.tensor([1e8, 1000.0]), torch.tensor([1.0, 0.001])]
    yield example("lerp to its end", [*ends, torch.ones(2)], call("lerp"), [1.0, 0.001], single)
    yield example("lerp by a constant", ends, lambda fd, a, b: fd.ops.lerp(a, b, 1.0), [1.0, 0.001], single)
    factors = [torch.tensor([x]) for x in (0.0, 2.0**100, 2.0**-40)]
    yield example("addcmul scales its last factor", [*factors, 2.0**40], call("addcmul"), [2.0**100], single)
    small = torch.tensor([5, -5], dtype=torch.int32)
    yield example("clamp to a wide bound", [small, 0, 2**63 - 1], call("clamp"), [5, 0], torch.int32)
    yield example("threshold at a wide limit", [small, 2**32, 1], call("threshold"), [1, 1], torch.int32)
    # The nearest Float is above 0.1 and below 0.7, and the nearest Half is below 0.1 and above 0.7.
    for dtype, limit, right in [(single, 0.1, 0.1), (single, 0.7, -1), (torch.half, 0.1, -1), (torch.half, 0.7, 0.7)]:
        inputs = [torch.tensor([limit], dtype=dtype), limit, -1.0]
        yield example(f"threshold {dtype} at {limit}", inputs, call("threshold"), [right], dtype)
    yield example("e5m2 saturates", [torch.tensor([1e6, -INF, 3.0])], cast(e5m2), [57344.0, -57344.0, 3.0], e5m2)
    infinite = [torch.tensor([-INF]).to(e5m2)]
    yield example("e5m2 is moved whole", infinite, lambda fd, x: fd.ops.cat([fd.ops.set(x), x]), [-INF, -INF], e5m2)
    yield example("e5m2 is computed through a cast", infinite, call("abs"), [57344.0], e5m2)
    yield example("e8m0 rounds up", [torch.tensor([1.1, 4.0, 0.3, 3e38])], cast(e8m0), [2, 4, 0.5, 2.0**127], e8m0)


def examples():
    for family in [unary_examples, binary_examples, ternary_examples, cast_examples, promotion_examples, edge_examples]:
        yield from family()
