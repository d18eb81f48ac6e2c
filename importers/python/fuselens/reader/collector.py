"""The reader's backend: `execute` sends a Case the first time that it sees one, and returns tensors with no values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from types import FrameType
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError, with_line
from fuselens.reader.problems import Problem
from fuselens.reader.shape_option import ShapeOption
from fuselens.reader.tensors import Tensors
from fuselens.recipes import InputSet, flatten
from fuselens.recorder.recording import Recording
from fuselens.script_lines import line_of, script_frame
from fuselens.standin.unknown import Unknown, ValueNeeded

# With real PyTorch, each turn of a loop may give a fusion other values. One place in the script yields at most this
# many input sets that differ in nothing else. Each further one would be stored, checked and timed.
_MAX_REAL_VALUE_SETS = 4


class _Results:
    """What a Case returns. The values are computed only if another fusion takes one."""

    def __init__(self, recording: Recording, described: InputSet) -> None:
        self.recording = recording
        self._case = (recording.recorder, described.storages, described.inputs)
        self.layouts = _native.returned_tensors(*self._case)

    @cached_property
    def _values(self) -> dict[int, bytes]:
        return dict(_native.result_values(*self._case))

    def values(self, position: int) -> bytes | None:
        return self._values.get(position)


class _Unexecuted:
    """A definition that the script has not executed, and the lists that it may have meant to execute it on."""

    def __init__(self, recording: Recording, frame: FrameType | None) -> None:
        self.recording = recording
        self.frame = frame
        self.candidates: list[Sequence[Any]] = []
        self.look_around()

    def look_around(self) -> None:
        if self.frame is not None:
            self.offer({**self.frame.f_globals, **self.frame.f_locals})

    def offer(self, variables: Mapping[str, Any]) -> None:
        if isinstance(variables.get("inputs"), list | tuple):
            self.candidates.append(variables["inputs"])


class Collector:
    def __init__(self, tensors: Tensors, shapes: list[ShapeOption]) -> None:
        self.cases = 0
        self.executions = 0
        self.notes: list[str] = []
        # Those of the notes which say that a fusion may have gone unread. They fail the gate.
        self.omissions: list[str] = []
        # The errors that ended a definition or an execution, and that the script may have caught.
        self.fusion_errors: list[Exception] = []
        self.wants_torch = False
        self._tensors = tensors
        self._shapes = shapes
        self._seed: int | None = None
        self._seen: dict[object, list[_Results]] = {}
        self._executed: set[Recording] = set()
        # A script may catch the error of `execute`, which must not pass for a script that never called it.
        self._refusals: dict[Recording, FuselensError] = {}
        self._value_sets: dict[object, list[_Results]] = {}
        self._latest_call: list[Any] = []
        self._latest_version: object = None
        self._latest_results: list[Any] = []
        self._texts: dict[Recording, str] = {}
        self._unexecuted: list[_Unexecuted] = []
        # By id, the input lists that a definition has used. Holding them keeps their ids from being used again.
        self._claimed: dict[int, Sequence[Any]] = {}

    def defined(self, recording: Recording) -> None:
        self._settle_latest()
        self._unexecuted.append(_Unexecuted(recording, script_frame()))

    def abandoned(self, error: Exception) -> None:
        self.fusion_errors.append(error)

    def execute(
        self, recording: Recording, inputs: Sequence[Any], device: Any = None, profile: bool = False
    ) -> list[Any]:
        if isinstance(inputs, Unknown):
            raise ValueNeeded(inputs._origin)
        call = [recording, *flatten(inputs)]
        # A timing loop repeats one call, perhaps a million times.
        version = self._tensors.version(call)
        is_repeat = len(call) == len(self._latest_call) and all(map(operator.is_, call, self._latest_call))
        if not is_repeat or version != self._latest_version:
            self._latest_results = self._first_call(recording, inputs)
            self._latest_call, self._latest_version = call, version
        self.executions += 1
        return list(self._latest_results)

    def _first_call(self, recording: Recording, inputs: Sequence[Any]) -> list[Any]:
        line = line_of(script_frame())
        try:
            results = self._collect(recording, self.describe(recording, inputs), line)
        except FuselensError as error:
            self._refusals.setdefault(recording, with_line(error, line))
            self.fusion_errors.append(error)
            raise
        if recording not in self._executed:
            self._executed.add(recording)
            self._claimed[id(inputs)] = inputs
        return [self._tensors.result(*layout, partial(results.values, i)) for i, layout in enumerate(results.layouts)]

    def validate(self, recording: Recording, inputs: Sequence[Any], references: Any, device: Any) -> list[Any]:
        return self.execute(recording, inputs)

    def is_on_cpu(self, tensor: Any) -> bool:
        return self._tensors.is_on_cpu(tensor)

    def describe(self, recording: Recording, inputs: Sequence[Any]) -> InputSet:
        return self._tensors.describe(recording, flatten(inputs))

    def listing(self, recording: Recording, kind: str, inputs: Sequence[Any] | None) -> str:
        if inputs is not None:
            self.execute(recording, inputs)
        return "// Nothing is compiled while a script is read; `fuselens run` gives this text."

    def without_values(self, inputs: Sequence[Any]) -> list[Any]:
        return list(inputs)

    def has_plan(self, recording: Recording, inputs: Sequence[Any]) -> bool:
        return recording in self._executed

    def segments(self, recording: Recording, inputs: Sequence[Any]) -> Any:
        self.execute(recording, inputs)
        return Unknown("fd.segment", from_result=True, called=True)

    def profile(self, recording: Recording | None) -> Any:
        return Unknown("a profile", from_result=True, called=True)

    def skip_comparison(self, *args: Any, **options: Any) -> bool:
        self.notes.append(f"The comparison at line {line_of(script_frame())} was skipped: a reader computes no values.")
        return True

    def note(self, text: str, is_omission: bool) -> None:
        self.notes.append(text)
        if is_omission:
            self.omissions.append(text)

    def note_seed(self, seed: Any) -> None:
        if isinstance(seed, int):
            # PyTorch takes a seed's negative twin for the same 64 bits.
            self._seed = (seed + 2**63) % 2**64 - 2**63

    def offer_inputs(self, variables: Mapping[str, Any]) -> None:
        """For the latest definition, which was not recorded from a frame of the script."""
        if self._unexecuted:
            self._unexecuted[-1].offer(variables)

    def unexecuted(self) -> Iterator[Callable[[], None]]:
        """For each definition that was never executed, what sends its Case."""
        self._settle_latest()
        for waiting in self._unexecuted:
            if waiting.recording not in self._executed:
                yield partial(self._finish, waiting)

    def unused_shape(self) -> Problem | None:
        for shape in self._shapes:
            if shape.was_considered and not shape.was_used:
                return Problem(FuselensError(f"--shape {shape.text} fits no input whose sizes are unknown"))
        if any(not shape.was_used for shape in self._shapes):
            self.notes.append("--shape was not used, since the script makes its own inputs.")
        return None

    def _settle_latest(self) -> None:
        if self._unexecuted:
            self._unexecuted[-1].look_around()
            self._unexecuted[-1].frame = None

    def _finish(self, waiting: _Unexecuted) -> None:
        recording = waiting.recording
        if recording in self._refusals:
            raise self._refusals[recording]
        if not recording.outputs:
            raise FuselensError(
                f"{recording.name} has no output; its definition may have been cut short", line=recording.line
            )
        own = [inputs for inputs in waiting.candidates if id(inputs) not in self._claimed]
        if not own and any(self._same(recording, executed) for executed in self._executed):
            return
        mismatch = None
        for inputs in (*own, *waiting.candidates):
            try:
                described = self.describe(recording, inputs)
                described.notes.append("The script does not execute this fusion; its variable `inputs` was used.")
                self._collect(recording, described, 0)
                self._claimed[id(inputs)] = inputs
                return
            except FuselensError as error:
                mismatch = mismatch or error
        if own and mismatch is not None:
            raise with_line(mismatch, recording.line)

        from fuselens.reader.declared_inputs import declared_inputs

        described = declared_inputs(recording, self._shapes)
        try:
            self._collect(recording, described, 0)
        except FuselensError as error:
            raise FuselensError(" ".join([f"{error.message}.", *described.notes]), error.kind, error.line) from None

    def _collect(self, recording: Recording, described: InputSet, line: int) -> _Results:
        key = (described.identity(), described.values())
        for results in self._seen.get(key, []):
            if self._same(recording, results.recording):
                return results
        from_here: list[_Results] = []
        if self._tensors.has_real_values:
            from_here = self._value_sets.setdefault((self._body(recording), key[0], _calling_lines()), [])
        if len(from_here) == _MAX_REAL_VALUE_SETS:
            note = f"The loop around line {line} keeps changing the values. Its first {len(from_here)} sets are listed."
            if note not in self.notes:
                self.notes.append(note)
            return from_here[-1]
        results = _Results(recording, described)
        for step in described.deferred:
            step()
        _native.send_case(recording.recorder, described.storages, described.inputs, line, described.notes, self._seed)
        self._seen.setdefault(key, []).append(results)
        from_here.append(results)
        self.cases += 1
        self.wants_torch |= described.wants_torch
        return results

    def _same(self, a: Recording, b: Recording) -> bool:
        return a is b or self._body(a) == self._body(b)

    def _body(self, recording: Recording) -> str:
        if recording not in self._texts:
            self._texts[recording] = recording.body()
        return self._texts[recording]


def _calling_lines() -> tuple[int, ...]:
    """The script's lines that led to this call, innermost first."""
    lines, frame = [], script_frame()
    while frame is not None:
        lines.append(line_of(frame))
        frame = frame.f_back and script_frame(frame.f_back)
    return tuple(lines)
