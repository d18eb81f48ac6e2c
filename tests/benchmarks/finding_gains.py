#!/usr/bin/env python3
"""Runs the experiment of each script's first finding, and sets the measured gain beside the finding's own.

tests/benchmarks/finding_gains.py samples/findings/*.py

A script that names a `fuselens what-if` or `fuselens sweep` in its opening comment is run that way. Gains are those
that `inspect` estimates with no GPU, except for the two kinds that only a timed run can find.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TOLERATED_FACTOR = 2


@dataclass
class Trial:
    script: Path
    command: list[str]  # This is the subcommand and the options that the script's comment names, if any.
    report: Json = field(default_factory=dict)  # Its only fusion is the one that has the finding.
    finding: Json = field(default_factory=dict)
    before_us: float | None = None
    after_us: float | None = None

    def with_choices(self, label: str, choices: Json) -> Json:
        [fusion] = self.report["fusions"]
        changed = fusion | {"source": fusion["source"] | {"what_if": choices}}
        return self.report | {"script_path": f"{self.script.stem}-{label}.py", "fusions": [changed]}

    @property
    def before(self) -> Json:
        return self.with_choices("before", self.report["fusions"][0]["source"].get("what_if", {}))

    @property
    def after(self) -> Json:
        return self.with_choices("after", self.finding["experiment"].get("what_if", {}))

    def take_finding(self, fusion: Json) -> None:
        own = (finding for finding in fusion["findings"] if finding["compiler"] == "fuselens")
        self.finding = next(own, {})


def command_in(script: Path) -> list[str]:
    found = re.search(rf"^#\s+fuselens (what-if|sweep) {re.escape(script.name)} (.*)$", script.read_text(), re.M)
    return [found[1], *shlex.split(found[2])] if found else []


class Bench:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder = folder
        self.options = options

    def call(self, *arguments: str | Path) -> str:
        command = ["fuselens", *map(str, arguments), "--json", "--untuned", "--db", str(self.folder / "runs.db")]
        command += ["--python", self.options.python] if self.options.python else []
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{shlex.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def plan(self, trial: Trial) -> None:
        if trial.command[:1] == ["what-if"]:
            report = json.loads(self.call("what-if", trial.script, *trial.command[1:], "--no-gpu"))
        else:
            report = json.loads(self.call("inspect", trial.script))
        trial.report = report | {"fusions": report["fusions"][-1:], "notes": []}
        trial.take_finding(trial.report["fusions"][0])

    def profile(self, reports: list[Json], against: str = "none") -> list[Json]:
        """Returns each Report's fusion as it was timed. With --no-gpu it only compiles them, and returns none."""
        path = self.folder / "reports.jsonl"
        path.write_text("".join(json.dumps(report) + "\n" for report in reports))
        if self.options.no_gpu:
            self.call("--batch", path, "--no-gpu")
            return []
        printed = self.call("profile", path, "--against", against, "--no-check")
        lines = printed.splitlines() if len(reports) > 1 else [json.dumps(json.loads(printed))]
        if self.options.keep:
            with self.options.keep.open("a") as kept:
                kept.writelines(line + "\n" for line in lines)
        timed = {Path(report["script_path"]).name: report["fusions"][0] for report in map(json.loads, lines)}
        return [timed[report["script_path"]] for report in reports]

    def run_sweep(self, trial: Trial) -> None:
        """A call takes as long as the slower of the host and the GPU. The sweep's last point is the script's own."""
        for fusion in self.profile([trial.before], "compile"):
            trial.finding = next((finding for finding in fusion["findings"] if finding["kind"] == "host_bound"), {})
            points = json.loads(self.call("sweep", trial.script, *trial.command[1:], "--no-check"))["points"]
            times = [max(at["host_us"]["torch.compile call"], at["kernel_us"]["torch.compile"]) for at in points]
            trial.before_us, trial.after_us = times[-1], times[0]

    def run(self, trials: list[Trial]) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self.plan, trials))
        for trial in trials:
            if trial.command[:1] == ["sweep"]:
                self.run_sweep(trial)
            elif "--against" in trial.command:
                for fusion in self.profile([trial.before], self.options.against):
                    leads = [finding for finding in fusion["findings"] if finding["kind"] == "other_compiler"]
                    trial.take_finding({"findings": leads})
        tried = [trial for trial in trials if trial.finding and trial.finding["experiment"]["action"] == "what_if"]
        timed = self.profile([report for trial in tried for report in (trial.before, trial.after)]) if tried else []
        for trial, before, after in zip(tried, timed[::2], timed[1::2], strict=False):
            trial.before_us, trial.after_us = before["time_us"]["fuselens"], after["time_us"]["fuselens"]


def print_gains(trials: list[Trial]) -> None:
    print("| Script | Finding | Before, µs | After, µs | Gain, µs | The finding's gain, µs |")
    print("|---|---|--:|--:|--:|--:|")
    ratios = []
    for trial in trials:
        if not trial.finding:
            continue
        times = ["", "", ""]
        if trial.before_us is not None and trial.after_us is not None:
            gain_us = trial.before_us - trial.after_us
            ratios.append(gain_us / trial.finding["gain_us"])
            times = [f"{us:.1f}" for us in (trial.before_us, trial.after_us, gain_us)]
        cells = [trial.script.stem, trial.finding["kind"], *times, f"{trial.finding['gain_us']:.1f}"]
        print(f"| {' | '.join(cells)} |")
    hits = sum(1 / TOLERATED_FACTOR <= ratio <= TOLERATED_FACTOR for ratio in ratios)
    print(f"\n{hits} of the {len(ratios)} timed experiments gain within a factor of two of their finding's gain.")
    if silent := [trial.script.stem for trial in trials if not trial.finding]:
        print(f"These have no finding: {', '.join(silent)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", type=Path, nargs="+")
    parser.add_argument("--against", choices=["compile", "nvfuser"], default="compile", help="the other compiler")
    parser.add_argument("--python", help="the Python that has PyTorch")
    parser.add_argument("--keep", type=Path, metavar="FILE", help="append the timed Reports to this file")
    parser.add_argument("--no-gpu", action="store_true", help="only plan and compile")
    options = parser.parse_args()
    trials = [Trial(script, command_in(script)) for script in options.scripts]
    with tempfile.TemporaryDirectory() as folder:
        Bench(Path(folder), options).run(trials)
    print_gains(trials)


if __name__ == "__main__":
    main()
