"""Checks that the source keeps to its layers, so that no folder can come to depend on itself."""

import re
from pathlib import Path

from tidy import ROOT

# A folder of engine/ may include only its own files and those of the rows above its own.
ENGINE_ROWS = [
    {"platform"},
    {"ir", "confinement"},
    {"index", "report"},
    {"bind", "plan"},
    {"passes", "export", "runtime"},
    {"lowering", "reference", "profiler"},
    {"schedulers", "standalone"},
    {"segmenter", "codegen"},
    {"compiler"},
    {"tuning"},
    {"runner"},
]
ENGINE_FOLDERS = [f"engine/{name}" for row in ENGINE_ROWS for name in row]
# What the other top-level folders may include. The window and the command line never compile or run a kernel.
SHOWING = ["engine/platform", "engine/ir", "engine/report", "views"]
OUTER_FOLDERS = {
    "importers": [*ENGINE_FOLDERS, "importers"],
    "views": SHOWING,
    "app": [*SHOWING, "engine/bind", "engine/export", "engine/confinement", "app"],
}

INCLUDE = re.compile(r'\s*#\s*include "((?:app|engine|importers|tests|views)/[^"]+)"')


def folders_open_to(file: Path) -> list[str]:
    if file.parts[0] != "engine":
        return OUTER_FOLDERS[file.parts[0]]
    own = file.parts[1]
    row = next((number for number, names in enumerate(ENGINE_ROWS) if own in names), 0)
    return [f"engine/{name}" for names in (*ENGINE_ROWS[:row], {own}) for name in names]


def include_faults(file: Path) -> list[str]:
    allowed = folders_open_to(file)
    lines = (ROOT / file).read_text().splitlines()
    includes = [(number, match[1]) for number, line in enumerate(lines, 1) if (match := INCLUDE.match(line))]
    return [
        f"{file}:{number}: {name} is not in a layer that this file may use; see .ci/layers.py"
        for number, name in includes
        if not any(Path(name).is_relative_to(folder) for folder in allowed)
    ]


def check_layers(files: list[Path]) -> bool:
    sources = [file for file in files if file.suffix in (".cpp", ".h") and file.parts[0] in ("engine", *OUTER_FOLDERS)]
    faults = [fault for file in sources for fault in include_faults(file)]
    print(f"layers: {len(sources)} files", *faults, sep="\n", flush=True)
    return not faults
