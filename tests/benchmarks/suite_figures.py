"""The suite's table and summary figures. Each line of the input is the Report of a workload, or of its twin.

Fuselens's figures come from the workloads. Those of eager and torch.compile come from the twins in `data/twins`.
"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

PEERS = ("torch_compile", "eager")
# The time of these is that of their matrix products.
COMPUTE_BOUND = ("linear_relu_30", "mlp_wide")


def call_ms(fusions, key):
    return sum(sum(fusion["call_us"][key].values()) for fusion in fusions) / 1e3


def step_us(twin):
    """Fuselens's time for a twin: its fusions, and what it leaves to PyTorch."""
    left = (variant for op in twin["model"]["left_to_pytorch"] for variant in op["variants"])
    fused = sum(fusion["calls"] * fusion["time_us"]["fuselens"] for fusion in twin["fusions"])
    return fused + sum(variant["source"]["calls"] * variant["time_us"]["eager"] for variant in left)


def figure(number):
    return f"{number:.0f}" if number >= 100 else f"{number:.1f}"


def print_table(fusions, times):
    print("| Workload | MB | Launches | Copy, µs | Fuselens, µs | × copy | Twin: Fuselens | torch.compile | eager |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name, fusion in fusions.items():
        us = times[name]
        cells = [name, figure(fusion["compulsory_bytes"] / 1e6), fusion["launches"], figure(us["copy"])]
        cells += [figure(us["fuselens"]), f"{us['fuselens'] / us['copy']:.2f}"]
        cells += [figure(us[key]) for key in ("twin", *PEERS)]
        print("|", " | ".join(map(str, cells)), "|")


def main():
    reports = sorted(map(json.loads, sys.stdin), key=lambda report: Path(report["script_path"]).stem)
    fusions = {Path(r["script_path"]).stem: r["fusions"][0] for r in reports if "model" not in r}
    twins = {Path(r["script_path"]).stem: r for r in reports if "model" in r}
    if fusions.keys() != twins.keys():
        return f"These lack a Report of the workload or of its twin: {', '.join(sorted(fusions.keys() ^ twins.keys()))}"
    times = {
        name: fusions[name]["time_us"] | twin["model"]["step"]["time_us"] | {"twin": step_us(twin)}
        for name, twin in twins.items()
    }
    print_table(fusions, times)

    memory_bound = [us for name, us in times.items() if name not in COMPUTE_BOUND]
    for key in "fuselens", "twin", *PEERS:
        mean = geometric_mean(us[key] / us["copy"] for us in memory_bound)
        print(f"{key}: {mean:.3f} times the copy, over {len(memory_bound)} memory-bound workloads")
    ratios = {name: us["fuselens"] / us["torch_compile"] for name, us in times.items()}
    worst = max(ratios, key=ratios.get)
    print(f"Worst beside torch.compile: {worst}, at {ratios[worst]:.3f} times its time")
    ours = geometric_mean(call_ms([fusion], "first_call") for fusion in fusions.values())
    theirs = geometric_mean(call_ms(twin["fusions"], "torch_compile_first_call") for twin in twins.values())
    print(f"First call: {ours:.1f} ms, and torch.compile's {theirs:.1f} ms")
    return 0


if __name__ == "__main__":
    sys.exit(main())
