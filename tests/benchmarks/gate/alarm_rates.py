"""How often the gate cries wolf, and how often it catches a kernel that is 10% slower. Needs a GPU.

Each round gates the suite against its own baseline, together with one planted case: a memory-bound kernel that has
been given a tenth more rows. The planted case must regress, and no other.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PLANTED = """import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    x = fd.define_tensor([-1, -1], contiguity=[True, True], dtype=DataType.Float)
    fd.add_output(fd.ops.tanh(x))
fd.execute([torch.randn({rows}, 4096, device="cuda")])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to fuselens --batch.")
    parser.add_argument("--fuselens", default=ROOT / "build/default/bin/fuselens")
    parser.add_argument("--suite", default=ROOT / "samples/benchmarks")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no round after this long")
    options, passed_on = parser.parse_known_args()
    start = time.monotonic()

    with tempfile.TemporaryDirectory() as folder:
        suite = shutil.copytree(options.suite, Path(folder) / "suite")
        baseline = f"{folder}/baseline.json"

        def gate(*arguments):
            command = [options.fuselens, "--batch", suite, "--require-gpu", "--json", *arguments, *passed_on]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode > 1:
                raise SystemExit(result.stderr)
            return json.loads(result.stdout)["cases"]

        (suite / "planted.py").write_text(PLANTED.format(rows=10_000))
        if failed := [case for case in gate("--save", baseline) if case["status"] != "passed"]:
            raise SystemExit(f"The baseline has failed cases: {failed}")
        (suite / "planted.py").write_text(PLANTED.format(rows=11_000))

        rounds = alarms = caught = remeasured = 0
        slowdowns, drifts = [], []
        while rounds < options.rounds and time.monotonic() - start < options.seconds:
            rounds += 1
            cases = gate("--baseline", baseline)
            for case in cases:
                change = case["time_us"] / case["baseline_us"] - 1 if "baseline_us" in case else 0
                if case["script"] == "planted.py":
                    # Only the time counts here, not a count that the extra rows might have moved.
                    caught += any("confirm it" in text and "the host" not in text for text in case["findings"])
                    slowdowns.append(change)
                    continue
                drifts.append(abs(change))
                remeasured += any("measured again" in note for note in case["notes"])
                for text in case["findings"] + case["notes"]:
                    print(f"  {case['script']}: {case['status']}: {text}")
            alarms += any(case["status"] != "passed" and case["script"] != "planted.py" for case in cases)
            print(
                f"round {rounds}: {alarms} with a false alarm, {caught} caught, {time.monotonic() - start:.0f} s",
                flush=True,
            )

    print(
        f"False alarms: {alarms} of {rounds} comparisons of {len(cases) - 1} cases; {remeasured} suspects were cleared"
    )
    print(f"Drift of an unchanged case: median {statistics.median(drifts):.2%}, largest {max(drifts):.2%}")
    print(f"Caught: {caught} of {rounds}, at a median slowdown of {statistics.median(slowdowns):.1%}")
    return 0 if alarms == 0 and caught == rounds else 1


if __name__ == "__main__":
    raise SystemExit(main())
