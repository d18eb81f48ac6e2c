"""Tells PyTorch code from an nvFuser repro, without running it."""

from __future__ import annotations

import contextlib
import os
import re

_IMPORTED = re.compile(r"^\s*(?:from\s+(\.|\w+)|import\s+([\w., ]+))", re.MULTILINE)
_PYTORCH_PACKAGES = frozenset(("torch", "thunder", "torchvision", "transformers", "timm"))


def is_exported_program(path: str) -> bool:
    return path.lower().endswith(".pt2")


def speaks_of_fusions(text: str) -> bool:
    return any(word in text for word in ("FusionDefinition(", "define_tensor", "add_output"))


def _imports_of(text: str) -> set[str]:
    return {
        name for origin, listed in _IMPORTED.findall(text) for name in [origin, *re.findall(r"\w+", listed)] if name
    }


def imports_pytorch(text: str) -> bool:
    return not _PYTORCH_PACKAGES.isdisjoint(_imports_of(text))


def is_surely_pytorch_code(text: str, path: str) -> bool:
    folders = [os.path.dirname(path), *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    return imports_pytorch(text) and not _may_reach_a_fusion(text, folders, set(_PYTORCH_PACKAGES))


def _may_reach_a_fusion(text: str, folders: list[str], seen: set[str]) -> bool:
    """The user's own modules are searched too. Whether a package of theirs holds a fusion, only running it shows."""
    if "nvfuser" in text or "FusionDefinition" in text or speaks_of_fusions(text):
        return True
    names = _imports_of(text) - seen
    seen |= names
    for place in (f"{folder}/{name}" for folder in folders for name in names):
        if os.path.isdir(place):
            return True
        with contextlib.suppress(OSError), open(f"{place}.py", errors="replace") as module:
            if _may_reach_a_fusion(module.read(), folders, seen):
                return True
    return False
