"""Finds the user's own calls that compute what a fusion does, and writes calls as the JSON of `peers/captured.py`."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.fx.node import map_aggregate, map_arg

from fuselens.capture.tape import Call, Graph, Layout, inputs_of
from fuselens.fx.nodes import Node, is_item, op_name, value_of
from fuselens.fx.translation import Region, Translation

aten = torch.ops.aten
# The Definition's values that come from each call. It gives an empty list for any other call.
ValuesByCall = dict[Call, list[int]]

# Random indices would lie outside their windows, where this op and its decomposition differ.
_NEED_REAL_INPUTS = (aten.max_pool2d_with_indices_backward.default,)


class _NotData(Exception):
    """A call cannot be described without the script."""


def calls_as_json(inputs: Sequence[Layout], calls: Sequence[Call], outputs: Iterable[Layout], **more: Any) -> str:
    """The text is empty if an op is custom or sparse. Any tensor that the calls read beyond `inputs` holds zeros."""
    numbers = {layout: number for number, layout in enumerate(inputs)}
    zeros = [layout for layout in inputs_of(calls) if layout not in numbers]
    numbers |= {layout: len(inputs) + number for number, layout in enumerate(zeros)}
    count = len(inputs) + len(zeros)

    def encode(leaf: Any) -> Any:
        if isinstance(leaf, Layout) and leaf in numbers and not leaf.is_sparse:
            return {"value": numbers[leaf]}
        if isinstance(leaf, torch.dtype | torch.memory_format | torch.layout):
            return {"torch": str(leaf).removeprefix("torch.")}
        if isinstance(leaf, torch.device):
            return {"device": True}
        if leaf is None or isinstance(leaf, int | float | str):
            return leaf
        raise _NotData

    def type_of_result(result: Any) -> Any:
        """Every result takes the next number, even one that is no tensor."""
        nonlocal count
        count += 1
        if not isinstance(result, Layout):
            return None
        if result.is_sparse:
            raise _NotData
        numbers[result] = count - 1
        return encode(result.dtype)

    encoded = []
    try:
        for call in calls:
            if call.op.namespace not in ("aten", "prims"):
                return ""
            args, kwargs = map_aggregate((call.args, call.kwargs), encode)
            results = call.result if isinstance(call.result, list | tuple) else [call.result]
            encoded.append([str(call.op), args, kwargs, map_aggregate(list(results), type_of_result)])
        made = [[encode(layout.dtype), layout.sizes] for layout in zeros]
        program = {"inputs": len(inputs), "zeros": made, "calls": encoded, "outputs": list(map(encode, outputs))}
    except _NotData:
        return ""
    return json.dumps(program | more, separators=(",", ":"))


def layout_of(node: Node) -> Any:
    """Names a node's result for a Call. A result that is a tuple gives a list."""
    return layout_of(node.args[0])[node.args[1]] if is_item(node) else _named(id(node), value_of(node))


def _named(number: int, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_named(hash((number, slot)), item) for slot, item in enumerate(value)]
    return Layout(number, value.dtype, tuple(value.shape), value.stride()) if torch.is_tensor(value) else None


def call_of(node: Node) -> Call:
    args, kwargs = map_arg((node.args, node.kwargs), layout_of)
    call = Call(node.target, args, kwargs, layout_of(node))
    # The script may have changed the setting since it made the call.
    call.allows_tf32 = node.meta.get("call", call).allows_tf32
    return call


def values_by_call(region: Region, translation: Translation) -> ValuesByCall:
    members = set(region.nodes)
    values: ValuesByCall = defaultdict(list)
    for value, node in enumerate(translation.nodes_of_values):
        if node in members and "call" in node.meta:
            values[node.meta["call"]].append(value)
    return values


def calls_of_graph(region: Region, graph: Graph, values: ValuesByCall) -> str:
    """For a region that is the whole graph, and only writes to its inputs."""
    inputs = [node.meta.get("layout") for node in region.inputs]
    return calls_as_json(inputs, graph.forward, [], computes=[values[call] for call in graph.forward])


def calls_of_region(region: Region, values: ValuesByCall) -> str:
    """The text is empty where the region starts or ends in the middle of one of the user's calls."""
    given = {captured: node for node in region.inputs for captured in _captured_by(node)}
    results = [*region.outputs, *(write.args[1] for write in region.overwrites)]
    wanted = [next(iter(_captured_by(node)), None) for node in results]
    reached = None if None in wanted else _reach(wanted, given)
    if reached is None or {given[node] for node in reached if node in given} != set(region.inputs):
        return ""

    calls = []

    def shaped_like(source: Node, model: Node) -> Any:
        have, want = layout_of(source), layout_of(model)
        calls.append(Call(aten.reshape.default, (have, want.sizes), {}, want))
        return want

    for node in sorted(reached):
        if node in given:
            shaped_like(given[node], node)
        elif node.op == "call_function" and not is_item(node):
            calls.append(call_of(node))
            values[calls[-1]] = values[node.meta["call"]]
    layouts = list(map(shaped_like, wanted, results))
    for target, value in zip(region.overwrites.values(), layouts[len(region.outputs) :], strict=True):
        calls.append(Call(aten.copy_.default, (layout_of(target), value)))
    return calls_as_json(
        list(map(layout_of, region.inputs)),
        calls,
        layouts[: len(region.outputs)],
        computes=[values[call] for call in calls],
    )


def _captured_by(node: Node) -> list[Node]:
    """A rewrite gives its helper nodes the `meta` of the one that they replace, so the sizes are compared too."""
    value = value_of(node)
    return [
        captured
        for captured in node.meta.get("captured", ())
        if (value_of(captured).dtype, value_of(captured).numel()) == (value.dtype, value.numel())
    ]


def _reach(wanted: list[Node], given: dict[Node, Node]) -> set[Node] | None:
    """The nodes on the way from the given to the wanted ones. It is None if that way computes a given one again."""
    reached: set[Node] = set()
    pending = list(wanted)
    while pending:
        node = pending.pop()
        if node not in reached:
            reached.add(node)
            if node not in given:
                if node.target in _NEED_REAL_INPUTS or _repeats_one_of(given, node):
                    return None
                # An input that the fusion does without may give only a shape, as a bias does for a norm's backward.
                lacks_input = any(x.op == "placeholder" and x not in given for x in node.all_input_nodes)
                if lacks_input and not re.search(r"_backward|_like|\.new_", op_name(node)):
                    return None
                pending += node.all_input_nodes
    return reached


def _repeats_one_of(given: dict[Node, Node], node: Node) -> bool:
    call = node.target, node.args, node.kwargs
    twins = (twin for operand in node.all_input_nodes for twin in operand.users if twin in given)
    return any(is_item(user) and user in given for user in node.users) or any(
        (twin.target, twin.args, twin.kwargs) == call for twin in twins
    )
