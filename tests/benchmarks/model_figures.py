#!/usr/bin/env python3
"""Sets the fusions of real models beside their floors, their estimates, and the peers that ran with them.

fuselens profile FOLDER --against compile,nvfuser --json | tests/benchmarks/model_figures.py
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Fusions = dict[str, dict[str, Any]]

PEERS = {"nvfuser": "nvFuser", "torch_compile": "torch.compile"}
# A fusion is behind a peer if it is slower by both of these.
BEHIND_SHARE = 0.1
BEHIND_US = 1.0
# In smaller fusions, launches take much of the time, and the floor does not count them.
FLOOR_BYTES = 40e6
FLOOR_MULTIPLE = 2
ESTIMATE_BYTES = 20e6
ESTIMATE_SHARE = 0.25


def reports_in(text: str) -> Iterator[dict[str, Any]]:
    """A lone script's Report is indented, and several scripts have a line each."""
    while text := text.lstrip():
        report, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield report


def name_fusions(text: str) -> Fusions:
    fusions = {}
    for report in reports_in(text):
        script = Path(report["script_path"]).stem
        for number, fusion in enumerate(report["fusions"]):
            fusions[f"{script}#{number} {fusion['name']}" if len(report["fusions"]) > 1 else script] = fusion
    return fusions


def our_us(fusion: dict[str, Any]) -> float:
    return float(fusion["time_us"]["fuselens"])


def print_peer(fusions: Fusions, key: str) -> None:
    """A peer's time does not count where its result was wrong."""
    compiler = "inductor" if key == "torch_compile" else key
    theirs = {
        name: fusion["time_us"][key]
        for name, fusion in fusions.items()
        if key in fusion["time_us"]
        and fusion.get("others", {}).get(compiler, {}).get("check", {}).get("verdict") != "wrong"
    }
    if not theirs:
        return
    mean = geometric_mean(us / our_us(fusions[name]) for name, us in theirs.items())
    behind = [name for name, us in theirs.items() if our_us(fusions[name]) - us > max(BEHIND_SHARE * us, BEHIND_US)]
    print(f"{mean:.2f} times as fast as {PEERS[key]} over {len(theirs)} fusions; behind it on {len(behind)}.")
    for name in behind:
        print(f"  {name}: {our_us(fusions[name]):.1f} µs against {theirs[name]:.1f}")


def print_floors(fusions: Fusions) -> None:
    multiples = {name: our_us(f) / f["floor_us"] for name, f in fusions.items() if f["compulsory_bytes"] >= FLOOR_BYTES}
    if not multiples:
        return
    slow = [name for name, multiple in multiples.items() if multiple > FLOOR_MULTIPLE]
    mean = geometric_mean(multiples.values())
    print(f"{mean:.2f} times the floor over {len(multiples)} fusions of 40 MB or more; {len(slow)} are over twice it.")
    for name in slow:
        print(f"  {name}: {our_us(fusions[name]):.1f} µs, {multiples[name]:.2f} times the floor")


def print_estimates(fusions: Fusions) -> None:
    errors = [f["estimated_us"] / our_us(f) - 1 for f in fusions.values() if f["compulsory_bytes"] >= ESTIMATE_BYTES]
    near = sum(abs(error) <= ESTIMATE_SHARE for error in errors)
    print(f"{near} of {len(errors)} fusions of 20 MB or more are estimated within 25%.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=Path, metavar="CSV", help="count only the scripts that its first column names")
    options = parser.parse_args()
    fusions = name_fusions(sys.stdin.read())
    if options.only:
        wanted = {line.split(",")[0] for line in options.only.read_text().splitlines()}
        fusions = {name: fusion for name, fusion in fusions.items() if name.split("#")[0] in wanted}
    verdicts = {name: fusion.get("check", {}).get("verdict", "not checked") for name, fusion in fusions.items()}
    doubtful = {name: verdict for name, verdict in verdicts.items() if verdict not in ("exact", "rounding")}
    timed = {name: fusion for name, fusion in fusions.items() if "fuselens" in fusion.get("time_us", {})}
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts.values()).items())
    print(f"{len(timed)} of {len(fusions)} fusions were timed. Verdicts: {counts}.")
    for name, verdict in doubtful.items():
        if verdict != "not checked":
            print(f"  {name}: {verdict}")
    for key in PEERS:
        print_peer(timed, key)
    print_floors(timed)
    print_estimates(timed)
    return 1 if doubtful or not timed else 0


if __name__ == "__main__":
    sys.exit(main())
