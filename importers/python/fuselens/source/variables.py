"""The reader's `--set NAME=VALUE`, by which a sweep reads a script with one of its variables changed."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from fuselens.errors import FuselensError
from fuselens.source.excerpts import names_in
from fuselens.source.extraction import find_scripts

_FENCED_BLOCK = re.compile(r"^(?:```|~~~).*\n((?:.*\n)*?)(?:```|~~~)", re.MULTILINE)


def with_variable(text: str, setting: str) -> str:
    """Rewrites the first value that the script gives the name. Lines keep their numbers.

    In a log or an issue, only the code that has the variable is kept.
    """
    name, _, value = setting.partition("=")
    try:
        new = ast.parse(value, mode="eval").body
    except (SyntaxError, ValueError):
        raise FuselensError(f"{value} is not a Python expression, so {name} cannot be set to it") from None
    numbers: dict[str, None] = {}
    for script, tree in _scripts_in(text):
        bindings = sorted(_bindings(tree), key=lambda binding: (binding.value.lineno, binding.value.col_offset))
        if named := [binding for binding in bindings if binding.name == name]:
            _require_known_names(tree, new, setting)
            # A parameter gets its value from its default or from a call, so all of those change.
            assigned = [binding for binding in named if binding.kind != "parameter"]
            has_default = named[0].kind == "parameter" and named[0].is_default
            changed = (
                [binding for binding in named if binding not in assigned] if has_default else assigned[:1] or named
            )
            for binding in reversed(changed):
                script = _rewritten(script, binding, new, value)
            return script
        for binding in bindings:
            is_number = isinstance(binding.value, ast.Constant) and type(binding.value.value) in (int, float)
            if binding.kind == "loop" or (is_number and (binding.kind == "assignment" or binding.is_default)):
                numbers[binding.name] = None
    numbers.pop("_", None)
    hint = f"; it sets {', '.join(list(numbers)[:8])}" if numbers else ""
    raise FuselensError(f"the script gives no value to a variable {name}{hint}")


class _Binding(NamedTuple):
    name: str
    # For a loop, this is what it iterates over.
    value: ast.expr
    kind: Literal["assignment", "loop", "parameter"] = "assignment"
    is_default: bool = False


def _scripts_in(text: str) -> Iterator[tuple[str, ast.Module]]:
    """Gives the text if it is Python. Otherwise gives its repro, and then each block of code, at their lines."""

    def candidates() -> Iterator[str]:
        yield text
        with suppress(FuselensError):
            yield find_scripts(text, "<script>", "issue.txt").text
        for block in _FENCED_BLOCK.finditer(text):
            yield "\n" * text.count("\n", 0, block.start(1)) + block[1]

    for script in candidates():
        with suppress(SyntaxError, ValueError):
            yield script, ast.parse(script)
            if script is text:
                return


def _require_known_names(tree: ast.Module, new: ast.expr, setting: str) -> None:
    name, _, value = setting.partition("=")
    for node in ast.walk(new):
        if isinstance(node, ast.Name) and node.id not in _known_names(tree, new):
            raise FuselensError(f"{name} cannot be set to {value}: {node.id} is not a number, nor a name in the script")


def _rewritten(text: str, binding: _Binding, new: ast.expr, value: str) -> str:
    old = binding.value
    last_line = old.end_lineno or old.lineno
    if isinstance(new, ast.Constant) and isinstance(new.value, float) and new.value.is_integer():
        # A size that is written as 1e3 must stay an integer.
        was_integer = isinstance(old, ast.Constant) and isinstance(old.value, int)
        value = str(int(new.value)) if was_integer or binding.kind == "loop" else value

    # Columns count bytes.
    lines = re.split(rb"(?<=\n)|(?<=\r)(?!\n)", text.encode())
    before = b"".join(lines[: old.lineno - 1]) + lines[old.lineno - 1][: old.col_offset]
    after = lines[last_line - 1][old.end_col_offset :] + b"".join(lines[last_line:])
    padding = "\n" * (last_line - old.lineno)
    return f"{before.decode()}({value}{',' if binding.kind == 'loop' else ''}{padding}){after.decode()}"


def _known_names(script: ast.AST, value: ast.AST) -> set[str]:
    """The names that a new value may use: Python's own, the script's, and those that the value itself binds."""
    bound = (node for node in ast.walk(value) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return set(dir(builtins)) | names_in(script) | {node.id for node in bound}


def _bindings(tree: ast.AST) -> Iterator[_Binding]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            for target in node.targets:
                yield from _paired(target, node.value)
        elif isinstance(node, ast.AnnAssign) and node.value is not None:
            yield from _paired(node.target, node.value)
        elif isinstance(node, ast.For) and isinstance(node.target, ast.Name):
            yield _Binding(node.target.id, node.iter, "loop")
        elif isinstance(node, ast.keyword) and node.arg is not None:
            yield _Binding(node.arg, node.value, "parameter")
        elif isinstance(node, ast.arguments):
            positional = zip(reversed(node.posonlyargs + node.args), reversed(node.defaults), strict=False)
            for parameter, default in [*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
                if default is not None:
                    yield _Binding(parameter.arg, default, "parameter", is_default=True)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[_Binding]:
    if isinstance(target, ast.Name):
        yield _Binding(target.id, value)
    elif isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        parts = [*target.elts, *value.elts]
        if len(target.elts) == len(value.elts) and not any(isinstance(part, ast.Starred) for part in parts):
            for inner, part in zip(target.elts, value.elts, strict=True):
                yield from _paired(inner, part)
