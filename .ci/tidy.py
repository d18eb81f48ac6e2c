"""Runs clang-tidy, remembering each pass by content, so that a file is checked once for all checkouts.

The key covers the file, the project headers that it includes, its flags, the configuration and the tool's version.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/default"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fuselens-build/tidy"
TOOL = "clang-tidy-19"

INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
# Only these change what the code means. Leaving out the rest also leaves out GCC's precompiled header, which clang
# cannot read.
MEANINGFUL_FLAGS = ("-D", "-I", "-std=", "-fPIC")


def compile_flags() -> dict[Path, list[str]]:
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        kept = [word for word in words if word.startswith(MEANINGFUL_FLAGS)]
        kept += ["-isystem" + words[i + 1] for i, word in enumerate(words) if word == "-isystem"]
        flags[Path(entry["file"]).resolve()] = kept
    return flags


@functools.cache
def digest_and_includes(file: Path) -> tuple[str, list[Path]]:
    text = file.read_bytes()
    candidates = [folder / name.decode() for name in INCLUDE.findall(text) for folder in (file.parent, ROOT)]
    return hashlib.sha256(text).hexdigest(), [path.resolve() for path in candidates if path.is_file()]


def key_of(file: Path, flags: list[str], settings: str) -> str:
    digests: dict[Path, str] = {}
    pending = [file]
    while pending:
        path = pending.pop()
        if path not in digests:
            digests[path], includes = digest_and_includes(path)
            pending += includes
    parts = [settings, *flags, *sorted(f"{path} {digest}" for path, digest in digests.items())]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check_file(file: Path, flags: list[str], marker: Path) -> bool:
    command = [TOOL, "--quiet", str(file), "--", *flags]
    result = subprocess.run(command, cwd=BUILD, check=False, capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        marker.touch()
    else:
        print(result.stdout or f"{file}: {result.stderr}", flush=True)
    return result.returncode == 0


def run_clang_tidy(names: list[Path], jobs: int | None) -> bool:
    if not names:
        return True
    flags = compile_flags()
    unbuilt = [name for name in names if ROOT / name not in flags]
    for name in unbuilt:
        print(f"{name}: no target builds it, so it cannot be checked; is {BUILD} up to date?")

    version = subprocess.run([TOOL, "--version"], check=True, capture_output=True, text=True).stdout
    settings = version.splitlines()[0] + (ROOT / ".clang-tidy").read_text()
    files = [ROOT / name for name in names if name not in unbuilt]
    markers = {file: CACHE / key_of(file, flags[file], settings) for file in files}
    unchecked = [file for file in files if not markers[file].exists()]
    print(f"{TOOL}: {len(files)} files, of which {len(files) - len(unchecked)} have passed before", flush=True)

    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(lambda file: check_file(file, flags[file], markers[file]), unchecked))
    return all(passes) and not unbuilt
