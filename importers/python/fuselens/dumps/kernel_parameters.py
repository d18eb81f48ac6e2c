"""Tells which of a kernel's parameters it reads, and which it writes."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

SIGNATURE = re.compile(r"^(?:def triton_\w*|extern \"C\" +void +kernel)\(([^()]*)\)", re.MULTILINE)
# A kernel is parsed only up to this length, which bounds the time for one dump.
_MAX_SOURCE_LENGTH = 200_000


class Parameter(NamedTuple):
    """If it is neither read nor written, the source does not show what the kernel does with it."""

    name: str
    is_read: bool
    is_written: bool


def is_handwritten(source: str) -> bool:
    return "user_autotune(" in source


def parameters_of(source: str) -> list[Parameter]:
    """Inductor names the parameters of its own kernels after their use."""
    if is_handwritten(source):
        return _handwritten_parameters(source)
    signature = SIGNATURE.search(source)
    names = [(entry.partition(":")[0].split() or [""])[-1] for entry in signature[1].split(",")] if signature else []
    results = ("out_ptr", "ws_ptr")
    return [Parameter(name, not name.startswith(results), name.startswith((*results, "in_out_ptr"))) for name in names]


def _handwritten_parameters(source: str) -> list[Parameter]:
    """Follows each pointer through the kernel's assignments to its loads and stores."""
    try:
        body = ast.parse(source).body if len(source) <= _MAX_SOURCE_LENGTH else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    kernel = next((statement for statement in body if isinstance(statement, ast.FunctionDef)), None)
    if kernel is None:
        return []
    names = [argument.arg for argument in kernel.args.args]
    pointers = {name: {name} for name in names}
    read: set[str] = set()
    written: set[str] = set()
    steps = [node for node in ast.walk(kernel) if isinstance(node, ast.Assign | ast.Call)]
    for node in sorted(steps, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(node, ast.Assign):
            if isinstance(target := node.targets[0], ast.Name):
                pointers[target.id] = pointers.get(target.id, set()) | _pointers_in(node.value, pointers)
        elif isinstance(node.func, ast.Attribute) and (access := _access_of(node)):
            # A tensor descriptor has these as its methods.
            address = [*node.args[:1], *(each.value for each in node.keywords if each.arg == "pointer")]
            reached = set().union(*(_pointers_in(part, pointers) for part in (node.func.value, *address)))
            read |= reached if access != "store" else set()
            written |= reached if access != "load" else set()
    return [Parameter(name, name in read, name in written) for name in names]


def _access_of(node: ast.AST) -> str:
    name = node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""
    return name if name in ("load", "store") or name.startswith("atomic_") else ""


def _pointers_in(expression: ast.AST, pointers: dict[str, set[str]]) -> set[str]:
    """An index that was loaded does not point into the tensor that it came from."""
    found: set[str] = set()
    pending = [expression]
    for node in pending:
        if isinstance(node, ast.Name):
            found |= pointers.get(node.id, set())
        elif not _access_of(node):
            pending += ast.iter_child_nodes(node)
    return found
