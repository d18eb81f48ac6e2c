"""One Definition while a front end records it. The engine checks each statement as it arrives, and infers its types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError


class Value:
    """A tensor or a scalar of a Definition. `type_name` is nvFuser's name for its type, and a scalar has no rank."""

    def __init__(self, recording: Recording, index: int, type_name: str, rank: int | None) -> None:
        self.recording = recording
        self.index = index
        self.type_name = type_name
        self.rank = rank


class Recording:
    def __init__(self) -> None:
        self.recorder = _native.new_recorder()
        self.name = ""
        # The source line at which the definition begins.
        self.line = 0
        self.values: list[Value] = []
        self.value_names: list[str] = []
        # Each input's value, with the arguments that declared it.
        self.inputs: list[tuple[Value, dict[str, Any]]] = []
        self.outputs: list[Value] = []

    def record(self, op: str, arguments: dict[str, Any], line: int = 0) -> list[Value]:
        """Appends a statement and returns its results. A statement that the engine refuses leaves no trace.

        The op and its arguments have the names of engine/bind/signatures.cpp. An argument is a Value, a number, None,
        a type's name, or a list of these.
        """
        encoded = {name: self._encode(value, op, name) for name, value in arguments.items()}
        results = [
            self._new_value(index, type_name, None if rank < 0 else rank)
            for index, rank, type_name in _native.record(self.recorder, op, encoded, line)
        ]
        self.values += results
        if op == "define_tensor" or (op == "define_scalar" and encoded.get("value") is None):
            self.inputs.append((results[0], encoded))
        elif op == "add_output":
            self.outputs.append(arguments["output"])
        return results

    def set_names(self, name: str, value_names: Sequence[str]) -> None:
        """Names the definition and each of its values. An empty name leaves a value unnamed."""
        self.name = name if name.isidentifier() else "fusion"
        self.value_names = list(value_names)
        _native.set_names(self.recorder, self.name, self.value_names)

    def body(self) -> str:
        """The statements as text, which is equal for definitions that compute the same thing in the same way."""
        return _native.definition_text(self.recorder).partition("\n")[2]

    def declaration(self, slot: int) -> dict[str, Any]:
        """The arguments that declared an input. They are empty if the definition has no such input."""
        return self.inputs[slot][1] if slot < len(self.inputs) else {}

    def input_label(self, slot: int) -> str:
        index = self.inputs[slot][0].index if slot < len(self.inputs) else len(self.value_names)
        name = self.value_names[index] if index < len(self.value_names) else ""
        return f"input {slot} ({name})" if name else f"input {slot}"

    def _new_value(self, index: int, type_name: str, rank: int | None) -> Value:
        """A front end overrides this to hand out values with methods of its own."""
        return Value(self, index, type_name, rank)

    def _encode(self, value: Any, op: str, name: str) -> Any:
        if isinstance(value, Value):
            if value.recording is not self:
                raise FuselensError(f"{op}: '{name}' belongs to another FusionDefinition")
            return (value.index,)
        if isinstance(value, list | tuple | range):
            return [self._encode(item, op, name) for item in value]
        return value
