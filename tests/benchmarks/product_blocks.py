"""Blocks around matrix products and attention, with Fuselens beside its peers. Start it with `fuselens run`.

"fusion" is a block as one nvFuser fusion, and "backend" is its PyTorch code under torch.compile(backend="fuselens").
A time is the median sum of one call's kernels, with L2 flushed before it. An error is the relative L2 distance from the
same code in float32. Whatever compiles slowly has a process of its own, and the processes are timed in turn.
"""

import argparse
import collections
import fcntl
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch

import fuselens

sys.path.insert(0, str(Path(__file__).parent / "data"))
from blocks import BLOCKS, LIBRARY_FORMS

# These time only the backward pass of the block that they are named after.
BACKWARDS = {f"causal_backward_{width}": f"causal_attention_{width}" for width in (64, 128)}
NAMES = [*BLOCKS, *BACKWARDS]

OWN_FORMS = ("fusion", "backend")
FORMS = (*OWN_FORMS, "eager", "compile", "flash", "cudnn", "flex", "sdpa")
SLOW_TO_COMPILE = ("backend", "compile", "flex")
SAMPLES = 11
FLUSHED_BYTES = 200_000_000
# Rounding to bfloat16 a few times gives 0.2% to 0.6%.
MAX_ERROR = 0.01


def function_of(form, name, function, inputs):
    if form == "fusion":
        from block_fusions import as_fusion

        return as_fusion(function, inputs)
    if form == "backend":
        from fuselens.backend import compile_graph

        return torch.compile(function, backend=compile_graph)
    if form == "compile":
        return torch.compile(function)
    return function if form == "eager" else LIBRARY_FORMS[name][form]


def backward_of(form, name, function, inputs):
    """Runs a form's forward pass, and gives the function that computes the gradients of its inputs."""
    gradient = inputs[0].flip(0)
    if form == "fusion":
        from block_fusions import causal_attention_backward

        return causal_attention_backward(gradient, *inputs)
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function_of(form, name, function, leaves)(*leaves)
    return lambda *_: torch.autograd.grad(output, leaves, gradient, retain_graph=True)


def error_of(result, expected):
    """Of several gradients, it is the worst one's."""
    if isinstance(result, torch.Tensor):
        return float((result.float() - expected).norm() / expected.norm())
    return max(map(error_of, result, expected))


def kernel_times(function, inputs):
    """Gives the median microseconds of a call, and those of each kernel's name."""
    flushed = torch.zeros(FLUSHED_BYTES // 4, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(SAMPLES):
            # Spinning kernels mark the start and the end of the call.
            flushed.sum()
            torch.cuda._sleep(1)
            function(*inputs)
            torch.cuda._sleep(1)
            torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    spans = [collections.Counter()]
    for event in sorted(events, key=lambda event: event.time_range.start):
        if "spin_kernel" in event.name:
            spans.append(collections.Counter())
        else:
            spans[-1][event.name] += event.time_range.elapsed_us()
    calls = spans[1::2]
    by_name = {name: statistics.median(call[name] for call in calls) for name in calls[-1]}
    return statistics.median(call.total() for call in calls), by_name


def measure(name, forms, lock_file):
    """Runs in a child. It prints a line when it is ready to be timed, and waits until its input is closed."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    block, make = (BACKWARDS[name], backward_of) if name in BACKWARDS else (name, function_of)
    function, inputs = BLOCKS[block]("cuda")
    functions = {form: make(form, block, function, inputs) for form in forms}
    widened = [tensor.float() for tensor in inputs]
    expected = make("eager", block, function, widened)(*widened)
    torch.cuda.empty_cache()  # The other processes need that memory while this one compiles.
    figures = {form: {"error": error_of(call(*inputs), expected)} for form, call in functions.items()}
    torch.cuda.empty_cache()
    kernel_times(lambda: None, ())
    print("ready", flush=True)
    sys.stdin.read()
    with open(lock_file, "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for form, call in functions.items():
            figures[form]["us"], figures[form]["kernels_us"] = kernel_times(call, inputs)
    print(json.dumps(figures))


def measure_all(names, forms, lock_file):
    """Gives the figures of each block and form, and whether every process succeeded."""
    paths = (str(Path(fuselens.__file__).parents[1]), os.environ.get("PYTHONPATH"))
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    children = []
    for name in names:
        own = [form for form in forms if form in (*FORMS[:4], *LIBRARY_FORMS.get(BACKWARDS.get(name, name), ()))]
        # A compiled backward cannot be run twice.
        own = [form for form in own if name not in BACKWARDS or form not in SLOW_TO_COMPILE]
        quick = [form for form in own if form not in SLOW_TO_COMPILE]
        for group in filter(None, [quick, *([form] for form in own if form in SLOW_TO_COMPILE)]):
            command = [sys.executable, __file__, name, "--child", "--lock", lock_file, "--forms", ",".join(group)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            children.append((name, subprocess.Popen(command, env=environment, **pipes)))
    for _, child in children:
        child.stdout.readline()
    for _, child in children:
        child.stdin.close()
    figures = {name: {} for name in names}
    for name, child in children:
        figures[name] |= json.loads(child.stdout.read() or "{}")
    return figures, all(child.wait() == 0 for _, child in children)


def print_table(figures, forms):
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; microseconds")
    print(f"{'':21}", *(f"{form:>8}" for form in forms), " best peer / fusion   error of Fuselens, of peers")
    for name, row in figures.items():
        own = [row[form] for form in row if form in OWN_FORMS]
        peers = [row[form] for form in row if form not in OWN_FORMS]
        ratio = f"{min(peer['us'] for peer in peers) / row['fusion']['us']:.2f}" if peers and "fusion" in row else ""
        errors = (f"{max(cell['error'] for cell in cells):.2%}" if cells else "" for cells in (own, peers))
        times = (f"{row[form]['us']:8.1f}" if form in row else " " * 8 for form in forms)
        print(f"{name:21}", *times, f"{ratio:>19}", *(f"{error:>14}" for error in errors))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blocks", nargs="*", default=NAMES, help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--forms", default=",".join(FORMS), help="what to time (default: %(default)s)")
    parser.add_argument("--json", type=Path, help="also write the figures there, with each kernel's time")
    parser.add_argument("--lock", help="a file to lock while timing, to take turns with other programs")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    forms = options.forms.split(",")
    if unknown := [*(set(options.blocks) - set(NAMES)), *(set(forms) - set(FORMS))]:
        parser.error(f"there is no block or form {unknown[0]}")
    if options.child:
        return measure(options.blocks[0], forms, options.lock)
    with tempfile.NamedTemporaryFile() as own_lock:
        figures, succeeded = measure_all(options.blocks, forms, options.lock or own_lock.name)
    print_table(figures, forms)
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))
    wrong = [f"{name} ({form})" for name, row in figures.items() for form in row if not row[form]["error"] <= MAX_ERROR]
    return f"Wrong results: {', '.join(wrong)}." if wrong else 0 if succeeded else "Some processes failed."


if __name__ == "__main__":
    sys.exit(main())
