"""The blocks of blocks.py as nvFuser fusions. Each rounds to bfloat16 where the PyTorch code does."""

from fuselens.nvfuser import DataType, FusionDefinition


def narrow(fd, x):
    return fd.ops.cast(x, DataType.BFloat16)


def wide(fd, x):
    return fd.ops.cast(x, DataType.Float)


def along_last_axis(fd, op, x):
    return op(x, [x.ndim - 1], keepdim=True)


def softmax(fd, x):
    weights = fd.ops.exp(x - along_last_axis(fd, fd.ops.max, x))
    return weights / along_last_axis(fd, fd.ops.sum, weights)


def scores_of(fd, q, k):
    return wide(fd, fd.ops.matmul(q, fd.ops.permute(k, [0, 1, 3, 2])))


def gelu_mlp(fd, sizes, x, up, up_bias, down, down_bias):
    hidden = wide(fd, fd.ops.linear(x, up, up_bias))
    hidden = narrow(fd, hidden * 0.5 * (fd.ops.erf(hidden * 0.5**0.5) + 1.0))
    return narrow(fd, wide(fd, x) + wide(fd, fd.ops.linear(hidden, down, down_bias)))


def swiglu_mlp(fd, sizes, x, scale, gate, up, down):
    mean_square = along_last_axis(fd, fd.ops.sum, wide(fd, x) * wide(fd, x)) / float(sizes[-1])
    normed = narrow(fd, wide(fd, x) * fd.ops.rsqrt(mean_square + 1e-6))
    normed = narrow(fd, wide(fd, normed) * wide(fd, scale))
    gated = narrow(fd, fd.ops.silu(wide(fd, fd.ops.linear(normed, gate))))
    hidden = narrow(fd, wide(fd, gated) * wide(fd, fd.ops.linear(normed, up)))
    return narrow(fd, wide(fd, x) + wide(fd, fd.ops.linear(hidden, down)))


def lora(fd, sizes, x, weight, a, b):
    frozen = fd.ops.linear(x, weight)
    update = narrow(fd, wide(fd, fd.ops.linear(fd.ops.linear(x, a), b)) * 2.0)
    return narrow(fd, wide(fd, frozen) + wide(fd, update))


def head_log_sum_exp(fd, sizes, x, head):
    logits = wide(fd, fd.ops.linear(x, head))
    peak = along_last_axis(fd, fd.ops.max, logits)
    return fd.ops.squeeze(fd.ops.log(along_last_axis(fd, fd.ops.sum, fd.ops.exp(logits - peak))) + peak, [1])


def causal_attention(fd, sizes, q, k, v):
    return fd.ops.sdpfa_fwd(q, k, v, is_causal=fd.define_scalar(True, DataType.Bool))[0]


def capped_attention(fd, sizes, q, k, v):
    place = fd.ops.iota(sizes[2], 0, 1, DataType.Int)
    row, column = (fd.ops.broadcast_in_dim(place, [sizes[2]] * 2, [axis]) for axis in (0, 1))
    scores = fd.ops.tanh(scores_of(fd, q, k) * (sizes[3] ** -0.5 / 50)) * 50.0
    return fd.ops.matmul(narrow(fd, softmax(fd, fd.ops.where(fd.ops.lt(row, column), float("-inf"), scores))), v)


def biased_attention(fd, sizes, q, k, v, bias):
    return fd.ops.matmul(narrow(fd, softmax(fd, scores_of(fd, q, k) * sizes[3] ** -0.5 + wide(fd, bias))), v)


def as_fusion(function, inputs):
    """Gives the fusion that computes a function of blocks.py, for tensors like these."""
    with FusionDefinition() as fd:
        tensors = [fd.from_pytorch(tensor, static_sizes=True) for tensor in inputs]
        fd.add_output(globals()[function.__name__](fd, inputs[0].shape, *tensors))
    return lambda *tensors: fd.execute(list(tensors))[0]


def causal_attention_backward(gradient, q, k, v):
    """Runs the forward pass, and gives the function that runs the backward."""
    with FusionDefinition() as forward:
        for result in forward.ops.sdpfa_fwd(*map(forward.from_pytorch, (q, k, v)), is_causal=True)[:2]:
            forward.add_output(result)
    saved = [gradient, q, k, v, *forward.execute([q, k, v])]
    with FusionDefinition() as backward:
        for result in backward.ops.sdpfa_bwd(*map(backward.from_pytorch, saved), is_causal=True):
            backward.add_output(result)
    return lambda *_: backward.execute(saved)
