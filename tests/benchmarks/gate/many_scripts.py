"""The time and memory that gating many small scripts takes with no GPU and a warm cache."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
OPS = ["exp", "tanh", "relu", "sigmoid", "abs", "neg", "sin", "cos", "sqrt", "erf"]
SCRIPT = """import torch
from nvfuser import FusionDefinition, DataType

def fusion_{number}(fd):
    x = fd.define_tensor([-1, -1], contiguity=[True, True], dtype=DataType.Float)
    y = fd.ops.{second}(fd.ops.add(fd.ops.{first}(x), x))
    fd.add_output({output})

with FusionDefinition() as fd:
    fusion_{number}(fd)
fd.execute([torch.randn({rows}, 1024, device="cuda")])
"""


def write_suite(suite, count):
    suite.mkdir()
    for number in range(count):
        output = "fd.ops.sum(y, [1])" if number % 2 else "y"
        ops = {"first": OPS[number // 2 % 10], "second": OPS[number // 20 % 10]}
        text = SCRIPT.format(number=number, output=output, rows=1024 * (1 + number // 200), **ops)
        (suite / f"script_{number:05}.py").write_text(text)


def measure(label, command):
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    own_peak = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        own_peak = max([own_peak] + [int(line.split()[1]) for line in status if line.startswith("VmHWM")])
        time.sleep(0.05)
    _, code, usage = ended
    if code != 0:
        raise SystemExit(f"{label} failed: {command}")
    print(
        f"{label}: {time.monotonic() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{own_peak / 1000:.0f} MB in fuselens, {usage.ru_maxrss / 1000:.0f} MB in the largest process",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fuselens", default=ROOT / "build/default/bin/fuselens")
    parser.add_argument("counts", nargs="*", type=int, default=[100, 1000])
    options = parser.parse_args()
    for count in options.counts:
        with tempfile.TemporaryDirectory() as folder:
            write_suite(suite := Path(folder) / "suite", count)
            batch = [options.fuselens, "--batch", suite, "--no-gpu", "--db", f"{folder}/runs.db"]
            measure(f"{count} scripts, making the baseline", [*batch, "--save", "main"])
            measure(f"{count} scripts, gated and saved", [*batch, "--baseline", "main", "--save", "next"])


if __name__ == "__main__":
    main()
