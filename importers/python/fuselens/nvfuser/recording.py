"""The Recording of an nvFuser script, which takes each statement's line and its results' names from the script."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.nvfuser.data_type import DataType
from fuselens.nvfuser.values import Owner, Scalar, Tensor, Value
from fuselens.recorder.recording import Recording
from fuselens.script_lines import is_script, line_of, script_frame

# A function's variables are read before each op, so that a value keeps its name when the variable is assigned again.
# A function with more variables than this is generated code, which assigns each once, and reading them all before each
# op would take quadratic time.
_MAX_WATCHED_VARIABLES = 64


class ScriptRecording(Recording):
    def __init__(self, owner: Owner) -> None:
        super().__init__()
        self.owner = owner
        self.is_open = False
        self.is_finished = False
        # What `FusionDefinition.id` returns. Definitions are numbered in the order in which they are completed.
        self.id: int | None = None
        # The backend that executes the definition keeps its plans and its latest profile here.
        self.callable: _native.CallableFusion | None = None
        self.profile: Any = None
        # An equal, earlier definition whose plans this one shares, through an LRUCache.
        self.twin: ScriptRecording | None = None
        # The backend may leave the whole of a plain call here, so that a warm `execute` runs no more Python.
        self.warm_call: Callable[[Sequence[Any]], list[Any]] | None = None
        self._opening_frame: FrameType | None = None
        self._own_frame: FrameType | None = None
        # The name of the function that defines the fusion. Within a test, the fusion has the test's name instead.
        self._function = ""
        self._frames: dict[int, FrameType] = {}
        # Variable names by value. A name in the fusion's own function is preferred to one in a helper function.
        self._own_names: dict[int, str] = {}
        self._helper_names: dict[int, str] = {}

    def open(self) -> None:
        if self.is_open or self.is_finished:
            raise FuselensError("this FusionDefinition has been recorded already; make a new one")
        self.is_open = True
        self._opening_frame = script_frame()
        self.line = line_of(self._opening_frame)

    def add(self, op: str, arguments: dict[str, Any]) -> Any:
        """Records a script's call. It returns the op's result, or a tuple if the op has none or several."""
        if not self.is_open:
            raise FuselensError(f"{op} was called outside `with FusionDefinition() as fd:`")
        frame = script_frame()
        if frame is not None:
            self._watch(frame)
        results = self.record(op, arguments, line_of(frame))
        return results[0] if len(results) == 1 else tuple(results)

    def close(self, complete: bool) -> None:
        # A frame that is still referred to keeps its variables after its function has returned.
        for frame in self._frames.values():
            self._note_names(frame)
        names = self._helper_names | self._own_names
        self.set_names(self.name, [names.get(index, "") for index in range(len(self.values))])
        self._frames, self._opening_frame, self._own_frame = {}, None, None
        self.is_open, self.is_finished = False, complete

    def _new_value(self, index: int, type_name: str, rank: int | None) -> Value:
        return (Scalar if rank is None else Tensor)(self.owner, self, index, type_name, rank)

    def _watch(self, frame: FrameType) -> None:
        if self._own_frame is None:
            self._own_frame = self._function_frame(frame)
            self._function = self.name or self._own_frame.f_code.co_name
            self.name = _enclosing_test(self._own_frame) or self._function
        for watched in {frame, self._own_frame}:
            self._frames[id(watched)] = watched
            code = watched.f_code
            if (code.co_nlocals or len(code.co_names)) <= _MAX_WATCHED_VARIABLES:
                self._note_names(watched)

    def _note_names(self, frame: FrameType) -> None:
        names = self._own_names if frame.f_code.co_name == self._function else self._helper_names
        for name, value in list(frame.f_locals.items()):
            if type(value) in (Tensor, Scalar) and value.recording is self and name != "_":
                names.setdefault(value.index, name)

    def _function_frame(self, frame: FrameType) -> FrameType:
        """The frame of the function that the `with` block called, or else the frame that holds the block."""
        outermost, caller = frame, frame.f_back
        while outermost is not self._opening_frame and caller is not None and caller is not self._opening_frame:
            outermost = caller if is_script(caller.f_code) else outermost
            caller = caller.f_back
        return outermost

    def _encode(self, value: Any, op: str, name: str) -> Any:
        if value is None or isinstance(value, Value | int | float | complex | list | tuple | range):
            return super()._encode(value, op, name)
        if isinstance(value, DataType):
            return value.engine_name()
        if type(value).__module__ == "numpy":
            return value.tolist()
        if hasattr(type(value), "__index__") and not hasattr(type(value), "stride"):
            return value.__index__()
        kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
        what = "a torch tensor; declare it with define_tensor" if hasattr(type(value), "stride") else f"a {kind}"
        raise FuselensError(f"{op}: '{name}' cannot be {repr(value) if 'dtype' in kind.lower() else what}")


def _enclosing_test(frame: FrameType | None) -> str:
    while frame is not None and not (is_script(frame.f_code) and frame.f_code.co_name.startswith("test_")):
        frame = frame.f_back
    return "" if frame is None else frame.f_code.co_name
