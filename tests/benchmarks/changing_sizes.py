"""What changing sizes cost, with Fuselens beside nvFuser if that is installed. Run it with a Python that has PyTorch.

calls    The host's time for a call at a size that was never seen, and for a warm call.
lengths  A softmax at 32 lengths with empty caches, and the kernels that every length up to 8,192 needs.
compile  It measures nothing, but compiles the kernels of `suite` on all cores.
suite    Each sample's kernels with open sizes, beside those for exact sizes, at three sizes.
model    The plans that a language model needs under torch.compile, at 50 lengths.
"""

import argparse
import importlib.util
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PARTS = ("calls", "lengths", "compile", "suite", "model")
SAMPLES = Path(__file__).parents[2] / "samples" / "benchmarks"
# In each sample these sizes change: its batch, and its length or the side of its images.
CHANGING = {
    **dict.fromkeys(("adam", "cross_entropy"), (4096,)),
    **dict.fromkeys(("gelu_backward", "layer_norm", "layer_norm_backward", "rms_norm", "rms_norm_backward"), (16384,)),
    **dict.fromkeys(("mlp_wide", "rope", "swiglu", "transpose_add"), (8192,)),
    **dict.fromkeys(("vit_bias", "vit_dropout_norm", "vit_gelu_inner", "vit_gelu_outer"), (64, 197)),
    **dict.fromkeys(("vit_softmax_dropout", "vit_weight_grads"), (64, 197)),
    **dict.fromkeys(("seresnet_transpose", "vit_norm_backward"), (128, 197)),
    "batch_norm_nhwc": (56,),
    "group_norm": (64,),
    "pad_sum": (512,),
    "softmax_wide": (2048, 131072),
}
# The first call has exact kernels, and is not timed.
FIRST_SCALE, SCALES = 0.5, (1.0, 0.77, 1.15)
TIMED_CALLS = 9
FLUSHED_BYTES = 200_000_000
COMPILING_PROCESSES = 12


def define(body, *ranks_and_types):
    with FusionDefinition() as fd:
        inputs = [fd.define_tensor(list(shape), [True] * len(shape), dtype) for shape, dtype in ranks_and_types]
        for output in body(fd, *inputs):
            fd.add_output(output)
    return fd


def wide(fd, x):
    return fd.ops.cast(x, DataType.Float)


def narrow(fd, x):
    return fd.ops.cast(x, DataType.BFloat16)


def spread(fd, value, like, axes):
    return fd.ops.broadcast_in_dim(value, [like.size(axis) for axis in range(like.ndim)], axes)


def softmax(fd, x):
    x = wide(fd, x)
    rows, last = list(range(x.ndim - 1)), [x.ndim - 1]
    power = fd.ops.exp(fd.ops.sub(x, spread(fd, fd.ops.max(x, last), x, rows)))
    return [narrow(fd, fd.ops.mul(power, spread(fd, fd.ops.reciprocal(fd.ops.sum(power, last)), x, rows)))]


def layer_norm(fd, x, weight, bias):
    ops, x = fd.ops, wide(fd, x)
    variance, mean = ops.var_mean(x, [2], correction=0)
    scale = ops.rsqrt(ops.add(variance, fd.define_scalar(1e-5)))
    normal = ops.mul(ops.sub(x, spread(fd, mean, x, [0, 1])), spread(fd, scale, x, [0, 1]))
    y = ops.add(ops.mul(normal, spread(fd, wide(fd, weight), x, [2])), spread(fd, wide(fd, bias), x, [2]))
    return [narrow(fd, y), mean, scale]


def layer_norm_backward(fd, gradient, x, mean, scale, weight):
    ops, gradient, x = fd.ops, wide(fd, gradient), wide(fd, x)

    def row_mean(terms):
        return spread(fd, ops.mul(ops.sum(terms, [2]), ops.reciprocal(x.size(2))), x, [0, 1])

    scale = spread(fd, scale, x, [0, 1])
    normal = ops.mul(ops.sub(x, spread(fd, mean, x, [0, 1])), scale)
    weighted = ops.mul(gradient, spread(fd, wide(fd, weight), x, [2]))
    rest = ops.sub(ops.sub(weighted, row_mean(weighted)), ops.mul(normal, row_mean(ops.mul(weighted, normal))))
    results = ops.mul(rest, scale), ops.sum(ops.mul(gradient, normal), [0, 1]), ops.sum(gradient, [0, 1])
    return [narrow(fd, result) for result in results]


def rope(fd, x, cos, sin):
    ops, x = fd.ops, wide(fd, x)

    def half(start):
        bounds = [fd.define_scalar(bound) for bound in (0, 0, 0, start, start + 64)]
        return ops.slice(x, bounds[:4], [x.size(0), x.size(1), x.size(2), bounds[4]])

    turned = ops.cat([ops.neg(half(64)), half(0)], 3)
    cos, sin = (spread(fd, wide(fd, table), x, [2, 3]) for table in (cos, sin))
    return [narrow(fd, ops.add(ops.mul(x, cos), ops.mul(turned, sin)))]


def cross_entropy(fd, logits, labels):
    ops, x = fd.ops, wide(fd, logits)
    shifted = ops.sub(x, spread(fd, ops.max(x, [2]), x, [0, 1]))
    logs = ops.sub(shifted, spread(fd, ops.log(ops.sum(ops.exp(shifted), [2])), x, [0, 1]))
    picked = ops.take_along_axis(logs, ops.broadcast(labels, [False, False, True]), 2)
    return [ops.div(ops.neg(ops.sum(picked, [0, 1, 2])), ops.mul(x.size(0), x.size(1)))]


def empty(*sizes, dtype=None):
    return torch.empty(*sizes, dtype=dtype or torch.bfloat16, device="cuda")


def call_cases():
    """For each fusion: its body, and a function from a batch and a length to its inputs."""
    return {
        "softmax": (softmax, lambda b, n: [empty(b, 12, n, n)]),
        "layer norm": (layer_norm, lambda b, n: [empty(b, n, 768), empty(768), empty(768)]),
        "layer norm backward": (
            layer_norm_backward,
            lambda b, n: [*[empty(b, n, 768)] * 2, *[empty(b, n, dtype=torch.float)] * 2, empty(768)],
        ),
        "RoPE": (rope, lambda b, n: [empty(b, 8, n, 128), empty(n, 128), empty(n, 128)]),
        "cross-entropy": (cross_entropy, lambda b, n: [empty(b, n, 8192), empty(b, n, dtype=torch.long).zero_()]),
    }


def define_for(body, inputs):
    types = {torch.bfloat16: DataType.BFloat16, torch.float: DataType.Float, torch.long: DataType.Int}
    return define(body, *(([-1] * x.ndim, types[x.dtype]) for x in inputs))


def host_microseconds(fd, inputs):
    torch.cuda.synchronize()
    start = time.perf_counter()
    fd.execute(inputs)
    return (time.perf_counter() - start) * 1e6


def measure_calls(side):
    sizes = [(2 + length % 7, length) for length in range(131, 249, 2)]
    random.Random(0).shuffle(sizes)
    for name, (body, make_inputs) in call_cases().items():
        fd = define_for(body, make_inputs(2, 2))
        # The largest sizes come first, so that PyTorch's allocator has its memory before the timed calls.
        for batch, length in ((10, 247), (9, 249), (2, 129)):
            fd.execute(make_inputs(batch, length))
        new, warm = [], []
        for batch, length in sizes:
            inputs = make_inputs(batch, length)
            new.append(host_microseconds(fd, inputs))
            warm.append(host_microseconds(fd, inputs))
        new, warm = statistics.median(new), statistics.median(warm)
        print(f"{side:9}{name:21} new size {new:7.1f} us, warm call {warm:5.1f} us, difference {new - warm:7.1f} us")


def cached_kernels():
    return sum(path.is_file() for path in Path(os.environ["XDG_CACHE_HOME"], "fuselens").rglob("*"))


def measure_lengths(side):
    inputs = [empty(8, 12, length, length).normal_() for length in range(130, 379, 8)]
    fd, seconds = define_for(softmax, inputs[:1]), []
    for x in inputs:
        torch.cuda.synchronize()
        start = time.perf_counter()
        (y,) = fd.execute([x])
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        torch.testing.assert_close(y, x.float().softmax(-1).bfloat16())
    median = 1e6 * statistics.median(seconds)
    print(f"{side:9}32 lengths with empty caches: {sum(seconds):.2f} s, median {median:.0f} us")


def count_kernels():
    before, lengths, memory = cached_kernels(), list(range(1, 8193)), empty(64 * 8192).normal_()
    random.Random(0).shuffle(lengths)
    fd, worst = define_for(softmax, [empty(2, 2)]), torch.zeros((), device="cuda")
    for length in lengths:
        x = memory[: 64 * length].view(64, length)
        worst = worst.maximum((fd.execute([x])[0] / x.float().softmax(-1) - 1).abs().max())
    assert worst < 2**-7, worst
    print(f"Fuselens every length from 1 to 8,192, shuffled: {cached_kernels() - before} kernels")


def scaled(size, scale):
    """A multiple of 8 stays one, and any other size stays odd."""
    return size if scale == 1 else round(size * scale / 8) * 8 if size % 8 == 0 else round(size * scale) | 1


def load_sample(name, scale, is_open, makes_values):
    """Returns the sample's fusion and inputs at another scale. An open fusion takes its sizes from its first input."""
    text = (SAMPLES / f"{name}.py").read_text().replace("fd.execute(", "inputs = list(")
    if is_open and name == "pad_sum":
        text = text.replace("[BATCH, LENGTH, WIDTH]", "[heads.size(0), heads.size(2), WIDTH]")
    first = re.search(r"define_tensor\(shape=(\[.*?\])", text)[1]
    lines = []
    for line in text.splitlines():
        for size in CHANGING[name]:
            new = str(scaled(size, scale))
            if is_open and "define_tensor" in line:
                new = "-1"
            elif is_open and "fd.ops" in line and size in json.loads(first):
                new = f"T0.size({json.loads(first).index(size)})"
            line = re.sub(rf"\b{size}\b(?!\.)", new, line)
        lines.append(
            line if makes_values else re.sub(r"torch.testing.make_tensor(.*'cuda:0').*", r"torch.empty\1),", line)
        )
    namespace = {}
    exec("\n".join(lines), namespace)
    return namespace["fd"], namespace["inputs"]


def plan_of(fd, inputs):
    """Compiles the fusion for these inputs without running it, and returns its Report."""
    from fuselens.nvfuser.backend import Current

    return Current.backend._report(fd._recording, inputs)


def sample_fusions(name, makes_values):
    """Yields the exact fusion, the open one and their inputs at each scale. The kernels are compiled, but not run."""

    def compiled(fd, inputs):
        plan_of(fd, inputs)
        return fd

    opened = compiled(*load_sample(name, FIRST_SCALE, True, False))
    for scale in SCALES:
        exact, inputs = load_sample(name, scale, False, makes_values)
        yield compiled(exact, inputs), compiled(opened, inputs), inputs


def kernel_microseconds(fusions, inputs):
    """The median sum of each fusion's kernels, with L2 flushed before each call."""
    flushed = torch.zeros(FLUSHED_BYTES // 4, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for fd in fusions * TIMED_CALLS:
            # Spinning kernels mark the start and the end of the call.
            flushed.sum()
            torch.cuda._sleep(1)
            fd.execute(inputs)
            torch.cuda._sleep(1)
        torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    spans = [0.0]
    for event in sorted(events, key=lambda event: event.time_range.start):
        if "spin_kernel" in event.name:
            spans.append(0.0)
        else:
            spans[-1] += event.time_range.elapsed_us()
    return [statistics.median(spans[1::2][place :: len(fusions)]) for place in range(len(fusions))]


def seeded_results(fd, inputs):
    """Both forms of a fusion with dropout must draw the same numbers."""
    torch.manual_seed(0)
    return fd.execute(inputs)


def measure_suite(names):
    ratios, differing = [], set()
    for name in names:
        cells = []
        for exact, opened, inputs in sample_fusions(name, makes_values=True):
            for ours, theirs in zip(seeded_results(opened, inputs), seeded_results(exact, inputs), strict=True):
                if (ours.float() - theirs.float()).norm() > 0.01 * theirs.float().norm():
                    differing.add(name)
            exact_time, open_time = kernel_microseconds([exact, opened], inputs)
            ratios.append(open_time / exact_time)
            fixed = [
                each["text"]
                for each in plan_of(opened, inputs).get("conditions", ())
                if "exact sizes" in each["reason"]
            ]
            cells.append(f"{exact_time:7.1f} {open_time:7.1f} {ratios[-1]:5.2f}{' (fixed)' if fixed else ''}")
        print(f"{name:21}{' | '.join(cells)}", flush=True)
    print(f"Open against exact: geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")
    assert not differing, f"The open kernels give other results than the exact ones in {sorted(differing)}"


def eager_loss(model, tokens):
    with torch.no_grad():
        return model(tokens)


def measure_model(name):
    from fuselens import _native
    from fuselens.backend import compile_graph
    from fuselens.fx import execution

    sys.path.insert(0, str(Path(__file__).parent / "data"))
    from models import MODELS

    torch.backends.cuda.enable_cudnn_sdp(False)  # PyTorch would have cuDNN plan its attention at each new length.
    model, (tokens,) = MODELS[name]("cuda")
    model.eval()  # Without dropout, the loss can be compared with eager's.
    compiled = torch.compile(model, backend=compile_graph)
    seen, seconds = {}, []
    for step, length in enumerate(random.Random(0).sample(range(32, 513), 50)):
        batch = tokens[:4, :length].contiguous()
        torch.cuda.synchronize()
        start = time.perf_counter()
        loss = compiled(batch)
        loss.backward()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        torch.testing.assert_close(loss, eager_loss(model, batch), rtol=0.01, atol=0)
        plans = {fusion.args[0]: _native.cache_misses(fusion.args[0]) for fusion in execution._fusions.values()}
        if new := [fusion for fusion, count in plans.items() if count != seen.get(fusion)]:
            reasons = {json.loads(_native.plan_report(fusion, None)).get("recompile_reason") for fusion in new}
            print(f"{name}, step {step + 1}, length {length}: {len(new)} new plans, {seconds[-1]:.1f} s")
            print(*(f"    {reason}\n" for reason in reasons if reason), sep="", end="")
        seen = plans
    print(f"{name}: the last 40 steps take {1e3 * statistics.median(seconds[10:]):.1f} ms each at the median")


def run_child(options):
    global torch, DataType, FusionDefinition
    import torch

    if options.child == "nvFuser":
        from nvfuser_direct import DataType, FusionDefinition
    else:
        from nvfuser import DataType, FusionDefinition
    if options.parts == ["calls"]:
        measure_calls(options.child)
    elif options.parts == ["lengths"]:
        measure_lengths(options.child)
        if options.child == "Fuselens":
            count_kernels()
    elif options.parts == ["model"]:
        measure_model(options.model)
    elif options.parts == ["suite"]:
        measure_suite(options.samples)
    else:
        for name in options.samples:
            list(sample_fusions(name, makes_values=False))


def run_part(part, options, shared_cache):
    def start(side, samples):
        launcher = [sys.executable] if side == "nvFuser" else ["fuselens", "run", "--python", sys.executable]
        arguments = [part, "--child", side, "--model", options.model, "--samples", *samples]
        return subprocess.Popen([*launcher, __file__, *arguments], env=environment)

    with tempfile.TemporaryDirectory() as empty_cache:
        cache = empty_cache if part == "lengths" else shared_cache
        environment = {**os.environ, "XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"}
        if part == "compile":
            shares = [options.samples[first::COMPILING_PROCESSES] for first in range(COMPILING_PROCESSES)]
            processes = [start("Fuselens", share) for share in shares if share]
            return not sum(process.wait() != 0 for process in processes)
        has_peer = part in ("calls", "lengths") and importlib.util.find_spec("nvfuser_direct")
        sides = ("Fuselens", "nvFuser") if has_peer else ("Fuselens",)
        return not sum(start(side, options.samples).wait() != 0 for side in sides)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help="default: all")
    parser.add_argument("--samples", nargs="+", default=sorted(CHANGING), choices=CHANGING, metavar="SAMPLE")
    parser.add_argument("--model", default="llama", choices=("llama", "gpt2", "bert"))
    parser.add_argument("--cache", help="a folder that keeps kernels from run to run, for all parts but `lengths`")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if options.child:
        return run_child(options)
    with tempfile.TemporaryDirectory() as cache:
        failed = [part for part in options.parts if not run_part(part, options, options.cache or cache)]
    return f"These parts failed: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    sys.exit(main())
