"""The lines of a file that belong to a script. A log's line can be valid Python too, as `HF_TOKEN=abc` is."""

from __future__ import annotations

import ast
import builtins
from typing import NamedTuple

_ALWAYS_THE_SCRIPTS = frozenset(["fd", "inputs", "torch", "self"])


class Excerpt(NamedTuple):
    # By position in the file, from 0 and ascending.
    lines: dict[int, str]
    # Fences or the file's suffix say where the script starts and ends, so each of its lines is its own.
    is_delimited: bool

    @property
    def start(self) -> int:
        return next(iter(self.lines), 0)

    def text(self) -> str:
        end = next(reversed(self.lines), -1) + 1
        return "".join(self.lines.get(position, "") + "\n" for position in range(self.start, end))


def without_log_lines(excerpts: list[Excerpt]) -> list[Excerpt]:
    """Drops each assignment and expression that no name connects to the scripts, and the comments after them."""
    if all(excerpt.is_delimited for excerpt in excerpts):
        return excerpts
    bodies = [_statements(excerpt) for excerpt in excerpts]
    names = set(_ALWAYS_THE_SCRIPTS)
    doubtful: dict[ast.stmt, set[str]] = {}
    for excerpt, body in zip(excerpts, bodies, strict=True):
        for statement in body or []:
            if excerpt.is_delimited or not _may_be_a_log_line(statement):
                names |= names_in(statement)
            else:
                doubtful[statement] = names_in(statement)
    if "*" in names:
        # After a wildcard import, any call may be the script's.
        doubtful = {statement: used for statement, used in doubtful.items() if not _is_call(statement)}
    _remove_connected(doubtful, names)
    return [
        excerpt if excerpt.is_delimited or body is None else _without(excerpt, body, doubtful)
        for excerpt, body in zip(excerpts, bodies, strict=True)
    ]


def _statements(excerpt: Excerpt) -> list[ast.stmt] | None:
    try:
        return ast.parse(excerpt.text()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_call(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)


def _may_be_a_log_line(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return getattr(statement.value.func, "id", "") not in vars(builtins)
    return isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)


def names_in(tree: ast.AST) -> set[str]:
    """Finds the names that the code uses or binds, apart from Python's own."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
    return names - vars(builtins).keys()


def _remove_connected(doubtful: dict[ast.stmt, set[str]], names: set[str]) -> None:
    users: dict[str, list[ast.stmt]] = {}
    for statement, used in doubtful.items():
        for name in used:
            users.setdefault(name, []).append(statement)
    waiting = list(names)
    while waiting:
        for statement in users.pop(waiting.pop(), []):
            waiting += doubtful.pop(statement, set())


def _without(excerpt: Excerpt, body: list[ast.stmt], strays: dict[ast.stmt, set[str]]) -> Excerpt:
    own: set[int] = set()
    dropped: set[int] = set()
    for statement in body:
        positions = range(excerpt.start + statement.lineno - 1, excerpt.start + (statement.end_lineno or 0))
        (dropped if statement in strays else own).update(positions)
    dropped -= own
    last = max(own, default=-1)
    lines = {position: line for position, line in excerpt.lines.items() if position <= last and position not in dropped}
    return Excerpt(lines, is_delimited=True)
