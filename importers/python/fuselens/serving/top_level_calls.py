"""Runs a user's own PyTorch script, and finds the call in it that is worth timing."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from fuselens.source.files import read_text
from fuselens.source.namespace import install_main_module

_WATCHER = "__fuselens_watch__"


def tensors_in(value: Any) -> list[Any]:
    """In order, through lists, tuples and dictionaries."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


@dataclass
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any] = field(default_factory=dict)
    line: int = 0

    def __call__(self) -> Any:
        return self.function(*self.arguments, **self.keywords)

    def tensors(self) -> list[Any]:
        """Those that it is given, with the one whose method it is."""
        return tensors_in([getattr(self.function, "__self__", None), self.arguments, self.keywords])


class _Watching(ast.NodeTransformer):
    """Turns `f(x)` into `watch(f, line)(x)` wherever the script's top level runs it."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Call):
            watcher = ast.Call(ast.Name(_WATCHER, ast.Load()), [node.func, ast.Constant(node.lineno)], [])
            node.func = ast.copy_location(watcher, node.func)
        return node


def _state(tensor: Any) -> tuple[int, int]:
    """Equal for a tensor and its views until one of them is written."""
    return tensor.untyped_storage().data_ptr(), 0 if tensor.is_inference() else tensor._version


class TopLevelCalls:
    """Only one client of CUPTI may exist, so a call is known to launch kernels by what it returns: a tensor on the
    device that is no mere view of what it was given."""

    def __init__(self, device_type: str, function_name: str) -> None:
        self._device_type = device_type
        self._function_name = function_name
        self.names: dict[str, Any] = {}
        # The last call of the named function, or with no name, the last that launched kernels.
        self.chosen: Call | None = None

    def run(self, path: str) -> None:
        tree = ast.fix_missing_locations(_Watching().visit(ast.parse(read_text(path), path)))
        assert isinstance(tree, ast.Module)
        self.names = install_main_module(path, [])
        self.names[_WATCHER] = self._watch
        try:
            exec(compile(tree, path, "exec", dont_inherit=True), self.names)
        except SystemExit as exit:
            if exit.code not in (None, 0):
                raise RuntimeError(f"it exited with {exit.code!r}") from exit

    def _watch(self, function: Any, line: int) -> Any:
        # `globals`, `eval` and their like look at their caller's frame, and launch nothing.
        if getattr(function, "__module__", None) == "builtins":
            return function

        def watched(*arguments: Any, **keywords: Any) -> Any:
            call = Call(function, arguments, keywords, line)
            given = {_state(tensor) for tensor in call.tensors()}
            result = call()
            if self._function_name:
                is_wanted = function is self.names.get(self._function_name)
            else:
                is_wanted = any(
                    tensor.device.type == self._device_type and _state(tensor) not in given
                    for tensor in tensors_in(result)
                )
            if is_wanted:
                self.chosen = call
            return result

        return watched
