"""Lets a script import from the package that it lies in, as it can under pytest or `python -m`."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

# The name under which relative imports find the script's outermost package, whatever its folder is called.
SIBLINGS = "the_scripts_package"


def outermost_package(path: str) -> str:
    """Gives the script's folder, or the outermost of the packages that enclose it."""
    folder = os.path.dirname(os.path.abspath(path))
    while folder != "/" and all(os.path.isfile(f"{each}/__init__.py") for each in (folder, os.path.dirname(folder))):
        folder = os.path.dirname(folder)
    return folder


class _PackageFinder:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        start = f"{self._folder}/__init__.py"
        is_package = os.path.isfile(start)
        if name != SIBLINGS and not (is_package and name == os.path.basename(self._folder)):
            return None
        loader = SourceFileLoader(name, start) if is_package else None
        spec = ModuleSpec(name, loader, origin=start if is_package else None, is_package=True)
        spec.has_location = is_package
        spec.submodule_search_locations = [self._folder]
        return spec


def enter_package(path: str) -> str:
    """Gives the script's `__package__`. Nothing of the package runs until the script imports from it."""
    folder = outermost_package(path)
    sys.meta_path.append(_PackageFinder(folder))
    inner = os.path.dirname(os.path.abspath(path)).removeprefix(folder)
    return SIBLINGS + inner.replace("/", ".")
