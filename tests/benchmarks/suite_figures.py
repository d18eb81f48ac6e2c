"""The suite's summary figures, from the Reports of one run beside torch.compile, one on each line of the input."""

import json
import sys
from pathlib import Path
from statistics import geometric_mean, median

PRODUCTS = {"matmul", "row product"}


def kernel_us(fusion, contender):
    return median(fusion["timings"][contender]["samples_us"])


def call_us(fusion, key):
    return sum(fusion["call_us"][key].values())


def main():
    reports = [json.loads(line) for line in sys.stdin]
    fusions = {Path(report["script_path"]).stem: report["fusions"][0] for report in reports}
    memory_bound = [f for f in fusions.values() if not PRODUCTS & {segment["scheduler"] for segment in f["segments"]}]
    for contender in "fuselens", "torch_compile", "eager":
        mean = geometric_mean(kernel_us(f, contender) / kernel_us(f, "copy") for f in memory_bound)
        print(f"{contender}: {mean:.3f} times the copy, over {len(memory_bound)} memory-bound fusions")

    ratios = {name: kernel_us(f, "fuselens") / kernel_us(f, "torch_compile") for name, f in fusions.items()}
    worst = max(ratios, key=ratios.get)
    print(f"Worst beside torch.compile: {worst}, at {ratios[worst]:.3f} times its time")
    for key in "first_call", "torch_compile_first_call":
        print(f"{key}: {geometric_mean(call_us(f, key) for f in fusions.values()) / 1e3:.1f} ms")


if __name__ == "__main__":
    main()
