"""Layout, factory, reduction and indexing ops, over their dtypes and on empty tensors."""

import torch
from examples import (
    COMPLEX,
    DATA_TYPES,
    EVERY_TYPE,
    FLOATS,
    INF,
    INTEGERS,
    NAN,
    REALS,
    Example,
    noise,
    via_wide,
    wide,
    widened,
)
from torch.nn import functional

from fuselens.nvfuser import DataType


def on_ops(function):
    return lambda fd, *values: function(fd.ops, *values)


def each(name, dtypes, shapes, define, expect, terms=1):
    """An entry of `shapes` that is not a tuple is the input itself."""
    for dtype in dtypes:
        inputs = [noise(dtype, *shape) if isinstance(shape, tuple) else shape for shape in shapes]
        yield Example(f"{name} {dtype}", inputs, on_ops(define), expect, terms)


def layout_examples():
    table = [
        (
            "broadcast_in_dim",
            [(3, 1)],
            lambda o, x: o.broadcast_in_dim(x, [2, -1, 4, 5], [1, 3]),
            lambda x: x[None, :, None].expand(2, 3, 4, 5),
        ),
        ("broadcast", [(3, 2)], lambda o, x: o.broadcast(x, [True, False, True, False]), lambda x: x[None, :, None]),
        ("expand", [(3, 1)], lambda o, x: o.expand(x, [2, -1, 4]), lambda x: x.expand(2, 3, 4)),
        ("expand to nothing", [(3, 1)], lambda o, x: o.expand(x, [3, 0]), lambda x: x.expand(3, 0)),
        (
            "reshape",
            [(4, 6)],
            lambda o, x: o.reshape(o.permute(x, [-1, 0]), [3, -1, 2]),
            lambda x: x.T.reshape(3, 4, 2),
        ),
        ("reshape to rank 0", [(1, 1)], lambda o, x: o.reshape(x, []), lambda x: x.reshape([])),
        ("reshape of nothing", [(0, 6)], lambda o, x: o.reshape(x, [2, -1]), lambda x: x.reshape(2, 0)),
        ("squeeze", [(1, 3, 1)], lambda o, x: o.squeeze(x, [-1, 0]), lambda x: x[0, :, 0]),
        ("squeeze expanded", [(3, 1)], lambda o, x: o.squeeze(o.expand(x, [3, 4]), [1], True), lambda x: x[:, 0]),
        ("slice", [(5, 6)], lambda o, x: o.slice(x, [1, 2], [4, 99]), lambda x: x[1:4, 2:]),
        ("slice past the end", [(5, 6)], lambda o, x: o.slice(x, [7, 0], [9, 6]), lambda x: x[7:9]),
        (
            "pad",
            [(2, 3, 4)],
            lambda o, x: o.pad(x, [1, -2, -1, 2], True),
            lambda x: functional.pad(x, [1, -2, -1, 2], value=1),
        ),
        ("pad of nothing", [(2, 0)], lambda o, x: o.pad(x, [1, 2]), lambda x: x.new_zeros(2, 3)),
        ("pad that crops all", [(2, 2)], lambda o, x: o.pad(x, [-3, 5]), lambda x: x.new_zeros(2, 4)),
        ("cat", [(2, 3), (2, 0), (2, 1)], lambda o, *x: o.cat(list(x), -1), lambda *x: torch.cat(x, 1)),
        (
            "cat of pads",
            [(2, 3), (1, 3)],
            lambda o, a, b: o.cat([o.pad(a, [0, 0, 0, 1]), o.pad(b, [0, 0, 2, 0])], 0, True),
            lambda *x: torch.cat(x),
        ),
        ("triu", [(2, 3, 4)], lambda o, x: o.triu(x, -1), lambda x: x.triu(-1)),
    ]
    for name, shapes, define, expect in table:
        yield from each(name, EVERY_TYPE, shapes, define, via_wide(expect))
    yield from each(
        "slice at run time", FLOATS, [(9,), -5, -1], lambda o, x, a, b: o.slice(x, [a], [b]), lambda x, a, b: x[a:b]
    )
    yield from each(
        "computed sizes",
        FLOATS,
        [(4, 6), 2],
        lambda o, x, n: o.reshape(x, [o.mul(o.size(x, 0), n), o.div(o.size(x, -1), n)]),
        lambda x, n: x.reshape(8, 3),
    )


def factory_examples():
    for dtype in EVERY_TYPE:
        yield Example(
            f"full {dtype}",
            [3, 2.5],
            lambda fd, n, fill, dtype=dtype: fd.ops.full([n, 2], fill, DATA_TYPES[dtype]),
            lambda n, fill, dtype=dtype: torch.full([n, 2], fill).to(dtype),
        )
    for dtype in INTEGERS + FLOATS + COMPLEX:
        for length in [0, 5]:
            yield Example(
                f"iota {length} {dtype}",
                [length, -3, 2],
                lambda fd, n, start, step, dtype=dtype: fd.ops.iota(n, start, step, DATA_TYPES[dtype]),
                lambda n, start, step, dtype=dtype: (start + step * torch.arange(n)).to(dtype),
            )


def moments(ops, x):
    """The mean and the deviation in quarters, on which the draws of any sound generator agree."""
    variance, mean = ops.var_mean(ops.cast(x, DataType.Float), [0])
    return [ops.round(ops.mul(value, 4.0)) for value in (mean, ops.sqrt(variance))]


def random_examples():
    count = 8192
    for dtype in FLOATS:
        kind = DATA_TYPES[dtype]
        for op, draw, mean, deviation in [
            ("uniform", lambda o, x, kind=kind: o.uniform(-1.0, 2.5, [count], dtype=kind), 0.75, 1.0),
            ("normal", lambda o, x, kind=kind: o.normal(3.0, 0.5, [count], dtype=kind), 3.0, 0.5),
            ("rand_like", lambda o, x: o.rand_like(x), 0.5, 0.25),
            ("randn_like", lambda o, x: o.randn_like(x), 0.0, 1.0),
        ]:
            yield Example(
                f"{op} {dtype}",
                [torch.zeros(count, dtype=dtype)],
                lambda fd, x, draw=draw: moments(fd.ops, draw(fd.ops, x)),
                lambda x, both=(mean, deviation): [torch.tensor(value * 4) for value in both],
            )


def summed(dtype):
    return torch.int64 if dtype in [torch.bool, *INTEGERS] else dtype


def reduction_examples():
    every = REALS + COMPLEX
    for shape in [(3, 4, 5), (3, 0, 2), (0, 4, 0)]:
        yield from each(
            f"sum {shape}",
            every,
            [shape],
            lambda o, x: o.sum(x, [-1, 0], True),
            lambda x: wide(x).sum([0, 2], True).to(summed(x.dtype)),
            8,
        )
        yield from each(
            f"prod {shape}",
            every,
            [shape],
            lambda o, x: o.prod(x, [0, 2]),
            lambda x: wide(x).prod(2).prod(0).to(summed(x.dtype)),
            8,
        )
        yield from each(
            f"cumsum {shape}", every, [shape], lambda o, x: o.cumsum(x, 1), via_wide(lambda x: x.cumsum(1)), 8
        )
        yield from each(
            f"cumprod {shape}", every, [shape], lambda o, x: o.cumprod(x, -1), via_wide(lambda x: x.cumprod(2)), 8
        )
    yield from each(
        "sum of all", every, [(3, 4)], lambda o, x: o.sum(x), lambda x: wide(x).sum().to(summed(x.dtype)), 8
    )
    yield from each("sum of rank 0", every, [()], lambda o, x: o.sum(x), lambda x: x.to(summed(x.dtype)))
    yield from each(
        "sum as Int32", REALS, [(3, 4)], lambda o, x: o.sum(x, 1, False, DataType.Int32), lambda x: x.int().sum(1).int()
    )
    yield from each(
        "sum of an expanded axis",
        FLOATS,
        [(3, 1)],
        lambda o, x: o.sum(o.expand(x, [3, 5]), [1]),
        lambda x: x[:, 0].to(widened(x.dtype)) * 5,
    )
    yield from each("max", REALS, [(3, 4)], lambda o, x: o.max(x, [1]), lambda x: x.amax(1))
    yield from each("min", REALS, [(3, 4)], lambda o, x: o.min(x, 0, True), lambda x: x.amin(0, True))
    yield from each("max of nothing", FLOATS, [(3, 0)], lambda o, x: o.max(x, [1]), lambda x: x.new_full([3], -INF))
    yield from each(
        "min of nothing", INTEGERS, [(0,)], lambda o, x: o.min(x), lambda x: x.new_full([], torch.iinfo(x.dtype).max)
    )
    yield from each(
        "cumsum from 3",
        INTEGERS + FLOATS,
        [(6,)],
        lambda o, x: o.cumsum(x, 0, 3),
        via_wide(lambda x: x.cumsum(0) + 3),
        8,
    )
    yield from each(
        "cummax from 1",
        REALS,
        [(3, 4)],
        lambda o, x: o.cummax(x, 0, True),
        via_wide(lambda x: x.cummax(0)[0].clamp(min=1)),
    )
    yield from each("cummin", REALS, [(3, 4)], lambda o, x: o.cummin(x, 1), lambda x: x.cummin(1)[0])
    for dtype in FLOATS:
        x = [torch.tensor([[1, NAN, -2], [INF, 0, -INF], [3, 2, 1]], dtype=dtype)]
        for op, expect in [
            ("sum", lambda x: x.sum(1)),
            ("max", lambda x: x.amax(1)),
            ("min", lambda x: x.amin(1)),
            ("fmax", lambda x: x.new_tensor([1, INF, 3])),
            ("fmin", lambda x: x.new_tensor([-2, -INF, 1])),
            ("cummax", lambda x: x.cummax(1)[0]),
        ]:
            yield Example(f"{op} of NaN {dtype}", x, lambda fd, x, op=op: getattr(fd.ops, op)(x, 1), expect)

    precise = FLOATS[2:] + COMPLEX
    yield from each(
        "var_mean",
        precise,
        [(3, 4, 5)],
        lambda o, x: o.var_mean(x, [0, 2], 0, True),
        lambda x: torch.var_mean(x, [0, 2], correction=0, keepdim=True),
        8,
    )
    yield from each(
        "var", FLOATS + COMPLEX, [(3, 4)], lambda o, x: o.var(x, [1], 1), lambda x: x.to(widened(x.dtype)).var(1), 8
    )
    yield from each(
        "var of too few", precise, [(3, 2)], lambda o, x: o.var(x, [1], 3), lambda x: x.real.new_full([3], INF)
    )
    yield from each(
        "welford",
        precise,
        [(3, 4)],
        lambda o, x: o.welford(x, [1]),
        lambda x: [x.mean(1), x.var(1) * 3, torch.full([3], 4)],
        8,
    )


def indexing_examples():
    rows = torch.tensor([2, 0, 2, 3])
    grid = torch.tensor([[0, 4, 2], [3, 1, 0]])
    table = [
        ("index_select", [(3, 5), rows], lambda o, x, i: o.index_select(x, i, -1), lambda x, i: x[:, i]),
        ("index_select by Int32", [(4, 2), rows.int()], lambda o, x, i: o.index_select(x, i, 0), lambda x, i: x[i]),
        ("index_select by rank 0", [(4, 2), rows[0]], lambda o, x, i: o.index_select(x, i, 0), lambda x, i: x[i][None]),
        (
            "index_select broadcast",
            [(4, 2), rows[:, None]],
            lambda o, x, i: o.index_select(x, i, 0),
            lambda x, i: x[i[:, 0]],
        ),
        ("index_select of nothing", [(4, 2), rows[:0]], lambda o, x, i: o.index_select(x, i, 0), lambda x, i: x[i]),
        (
            "gather out of range, where that is discarded",
            [(3,), torch.tensor([2, -100, 1])],
            lambda o, x, i: o.where(o.ne(i, -100), o.gather(x, i, 0), x),
            lambda x, i: x[[2, 1, 1]],
        ),
        (
            "index_put_accumulate from the end",
            [(4, 2), torch.tensor([-1, 1, -4]), (3, 2)],
            lambda o, x, i, v: o.index_put_accumulate(x, i, v),
            lambda x, i, v: x.index_put([i], v, accumulate=True),
        ),
        ("select", [(3, 5)], lambda o, x: o.select(x, -2, 1), lambda x: x[:, -2]),
        ("gather", [(3, 5), grid], lambda o, x, i: o.gather(x, i, 1), lambda x, i: x.gather(1, i)),
        (
            "take_along_axis",
            [(2, 5), grid[:1]],
            lambda o, x, i: o.take_along_axis(x, i, 1),
            lambda x, i: x.take_along_dim(i, 1),
        ),
        (
            "take_along_axis of a row",
            [(1, 5), grid],
            lambda o, x, i: o.take_along_axis(x, i, 1),
            lambda x, i: x.take_along_dim(i, 1),
        ),
        ("embedding_fwd", [(5, 4), grid], lambda o, w, i: o.embedding_fwd(i, w), lambda w, i: w[i]),
        (
            "scatter",
            [(3, 5), grid, (3, 4)],
            lambda o, x, i, s: o.scatter(x, i, s, 1),
            lambda x, i, s: x.scatter(1, i, s),
        ),
        ("scatter of a scalar", [(3, 5), grid], lambda o, x, i: o.scatter(x, i, 1, 1), lambda x, i: x.scatter(1, i, 1)),
        (
            "scatter of nothing",
            [(3, 5), grid[:, :0], (3, 4)],
            lambda o, x, i, s: o.scatter(x, i, s, 1),
            lambda x, i, s: x,
        ),
    ]
    for name, shapes, define, expect in table:
        yield from each(name, EVERY_TYPE, shapes, define, via_wide(expect))
    yield from each("select at run time", FLOATS, [(3, 5), -2], lambda o, x, i: o.select(x, i, 0), lambda x, i: x[i])
    yield from each(
        "index_put_accumulate",
        REALS + COMPLEX,
        [(4, 3), rows, (4, 3)],
        lambda o, *x: o.index_put_accumulate(*x),
        via_wide(lambda x, i, v: x.index_add(0, i, v)),
        8,
    )
    for order in [1.0, 2.0]:
        yield from each(
            f"embedding_fwd with max_norm {order}",
            FLOATS,
            [(5, 4), grid],
            lambda o, w, i, p=order: o.embedding_fwd(i, w, None, 1.5, p),
            via_wide(lambda w, i, p=order: functional.embedding(i, w.clone(), max_norm=1.5, norm_type=p)),
            4,
        )
    for down in [False, True]:
        yield from each(
            f"argsort {down}",
            REALS,
            [(9, 3)],
            lambda o, x, down=down: o.argsort(x, 0, down, True),
            lambda x, down=down: wide(x).argsort(dim=0, descending=down, stable=True),
        )
        for dtype in INTEGERS + FLOATS:
            x = torch.tensor([[3, 9, -1, 4, 0], [1, NAN if dtype in FLOATS else 8, 5, -7, 2]]).to(dtype)
            yield Example(
                f"topk {down} {dtype}",
                [x, 3],
                lambda fd, x, k, down=down: fd.ops.topk(x, k, -1, down, True),
                lambda x, k, down=down: x.topk(k, -1, down),
            )


def examples():
    for family in [layout_examples, factory_examples, random_examples, reduction_examples, indexing_examples]:
        yield from family()
