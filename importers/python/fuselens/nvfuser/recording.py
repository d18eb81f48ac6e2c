"""One Definition while a script records it: its statements go to the engine, with their lines and variable names."""

from __future__ import annotations

from types import FrameType
from typing import TYPE_CHECKING, Any

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.nvfuser.data_type import DataType
from fuselens.nvfuser.values import Scalar, Tensor, Value
from fuselens.script_lines import is_script, line_of, script_frame

if TYPE_CHECKING:
    from fuselens.nvfuser.definition import FusionDefinition


# A function's variables are looked at before each op, to name the values that it then overwrites. One with more than
# this many is generated code, which assigns each once; looking would take quadratic time.
_MOST_WATCHED_VARIABLES = 64


class Recording:
    def __init__(self, fd: FusionDefinition) -> None:
        self.recorder = _native.new_recorder()
        self.name = ""
        self.line = 0
        self.values: list[Value] = []
        self.value_names: list[str] = []
        # Per input: its value, and the arguments that declared it.
        self.inputs: list[tuple[Value, dict[str, Any]]] = []
        self.outputs: list[Value] = []
        self.is_open = False
        self.is_finished = False
        self._fd = fd
        self._opening_frame: FrameType | None = None
        self._own_frame: FrameType | None = None
        self._frames: dict[int, FrameType] = {}
        # By value. A name in the fusion's own function is preferred to one in a helper.
        self._own_names: dict[int, str] = {}
        self._helper_names: dict[int, str] = {}

    def open(self) -> None:
        if self.is_open or self.is_finished:
            raise FuselensError("this FusionDefinition has been recorded already; make a new one")
        self.is_open = True
        self._opening_frame = script_frame()
        self.line = line_of(self._opening_frame)

    def add(self, op: str, arguments: dict[str, Any]) -> Any:
        """Gives the op's result, or a tuple of them if it has none or several."""
        if not self.is_open:
            raise FuselensError(f"{op} was called outside `with FusionDefinition() as fd:`")
        frame = script_frame()
        if frame is not None:
            self._watch(frame)
        encoded = {name: self._encode(value, op, name) for name, value in arguments.items()}
        results = [
            Scalar(self._fd, index, type_name) if rank < 0 else Tensor(self._fd, index, type_name, rank)
            for index, rank, type_name in _native.record(self.recorder, op, encoded, line_of(frame))
        ]
        self.values += results
        if op == "define_tensor" or (op == "define_scalar" and encoded["value"] is None):
            self.inputs.append((results[0], encoded))
        return results[0] if len(results) == 1 else tuple(results)

    def close(self, complete: bool) -> None:
        # A frame that is still referred to keeps its variables after its function has returned.
        for frame in self._frames.values():
            self._note_names(frame)
        names = self._helper_names | self._own_names
        self.value_names = [names.get(index, "") for index in range(len(self.values))]
        self.name = self.name if self.name.isidentifier() else "fusion"
        _native.set_names(self.recorder, self.name, self.value_names)
        self._frames, self._opening_frame, self._own_frame = {}, None, None
        self.is_open, self.is_finished = False, complete

    def declaration(self, slot: int) -> dict[str, Any]:
        """Empty for an input too many."""
        return self.inputs[slot][1] if slot < len(self.inputs) else {}

    def input_label(self, slot: int) -> str:
        name = self.value_names[self.inputs[slot][0].index] if slot < len(self.inputs) else ""
        return f"input {slot} ({name})" if name else f"input {slot}"

    def _watch(self, frame: FrameType) -> None:
        if self._own_frame is None:
            self._own_frame = self._function_frame(frame)
            self.name = self.name or self._own_frame.f_code.co_name
        for watched in {frame, self._own_frame}:
            self._frames[id(watched)] = watched
            code = watched.f_code
            if (code.co_nlocals or len(code.co_names)) <= _MOST_WATCHED_VARIABLES:
                self._note_names(watched)

    def _note_names(self, frame: FrameType) -> None:
        names = self._own_names if frame.f_code.co_name == self.name else self._helper_names
        for name, value in list(frame.f_locals.items()):
            if type(value) in (Tensor, Scalar) and value._fd is self._fd and name != "_":
                names.setdefault(value.index, name)

    def _function_frame(self, frame: FrameType) -> FrameType:
        """That of the function which the `with` block called, or else of the one that holds the block."""
        outermost, caller = frame, frame.f_back
        while outermost is not self._opening_frame and caller is not None and caller is not self._opening_frame:
            outermost = caller if is_script(caller.f_code) else outermost
            caller = caller.f_back
        return outermost

    def _encode(self, value: Any, op: str, name: str) -> Any:
        if isinstance(value, Value):
            if value._fd is not self._fd:
                raise FuselensError(f"{op}: '{name}' belongs to another FusionDefinition")
            return (value.index,)
        if value is None or isinstance(value, bool | int | float | complex):
            return value
        if isinstance(value, DataType):
            return value.engine_name()
        if isinstance(value, list | tuple | range):
            return [self._encode(item, op, name) for item in value]
        if type(value).__module__ == "numpy":
            return value.tolist()
        if hasattr(type(value), "__index__") and not hasattr(type(value), "stride"):
            return value.__index__()
        kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
        what = "a torch tensor; declare it with define_tensor" if hasattr(type(value), "stride") else f"a {kind}"
        raise FuselensError(f"{op}: '{name}' cannot be {repr(value) if 'dtype' in kind.lower() else what}")
