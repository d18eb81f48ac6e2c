"""Reads PyTorch code: runs it on fake tensors, and sends the fusions of one step. See docs/pytorch.md."""

from __future__ import annotations

import builtins
import gc
import inspect
import logging
import sys
import traceback
from functools import reduce
from typing import Any

import torch
from torch.fx._lazy_graph_module import _use_lazy_graph_module

from fuselens import _native
from fuselens.capture.call_stack import CallStack
from fuselens.capture.fake_world import enter_fake_world
from fuselens.capture.model import Model
from fuselens.capture.recorder import OnlyRepeats, Recorder
from fuselens.capture.step import Step, one_step
from fuselens.capture.tape import Scope
from fuselens.capture.traced_graphs import InputReader, dynamo_breaks, run_exported_program
from fuselens.errors import FuselensError
from fuselens.reader.problems import Problem, Success, problem_of
from fuselens.script_lines import Script, line_of_traceback
from fuselens.source.extraction import find_scripts
from fuselens.source.files import read_text
from fuselens.source.landmarks import may_hold_dumps
from fuselens.source.namespace import arguments_for_reading, install_main_module
from fuselens.source.notebooks import Shell
from fuselens.source.pytorch_code import is_exported_program
from fuselens.source.variables import with_variable
from fuselens.standin.modules import triton_stand_in

# A note names up to this many lines.
_MAX_LISTED_LINES = 8
# Python's default is at most 2,000. More saves time, and keeps unreachable cycles in memory for longer.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_NOTHING_RAN = (
    "the script defines no fusion, and runs no PyTorch op on its tensors. Call the model on example inputs, or name a "
    "function that does, as in FILE:FUNCTION"
)
_LIBRARY_NOTE = (
    "This was traced with no GPU. On one, PyTorch may choose another kernel for attention, batch norm or an RNN, and "
    "code that tests a tensor's device may take another branch."
)


class ModelReading:
    def __init__(self, path: str, function: str, variables: list[str], notes: list[str]) -> None:
        self._path = path
        self._function = function
        self._variables = variables
        self._result = Success(notes)
        self._recorder = Recorder(CallStack(path, function))

    def read(self) -> Success | Problem:
        # PyTorch logs each error of a fake op at length before it raises it.
        logging.getLogger("torch._subclasses.fake_tensor").setLevel(logging.CRITICAL)
        enter_fake_world(self._recorder, self._result.notes)
        # Nearly all that reading allocates lives to its end, so looking for garbage often would only cost time.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        failure = None
        try:
            with self._recorder:
                self._run()
        except OnlyRepeats as error:
            line = line_of_traceback(error.__traceback__)
            self._result.notes.append(f"Reading ended at line {line}, in a loop that only repeats earlier calls.")
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                failure = error
        finally:
            sys.setprofile(None)
        step = one_step(self._recorder.tape)
        if failure is not None:
            problem = problem_of(failure, real_torch=True)
            # What follows the work, such as a plot, may fail. An error within it, or among loose statements, would
            # leave half a graph.
            if all(graph.scope is Scope.LOOSE for graph in step.graphs) or self._is_within_work(failure):
                return problem
            self._omit(problem.as_note("Reading ended"))
        if not step.graphs:
            return Problem(FuselensError(_NOTHING_RAN))
        self._send(step)
        return self._result

    def _run(self) -> None:
        if is_exported_program(self._path):
            _native.send_script("", False)
            return self._run_exported_program()
        text = reduce(with_variable, self._variables, read_text(self._path))
        pieces, own_text = find_scripts(text, Script.file_name or "", self._path)
        _native.send_script(own_text, may_hold_dumps(text))
        names = install_main_module(self._path, arguments_for_reading())
        names["__builtins__"] = {**vars(builtins), "__import__": self._import, "display": print}
        if "get_ipython()." in own_text:
            names["get_ipython"] = Shell
        is_inductors = "def load_args(reader)" in own_text and "class Repro(" in own_text
        if is_inductors:
            names["__name__"] = "fx_graph_runnable"  # As `__main__` it would start Inductor.
        for piece in pieces:
            if isinstance(piece, SyntaxError):
                raise piece
            try:
                exec(piece, names)
            except (Exception, SystemExit) as error:
                # The script's own run may need arguments or data, and the named function neither.
                if (
                    self._has_worked()
                    or not _takes_no_arguments(names.get(self._function))
                    or self._is_in_function(error)
                ):
                    raise
                self._result.notes.append(problem_of(error, real_torch=True).as_note("The script's own run ended"))
        if is_inductors:
            reader = InputReader()
            names["load_args"](reader)
            names["mod"](*reader.args)
        elif self._function and not self._has_worked():
            self._call_function(names.get(self._function))

    def _has_worked(self) -> bool:
        return any(call.graph for call in self._recorder.tape.calls)

    def _is_in_function(self, error: BaseException) -> bool:
        return any(frame.f_code.co_name == self._function for frame, _ in traceback.walk_tb(error.__traceback__))

    def _run_exported_program(self) -> None:
        if self._function not in ("", "forward"):
            raise FuselensError(f"an exported program has no function {self._function}; it has only forward")
        self._recorder.stack.show_everything()
        self._result.notes.append("An exported program is shown at the sizes that it was traced with.")
        if run_exported_program(self._path, self._recorder, may_train=not self._function):
            self._result.notes.append(
                "Its weights require gradients, so it has a backward. FILE:forward shows inference."
            )

    def _import(self, name: str, names: Any = None, local: Any = None, wanted: Any = (), level: int = 0) -> Any:
        """Only the script gets the stand-in for Triton. PyTorch's libraries test whether the real one is installed."""
        if level == 0 and name.partition(".")[0] == "triton":
            triton = triton_stand_in(self._result.notes)
            return reduce(getattr, name.split(".")[1:], triton) if wanted else triton
        return __import__(name, names, local, wanted, level)

    def _call_function(self, function: Any) -> None:
        if not callable(function):
            raise FuselensError(f"the script has no function {self._function}")
        if not _takes_no_arguments(function):
            raise FuselensError(
                f"the script never calls {self._function}, which takes arguments. Call it on example inputs, or name a "
                "function with no parameters that returns it and those inputs"
            )
        self._recorder.stack.show_everything()
        made = function()
        if isinstance(made, tuple) and len(made) in (2, 3) and callable(made[0]):
            model, inputs = made[:2]
            options = made[2] if len(made) == 3 else {}
            result = model(*(inputs if isinstance(inputs, tuple | list) else [inputs]), **options)
            if isinstance(result, torch.Tensor) and result.ndim == 0 and result.requires_grad:
                result.backward()

    def _send(self, step: Step) -> None:
        _native.send_progress("decompose", 0)
        # No graph is ever run, so FX need not generate Python for any.
        with torch._C.DisableTorchFunction(), torch.no_grad(), _use_lazy_graph_module(True):
            model = Model(step)
        model.send_cases(self._recorder.stack.tensor_names)
        breaks = dynamo_breaks(self._recorder.stack)
        known = {origin[:2] for origin in breaks}
        breaks |= {origin: why for origin, why in self._recorder.tape.breaks.items() if origin[:2] not in known}
        self._result.model = model.as_json(breaks)
        for failure in model.failures:
            self._omit(failure)
        notes = self._result.notes
        notes.append(_LIBRARY_NOTE)
        if step.has_repeats:
            notes.append("The script repeats its work. Calls are counted for one step at each set of sizes shown.")
        if step.has_other_batch_sizes:
            notes.append("Later batches of other sizes, such as a partial last one, are left out of the step.")
        if step.has_evaluation:
            notes.append(
                "The model also runs with no backward, as in evaluation, which is left out of the step. To see that "
                "pass, name its function, as in FILE:FUNCTION."
            )
        if lines := _listed(self._recorder.guessed_lines):
            notes.append(
                f"A made-up value stood for a tensor's at {lines}. If it decides a branch, the graph may differ."
            )
        if lines := _listed(step.skipped_lines):
            notes.append(f"The ops at {lines} were taken for set-up or reporting. To see them, put them in a function.")

    def _omit(self, note: str) -> None:
        self._result.notes.append(note)
        self._result.omissions.append(note)

    def _is_within_work(self, error: BaseException) -> bool:
        return any(
            frame is self._recorder.function_frame or frame.f_code.co_name in ("_call_impl", "run_graph", "backward")
            for frame, _ in traceback.walk_tb(error.__traceback__)
        )


def _takes_no_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True


def _listed(lines: set[int]) -> str:
    numbers = [str(line) for line in sorted(lines) if line]
    more = " and others" if len(numbers) > _MAX_LISTED_LINES else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(numbers[:_MAX_LISTED_LINES])}{more}" if numbers else ""
