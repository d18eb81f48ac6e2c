"""A Definition with the types and sizes that the engine inferred. See engine/bind/replay.h."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

Number = bool | int | float | complex


@dataclass(frozen=True)
class Value:
    id: int
    is_tensor: bool
    dtype: str
    operand_dtype: str
    sizes: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"v{self.id}"

    @property
    def rank(self) -> int:
        return len(self.sizes)


@dataclass(frozen=True)
class Statement:
    op: str
    # Each is None, a number, a Value, a dtype's name or a list of these.
    arguments: dict[str, Any]
    results: list[Value]
    # The PyTorch form of an op of engine/ir/op_table.h. In it, {0} is the first operand and {all} lists them all.
    template: str | None = None


Description = list[Statement]


def decode_argument(encoded: Any, values: dict[int, Value]) -> Any:
    if isinstance(encoded, list):
        return [decode_argument(entry, values) for entry in encoded]
    if not isinstance(encoded, dict):
        return encoded
    if "value" in encoded:
        return values[encoded["value"]]
    if "complex" in encoded:
        return complex(*decode_argument(encoded["complex"], values))
    return float(encoded["float"]) if "float" in encoded else encoded["dtype"]


def read_description(text: str) -> Description:
    document = json.loads(text)
    values = {
        entry["id"]: Value(
            int(entry["id"]), entry["is_tensor"], entry["dtype"], entry["operand_dtype"], tuple(entry["sizes"])
        )
        for entry in document["values"]
    }
    return [
        Statement(
            entry["op"],
            {name: decode_argument(argument, values) for name, argument in entry["arguments"].items()},
            [values[result] for result in entry["results"]],
            document["templates"].get(entry["op"]),
        )
        for entry in document["definition"]["statements"]
    ]
