#!/usr/bin/env python3
"""Checks formatting, lints, types and layers, in the files or folders given, else in the whole project.

`packaging/setup.sh lint` installs the tools. clang-tidy needs a configured build, and its passes are cached.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from layers import check_layers
from tidy import ROOT, run_clang_tidy

PYTHON_TOOLS = ROOT / ".deps/lint/bin"
# Repro scripts are data: they keep the look of those that people bring, and some are broken on purpose.
DATA_FOLDERS = {"samples", "data"}


def project_files(paths: list[str]) -> list[Path]:
    wanted = [str(Path(path).resolve()) for path in paths]
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *wanted]
    names = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.split("\0")
    files = {Path(name) for name in names if (ROOT / name).is_file()}
    return sorted(file for file in files if not DATA_FOLDERS.intersection(file.parts))


def with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def check(command: list[str | Path], files: list[Path]) -> bool:
    if not files:
        return True
    name = Path(command[0]).name
    print(f"{name} {command[1]}: {len(files)} files", flush=True)
    try:
        return subprocess.run([*command, *files], cwd=ROOT, check=False).returncode == 0
    except FileNotFoundError:
        print(f"{name} is missing: run packaging/setup.sh lint", flush=True)
        return False


def run_quick_checks(files: list[Path]) -> bool:
    python = with_suffix(files, ".py", ".pyi")
    shell = with_suffix(files, ".sh", ".sbatch") + [file for file in files if file == Path(".ci/run")]
    passes = [
        check(["clang-format-19", "--dry-run", "--Werror"], with_suffix(files, ".cpp", ".h", ".cuh")),
        check([PYTHON_TOOLS / "ruff", "format", "--check", "--quiet"], python),
        check([PYTHON_TOOLS / "ruff", "check", "--quiet"], python),
        check([PYTHON_TOOLS / "mypy", "--strict"], [file for file in python if file.parts[0] != "tests"]),
        check(["shellcheck", "--severity=style"], shell),
        check_layers(files),
    ]
    return all(passes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument("--no-tidy", action="store_true", help="leave out clang-tidy, the only slow check")
    parser.add_argument("--only-tidy", action="store_true", help="leave out the others")
    parser.add_argument("-j", "--jobs", type=int, help="files to give clang-tidy at once (default: the cores)")
    options = parser.parse_args()
    files = project_files(options.paths)
    if not files:
        parser.error("there is nothing to check there")
    quick = options.only_tidy or run_quick_checks(files)
    tidy = options.no_tidy or run_clang_tidy(with_suffix(files, ".cpp"), options.jobs)
    return 0 if quick and tidy else 1


if __name__ == "__main__":
    sys.exit(main())
