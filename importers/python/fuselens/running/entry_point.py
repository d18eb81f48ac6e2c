"""Lets `torch.compile` find the backend by name where Fuselens was not installed by pip.

Registering it with Dynamo would import Dynamo, which takes seconds, for every script that is run.
"""

from __future__ import annotations

import sys
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from typing import Any

_FILES = {
    "METADATA": "Name: fuselens-backend\nVersion: 0\n",
    "entry_points.txt": "[torch_dynamo_backends]\nfuselens = fuselens.running.named_backend:compile_graph\n",
}


class _Backend(Distribution):
    def read_text(self, filename: str) -> str | None:
        return _FILES.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(path)


class _Finder(DistributionFinder):
    def find_spec(self, *args: Any) -> None:
        """It provides no modules."""

    def find_distributions(self, context: Any = None) -> list[Distribution]:
        return [] if context is not None and context.name else [_Backend()]


def offer_backend() -> None:
    # It comes first, so that it also wins over an installed wheel's entry point.
    sys.meta_path.insert(0, _Finder())
