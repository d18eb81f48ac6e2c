"""The module that a script runs as: `__main__`, with the names that a pasted or printed script uses unannounced."""

from __future__ import annotations

import builtins
import math
import os
import re
import sys
from collections.abc import Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from fuselens.errors import FuselensError
from fuselens.source.notebooks import Shell
from fuselens.source.package import enter_package

_CALLS_THE_SHELL = re.compile(r"get_ipython\(\)\.(run_\w+|magic|system|getoutput)\(")


def arguments_for_reading() -> list[str]:
    """A script that is read takes its command line from FUSELENS_ARGS, which is split as a shell would split it."""
    if not (text := os.environ.get("FUSELENS_ARGS")):
        return []
    import shlex

    try:
        return shlex.split(text)
    except ValueError as error:
        raise FuselensError(f"FUSELENS_ARGS cannot be split into words: {str(error).lower()}") from None


def install_main_module(path: str, arguments: Sequence[str]) -> dict[str, Any]:
    """Sets the process up as `python PATH ARGUMENTS` would, and gives the variables of its new `__main__`."""
    module = ModuleType("__main__")
    module.__file__ = path
    module.__package__ = enter_package(path)
    # The host's own module is kept, since its functions are still running.
    sys.modules["__host__"], sys.modules["__main__"] = sys.modules["__main__"], module
    sys.argv = [path, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    sys.dont_write_bytecode = True
    return vars(module)


def main_namespace(path: str, text: str, arguments: Sequence[str], companions: Sequence[str] = ()) -> dict[str, Any]:
    """`companions` are further modules that the script may use without importing them."""
    nvfuser = sys.modules["nvfuser"]

    def nvfuser_fusion_idNone(fd: object) -> None:
        """nvFuser prints a call of this name when it prints a script whose definition failed."""
        names["nvfuser_incomplete_fusion"](fd)

    # As built-in names they stay out of the script's own variables, and give way to them.
    unannounced = {
        **{name: __import__(name) for name in ("torch", "nvfuser", "math", *companions)},
        "FusionDefinition": nvfuser.FusionDefinition,
        "DataType": nvfuser.DataType,
        "torch_dtype_to_nvfuser_dtype": nvfuser.pytorch_utils.torch_dtype_to_nvfuser_dtype,
        "nvfuser_fusion_idNone": nvfuser_fusion_idNone,
        "display": print,
        "inf": math.inf,
        "nan": math.nan,
        "infj": complex(0, math.inf),
        "nanj": complex(0, math.nan),
    }
    # A script that only asks whether it runs in a notebook must still learn that it does not.
    if _CALLS_THE_SHELL.search(text):
        unannounced["get_ipython"] = Shell
    names = install_main_module(path, arguments)
    names["__builtins__"] = {**vars(builtins), **unannounced}
    return names


def functions_of(piece: CodeType, names: dict[str, Any]) -> list[FunctionType]:
    """Gives the functions that a piece defined at its top level, even those that a later namesake replaced."""
    defined = {id(value.__code__): value for value in names.values() if isinstance(value, FunctionType)}
    is_function = 0x2  # CO_NEWLOCALS, which the body of a class lacks.
    return [
        defined.get(id(code)) or FunctionType(code, names)
        for code in piece.co_consts
        if isinstance(code, CodeType) and code.co_flags & is_function and code.co_name in names
    ]
