"""Sets the counters of `fuselens profile --counters` beside Nsight Compute's, for each script's first kernel.

    python3 tests/benchmarks/counters_beside_ncu.py SCRIPT...

Later kernels are left out: Nsight Compute empties L2 before each, and Fuselens only before the first.
"""

import collections
import csv
import json
import subprocess
import sys
import tempfile

# A stall reason below this share of the largest is left out, since its ratio is mostly noise.
MIN_STALL_SHARE = 0.1


def our_kernels(scripts):
    with tempfile.TemporaryDirectory() as folder:
        command = ["fuselens", "profile", "--counters", "--against", "none", "--json", "--db", f"{folder}/runs.db"]
        text = subprocess.run([*command, *scripts], stdout=subprocess.PIPE, text=True, check=True).stdout
    for report in text.splitlines() if len(scripts) > 1 else [text]:
        activities = json.loads(report)["fusions"][0]["timings"]["fuselens"]["activities"]
        yield next(activity for activity in activities if "counters" in activity)


def their_counters(scripts, kernels):
    """By kernel name, the counters of its first launch."""
    options = ["--clock-control", "none", "--csv", "--print-units", "base"]
    options += ["--kernel-name", "regex:" + "|".join(kernel["name"] for kernel in kernels)]
    options += ["--metrics", ",".join(kernels[0]["counters"])]
    command = ["ncu", *options, "fuselens", "check", *scripts, "--against", "none", "--jobs", "1", "--json"]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    counters = collections.defaultdict(dict)
    for row in csv.DictReader(line for line in text.splitlines() if line.startswith('"')):
        counters[row["Kernel Name"]].setdefault(row["Metric Name"], float(row["Metric Value"].replace(",", "")))
    return counters


def main(scripts):
    kernels = list(our_kernels(scripts))
    by_kernel = their_counters(scripts, kernels)
    for script, kernel in zip(scripts, kernels, strict=True):
        theirs = by_kernel[kernel["name"]]
        largest_stall = max(value for name, value in theirs.items() if "stalled" in name)
        print(f"{script}: {kernel['name']}")
        for name, value in kernel["counters"].items():
            if theirs[name] > (MIN_STALL_SHARE * largest_stall if "stalled" in name else 0):
                print(f"  {name:84} {value:12.4g} {theirs[name]:12.4g} {value / theirs[name] - 1:+7.1%}")


if __name__ == "__main__":
    main(sys.argv[1:])
