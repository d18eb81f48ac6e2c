"""What a script was seen to do: its ATen calls in order, before any decomposition, and the graphs that they form."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import torch
from torch.fx.node import map_aggregate

from fuselens.fx.nodes import uses_tf32


@dataclass(frozen=True)
class Layout:
    """Names a tensor by its memory. Python objects would not do, since autograd and `.data` make new ones."""

    storage: int
    dtype: Any
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    is_sparse: bool = False

    @staticmethod
    def of(tensor: Any) -> Layout:
        if tensor.layout != torch.strided:
            # How much memory a sparse tensor takes depends on its values, so it counts as next to none.
            return Layout(storage_of(tensor), tensor.dtype, tuple(tensor.shape), (0,) * tensor.ndim, is_sparse=True)
        return Layout(storage_of(tensor), tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset())


def storage_of(tensor: Any) -> int:
    """A sparse tensor has no storage, and so stands for itself."""
    return int((tensor.untyped_storage() if tensor.layout == torch.strided else tensor)._cdata)


class Origin(NamedTuple):
    """The first three fields are those of Location in engine/report/definition.h."""

    file: str = ""
    line: int = 0
    module: str = ""
    # The script's own line that leads there.
    script_line: int = 0


class Scope(Enum):
    """What a call is part of."""

    # Making modules and inputs, which no graph shows.
    SET_UP = 0
    # Statements outside any of the scopes below.
    LOOSE = 1
    # A module, or a function that takes tensors.
    FUNCTION = 2
    COMPILED = 3
    OPTIMIZER = 4


@dataclass(eq=False)
class Graph:
    """A forward, with the backward that autograd ran for it."""

    scope: Scope
    # The number of backward passes before it.
    step: int = 0
    # Its backward runs part of its forward again, as under activation checkpointing.
    recomputes: bool = False
    # For a graph of one op that cannot be traced, why it is left to PyTorch.
    refusal: str = ""
    # `step.py` fills in the rest once the script has ended.
    forward: list[Call] = field(default_factory=list)
    backward: list[Call] = field(default_factory=list)
    # The results that something outside the graph uses, in order, each with whether the backward computes it.
    outputs: dict[Layout, bool] = field(default_factory=dict)

    @property
    def calls(self) -> list[Call]:
        return self.forward + self.backward


@dataclass(eq=False)
class Call:
    """Its arguments and results hold Layouts in place of tensors. With no op, it only says that they are used."""

    op: Any
    args: Any
    kwargs: Any = field(default_factory=dict)
    result: Any = None
    origin: Origin = field(default_factory=Origin)
    graph: Graph | None = None
    is_backward: bool = False

    def __post_init__(self) -> None:
        self.operands: list[Layout] = leaves_of((self.args, self.kwargs), Layout)
        self.results: list[Layout] = leaves_of(self.result, Layout)
        self.allows_tf32: bool = (
            torch.backends.cudnn.conv.fp32_precision == "tf32" if self.is_convolution else uses_tf32()
        )

    @property
    def is_convolution(self) -> bool:
        return bool(getattr(self.op, "__name__", "").startswith("convolution"))

    @property
    def is_view(self) -> bool:
        return bool(getattr(self.op, "is_view", False))


@dataclass
class Tape:
    calls: list[Call] = field(default_factory=list)
    # The storages of the parameters.
    parameters: set[int] = field(default_factory=set)
    # The reason for each graph break.
    breaks: dict[Origin, str] = field(default_factory=dict)


def leaves_of(tree: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    map_aggregate(tree, lambda leaf: found.append(leaf) if isinstance(leaf, kind) else None)
    return found


def as_layouts(tree: Any) -> Any:
    return map_aggregate(tree, lambda leaf: Layout.of(leaf) if isinstance(leaf, torch.Tensor) else leaf)


def inputs_of(calls: Iterable[Call]) -> list[Layout]:
    """The tensors that the calls read and have not made, in the order of their first use."""
    inputs: list[Layout] = []
    known: set[Layout] = set()
    for call in calls:
        inputs += [operand for operand in dict.fromkeys(call.operands) if operand not in known]
        known.update(call.operands, call.results)
    return inputs


def named_arguments(call: Call) -> dict[str, Any]:
    """The arguments that the call gives, by their names in its op's schema."""
    names = (parameter.name for parameter in call.op._schema.arguments)
    return dict(zip(names, call.args, strict=False), **call.kwargs)


def written_by(call: Call) -> list[Layout]:
    schema = getattr(call.op, "_schema", None)
    if schema is None or not schema.is_mutable:
        return []
    given = named_arguments(call)
    written = (parameter for parameter in schema.arguments if parameter.alias_info and parameter.alias_info.is_write)
    return leaves_of([given.get(parameter.name) for parameter in written], Layout)
