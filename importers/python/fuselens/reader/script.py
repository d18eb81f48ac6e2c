"""Runs a script's pieces, then whatever it defined and never called, and decides whether the reading succeeded."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from types import CodeType, FunctionType
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.nvfuser import FusionDefinition
from fuselens.nvfuser.backend import Current
from fuselens.reader.collector import Collector
from fuselens.reader.problems import NO_FUSION, Problem, problem_of, pytorch_code
from fuselens.reader.unreached import may_hide_fusions, names_read_by
from fuselens.source.extraction import find_scripts
from fuselens.source.files import read_text
from fuselens.source.landmarks import holds_only_dumps, may_hold_dumps
from fuselens.source.namespace import arguments_for_reading, functions_of, main_namespace
from fuselens.source.notebooks import place_in_notebook
from fuselens.source.pytorch_code import imports_pytorch, is_surely_pytorch_code, speaks_of_fusions
from fuselens.source.short_buffers import with_grown_buffers
from fuselens.source.variables import with_variable
from fuselens.standin.testing import ExpectedError, Harness, Skipped, fixture
from fuselens.standin.unknown import ValueNeeded, returning

_IS_COROUTINE = 0x80  # This is `inspect.CO_COROUTINE`, whose module is slow to import.


class ScriptReading:
    def __init__(self, path: str, file_name: str, collector: Collector, real_torch: bool, variables: list[str]) -> None:
        self._text = reduce(with_variable, variables, read_text(path))
        self._holds_only_dumps = holds_only_dumps(path, self._text)
        self._pieces, own_text = ([], "") if self._holds_only_dumps else find_scripts(self._text, file_name, path)
        _native.send_script(own_text, may_hold_dumps(self._text))
        if real_torch and (grown := with_grown_buffers(self._text)) != self._text:
            self._pieces = find_scripts(grown, file_name, path).pieces
        self._is_pytorch_code = is_surely_pytorch_code(own_text, path)
        self._collector = collector
        self._real_torch = real_torch
        self._names = main_namespace(path, self._text, arguments_for_reading(), companions=("pytest",))
        # A test's body is often pasted without its `def`, and the embedded host has no `site` to add `exit`.
        self._names["__builtins__"].update(NVFuserTest=Harness, self=Harness(), nvfuser_direct_test=Harness())
        self._names["__builtins__"].update(exit=sys.exit, quit=sys.exit, breakpoint=returning(None))
        self._problems: list[Problem] = []

    def read(self) -> Problem | None:
        if self._holds_only_dumps:
            return None
        pieces = self._pieces
        if self._is_pytorch_code and not any(isinstance(piece, SyntaxError) for piece in pieces):
            return pytorch_code()
        if "unittest" in self._text:
            import unittest

            vars(unittest).update(main=lambda *args, **options: None, TestCase=Harness)

        for piece in pieces:
            definitions = Current.definitions
            if isinstance(piece, SyntaxError):
                self._problems.append(problem_of(piece, self._real_torch))
            elif not self._attempt(partial(self._run, piece)):
                if len(pieces) == 1:
                    return self._verdict(self._problems[0])
            elif Current.definitions == definitions:
                # A piece with no definition may hold the inputs of the one before it.
                if "inputs" in piece.co_names and not functions_of(piece, self._names):
                    self._collector.offer_inputs(self._names)
                self._call_uncalled(piece)
            else:
                self._call_unmentioned_tests(piece)
        # One fusion's mistake does not hide the others of a log or of a file of tests.
        for finish in self._collector.unexecuted():
            self._attempt(finish)
        if not self._collector.cases:
            return self._verdict(next(iter(self._problems), None))
        self._note_what_was_left_out()
        self._collector.wants_torch |= any(problem.needs_torch for problem in self._problems)
        return self._collector.unused_shape()

    def _note_what_was_left_out(self) -> None:
        """An error that the script caught has left a fusion out as well, unless a test expected that error."""

        def note_of(problem: Problem) -> str:
            return problem.as_note("Part of the file was left out for a mistake")

        expected = {note_of(problem_of(error, self._real_torch)) for error in ExpectedError.caught}
        caught = [problem_of(error, self._real_torch) for error in self._collector.fusion_errors]
        for note in map(note_of, self._problems):
            self._collector.note(note, is_omission=note not in expected)
        for note in map(note_of, caught):
            if note not in expected:
                self._collector.note(note, is_omission=True)

    def _verdict(self, problem: Problem | None) -> Problem:
        is_other_program = not speaks_of_fusions(self._text) and not Current.definitions
        is_valid = not any(isinstance(piece, SyntaxError) for piece in self._pieces)
        uses_pytorch = imports_pytorch(self._text) or "torch.nn" in sys.modules
        if is_other_program and is_valid and uses_pytorch:
            return pytorch_code()
        if problem is None or (is_other_program and problem.needs_torch):
            return Problem(FuselensError(NO_FUSION))
        if place := place_in_notebook(self._text, problem.error.line):
            problem.error.message += f" (in {place})"
        return problem

    def _run(self, piece: CodeType) -> None:
        if "add_output" in piece.co_names and "FusionDefinition" not in piece.co_names and "fd" not in self._names:
            with FusionDefinition() as self._names["fd"]:  # A function's body, pasted without its `def`.
                exec(piece, self._names)
        else:
            exec(piece, self._names)

    def _attempt(self, action: Callable[[], object]) -> bool:
        """False when it failed. Once a fusion has been executed, only a mistake in another is a failure."""
        collector = self._collector
        executions, definitions = collector.executions, Current.definitions
        try:
            action()
        except BaseException as error:
            collector.fusion_errors = [other for other in collector.fusion_errors if other is not error]
            problem = problem_of(error, self._real_torch)
            line = problem.error.line
            is_omission = error is Current.interruption or may_hide_fusions(error.__traceback__)
            if isinstance(error, Skipped):
                note = f"A test skipped itself at line {line}: {error}"
            elif isinstance(error, ValueNeeded) and error.from_result:
                note = f"Reading ended at line {line}, which uses the value of a result."
            elif isinstance(error, SystemExit) and not error.code:
                if not is_omission:
                    return True
                note = f"The script exits at line {line}, before the rest of its fusions."
            elif isinstance(error, NameError) and error.name == "inputs" and Current.definitions > definitions:
                note = f"Line {line} uses `inputs`, which the script never makes."
            elif collector.executions > executions and not _is_about_a_fusion(error):
                note = problem.as_note("Reading ended after `execute`,")
                collector.wants_torch |= problem.needs_torch
            else:
                self._problems.append(problem)
                return False
            collector.note(note, is_omission)
        return True

    def _call_uncalled(self, piece: CodeType) -> None:
        definitions = Current.definitions
        functions = functions_of(piece, self._names)
        for test in _tests(functions, [self._names.get(name) for name in piece.co_names]):
            self._attempt(test)
        if Current.definitions == definitions:
            for function in functions:
                parameters = _required_parameters(function)
                takes_fd = (
                    "FusionDefinition" in str(function.__annotations__) or "add_output" in function.__code__.co_names
                )
                if parameters == ["fd"] or (len(parameters) == 1 and takes_fd):
                    self._attempt(partial(self._define, function))

    def _call_unmentioned_tests(self, piece: CodeType) -> None:
        """pytest would run a test that stands beside a fusion at the top level, though the script never calls it."""
        read = names_read_by(piece)
        functions = [each for each in functions_of(piece, self._names) if each.__name__.startswith("test_")]
        values = [self._names.get(name) for name in piece.co_names if name not in read]
        for function in functions:
            if function.__name__ not in read:
                for test in _calls(function, {}):
                    self._attempt(test)
        for value in values:
            for test in _test_methods(value):
                self._attempt(test)

    def _define(self, function: FunctionType) -> None:
        with FusionDefinition() as fd:
            fd._recording.line = function.__code__.co_firstlineno
            function(fd)
        self._collector.offer_inputs(self._names)


def _is_about_a_fusion(error: BaseException) -> bool:
    return isinstance(error, FuselensError) or error is Current.interruption


def _required_parameters(function: FunctionType) -> list[str]:
    code = function.__code__
    return list(code.co_varnames[: code.co_argcount - len(function.__defaults__ or ())])


def _tests(functions: list[FunctionType], values: list[Any]) -> Iterator[Callable[[], object]]:
    """pytest's and unittest's tests, and functions that make a FusionDefinition from nothing."""
    for function in functions:
        makes_definition = "FusionDefinition" in function.__code__.co_names and not _required_parameters(function)
        if function.__name__.startswith("test") or function.__name__ == "main" or makes_definition:
            yield from _calls(function, {})
    for value in values:
        yield from _test_methods(value)
        if _is_own_class(value) and issubclass(value, FusionDefinition) and hasattr(value, "definition"):
            yield partial(_complete_subclass, value)


def _is_own_class(value: Any) -> bool:
    return isinstance(value, type) and value.__module__ == "__main__"


def _test_methods(value: Any) -> Iterator[Callable[[], object]]:
    """The tests of a class, with those that it inherits, since it may give them other attributes."""
    if not _is_own_class(value):
        return
    members = {name: member for base in reversed(value.__mro__) for name, member in vars(base).items()}
    for name, member in members.items():
        method = member.__func__ if isinstance(member, staticmethod | classmethod) else member
        if name.startswith("test") and isinstance(method, FunctionType):
            bases = (value,) if issubclass(value, Harness) else (value, Harness)
            owner = value if isinstance(member, classmethod) else object.__new__(type(value.__name__, bases, {}))
            first = [] if isinstance(member, staticmethod) else _required_parameters(method)[:1]
            yield from _calls(method, dict.fromkeys(first, owner))


def _complete_subclass(subclass: type[FusionDefinition]) -> None:
    subclass()._complete()


def _calls(function: FunctionType, given: dict[str, Any]) -> Iterator[Callable[[], object]]:
    fixtures = {name: fixture(name) for name in _required_parameters(function)}
    for parameters in getattr(function, "parameter_sets", [{}]):
        test = partial(function, **{**fixtures, **given, **parameters})
        yield partial(_await, test) if function.__code__.co_flags & _IS_COROUTINE else test


def _await(test: Callable[[], Any]) -> None:
    import asyncio

    asyncio.run(test())
