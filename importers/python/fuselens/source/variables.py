"""The reader's `--set NAME=VALUE`, by which a sweep reads a script with one of its variables changed."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator

from fuselens.errors import FuselensError
from fuselens.source.excerpts import names_in


def with_variable(text: str, setting: str) -> str:
    """Rewrites the first value that the script gives the name, in an assignment or as a default. Lines keep their
    numbers."""
    name, _, value = setting.partition("=")
    try:
        new = ast.parse(value, mode="eval").body
    except (SyntaxError, ValueError):
        raise FuselensError(f"{value} is not a Python expression, so {name} cannot be set to it") from None
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        raise FuselensError(f"{name} can be varied only in a plain script, not in a log or an issue") from None
    bindings = sorted(_bindings(tree), key=lambda binding: (binding[1].lineno, binding[1].col_offset))
    old = next((expression for bound, expression in bindings if bound == name), None)
    if old is None or old.end_lineno is None:
        numbers = dict.fromkeys(bound for bound, expression in bindings if isinstance(expression, ast.Constant))
        hint = f"; it sets {', '.join(list(numbers)[:8])}" if numbers else ""
        raise FuselensError(f"the script gives no value to a variable {name}{hint}")
    for node in ast.walk(new):
        if isinstance(node, ast.Name) and node.id not in _known_names(tree, new):
            raise FuselensError(f"{name} cannot be set to {value}: {node.id} is not a number, nor a name in the script")
    if isinstance(new, ast.Constant) and isinstance(new.value, float) and new.value.is_integer():
        # A size that is written as 1e3 must stay an integer.
        value = str(int(new.value)) if isinstance(old, ast.Constant) and isinstance(old.value, int) else value

    # Columns count bytes.
    lines = re.split(rb"(?<=\n)|(?<=\r)(?!\n)", text.encode())
    before = b"".join(lines[: old.lineno - 1]) + lines[old.lineno - 1][: old.col_offset]
    after = lines[old.end_lineno - 1][old.end_col_offset :] + b"".join(lines[old.end_lineno :])
    padding = "\n" * (old.end_lineno - old.lineno)
    return f"{before.decode()}({value}{padding}){after.decode()}"


def _known_names(script: ast.AST, value: ast.AST) -> set[str]:
    """The names that a new value may use: Python's own, the script's, and those that the value itself binds."""
    bound = (node for node in ast.walk(value) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return set(dir(builtins)) | names_in(script) | {node.id for node in bound}


def _bindings(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            for target in node.targets:
                yield from _paired(target, node.value)
        elif isinstance(node, ast.AnnAssign) and node.value is not None:
            yield from _paired(node.target, node.value)
        elif isinstance(node, ast.arguments):
            positional = zip(reversed(node.posonlyargs + node.args), reversed(node.defaults), strict=False)
            for parameter, default in [*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
                if default is not None:
                    yield parameter.arg, default


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        parts = [*target.elts, *value.elts]
        if len(target.elts) == len(value.elts) and not any(isinstance(part, ast.Starred) for part in parts):
            for inner, part in zip(target.elts, value.elts, strict=True):
                yield from _paired(inner, part)
