"""Records the nodes of a region as one Definition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from fuselens.fx.attention import ATTENTION
from fuselens.fx.builder import Builder, SizeNotTracked, Translator, Unsupported
from fuselens.fx.elementwise import ELEMENTWISE
from fuselens.fx.indexing import INDEXING
from fuselens.fx.nodes import TYPE_NAMES, Node, is_aten_call, is_item, op_name, origin_of, value_of
from fuselens.fx.open_sizes import OpenSize, hint_of, hints
from fuselens.fx.products import PRODUCTS
from fuselens.fx.reductions import REDUCTIONS
from fuselens.fx.symbols import Symbols
from fuselens.fx.views import COPIES, VIEWS
from fuselens.recipes import InputRecipe, InputSet, dense_strides
from fuselens.recorder.layout import compute_tensor_descriptor, memory_order
from fuselens.recorder.recording import Recording, Value

COPY_INTO_INPUT = "aten.copy_.default"

RANDOM: dict[str, Translator] = {
    "aten.rand.default": lambda builder, _, **__: builder.record(
        "uniform", 0.0, 1.0, builder.result_sizes, builder.result_type
    ),
    "aten.randn.default": lambda builder, _, **__: builder.record(
        "normal", 0.0, 1.0, builder.result_sizes, builder.result_type
    ),
}
_TRANSLATORS: dict[str, Translator] = {
    **VIEWS,
    **COPIES,
    **REDUCTIONS,
    **PRODUCTS,
    **ATTENTION,
    **INDEXING,
    **RANDOM,
    COPY_INTO_INPUT: COPIES["aten.copy.default"],
    "prims.iota.default": lambda builder, length, *, start, step, **_: builder.record(
        "iota", length, start, step, builder.result_type
    ),
}
_SCALAR_TYPES = {torch.SymBool: "Bool", torch.SymInt: "Int", torch.SymFloat: "Double"}


@dataclass(eq=False)
class Region:
    """Nodes that run as one fusion. Views and cheap nodes may be in several regions, each of which computes them."""

    # These are in the graph's order.
    nodes: list[Node]
    inputs: list[Node]
    # Each of these gets new memory, with the strides that it was traced with.
    outputs: list[Node]
    # Each key is written into the memory of an input. It is a `copy_`, or a result that reuses a dead tensor.
    overwrites: dict[Node, Node] = field(default_factory=dict)


@dataclass
class Translation:
    recording: Recording
    # Recipes for random inputs of the traced layouts.
    inputs: InputSet
    # For each of the recording's values, the node that it stands for or helps to compute.
    nodes_of_values: list[Node]
    # The fusion takes the values of these after the region's inputs.
    sizes: list[OpenSize] = field(default_factory=list)
    # These are the inputs of a call in which every open size has changed.
    changed_inputs: list[InputRecipe] = field(default_factory=list)


def is_elementwise(node: Node) -> bool:
    return is_aten_call(node) and op_name(node).rpartition(".")[0] in ELEMENTWISE


def translator_of(node: Node) -> Translator | None:
    name = op_name(node)
    return ELEMENTWISE[name.rpartition(".")[0]] if is_elementwise(node) else _TRANSLATORS.get(name)


def operands_of(node: Node) -> list[Node]:
    """The nodes whose values this one needs. A functional `copy` takes only its layout from its first operand."""
    return [node.args[1]] if op_name(node) == "aten.copy.default" else list(node.all_input_nodes)


def results_of(node: Node) -> list[Any]:
    """The traced results that a fusion computes for the node. Of attention's, only the first may be used."""
    traced = value_of(node)
    results = list(traced) if isinstance(traced, list | tuple) else [traced]
    return results[:1] if op_name(node) in ATTENTION else results


def memory_order_of(sizes: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The axes from the outermost to the innermost."""
    return sorted(range(len(sizes)), key=lambda axis: (-strides[axis], -sizes[axis]))


def stored_strides(sizes: Sequence[int], traced_strides: Sequence[int]) -> list[int]:
    """The strides with which a fusion stores a result: those that it was traced with, less any gaps."""
    return list(dense_strides(tuple(sizes), memory_order_of(sizes, traced_strides)))


def translate(region: Region, symbols: Symbols, device_type: str) -> Translation:
    """Raises Unsupported or FuselensError for a node that cannot be recorded; `support` finds those beforehand."""
    try:
        return _Translating(symbols, device_type).run(region)
    except SizeNotTracked:
        return _Translating(symbols.as_fixed(), device_type).run(region)


class _Translating:
    def __init__(self, symbols: Symbols, device_type: str) -> None:
        self._symbols = symbols
        self._device_type = device_type
        self._builder = Builder()
        self._result = Translation(self._builder.recording, InputSet(), [])
        self._values: dict[Node, Any] = {}

    def run(self, region: Region) -> Translation:
        for node in region.inputs:
            self._finish(node, self._declare(value_of(node)))
            if len(self._result.changed_inputs) < len(self._result.inputs.inputs):
                self._result.changed_inputs.append(self._result.inputs.inputs[-1])
        for node in region.nodes:
            self._builder.line = origin_of(node).line
            self._finish(node, self._values[node.args[0]][node.args[1]] if is_item(node) else self._compute(node))
        for node in region.outputs:
            self._builder.line = origin_of(node).line
            self._add_output(node)
        for node, target in region.overwrites.items():
            destination = self._values[target]
            written = self._builder.reshape(self._values[node], self._builder.sizes(destination))
            # The engine would return the overwritten input itself for an output that has the same value.
            if written in self._builder.recording.outputs:
                written = self._copy(written)
            self._builder.record_all("add_output", written, alias_input=destination)
            self._finish(node, written)
        for size, _ in self._builder.size_inputs.values():
            self._result.sizes.append(size)
            self._result.inputs.add_scalar(size.hint, "a size")
            self._result.changed_inputs.append(InputRecipe(self._symbols.elsewhere([size])[0], "Int"))
        self._builder.recording.set_names("fusion", [""] * len(self._result.nodes_of_values))
        return self._result

    def _finish(self, node: Node, value: Any) -> None:
        self._values[node] = value
        nodes = self._result.nodes_of_values
        nodes += [node] * (len(self._builder.recording.values) - len(nodes))

    def _declare(self, traced: Any) -> Value:
        inputs = self._result.inputs
        if not isinstance(traced, torch.Tensor):
            inputs.add_scalar(traced.node.pytype(1), "a number")
            return self._builder.record("define_scalar", None, _SCALAR_TYPES[type(traced)])
        type_name = TYPE_NAMES[traced.dtype]
        if traced.device.type != self._device_type:
            inputs.inputs.append(InputRecipe(1.0 if traced.is_floating_point() else True, type_name))
            return self._builder.record("define_tensor", [], [], type_name, is_cpu=True)
        sizes, strides = self._symbols.sizes(traced), self._symbols.strides(traced)
        inputs.add_random(type_name, hints(sizes), hints(strides))
        elsewhere = self._symbols.elsewhere
        self._result.changed_inputs.append(
            inputs.inputs[-1]._replace(sizes=elsewhere(sizes), strides=elsewhere(strides))
        )
        contiguity, stride_order = compute_tensor_descriptor(hints(sizes), hints(strides))
        declared = [-1 if isinstance(size, OpenSize) else size for size in sizes]
        # An axis without a flag is taken to be broadcast, which an open one need not stay.
        order = memory_order(stride_order, len(sizes))
        contiguity = [
            flag or False if declared[axis] < 0 else flag for axis, flag in zip(order, contiguity, strict=True)
        ]
        value = self._builder.record("define_tensor", declared, contiguity, type_name, stride_order=stride_order)
        return self._builder.with_sizes(value, sizes)

    def _argument(self, node: Node) -> Any:
        if self._symbols.is_constant(node):
            return self._symbols.resolve(value_of(node))
        # An operand that gives only a layout has no value.
        return self._values.get(node)

    def _compute(self, node: Node) -> Any:
        builder, results = self._builder, results_of(node)
        builder.node = node
        builder.result_sizes, builder.result_type = self._symbols.sizes(results[0]), TYPE_NAMES[results[0].dtype]
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self._argument)
        if is_elementwise(node) and op_name(node) != "aten.full.default":
            # There an open size is an operand like any other number that changes.
            args, kwargs = torch.fx.node.map_aggregate((args, kwargs), self._as_operand)
        translator = translator_of(node)
        assert translator is not None
        values = translator(builder, *args, **kwargs)
        if isinstance(values, Value):
            return self._conform(values, results[0])
        return [self._conform(value, result) for value, result in zip(values, results, strict=True)]

    def _as_operand(self, given: Any) -> Any:
        return self._builder.argument(given) if isinstance(given, OpenSize) else given

    def _conform(self, value: Value, traced: Any) -> Value:
        known, sizes = self._builder.known_sizes(value), self._symbols.sizes(traced)
        agrees = all(hint_of(ours) in (-1, hint_of(size)) for ours, size in zip(known, sizes, strict=False))
        if value.rank != len(sizes) or not agrees:
            raise Unsupported("Fuselens does not take this op with these shapes.")
        return self._builder.cast(self._builder.with_sizes(value, sizes), TYPE_NAMES[traced.dtype])

    def _copy(self, value: Value) -> Value:
        """An empty pad computes nothing, but its result shares no memory with its operand."""
        return self._builder.record("pad", value, [])

    def _add_output(self, node: Node) -> None:
        builder, value, traced = self._builder, self._values[node], value_of(node)
        # The engine lets views share memory, but a `clone` must have its own.
        if builder.is_view(value) or value in builder.recording.outputs:
            value = self._copy(value)
        order = memory_order_of(self._symbols.sizes(traced), self._symbols.strides(traced))
        builder.record_all("add_output", value, [len(order) - 1 - order.index(axis) for axis in range(len(order))])
        self._finish(node, value)
