"""A script that was written for torchrun, mpirun or srun is read as the only process of its job."""

from __future__ import annotations

import os
import sys
from typing import Any

from fuselens.script_lines import is_script

_RANKS = "RANK LOCAL_RANK GROUP_RANK NODE_RANK OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_LOCAL_RANK PMI_RANK SLURM_PROCID"
_SIZES = "WORLD_SIZE LOCAL_WORLD_SIZE OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_SIZE PMI_SIZE SLURM_NTASKS"
_LAUNCHERS_VARIABLES = {
    **dict.fromkeys([*_RANKS.split(), "SLURM_LOCALID", "SLURM_NODEID"], "0"),
    **dict.fromkeys(_SIZES.split(), "1"),
    "MASTER_ADDR": "localhost",
    "MASTER_PORT": "29500",
}


class _Environment(os._Environ):  # type: ignore[type-arg]
    """It answers only a script that cannot do without the variable. One that tests for it learns that it is unset, and
    so takes its path for a single GPU."""

    def __getitem__(self, name: str) -> Any:
        if name in _LAUNCHERS_VARIABLES and name not in self:
            return _LAUNCHERS_VARIABLES[name]
        return super().__getitem__(name)

    def __contains__(self, name: Any) -> bool:
        return self.encodekey(name) in vars(self)["_data"]

    def pop(self, name: str, *default: Any) -> Any:
        return default[0] if default and name not in self else super().pop(name)

    def setdefault(self, name: str, value: Any = None) -> Any:
        if name not in self:
            self[name] = value
        return self[name]

    def get(self, name: str, default: Any = None) -> Any:
        if name in self:
            return self[name]
        caller = sys._getframe(1)
        if caller.f_code is os.getenv.__code__ and caller.f_back is not None:
            caller = caller.f_back
        return _LAUNCHERS_VARIABLES.get(name) if default is None and is_script(caller.f_code) else default


def supply_launchers_variables() -> None:
    os.environ.__class__ = _Environment
