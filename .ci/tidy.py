"""Runs clang-tidy, remembering each pass by content, so that a file is checked once for all checkouts.

The key covers the file, the project headers that it includes, its flags, the configuration and the tool's version.

Most of the tool's time goes into the system's headers, so files with the same flags are first tried as one. Only a pass
counts from that: a group that fails is halved, and findings are reported for a file alone.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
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
# Larger groups save little more, and cost more to halve.
GROUP_SIZE = 12
ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\} // namespace$", re.MULTILINE | re.DOTALL)
DECLARED_NAME = re.compile(r"^(?:(?:enum class|struct|class|enum) (\w+) [:{f]|\w[^(={\n]*?(\w+) ?[(={])", re.MULTILINE)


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


@functools.cache
def private_names(file: Path) -> set[str]:
    """A guess at the names that would clash with another file's. A miss costs only time."""
    blocks = ANONYMOUS_NAMESPACE.findall(file.read_text())
    return {kind or other for block in blocks for kind, other in DECLARED_NAME.findall(block)}


def grouped(files: list[Path], flags: dict[Path, list[str]]) -> list[list[Path]]:
    groups: list[list[Path]] = []
    for file in files:
        for group in groups:
            fits = len(group) < GROUP_SIZE and flags[group[0]] == flags[file]
            if fits and all(private_names(file).isdisjoint(private_names(other)) for other in group):
                group.append(file)
                break
        else:
            groups.append([file])
    return sorted(groups, key=len, reverse=True)


def check_group(group: list[Path], flags: list[str], markers: dict[Path, Path]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(file.read_text() for file in group)
        joined.flush()
        source = group[0] if len(group) == 1 else joined.name
        command = [TOOL, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(source), "--", *flags]
        command += [f"-iquote{file.parent}" for file in group]
        result = subprocess.run(command, cwd=BUILD, check=False, capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        for file in group:
            markers[file].touch()
        return True
    if len(group) == 1:
        print(result.stdout or f"{source}: {result.stderr}", flush=True)
        return False
    halves = [check_group(half, flags, markers) for half in (group[: len(group) // 2], group[len(group) // 2 :])]
    return all(halves)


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
        passes = list(pool.map(lambda group: check_group(group, flags[group[0]], markers), grouped(unchecked, flags)))
    return all(passes) and not unbuilt
