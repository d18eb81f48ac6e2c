#!/usr/bin/env python3
"""Sets the cost model's estimates, ranking and findings against measured times.

fuselens profile FOLDER --against none --no-check --json > profiled.jsonl
fuselens inspect FOLDER --json > inspected.jsonl
tests/benchmarks/estimate_accuracy.py profiled.jsonl inspected.jsonl
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

LARGE_BYTES = 20e6
TOLERANCE = 0.25
NEAR_FLOOR = 0.1


@dataclass
class Fusion:
    name: str
    measured: dict[str, Any]
    planned: dict[str, Any]

    @property
    def time_us(self) -> float:
        return float(self.measured["time_us"]["fuselens"])

    @property
    def error(self) -> float:
        return float(self.planned["estimated_us"]) / self.time_us - 1

    @property
    def lost_us(self) -> float:
        return self.time_us - float(self.measured["floor_us"])

    @property
    def estimated_lost_us(self) -> float:
        return float(self.planned["estimated_us"] - self.planned["floor_us"])


def read_fusions(path: Path) -> dict[str, dict[str, Any]]:
    """Reads Reports, one a line, and names each fusion for its script."""
    fusions = {}
    for line in path.read_text().splitlines():
        report = json.loads(line)
        for number, fusion in enumerate(report["fusions"]):
            fusions[Path(report["script_path"]).stem + (f"#{number + 1}" if number else "")] = fusion
    return fusions


def print_accuracy(fusions: list[Fusion]) -> None:
    large = [fusion for fusion in fusions if fusion.measured["compulsory_bytes"] >= LARGE_BYTES]
    if not large:
        print("No timed fusion has 20 MB or more.")
        return
    misses = sorted((fusion for fusion in large if abs(fusion.error) > TOLERANCE), key=lambda fusion: fusion.error)
    print(f"{len(large) - len(misses)} of {len(large)} fusions of 20 MB or more are estimated within 25%.")
    print(f"The median error is {median(abs(fusion.error) for fusion in large):.1%}.")
    for fusion in misses:
        print(f"  {fusion.name}: {fusion.planned['estimated_us']:.1f} µs estimated, {fusion.time_us:.1f} measured")


def print_ranking(fusions: list[Fusion]) -> None:
    estimated = sorted(fusions, key=lambda fusion: -fusion.estimated_lost_us)[:10]
    measured = {fusion.name for fusion in sorted(fusions, key=lambda fusion: -fusion.lost_us)[:15]}
    hits = sum(fusion.name in measured for fusion in estimated)
    print(f"{hits} of the top {len(estimated)} by estimated time lost are among the measured top {len(measured)}.")


def print_false_findings(fusions: list[Fusion]) -> None:
    near = [fusion for fusion in fusions if fusion.lost_us <= NEAR_FLOOR * fusion.measured["floor_us"]]
    false = [
        f"  {fusion.name}: {finding['kind']}, {finding['gain_us']:.1f} of {fusion.time_us:.1f} µs"
        for fusion in near
        for finding in fusion.planned["findings"]
        if finding["compiler"] == "fuselens" and finding["gain_us"] > NEAR_FLOOR * fusion.time_us
    ]
    print(f"{len(false)} findings claim over 10% on the {len(near)} fusions within 10% of their floor.")
    for line in false:
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("profiled", type=Path, help="what `fuselens profile --json` printed")
    parser.add_argument("inspected", type=Path, help="what `fuselens inspect --json` printed for the same scripts")
    options = parser.parse_args()
    planned = read_fusions(options.inspected)
    fusions = [
        Fusion(name, fusion, planned[name])
        for name, fusion in read_fusions(options.profiled).items()
        if name in planned and "fuselens" in fusion.get("time_us", {})
    ]
    print_accuracy(fusions)
    print_ranking(fusions)
    print_false_findings(fusions)


if __name__ == "__main__":
    main()
