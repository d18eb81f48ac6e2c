"""Training steps of whole models with Fuselens, beside Inductor and eager. Start it with `fuselens run`.

Each model and backend has a process of its own, with empty caches. They all take their first step at once, and then
have the GPU in turn while they are timed. The models need `transformers` and `timm`.
"""

import argparse
import collections
import fcntl
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import torch

import fuselens

sys.path.insert(0, str(Path(__file__).parent / "data"))
from models import MODELS

BACKENDS = ("eager", "inductor", "fuselens")
LIBRARY_OPS = re.compile(r"aten::((add|b|badd)?mm|.*convolution.*|.*attention.*)")
# Fuselens launches these for the products that it takes from PyTorch, and they count with the libraries' own.
PRODUCT_KERNELS = re.compile(r"tensor_core_|nvjet_|.*gemm")
WARM_STEPS, TIMED_STEPS, PROFILED_STEPS = 3, 12, 2


def step(model, forward, inputs):
    model.zero_grad()
    loss = forward(*inputs)
    loss.backward()
    return loss.detach()


def seconds_of(work):
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def loss_and_gradients(model, forward, inputs):
    """Each backend has its own random numbers, so a model with dropout is compared without."""
    has_dropout = any(isinstance(module, torch.nn.Dropout) and module.p > 0 for module in model.modules())
    model.train(not has_dropout)
    loss = step(model, forward, inputs)
    model.train()
    return [tensor.cpu() for tensor in (loss, *(x.grad for x in model.parameters() if x.grad is not None))]


def relative_error(tensors, references):
    error = size = 0.0
    for tensor, reference in zip(tensors, references, strict=True):
        reference = reference.cuda().float()
        error += float((tensor.cuda() - reference).norm()) ** 2
        size += float(reference.norm()) ** 2
    return (error / size) ** 0.5


def kernel_times(events):
    """Microseconds a step: of all kernels by name, less those that library calls launch, and of those in all."""
    times, library = collections.Counter(), 0.0
    for event in events:
        if event.device_type == torch.autograd.DeviceType.CUDA and not event.is_user_annotation:
            times[event.name] += event.time_range.elapsed_us() / PROFILED_STEPS
        caller = event
        while caller is not None and not LIBRARY_OPS.fullmatch(caller.name):
            caller = caller.cpu_parent
        for kernel in event.kernels if caller is not None else ():
            times[kernel.name] -= kernel.duration / PROFILED_STEPS
            library += kernel.duration / PROFILED_STEPS
    library += sum(times.pop(name) for name in list(times) if PRODUCT_KERNELS.match(name))
    return {name: us for name, us in times.most_common() if us > 0.5}, library


def release_memory(model):
    model.zero_grad()
    torch.cuda.empty_cache()


def measure(name, backend, folder):
    """Runs in a child. It tells its parent when it is ready to be timed, and waits until its input is closed."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    model, inputs = MODELS[name]("cuda")
    forward = model
    if backend == "fuselens":
        from fuselens.backend import compile_graph

        forward = torch.compile(model, backend=compile_graph)
    elif backend == "inductor":
        forward = torch.compile(model)
    figures = {"first_s": seconds_of(lambda: step(model, forward, inputs))}
    results = loss_and_gradients(model, forward, inputs)
    release_memory(model)
    if backend == "eager":
        torch.save(results, folder / f"{name}.pt")
    else:
        while not (folder / f"{name}.eager.ready").exists():
            time.sleep(0.2)
        expected = torch.load(folder / f"{name}.pt", mmap=True)
        figures["loss_error"] = relative_error(results[:1], expected[:1])
        figures["gradient_error"] = relative_error(results[1:], expected[1:])
        torch.cuda.empty_cache()
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    (folder / f"{name}.{backend}.ready").touch()
    sys.stdin.read()

    with open(folder / "gpu.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        torch.cuda.reset_peak_memory_stats()
        times = [seconds_of(lambda: step(model, forward, inputs)) for _ in range(WARM_STEPS + TIMED_STEPS)]
        figures["step_ms"] = 1e3 * statistics.median(times[WARM_STEPS:])
        figures["peak_gib"] = torch.cuda.max_memory_allocated() / 2**30
        with torch.profiler.profile(activities=activities) as profile:
            seconds_of(lambda: [step(model, forward, inputs) for _ in range(PROFILED_STEPS)])
        release_memory(model)
    kernels, library_us = kernel_times(profile.events())
    figures |= {"library_ms": library_us / 1e3, "rest_ms": sum(kernels.values()) / 1e3, "kernels_us": kernels}
    (folder / f"{name}.{backend}.json").write_text(json.dumps(figures))


def measure_all(names, folder):
    children = {}
    for name in names:
        for backend in BACKENDS:
            caches = ("XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
            environment = os.environ | {cache: str(folder / f"{name}.{backend}.{cache}") for cache in caches}
            paths = (str(Path(fuselens.__file__).parents[1]), os.environ.get("PYTHONPATH"))
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
            command = [sys.executable, __file__, name, "--child", backend, str(folder)]
            children[name, backend] = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
    for (name, backend), child in children.items():
        ready = folder / f"{name}.{backend}.ready"
        while child.poll() is None and not ready.exists():
            time.sleep(0.2)
        # Should eager have failed, the others must not wait for its results.
        ready.touch()
    for child in children.values():
        child.stdin.close()
    finished = [key for key, child in children.items() if child.wait() == 0]
    return {(name, backend): json.loads((folder / f"{name}.{backend}.json").read_text()) for name, backend in finished}


def print_table(figures):
    columns = ("step_ms", "library_ms", "rest_ms", "peak_gib", "first_s", "loss_error", "gradient_error")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'':19}", *(f"{column:>14}" for column in columns))
    for (name, backend), row in figures.items():
        print(f"{name:10}{backend:9}", *(f"{row.get(column, 0):14.3g}" for column in columns))
    both = [name for name, backend in figures if backend == "fuselens" and (name, "inductor") in figures]
    for column in columns[:5] if both else ():
        ratios = [figures[name, "fuselens"][column] / figures[name, "inductor"][column] for name in both]
        mean = statistics.geometric_mean(ratios)
        print(f"{column}: {mean:.3f} times Inductor's over {len(both)} models, and at most {max(ratios):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--json", type=Path, help="also write the figures there, with each kernel's time")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return measure(options.models[0], options.child[0], Path(options.child[1]))
    with tempfile.TemporaryDirectory() as folder:
        figures = measure_all(options.models, Path(folder))
    print_table(figures)
    if options.json:
        options.json.write_text(json.dumps({" ".join(key): row for key, row in figures.items()}, indent=1))
    return 0 if len(figures) == len(options.models) * len(BACKENDS) else "Some processes failed."


if __name__ == "__main__":
    sys.exit(main())
