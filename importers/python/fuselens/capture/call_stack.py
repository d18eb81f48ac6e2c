"""Reads from Python's stack where an op is called, and what it is part of."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterable
from functools import cache
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch.nn.parameter import is_lazy

from fuselens.capture.tape import Layout, Origin, Scope, leaves_of
from fuselens.fx.nodes import LIBRARY_FOLDERS
from fuselens.script_lines import Script, is_script

_TORCH = torch.__path__[0]
OPTIMIZERS = f"{_TORCH}/optim/"
_SET_UP_FILES = tuple(
    f"{_TORCH}/{name}"
    for name in ("nn/init.py", "testing/", "utils/data/", "autograd/__init__.py", "serialization.py", "_tensor_str.py")
)
# These methods of a module make or change its weights.
_SET_UP_METHODS = ("__init__", "_apply", "apply", "load_state_dict", "reset_parameters", "init_weights")
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_LAZY_SET_UP = torch.nn.modules.lazy.LazyModuleMixin._infer_parameters.__code__


class Position(NamedTuple):
    origin: Origin
    scope: Scope
    # The outermost frame of the scope. For a loose statement, it is the statement's own frame.
    frame: FrameType | None


@cache
def _is_plumbing(file: str) -> bool:
    is_standard = file.startswith(os.path.dirname(os.__file__)) and not _is_installed(file)
    return file != Script.file_name and (is_standard or file.startswith((*LIBRARY_FOLDERS, "<")))


def _is_installed(file: str) -> bool:
    return "-packages/" in file


class CallStack:
    def __init__(self, script: str, function: str) -> None:
        """With `function`, whatever runs outside the script's function of that name is set-up."""
        self._function = function
        self._short_names = {Script.file_name: os.path.basename(script)}
        self._paths: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        # By storage, the names of parameters, of buffers and of the tensors that functions were given.
        self.tensor_names: dict[int, str] = {}

    def short_name(self, file: str) -> str:
        """The path from the folder that the file is imported from, which says nothing of this machine."""
        if file not in self._short_names:
            names = [file.removeprefix(f"{folder}/") for folder in sys.path if file.startswith(f"{folder}/")]
            self._short_names[file] = min(names, key=len, default=os.path.basename(file))
        return self._short_names[file]

    def position(self) -> Position:
        scope, scope_frame, own_frame, script_line = Scope.LOOSE, None, None, 0
        modules: list[Any] = []
        is_in_closure = False
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = frame.f_code
            file = code.co_filename
            if code is _LAZY_SET_UP:
                return Position(Origin(), Scope.SET_UP, None)
            if code is _MODULE_CALL:
                modules.append(frame.f_locals["self"])
                scope, scope_frame = Scope.FUNCTION, frame
            elif not modules and file.startswith(OPTIMIZERS):
                # An optimizer's `step` turns gradients on only to call the closure that computes the loss.
                is_in_closure |= code.co_name == "step" and own_frame is not None and torch.is_grad_enabled()
                if not is_in_closure:
                    scope, scope_frame = Scope.OPTIMIZER, frame
            elif not modules and (file.startswith(_SET_UP_FILES) or _sets_a_module_up(frame)):
                scope = Scope.SET_UP
            elif not _is_plumbing(file):
                own_frame = own_frame or frame
                if scope in (Scope.LOOSE, Scope.FUNCTION) and not _is_installed(file) and _takes_tensors(frame):
                    scope, scope_frame = Scope.FUNCTION, frame
            if is_script(code):
                script_line = script_line or frame.f_lineno or 0
                if code.co_name == self._function:
                    break
            frame = frame.f_back
        if self._function and frame is None:
            scope = Scope.SET_UP
        origin = Origin(module=self._path_of(modules), script_line=script_line)
        if own_frame is not None:
            origin = origin._replace(file=self.short_name(own_frame.f_code.co_filename), line=own_frame.f_lineno or 0)
        return Position(origin, scope, scope_frame or own_frame)

    def name_tensors(self, named: Iterable[tuple[str, Any]]) -> None:
        """Equal layers share a fusion, so "layers.3.mlp.0.weight" is shortened to "mlp_0_weight"."""
        for path, value in named:
            if isinstance(value, torch.Tensor) and value.layout == torch.strided and not is_lazy(value):
                *modules, name = path.removeprefix("_orig_mod.").split(".")
                last_word = max((at for at, part in enumerate(modules) if not part.isdigit()), default=len(modules))
                storage = Layout.of(torch.func.debug_unwrap(value)).storage
                self.tensor_names.setdefault(storage, "_".join([*modules[last_word:], name]))

    def show_everything(self) -> None:
        self._function = ""

    def _path_of(self, modules: list[Any]) -> str:
        if not modules:
            return ""
        # A module that is called by itself, as under activation checkpointing, keeps its path in the model.
        if modules[-1] not in self._paths:
            self._paths.update((module, name) for name, module in modules[-1].named_modules())
            self.name_tensors([*modules[-1].named_parameters(), *modules[-1].named_buffers()])
        paths = (self._paths[module] for module in modules if module in self._paths)
        return next(paths).replace("_orig_mod", "").strip(".")


def _sets_a_module_up(frame: FrameType) -> bool:
    name = frame.f_code.co_name
    if name in _SET_UP_METHODS:
        return isinstance(frame.f_locals.get("self"), torch.nn.Module)
    return name in ("__deepcopy__", "from_pretrained")


def _takes_tensors(frame: FrameType) -> bool:
    """A function that is also given something to call, such as a benchmark's loop, only drives the work."""
    code = frame.f_code
    count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & inspect.CO_VARARGS)
    if count == 0:
        return False
    variables = frame.f_locals
    arguments = [variables.get(name) for name in code.co_varnames[:count] if name != "self"]
    return not any(map(callable, arguments)) and bool(leaves_of(arguments, torch.Tensor))
