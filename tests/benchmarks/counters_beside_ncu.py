"""Sets the counters of `fuselens profile --counters` beside Nsight Compute's, for each script's first kernel.

    python3 tests/benchmarks/counters_beside_ncu.py SCRIPT...

Later kernels are left out: Nsight Compute empties L2 before each, and Fuselens only before the first.
"""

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


def their_counters(script, kernel):
    options = ["--clock-control", "none", "--csv", "--print-units", "base", "--launch-count", "1"]
    options += ["--kernel-name", kernel["name"], "--metrics", ",".join(kernel["counters"])]
    command = ["ncu", *options, "fuselens", "check", script, "--against", "none"]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return {row["Metric Name"]: float(row["Metric Value"].replace(",", "")) for row in rows}


def main(scripts):
    for script, kernel in zip(scripts, our_kernels(scripts), strict=True):
        theirs = their_counters(script, kernel)
        largest_stall = max(value for name, value in theirs.items() if "stalled" in name)
        print(f"{script}: {kernel['name']}")
        for name, value in kernel["counters"].items():
            if theirs[name] > (MIN_STALL_SHARE * largest_stall if "stalled" in name else 0):
                print(f"  {name:84} {value:12.4g} {theirs[name]:12.4g} {value / theirs[name] - 1:+7.1%}")


if __name__ == "__main__":
    main(sys.argv[1:])
