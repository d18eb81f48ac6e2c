"""The host's time for a warm call from Python, beside eager PyTorch and torch.compile. Start it with `fuselens run`."""

import statistics
import time
from functools import reduce

import torch
from nvfuser import FusionDefinition


def microseconds(call, calls=2000, rounds=9):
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


measure(2)
measure(128)
