"""Decides whether a script that ended early might have gone on to another fusion."""

from __future__ import annotations

import dis
import os
import sys
from collections.abc import Iterable
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType, TracebackType

from fuselens.script_lines import is_script

# Code that defines a fusion or gives it inputs uses one of these names.
_FUSION_NAMES = frozenset(
    {"FusionDefinition", "define_tensor", "add_output", "execute", "manual_execute", "validate", "exec_nvfuser"}
    | {"run_benchmark", "compile", "jit", "backward"}
)

# Control never passes from one of these instructions to the next.
_NO_FALL_THROUGH = ("RETURN_", "RAISE_", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE")


def may_hide_fusions(traceback: TracebackType | None) -> bool:
    """Whether the code that the exception skipped names a fusion, itself or through the user's own functions."""
    while traceback is not None:
        frame = traceback.tb_frame
        if is_script(frame.f_code):
            skipped = _operands(_reachable_after(frame.f_code, traceback.tb_lasti))
            if _reaches_fusion(skipped, {**frame.f_globals, **frame.f_locals}):
                return True
        traceback = traceback.tb_next
    return False


def names_read_by(code: CodeType) -> set[str]:
    """The variables and attributes that the code reads, in its functions and classes too."""
    operands = _operands(dis.get_instructions(code))
    inner = (names_read_by(operand) for operand in operands if isinstance(operand, CodeType))
    return {operand for operand in operands if isinstance(operand, str)}.union(*inner)


def _is_beside_script(path: object) -> bool:
    folder = os.path.dirname(os.path.abspath(sys.modules["__main__"].__file__ or ""))
    # A script in the home folder may have Python's libraries, and Fuselens itself, somewhere below it.
    return isinstance(path, str) and folder in (os.path.dirname(path), os.path.dirname(os.path.dirname(path)))


def _is_own_module(name: str) -> bool:
    return name == "__main__" or _is_beside_script(getattr(sys.modules.get(name), "__file__", None))


def _reachable_after(code: CodeType, offset: int) -> list[dis.Instruction]:
    """The instructions that might have run next. In a loop, they include earlier ones."""
    steps = list(dis.get_instructions(code))
    positions = {step.offset: position for position, step in enumerate(steps)}
    pending = [sum(step.offset <= offset for step in steps)]
    reached: set[int] = set()
    while pending:
        position = pending.pop()
        if position in reached or position == len(steps):
            continue
        reached.add(position)
        step = steps[position]
        if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            pending.append(positions[step.argval])
        if not step.opname.startswith(_NO_FALL_THROUGH):
            pending.append(position + 1)
    return [steps[position] for position in reached]


def _operands(steps: Iterable[dis.Instruction]) -> list[object]:
    """The names that the instructions read, and the functions that they define."""
    loads = (step for step in steps if "LOAD" in step.opname)
    return [step.argval for step in loads if step.opcode not in dis.hasconst or isinstance(step.argval, CodeType)]


def _reaches_fusion(pending: list[object], variables: dict[str, object]) -> bool:
    seen: dict[int, object] = {}
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            if value in _FUSION_NAMES:
                return True
            value = variables.get(value)
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, CodeType):
            if is_script(value) or _is_beside_script(value.co_filename):
                pending += _operands(dis.get_instructions(value))
        elif isinstance(value, ModuleType):
            pending += vars(value).values() if _is_beside_script(vars(value).get("__file__")) else []
        elif isinstance(value, FunctionType):
            pending += [value.__code__, vars(value).get("__wrapped__")]
            pending += value.__globals__.values() if _is_beside_script(value.__code__.co_filename) else []
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, MethodType | partial):
            pending.append(value.func if isinstance(value, partial) else value.__func__)
        else:
            owner = value if isinstance(value, type) else type(value)
            pending += [[*vars(base).values()] for base in owner.__mro__ if _is_own_module(base.__module__)]
    return False
