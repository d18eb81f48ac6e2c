"""nvFuser's element types."""

from __future__ import annotations

from enum import Enum, EnumMeta
from typing import Any

from fuselens.errors import unsupported


class _Members(EnumMeta):
    def __getattr__(cls, name: str) -> Any:
        members = vars(cls).get("_member_map_", {})
        if name not in members:
            raise AttributeError(f"DataType has no member '{name}'; it has {', '.join(members)}")
        return members[name]


class DataType(Enum, metaclass=_Members):
    Null = "Null"
    Bool = "Bool"
    Int32 = "Int32"
    Int = "Int"
    Index = "Index"
    UInt64 = "UInt64"
    Float4_e2m1fn = "Float4_e2m1fn"
    Float4_e2m1fn_x2 = "Float4_e2m1fn_x2"
    Float8_e4m3fn = "Float8_e4m3fn"
    Float8_e5m2 = "Float8_e5m2"
    Float8_e8m0fnu = "Float8_e8m0fnu"
    Half = "Half"
    BFloat16 = "BFloat16"
    Float = "Float"
    Double = "Double"
    ComplexFloat = "ComplexFloat"
    ComplexDouble = "ComplexDouble"

    def __repr__(self) -> str:
        return f"DataType.{self.name}"

    def engine_name(self) -> str | None:
        """None for Null, which leaves a type unspecified."""
        if self.name.startswith("Float4"):
            raise unsupported(repr(self))
        return {"Null": None, "Index": "Int"}.get(self.name, self.name)
