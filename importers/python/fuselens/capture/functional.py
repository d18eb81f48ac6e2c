"""Writes a graph's calls as an FX graph with no writes in place, by replaying them under functionalization."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import TorchDispatchMode

from fuselens.capture.cuda_rules import run_as_on_cuda
from fuselens.capture.tape import Call, Graph, Layout, inputs_of, leaves_of
from fuselens.fx.nodes import Node

aten = torch.ops.aten


@dataclass
class Joint:
    """A forward and its backward. The graph returns the forward's outputs, its writes, and then the backward's outputs.

    An input's `meta` has its "layout", and any other node's has the "call" that it comes from.
    """

    graph: Any
    outputs: list[Layout]
    # The inputs that the forward writes to.
    written: list[Layout]
    gradients: list[Layout]


def add_call(graph: Any, op: Any, args: Any, kwargs: Any, result: Any, meta: dict[str, Any]) -> Any:
    """Returns the new node, or for an op with several results, a node for each."""
    node = graph.call_function(op, tuple(args), dict(kwargs))
    node.meta.update(meta, val=result)
    if not isinstance(result, list | tuple):
        return node
    return [add_call(graph, operator.getitem, (node, slot), {}, item, meta) for slot, item in enumerate(result)]


class _Writer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.graph = torch.fx.Graph()
        self.call: Call | None = None
        # By the id of a tensor, which its node keeps alive.
        self.nodes: dict[int, Node] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = run_as_on_cuda(op, args, kwargs or {})
        if op.namespace != "prim":
            operands = map_aggregate((args, kwargs or {}), lambda x: self.nodes[id(x)] if torch.is_tensor(x) else x)
            added = add_call(self.graph, op, operands[0], operands[1], result, {"call": self.call})
            for node in leaves_of(added, torch.fx.Node):
                self.nodes.setdefault(id(node.meta["val"]), node)
        return result

    def add_input(self, name: str, layout: Layout) -> Any:
        tensor = torch.empty_strided(layout.sizes, layout.strides, dtype=layout.dtype)
        node = self.nodes[id(tensor)] = self.graph.placeholder(f"{name}_{len(self.nodes)}")
        node.meta.update(val=tensor, layout=layout)
        return torch._to_functional_tensor(tensor)

    def node_of(self, wrapper: Any) -> Node:
        torch._sync(wrapper)
        return self.nodes[id(torch._from_functional_tensor(wrapper))]


def functionalize(graph: Graph) -> Joint:
    writer = _Writer()
    primals = inputs_of(graph.forward)
    # PyTorch's partitioner tells the inputs of the backward by their names.
    values = {
        layout: writer.add_input("primals" if position < len(primals) else "tangents", layout)
        for position, layout in enumerate(inputs_of(graph.calls))
    }

    def replay(calls: list[Call], is_backward: bool) -> dict[Layout, Node]:
        for writer.call in calls:
            op, args = _with_honest_schema(writer.call)
            args, kwargs = map_aggregate((args, writer.call.kwargs), lambda x: values[x] if type(x) is Layout else x)
            results = leaves_of(op(*args, **kwargs), torch.Tensor)
            values.update(zip(writer.call.results, results, strict=False))
        inputs = {layout.storage for layout in primals}
        outputs = (x for x, of_backward in graph.outputs.items() if of_backward == is_backward)
        return {layout: writer.node_of(values[layout]) for layout in outputs if layout.storage not in inputs}

    wrappers = [values[layout] for layout in primals]
    torch._enable_functionalization(reapply_views=True)
    try:
        with writer:
            outputs = replay(graph.forward, False)
            latest = dict(zip(primals, map(writer.node_of, wrappers), strict=True))
            gradients = replay(graph.backward, True)
    finally:
        torch._disable_functionalization()
    writes = {layout: node for layout, node in latest.items() if node.op != "placeholder"}
    writer.graph.output([*outputs.values(), *writes.values(), *gradients.values()])
    return Joint(writer.graph, list(outputs), list(writes), list(gradients))


def _with_honest_schema(call: Call) -> tuple[Any, Any]:
    """`native_batch_norm` writes to its running statistics without saying so, and its backward takes them in vain."""
    if call.op is aten.native_batch_norm.default:
        x, weight, bias, mean, variance, is_training, *numbers = call.args
        if mean is None:
            return aten._native_batch_norm_legit.no_stats, (x, weight, bias, is_training, *numbers)
        if is_training:
            return aten._native_batch_norm_legit.default, call.args
        return aten._native_batch_norm_legit_no_training.default, (x, weight, bias, mean, variance, *numbers)
    if call.op is aten.native_batch_norm_backward.default and call.args[7]:
        return call.op, (*call.args[:3], None, None, *call.args[5:])
    return call.op, call.args
