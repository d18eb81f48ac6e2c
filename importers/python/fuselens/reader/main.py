"""`host.py read`: sets the process up, reads the script, and reports as engine/report/messages.h describes."""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from fuselens import MESSAGE_DESCRIPTOR, _native
from fuselens.errors import BAD_INPUT, MISSING, FuselensError, as_fuselens_error
from fuselens.nvfuser.backend import Current
from fuselens.nvfuser.modules import install_modules
from fuselens.pytorch import why_torch_is_too_old
from fuselens.reader.collector import Collector
from fuselens.reader.confinement import confine, memory_allowance, start_confined_torch
from fuselens.reader.lone_process import supply_launchers_variables
from fuselens.reader.problems import Problem, Success, pytorch_code
from fuselens.reader.script import ScriptReading
from fuselens.reader.shape_option import ShapeOption
from fuselens.reader.tensors import StandInTensors, Tensors
from fuselens.reader.watch import report_crashes, report_lines
from fuselens.script_lines import Script
from fuselens.source.pytorch_code import is_exported_program
from fuselens.standin.modules import install_companions


def read(arguments: list[str]) -> int:
    try:
        os.set_inheritable(MESSAGE_DESCRIPTOR, False)
    except OSError:
        print(f"A reader answers on descriptor {MESSAGE_DESCRIPTOR}, which is not open.", file=sys.stderr)
        return BAD_INPUT
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    process = os.getpid()

    try:
        outcome = _read(arguments[0], arguments[1:])
    except Exception as error:
        outcome = Problem(as_fuselens_error(error))
    if os.getpid() != process:
        _leave(0)  # The script forked, and only its first process reports.
    if isinstance(outcome, Problem):
        failure = outcome.error
        _native.send_failure(
            failure.kind,
            failure.message,
            failure.line,
            outcome.needs_torch,
            outcome.refused_path,
            outcome.is_pytorch_code,
        )
        _leave(failure.kind)
    _native.send_done(
        list(dict.fromkeys(outcome.notes)), outcome.wants_torch, list(dict.fromkeys(outcome.omissions)), outcome.model
    )
    _leave(0)


def _read(path: str, options: list[str]) -> Success | Problem:
    shapes, variables, allowed, real_torch, scratch = [], [], [], False, ""
    is_pytorch_code, function = False, ""
    while options:
        option = options.pop(0)
        if option == "--real-torch":
            real_torch = True
        elif option == "--pytorch":
            is_pytorch_code = True
        elif option == "--function" and options:
            function = options.pop(0)
        elif option == "--set" and options:
            variables.append(options.pop(0))
        elif option == "--shape" and options:
            shapes.append(ShapeOption(options.pop(0)))
        elif option == "--allow-read" and options:
            allowed.append(options.pop(0))
        elif option == "--scratch" and options:
            scratch = options.pop(0)
        else:
            raise FuselensError(f"the reader has no option {option}")
    if not scratch:
        raise FuselensError("the reader needs --scratch FOLDER")

    # The script is compiled under a fixed name, which `faulthandler` prints as it is, whatever the path holds.
    Script.file_name = "<script>"
    report_crashes(Script.file_name)
    notes: list[str] = []
    held_output = _native.memory_file()
    confine(path, scratch, allowed, notes)
    report_lines()
    if is_pytorch_code:
        # PyTorch names its cache folders after the user, whom a reader cannot look up.
        os.environ.setdefault("USER", "reader")
        import logging
        import warnings

        # A reader cannot reach the GPU and needs none, so PyTorch's complaints about that would only mislead.
        warnings.filterwarnings("ignore", "CUDA initialization")
        logging.getLogger("torch.utils.cpp_extension").disabled = True
        start_confined_torch(held_output)
        if cause := why_torch_is_too_old():
            raise FuselensError(cause, MISSING)
        from fuselens.reader.model import ModelReading

        supply_launchers_variables()
        _native.limit_memory_growth(memory_allowance(real_torch=True))
        return ModelReading(path, function, variables, notes).read()
    if function or is_exported_program(path):
        return pytorch_code()
    tensors: Tensors
    if real_torch:
        start_confined_torch(held_output)
        from fuselens.reader.real_tensors import RealTensors

        tensors = RealTensors()
    else:
        os.close(held_output)
        tensors = StandInTensors()
    collector = Current.backend = Collector(tensors, shapes)
    collector.notes = notes
    tensors.install(collector.skip_comparison, collector.note_seed)
    install_modules()
    install_companions(notes)
    supply_launchers_variables()
    _native.limit_memory_growth(memory_allowance(real_torch))
    problem = ScriptReading(path, Script.file_name, collector, real_torch, variables).read()
    return problem or Success(collector.notes, collector.omissions, collector.wants_torch)


def _leave(code: int) -> NoReturn:
    """Exits at once, without waiting for the script's threads or running its exit handlers."""
    for stream in (sys.stderr, sys.__stdout__):
        if stream is not None and not stream.closed:
            stream.flush()
    os._exit(code)
