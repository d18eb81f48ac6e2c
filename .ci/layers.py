"""Checks that the source keeps to its layers, so that no folder can come to depend on itself."""

import ast
import graphlib
import re
from collections.abc import Iterator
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

PACKAGE = Path("importers/python/fuselens")
# A module or subpackage of `fuselens` may import only itself and those of the rows above its own.
PYTHON_ROWS = [
    {"__init__", "_native", "errors", "script_lines", "version"},
    {"recipes"},
    {"recorder"},
    {"source", "peers"},
    {"pytorch", "dumps"},
    {"execution"},
    {"nvfuser", "fx"},
    {"standin"},
    {"capture"},
    {"real_run"},
    {"backend"},
    {"reader", "running", "serving", "survey", "__main__"},
]

INCLUDE = re.compile(r'\s*#\s*include "((?:app|engine|importers|tests|views)/[^"]+)"')


def open_to(own: str, rows: list[set[str]]) -> set[str]:
    """The names that `own` may use. One that no row lists may use only itself."""
    row = next((number for number, names in enumerate(rows) if own in names), 0)
    return {own}.union(*rows[:row])


def folders_open_to(file: Path) -> list[str]:
    if file.parts[0] != "engine":
        return OUTER_FOLDERS[file.parts[0]]
    return [f"engine/{name}" for name in open_to(file.parts[1], ENGINE_ROWS)]


def include_faults(file: Path) -> list[str]:
    allowed = folders_open_to(file)
    lines = (ROOT / file).read_text().splitlines()
    includes = [(number, match[1]) for number, line in enumerate(lines, 1) if (match := INCLUDE.match(line))]
    return [
        f"{file}:{number}: {name} is not in a layer that this file may use; see .ci/layers.py"
        for number, name in includes
        if not any(Path(name).is_relative_to(folder) for folder in allowed)
    ]


def module_file(name: str) -> Path | None:
    path = PACKAGE.parent.joinpath(*name.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if (ROOT / file).is_file()), None)


def imported_files(file: Path) -> Iterator[tuple[int, Path]]:
    """The package's files that `file` imports, each with its line. An import inside a function counts too."""
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.Import):
            found = [module_file(alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found = [
                module_file(f"{node.module}.{alias.name}") or module_file(f"{node.module}") for alias in node.names
            ]
        else:
            continue
        yield from ((node.lineno, other) for other in dict.fromkeys(found) if other and other.is_relative_to(PACKAGE))


def part_of_package(file: Path) -> str:
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


def import_faults() -> list[str]:
    """A cycle can close through any file, so the whole package is always checked."""
    files = sorted(file.relative_to(ROOT) for file in (ROOT / PACKAGE).rglob("*.py"))
    imports = {file: list(imported_files(file)) for file in files}
    faults = [
        f"{file}:{number}: {other} is not in a layer that this file may use; see .ci/layers.py"
        for file in files
        for number, other in imports[file]
        if part_of_package(other) not in open_to(part_of_package(file), PYTHON_ROWS)
    ]
    try:
        graphlib.TopologicalSorter({file: [other for _, other in imports[file]] for file in files}).prepare()
    except graphlib.CycleError as error:
        faults.append(f"these files import each other: {', '.join(map(str, error.args[1][1:]))}")
    return faults


def check_layers(files: list[Path]) -> bool:
    sources = [file for file in files if file.suffix in (".cpp", ".h") and file.parts[0] in ("engine", *OUTER_FOLDERS)]
    faults = [fault for file in sources for fault in include_faults(file)]
    if any(file.is_relative_to(PACKAGE) for file in files):
        faults += import_faults()
    print(f"layers: {len(sources)} C++ files", *faults, sep="\n", flush=True)
    return not faults
