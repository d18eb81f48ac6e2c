"""Runs clang-tidy, remembering each pass by content, so that a file is checked once for all checkouts.

The key covers the file, the project headers that it includes, its flags, the configuration and the tool's version.

Most of the tool's time goes into the system's headers, so the files that are compiled as one are also checked as one.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILDS = [ROOT / "build/default", ROOT / "build/unoptimised"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fuselens-build/tidy"
TOOL = "clang-tidy-19"

INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
# Only these change what the code means. Leaving out the rest also leaves out GCC's precompiled header, which clang
# cannot read.
MEANINGFUL_FLAGS = ("-D", "-I", "-std=", "-fPIC")


@dataclass(frozen=True)
class Unit:
    """A translation unit of the build. Each of the files that it joins refers to the same one."""

    name: str
    flags: tuple[str, ...]


def units_by_file() -> dict[Path, Unit]:
    databases = [build / "compile_commands.json" for build in BUILDS]
    newest = max(databases, key=lambda path: path.stat().st_mtime if path.exists() else 0)
    units: dict[Path, Unit] = {}
    for entry in json.loads(newest.read_text()):
        words = shlex.split(entry["command"])
        flags = [word for word in words if word.startswith(MEANINGFUL_FLAGS)]
        flags += ["-isystem" + words[i + 1] for i, word in enumerate(words) if word == "-isystem"]
        source = Path(entry["file"])
        is_joined = source.parent.name == "Unity"
        files = [Path(name.decode()) for name in INCLUDE.findall(source.read_bytes())] if is_joined else [source]
        units |= {file.resolve(): Unit(str(source), tuple(flags)) for file in files}
    return units


@functools.cache
def digest_and_includes(file: Path) -> tuple[str, list[Path]]:
    text = file.read_bytes()
    candidates = [folder / name.decode() for name in INCLUDE.findall(text) for folder in (file.parent, ROOT)]
    return hashlib.sha256(text).hexdigest(), [path.resolve() for path in candidates if path.is_file()]


def configuration_of(file: Path) -> str:
    """The text of each `.clang-tidy` from the project's root down to the file."""
    paths = [folder / ".clang-tidy" for folder in reversed(file.parents) if folder.is_relative_to(ROOT)]
    return "".join(path.read_text() for path in paths if path.exists())


def key_of(file: Path, flags: tuple[str, ...], version: str) -> str:
    digests: dict[Path, str] = {}
    pending = [file]
    while pending:
        path = pending.pop()
        if path not in digests:
            digests[path], includes = digest_and_includes(path)
            pending += includes
    parts = [version, configuration_of(file), *flags, *sorted(f"{path} {digest}" for path, digest in digests.items())]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check_together(files: list[Path], flags: tuple[str, ...]) -> bool:
    """The first file includes the others, so each finding names its own file and line."""
    others = [word for file in files[1:] for word in ("-include", str(file))]
    command = [TOOL, "--quiet", "--checks=-bugprone-suspicious-include", str(files[0]), "--", *flags, *others]
    # clang-tidy takes its header filter from the configuration of the working folder, not from that of the file.
    result = subprocess.run(command, cwd=files[0].parent, check=False, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        print(result.stdout or f"{files[0]}: {result.stderr}", flush=True)
    return result.returncode == 0


def run_clang_tidy(names: list[Path], jobs: int | None) -> bool:
    if not names:
        return True
    units = units_by_file()
    unbuilt = [name for name in names if ROOT / name not in units]
    for name in unbuilt:
        print(f"{name}: no target builds it, so it cannot be checked. Is the build configured and up to date?")

    version = subprocess.run([TOOL, "--version"], check=True, capture_output=True, text=True).stdout.splitlines()[0]
    files = [ROOT / name for name in names if name not in unbuilt]
    markers = {file: CACHE / key_of(file, units[file].flags, version) for file in files}
    unchecked: dict[Unit, list[Path]] = {}
    for file in files:
        if not markers[file].exists():
            unchecked.setdefault(units[file], []).append(file)
    passed_before = len(files) - sum(map(len, unchecked.values()))
    print(f"{TOOL}: {len(files)} files, of which {passed_before} have passed before", flush=True)

    def check_and_remember(unit: Unit) -> bool:
        passed = check_together(unchecked[unit], unit.flags)
        for file in unchecked[unit] if passed else []:
            markers[file].touch()
        return passed

    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(check_and_remember, sorted(unchecked, key=lambda unit: -len(unchecked[unit]))))
    return all(passes) and not unbuilt
