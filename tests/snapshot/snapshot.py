#!/usr/bin/env python3
"""Saves what Fuselens makes of the samples and of 500 fuzzer graphs, to show that a refactoring changes none of it.

    tests/snapshot/snapshot.py before                    # on the parent commit
    tests/snapshot/snapshot.py after --compare before    # exits with 1 if anything differs

It builds the programs that it runs, and needs neither a GPU nor NVRTC. Snapshots are folders in BUILD/snapshots.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The only Report with checks and times, which the terminal and the exports show in tables of their own.
RECORDED = Path("samples/recorded/recorded_on_h100.json")
FORMATS = ("dot", "markdown", "trace", "repro")
FORMATS_WITH_LAYOUT = ("svg", "html")


def run(*command: str | Path) -> str:
    result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{' '.join(map(str, command))} failed:\n{result.stdout[-4000:]}{result.stderr}", file=sys.stderr)
        sys.exit(2)
    return result.stdout


def save_reports(program: Path, scripts: list[Path], folder: Path) -> list[Path]:
    """Inspects the scripts, and saves each Report without what differs from run to run."""
    folder.mkdir()
    paths = []
    for line in run(program, "inspect", "--no-compile", "--arch", "sm_90", "--json", *scripts).splitlines():
        report = json.loads(line)
        report["created_at"] = "2000-01-01T00:00:00Z"
        for fusion in report["fusions"]:
            fusion["host_ms"] = dict.fromkeys(fusion["host_ms"], 1.0)
        paths.append(folder / f"{Path(report['script_path']).stem}.json")
        paths[-1].write_text(json.dumps(report, indent=1))
    return paths


def save_exports(program: Path, report: Path, formats: tuple[str, ...], folder: Path) -> None:
    for name in formats:
        run(program, "export", report, "--format", name, "-o", folder)
    text = run(program, "inspect", "--verbose", "--ir", report)
    (folder / "inspect.txt").write_text(text.replace(str(report), report.name))


def save(build: Path, folder: Path, scripts: list[Path], graphs: int, engine_only: bool) -> None:
    has_layout = "FUSELENS_WINDOW:BOOL=ON" in (build / "CMakeCache.txt").read_text()
    targets = [] if engine_only else ["headless", *(["fuselens-layout"] if has_layout else [])]
    run("cmake", "--build", build, "--target", "write_plans", *targets)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    program = build / "bin/fuselens"
    reports = [] if engine_only else [*save_reports(program, scripts, folder / "reports"), RECORDED]
    for report in reports:
        formats = FORMATS + (FORMATS_WITH_LAYOUT if has_layout else ())
        save_exports(program, report, formats, folder / "exports" / report.stem)
    run(build / "tests/write_plans", folder / "plans", str(graphs), *reports)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="the snapshot to save; one of that name is replaced")
    parser.add_argument("--compare", metavar="NAME", help="an earlier snapshot, saved with the same options")
    parser.add_argument("--build", type=Path, default=ROOT / "build/default", help="a configured build folder")
    parser.add_argument("--scripts", type=Path, nargs="+", default=[], help="scripts or folders, besides the samples")
    parser.add_argument("--graphs", type=int, default=500, help="how many of the fuzzer's graphs to plan")
    parser.add_argument("--engine-only", action="store_true", help="only the what-ifs and the fuzzer's graphs")
    options = parser.parse_args()
    snapshots = options.build.resolve() / "snapshots"
    if not options.name.replace("-", "_").isidentifier() or options.name == options.compare:
        parser.error("the name must be one word, and not that of the snapshot to compare with")
    if options.compare and not (snapshots / options.compare).is_dir():
        parser.error(f"there is no snapshot {options.compare} in {snapshots}")

    # The samples in PyTorch are left out, so that a snapshot needs no PyTorch.
    repros = [path for path in sorted(ROOT.glob("samples/**/*.py")) if "FusionDefinition" in path.read_text()]
    scripts = [*(path.relative_to(ROOT) for path in repros), *(path.resolve() for path in options.scripts)]
    save(snapshots.parent, snapshots / options.name, scripts, options.graphs, options.engine_only)
    if not options.compare:
        print(f"Saved {snapshots / options.name}")
        return 0
    difference = subprocess.run(["diff", "-rq", options.compare, options.name], cwd=snapshots, check=False)
    print(f"The snapshots in {snapshots} {'differ' if difference.returncode else 'are the same'}")
    return difference.returncode


if __name__ == "__main__":
    sys.exit(main())
