"""The host's time for a warm call from Python, beside eager PyTorch and torch.compile. Start it with `fuselens run`."""

import statistics
import time
from functools import reduce

import torch
from nvfuser import FusionDefinition


def microseconds(call, calls=500, rounds=9):
    samples = []
    for _ in range(1 + rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        samples.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(samples[1:])


def total(*tensors):
    result = tensors[0]
    for tensor in tensors[1:]:
        result = result + tensor
    return result


def measure(count):
    inputs = [torch.randn(3, 3, device="cuda") for _ in range(count)]
    with FusionDefinition() as fd:
        fd.add_output(reduce(fd.ops.add, [fd.from_pytorch(tensor) for tensor in inputs]))
    compiled = torch.compile(total, dynamic=False)
    torch.testing.assert_close(fd.execute(inputs)[0], compiled(*inputs), atol=1e-4, rtol=0)
    a, b = inputs[:2]
    print(
        f"{count:4} arguments: Fuselens {microseconds(lambda: fd.execute(inputs)):.1f} us, "
        f"torch.compile {microseconds(lambda: compiled(*inputs)):.1f} us, "
        f"one eager add {microseconds(lambda: a + b):.1f} us"
    )


def measure_small(name, body):
    x, index = torch.randn(64, 256, device="cuda"), torch.arange(64, device="cuda")
    with FusionDefinition() as fd:
        fd.add_output(body(fd.ops, fd.from_pytorch(x), fd.from_pytorch(index)))
    print(f"{name}: Fuselens {microseconds(lambda: fd.execute([x, index])):.1f} us")


def layers(ops, x, *weights):
    """As in samples/benchmarks/linear_relu_30.py, for either `fd.ops` or PyTorch."""
    outputs = []
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        y = ops.linear(x, weight, bias)
        mask = ops.gt(y, 0.0)
        x = ops.where(mask, y, 0.0)
        outputs += [mask, x]
    return outputs


class TorchOps:
    linear, gt, where = map(staticmethod, (torch.nn.functional.linear, torch.gt, torch.where))


def measure_layers(count=30):
    inputs = [torch.randn(sizes, device="cuda") / 4 for sizes in [(128, 16), *count * [(16, 16), (16,)]]]
    with FusionDefinition() as fd:
        for output in layers(fd.ops, *[fd.from_pytorch(tensor) for tensor in inputs]):
            fd.add_output(output)
    compiled = torch.compile(layers, dynamic=False, fullgraph=True)
    torch.testing.assert_close(fd.execute(inputs)[1::2], compiled(TorchOps, *inputs)[1::2])
    print(
        f"{count:4} layers: Fuselens {microseconds(lambda: fd.execute(inputs), 100):.1f} us, "
        f"torch.compile {microseconds(lambda: compiled(TorchOps, *inputs), 100):.1f} us"
    )


def layer_norm(fd, x, weight):
    variance, mean = fd.ops.var_mean(x, [1], correction=0)
    scale = fd.ops.rsqrt(variance + 1e-5)
    centred = x - fd.ops.broadcast_in_dim(mean, x.shape(), [0])
    return [centred * fd.ops.broadcast_in_dim(scale, x.shape(), [0]) * weight, mean, scale]


def layer_norm_backward(fd, x, weight):
    def per_row(values):
        return fd.ops.broadcast_in_dim(values, x.shape(), [0])

    def row_mean(values):
        return per_row(fd.ops.sum(values, [1]) * fd.ops.reciprocal(x.size(1)))

    gradient = fd.define_tensor([-1, -1], contiguity=True)
    mean, scale = (per_row(fd.define_tensor([-1], contiguity=True)) for _ in range(2))
    normal, weighted = (x - mean) * scale, gradient * weight
    result = (weighted - row_mean(weighted) - normal * row_mean(weighted * normal)) * scale
    return [result, fd.ops.sum(gradient * normal, [0]), fd.ops.sum(gradient, [0])]


def measure_new_batches(body, count, rows=2048, columns=1024):
    """Times one call at a time: the first at each batch size, and then the second."""
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1, -1], contiguity=True)
        weight = fd.ops.broadcast_in_dim(fd.define_tensor([-1], contiguity=True), x.shape(), [1])
        for output in body(fd, x, weight):
            fd.add_output(output)
    matrix, row, column = (torch.randn(sizes, device="cuda") for sizes in ((rows, columns), (columns,), (rows,)))
    first, second = [], []
    for batch in range(rows, rows - 200, -1):
        inputs = [matrix[:batch], row, matrix[:batch], column[:batch], column[:batch]][:count]
        for samples in first, second:
            torch.cuda.synchronize()
            start = time.perf_counter()
            fd.execute(inputs)
            samples.append((time.perf_counter() - start) * 1e6)
    print(
        f"{body.__name__}: a new batch size {statistics.median(first):.1f} us, "
        f"a known one {statistics.median(second):.1f} us"
    )


measure(2)
measure(128)
measure_small("a gather", lambda ops, x, index: ops.index_select(x, index, 0))
measure_small("random numbers", lambda ops, x, _: x * ops.rand_like(x))
measure_small("two kernels with an intermediate", lambda ops, x, _: ops.neg(ops.segment_set(-x)))
measure_layers()
measure_new_batches(layer_norm, 2)
measure_new_batches(layer_norm_backward, 5)
