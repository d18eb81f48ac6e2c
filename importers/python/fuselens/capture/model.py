"""Turns one step into Cases, and describes the rest of it as the ModelReport of engine/report/report.h."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from fuselens import _native
from fuselens.capture.call_order import CallOrder, Tensor
from fuselens.capture.functional import functionalize
from fuselens.capture.own_calls import call_of, calls_of_graph, calls_of_region, values_by_call
from fuselens.capture.parts import Part, Parts, case_of, computes, location_of, origin_of_region
from fuselens.capture.passes import DEVICE_TYPE, Decomposer
from fuselens.capture.step import Step
from fuselens.capture.tape import Graph, Layout, Origin, Scope, written_by
from fuselens.capture.work import bytes_of
from fuselens.errors import describe
from fuselens.fx.aliasing import may_alias_operand
from fuselens.fx.nodes import Node, is_item, op_name, value_of, writes_in_place
from fuselens.fx.partition import PyTorchCall, partition
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import Region, translate

_Tensor = tuple[tuple[Any, ...], int]


@dataclass
class _Pass:
    """The forward or the backward of a graph, cut as the backend would cut it."""

    traced: Any
    # Each step comes with the part that it calls, unless it launches nothing.
    steps: list[tuple[Region | PyTorchCall, Part | None]]
    # The script's tensors that the pass returns. A forward also returns what it saves for its backward.
    outputs: list[Layout]


@dataclass
class _Form:
    """All the graphs that compute the same are imported once, from the first of them."""

    graph: Graph
    passes: list[_Pass] = field(default_factory=list)
    # Why all its calls are left to PyTorch, if it has no passes.
    reason: str = ""


class Model:
    def __init__(self, step: Step) -> None:
        """Fake tensors must be in use."""
        # The reasons why a graph could not be imported.
        self.failures: list[str] = []
        self._step = step
        self._parts = Parts()
        self._order = CallOrder()
        self._decomposer = Decomposer()
        forms: dict[int, _Form] = {}
        for graph, is_backward in dict.fromkeys((call.graph, call.is_backward) for call in step.calls if call.graph):
            number = step.graphs[graph]
            if number not in forms:
                forms[number] = self._import(graph)
            if forms[number].passes:
                _PassListing(self._order, step, forms[number].graph, graph).add(forms[number].passes[is_backward])
            else:
                self._leave_whole(graph, is_backward, forms[number].reason)

    def send_cases(self, tensor_names: dict[int, str]) -> None:
        def name_of(node: Node) -> str:
            return tensor_names.get(node.meta["layout"].storage, "") if "layout" in node.meta else ""

        for fusion in self._parts.fusions():
            _native.send_model_case(*fusion.case_arguments(_origin_of, name_of))

    def as_json(self, breaks: dict[Origin, str]) -> str:
        results = [layout for graph in self._step.graphs for layout in graph.outputs]
        return json.dumps(
            {
                "left_to_pytorch": self._parts.left_as_json(),
                "graph_breaks": [{"reason": reason, **location_of(origin)} for origin, reason in breaks.items()],
                "step": {"source": case_of(self._step.calls, results)},
                "calls": self._order.as_json(self._parts.references()),
            }
        )

    def _import(self, graph: Graph) -> _Form:
        if graph.refusal:
            return _Form(graph, reason=graph.refusal)
        try:
            joint = functionalize(graph)
            graphs = self._decomposer.passes_of(joint, bool(graph.backward), graph.recomputes)
            passes = [
                _Pass(traced, self._cut(traced, graph, is_backward), joint.gradients if is_backward else joint.outputs)
                for is_backward, traced in zip((False, True), graphs, strict=False)
            ]
        except Exception as error:
            origin, cause = graph.calls[0].origin, describe(error).splitlines()[0]
            self.failures.append(f"The graph from {origin.file}:{origin.line} could not be imported: {cause}")
            return _Form(graph, reason="Its graph could not be imported.")
        return _Form(graph, passes)

    def _cut(self, traced: Any, graph: Graph, is_backward: bool) -> list[tuple[Region | PyTorchCall, Part | None]]:
        name = _pass_name(graph, is_backward)
        steps = partition(traced, Symbols(), DEVICE_TYPE)

        def part_of(step: Region | PyTorchCall) -> Part | None:
            if isinstance(step, PyTorchCall):
                if not step.reason or not computes(step.node):
                    return None
                node = step.node
                return self._parts.left_call(name, op_name(node), step.reason, _origin_of(node), call_of(node))
            fusion = self._parts.fusion(name, step, translate(step, Symbols(), DEVICE_TYPE))
            if fusion.region is step:
                # The functional form of an optimizer would cost eager a copy for each write.
                only_writes = len(steps) == 1 and not step.outputs and not graph.backward
                computed = values_by_call(step, fusion.translation)
                fusion.own_calls = (
                    calls_of_graph(step, graph, computed) if only_writes else calls_of_region(step, computed)
                )
            return fusion

        return [(step, part_of(step)) for step in steps]

    def _leave_whole(self, graph: Graph, is_backward: bool, reason: str) -> None:
        def tensors(layouts: list[Layout]) -> list[Tensor]:
            return [(self._step.storage_of(layout), bytes_of(layout)) for layout in layouts]

        for call in graph.backward if is_backward else graph.forward:
            if not call.is_view:
                part = self._parts.left_call(_pass_name(graph, is_backward), str(call.op), reason, call.origin, call)
                self._order.add(part, call.origin, tensors(call.operands), tensors(call.results + written_by(call)))


class _PassListing:
    """Lists the calls of one pass of `graph`, from the import of the equal graph `first`.

    A node is known by its name, which a saved tensor keeps in the backward. Between graphs, a tensor is known by its
    storage in the script.
    """

    def __init__(self, order: CallOrder, step: Step, first: Graph, graph: Graph) -> None:
        self._order = order
        self._graph = graph
        self._calls = dict(zip(first.calls, graph.calls, strict=True))
        self._storages = {
            theirs: step.storage_of(own)
            for model, call in self._calls.items()
            for theirs, own in zip(model.operands + model.results, call.operands + call.results, strict=True)
        }

    def add(self, imported: _Pass) -> None:
        for node in imported.traced.find_nodes(op="placeholder"):
            if (layout := node.meta.get("layout")) is not None:
                self._order.alias(self._key(node), (self._storages[layout], bytes_of(layout)))
        for step, part in imported.steps:
            if isinstance(step, Region):
                assert part is not None
                self._add_region(step, part)
            else:
                self._add_node(step.node, part)
        for layout, node in zip(imported.outputs, imported.traced.output_node().args[0], strict=False):
            for tensor in self._tensors([node]):
                self._order.alias(self._storages[layout], tensor)

    def _add_region(self, region: Region, part: Part) -> None:
        reads, outputs = self._tensors(region.inputs), self._tensors(region.outputs)
        for output in outputs:
            self._order.allocate(*output)
        for node, target in region.overwrites.items():
            self._order.alias(self._key(node), self._tensors([target])[0])
        writes = outputs + self._tensors(region.overwrites)
        self._order.add(part, origin_of_region(region, self._origin_of), reads, writes)

    def _add_node(self, node: Node, part: Part | None) -> None:
        if is_item(node):
            for key, size in self._tensors([node]):
                self._order.alias(key, ((*self._key(node.args[0]), node.args[1], *key[2:]), size))
            return
        reads, results = self._tensors(node.all_input_nodes), self._tensors([node])
        is_alias = reads and (may_alias_operand(node) or "_unsafe_view" in op_name(node))
        for key, size in results:
            if is_alias:
                self._order.alias(key, reads[0])
            else:
                self._order.allocate(key, size)
        if part is not None:
            self._order.add(part, self._origin_of(node), reads, results)
            if isinstance(value_of(node), list | tuple) and not writes_in_place(node):
                used = {(*self._key(node), user.args[1]) for user in node.users if is_item(user)}
                for key, _ in results:
                    if key[:3] not in used:
                        self._order.free_if_unread(key)

    def _key(self, node: Node) -> tuple[Any, ...]:
        return self._graph, node.name

    def _tensors(self, nodes: Iterable[Node]) -> list[_Tensor]:
        return [tensor for node in nodes for tensor in _tensors_in(self._key(node), value_of(node))]

    def _origin_of(self, node: Node) -> Origin:
        return self._calls[node.meta["call"]].origin if "call" in node.meta else Origin()


def _tensors_in(key: tuple[Any, ...], value: Any) -> list[_Tensor]:
    """Each of several results has its position added to the key."""
    if isinstance(value, list | tuple):
        return [tensor for slot, item in enumerate(value) for tensor in _tensors_in((*key, slot), item)]
    return [(key, bytes_of(Layout.of(value)))] if torch.is_tensor(value) else []


def _pass_name(graph: Graph, is_backward: bool) -> str:
    return "backward" if is_backward else "optimizer" if graph.scope is Scope.OPTIMIZER else "forward"


def _origin_of(node: Node) -> Origin:
    origin: Origin = node.meta["call"].origin if "call" in node.meta else Origin()
    return origin
