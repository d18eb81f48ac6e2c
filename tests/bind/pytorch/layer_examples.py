"""Matrix products, attention and batch norm against PyTorch's own, and a fusion's layouts and in-place writes."""

import torch
from examples import COMPLEX, FLOATS, INTEGERS, Example, OnHost, noise, via_wide, wide
from tensor_examples import each
from torch.nn import functional

from fuselens.nvfuser import DataType


def affine(x, weight, bias=0):
    return functional.linear(x, weight) + bias


def product_examples():
    numbers = INTEGERS + FLOATS + COMPLEX
    factors = [
        [(4,), (4,)],
        [(3, 4), (4,)],
        [(4,), (4, 5)],
        [(3, 4), (4, 5)],
        [(2, 3, 4), (4, 5)],
        [(4,), (2, 4, 5)],
        [(3, 4), (2, 4, 5)],
        [(2, 1, 3, 4), (3, 4, 5)],
        [(3, 1), (1, 5)],
        [(3, 0), (0, 5)],
        [(0, 4), (4, 5)],
    ]
    layers = [
        [(2, 3, 4), (5, 4), (5,)],
        [(4,), (5, 4)],
        [(3, 4), (4,)],
        [(3, 1), (5, 1), (5,)],
        [(3, 4), (5, 4), ()],
        [(3, 4), (4,), (1,)],
        [(3, 0), (5, 0), (5,)],
    ]
    for shapes in factors:
        yield from each(f"matmul {shapes}", numbers, shapes, lambda o, *x: o.matmul(*x), via_wide(torch.matmul), 8)
    for shapes in layers:
        yield from each(f"linear {shapes}", numbers, shapes, lambda o, *x: o.linear(*x), via_wide(affine), 8)


def attended(query, key, value, added=None, causal=False, scale=None):
    """The output and the logsumexp."""
    q, k, v = wide(query), wide(key), wide(value)
    output = functional.scaled_dot_product_attention(q, k, v, added, is_causal=causal, scale=scale)
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5) + (0 if added is None else added)
    if causal:
        scores = scores + torch.full(scores.shape[-2:], -torch.inf).triu(1)
    return [output.to(query.dtype), scores.logsumexp(-1).float()]


def attention_gradients(query, key, value, gradient):
    leaves = [wide(x).requires_grad_() for x in (query, key, value)]
    output = functional.scaled_dot_product_attention(*leaves, is_causal=True, scale=0.3)
    return [x.to(query.dtype) for x in torch.autograd.grad(output, leaves, wide(gradient))]


def attention_both_ways(ops, query, key, value, gradient):
    output, logsumexp, seed, offset = ops.sdpfa_fwd(query, key, value, None, None, 0.0, True, 0.3)
    return ops.sdpfa_bwd(gradient, query, key, value, output, logsumexp, 0.0, True, seed, offset, 0.3)


def attention_examples():
    shapes = [(2, 2, 3, 8), (2, 2, 5, 8), (2, 2, 5, 4)]
    mask = torch.tensor([True, False, True, True, False])
    yield from each("attention", FLOATS, shapes, lambda o, *x: o.sdpfa_fwd(*x)[:2], attended, 8)
    yield from each(
        "causal attention",
        FLOATS,
        shapes,
        lambda o, *x: o.sdpfa_fwd(*x, is_causal=True, scale=0.3)[:2],
        lambda *x: attended(*x, causal=True, scale=0.3),
        8,
    )
    yield from each(
        "attention with a bias and a mask",
        FLOATS,
        [*shapes, (2, 1, 3, 5), mask],
        lambda o, *x: o.sdpfa_fwd(*x)[:2],
        lambda q, k, v, bias, mask: attended(q, k, v, wide(bias).masked_fill(~mask, -torch.inf)),
        8,
    )
    # The logsumexp between the two is a Float, so the gradients are no more precise than that.
    yield from each(
        "attention gradients", FLOATS[:3], [*shapes, (2, 2, 3, 4)], attention_both_ways, attention_gradients, 16
    )


def one_key_head(ops, query, key, value, gradient):
    output, logsumexp, seed, offset = ops.sdpfa_fwd(query, key, value)
    return [output, *ops.sdpfa_bwd(gradient, query, key, value, output, logsumexp, 0.0, False, seed, offset)]


def with_one_key_head(*tensors):
    query, key, value, gradient = (x.double().requires_grad_() for x in tensors)
    output = (query @ key.mT / 2).softmax(-1) @ value
    return [x.detach().float() for x in (output, *torch.autograd.grad(output, [query, key, value], gradient))]


def labelled_scores(fd, scores, labels):
    """As in Thunder's cross-entropy, the zero has the scores' type, which makes the index floating."""
    index = fd.ops.where(fd.ops.ne(labels, -100), labels, fd.define_scalar(0, DataType.BFloat16))
    return fd.ops.take_along_axis(scores, fd.ops.broadcast_in_dim(index, [2, 1], [0]), dim=1)


def divided(fd, x, divisor):
    """In Float, 82 * reciprocal(41) falls just short of 2."""
    quotient = fd.ops.mul(fd.define_scalar(82), fd.ops.reciprocal(divisor))
    return [fd.ops.reshape(x, [quotient, divisor]), fd.ops.topk(x, quotient)[0], fd.ops.select(x, quotient, 0)]


def thunder_examples():
    shapes = [(2, 3, 5, 4), (2, 1, 6, 4), (1, 1, 6, 4), (2, 3, 5, 4)]
    inputs = [noise(torch.float32, *shape) for shape in shapes]
    yield Example("one key head", inputs, lambda fd, *x: one_key_head(fd.ops, *x), with_one_key_head, 16)
    inputs = [torch.arange(2000.0).reshape(2, 1000), torch.tensor([777, -100])]
    yield Example("a floating index", inputs, labelled_scores, lambda *_: torch.tensor([[777.0], [1000.0]]), 0)
    inputs = [torch.arange(82.0), 41]
    yield Example("a floating size", inputs, divided, lambda x, _: [x.reshape(2, 41), x.topk(2)[0], x[2]], 0)


def batch_norm_examples():
    for training in [False, True]:
        for last in [False, True]:

            def expect(x, weight, bias, mean, variance, training=training, last=last):
                x = x.movedim(-1, 1) if last else x
                used = torch.var_mean(x, [0, 2], correction=0) if training else (variance, mean)
                y = functional.batch_norm(x, mean, variance, weight, bias, training, 0.25, 1e-3)
                return [y.movedim(1, -1) if last else y, used[1], (used[0] + 1e-3).rsqrt()]

            for dtype in FLOATS[2:]:
                inputs = [noise(dtype, 4, 3, 3), *(noise(dtype, 3) for _ in range(3)), noise(dtype, 3).abs()]
                yield Example(
                    f"batch_norm {training} {last} {dtype}",
                    inputs,
                    lambda fd, *x, flags=(training, last): fd.ops.batch_norm(*x, 0.25, 1e-3, *flags),
                    expect,
                    8,
                )


def swap(fd, a, b):
    fd.add_output(b, a)
    fd.add_output(a, b)
    return [fd.ops.set(a), fd.ops.permute(a, [1, 0])]


def swapped(a, b):
    old = a.clone()
    a.copy_(b)
    b.copy_(old)
    return [old, old.T]


def update(fd, x):
    doubled = fd.ops.add(x, x)
    fd.add_output(doubled, x)
    return [fd.ops.abs(x), x, doubled]


def updated(x):
    old = x.clone()
    doubled = x + x
    x.copy_(doubled)
    return [old.abs(), x, doubled.float() if x.dtype == torch.float16 else x]


def ordered(fd, x):
    fd.add_output(fd.ops.neg(x), [1, 0, 2])
    return fd.ops.stride_order(x, [0, 2, 1])


def in_order(x):
    return [
        torch.empty_strided(x.shape, strides, dtype=x.dtype).copy_(y)
        for strides, y in [((3, 1, 6), -x), ((1, 8, 2), x)]
    ]


def edge_examples():
    for dtype in [torch.float32, torch.complex64]:
        yield Example(f"swap {dtype}", [noise(dtype, 2, 3), noise(dtype, 3, 2).T], swap, swapped)
        yield Example(f"stride orders {dtype}", [noise(dtype, 2, 3, 4)], ordered, in_order)
    for dtype in [torch.float16, torch.float32]:
        yield Example(f"update {dtype}", [noise(dtype, 4, 6)[:, ::2]], update, updated)
    for dtype in [torch.bool, torch.int32, torch.bfloat16, torch.complex64]:
        yield Example(
            f"CPU scalar {dtype}",
            [noise(torch.float32, 3), OnHost(torch.tensor(3).to(dtype))],
            lambda fd, x, s: fd.ops.mul(x, s),
            lambda x, s: x * s,
        )


def examples():
    for family in [product_examples, attention_examples, thunder_examples, batch_norm_examples, edge_examples]:
        yield from family()
