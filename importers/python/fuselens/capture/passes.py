"""Decomposes a joint graph and separates its forward from its backward, as the torch.compile backend does.

Tracing a decomposition is slow and layers repeat, so each is traced once for each set of layouts, and then copied.
A node's `meta` keeps its "call", and under "captured" the nodes of the joint graph whose values it holds.
"""

from __future__ import annotations

from typing import Any

import torch
from torch._functorch.partitioners import default_partition, min_cut_rematerialization_partition
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg

from fuselens.capture.cuda_rules import run_as_on_cuda
from fuselens.capture.functional import Joint, add_call
from fuselens.capture.tape import Call, leaves_of
from fuselens.fx.aliasing import viewed_by
from fuselens.fx.decompositions import decompositions
from fuselens.fx.nodes import Node, is_item, value_of
from fuselens.fx.rewrites import rewrite

aten = torch.ops.aten
DEVICE_TYPE = "cpu"

# The engine computes a matrix product inside a kernel up to these sizes; see engine/passes/implementations.cpp.
_MAX_PRODUCT_WIDTH = 64
_MAX_MULTIPLICATIONS = 1 << 23


class Decomposer:
    def __init__(self) -> None:
        self._table = decompositions(DEVICE_TYPE)
        # For each op and its layouts: the graph of its decomposition, or for an op that has none, its result.
        self._traced: dict[str, Any] = {}

    def passes_of(self, joint: Joint, has_backward: bool, recomputes: bool) -> list[Any]:
        """Gives the FX graph of the forward, and then that of the backward if there is one."""
        joint.graph.eliminate_dead_code()
        graph = self._decompose(joint.graph)
        for node in graph.nodes if recomputes else ():
            # Equal nodes are merged unless they differ in this, and a checkpoint repeats its nodes on purpose.
            node.meta["recompute"] = node.meta.get("partitioner_tag")
        rewrite(graph)
        graphs = [graph]
        if has_backward and not any(node.meta.get("partitioner_tag") == "is_forward" for node in graph.nodes):
            # A hook or a custom Function may compute only in its backward.
            graphs = [torch.fx.Graph(), graph]
            graphs[0].output([])
        elif has_backward:
            separate = default_partition if recomputes else min_cut_rematerialization_partition
            module = torch.fx._lazy_graph_module._LazyGraphModule(torch.nn.Module(), graph)
            with torch._functorch.config.patch(cse=False):
                parts = separate(module, [], num_fwd_outputs=len(joint.outputs) + len(joint.written))
            graphs = [part.graph for part in parts]
            # FX would keep an unused random op, such as attention with dropout, in both passes.
            for part in graphs:
                part.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
        _write_to_inputs(graphs[0], joint)
        return graphs

    def _decompose(self, joint: Any) -> Any:
        graph = torch.fx.Graph()
        copies: dict[Node, Any] = {}
        for node in joint.nodes:
            if node.op in ("placeholder", "output"):
                copy = graph.node_copy(node, copies.__getitem__)
            elif is_item(node):
                copy = copies[node.args[0]][node.args[1]]
            else:
                copy = self._inline(graph, node, *map_arg((node.args, node.kwargs), copies.__getitem__))
            copies[node] = copy
            if isinstance(copy, torch.fx.Node) and torch.is_tensor(value_of(node)):
                # A fusion stores no view, so a reshaped result is also known by the tensor behind it.
                base = viewed_by(copy)
                is_reshape = value_of(copy).is_contiguous() and _is_contiguous_tensor(value_of(base))
                for holder in {copy, base} if is_reshape and base.meta.get("call") is node.meta.get("call") else [copy]:
                    holder.meta["captured"] = (*holder.meta.get("captured", ()), node)
        return graph

    def _inline(self, graph: Any, node: Node, args: Any, kwargs: Any) -> Any:
        op, meta = node.target, _meta_of(node.meta["call"])
        operands = leaves_of((args, kwargs), torch.fx.Node)
        if op is aten.view.default and not _can_view(value_of(args[0]), args[1]):
            # A decomposition has laid its result out otherwise than PyTorch's own kernel does.
            options = {"memory_format": torch.contiguous_format}
            dense = value_of(args[0]).clone(**options)
            args = add_call(graph, aten.clone.default, args[:1], options, dense, meta), args[1]
        if op in (aten.mm.default, aten.addmm.default) and not kwargs and _is_row_product(*map(value_of, args[-2:])):
            *bias, left, right = args
            weight = add_call(graph, aten.permute.default, (right, [1, 0]), {}, value_of(right).t(), meta)
            return add_call(graph, aten.linear.default, (left, weight, *(bias or [None])), {}, value_of(node), meta)
        key = repr((op, map_arg((args, kwargs), _layout_text)))
        if key not in self._traced:
            self._traced[key] = self._trace(op, args, kwargs)
        traced = self._traced[key]
        if not isinstance(traced, torch.fx.Graph):
            return add_call(graph, op, args, kwargs, traced, meta)
        copies = dict(zip(traced.find_nodes(op="placeholder"), operands, strict=True))
        for part in traced.nodes:
            if part.op == "call_function":
                copies[part] = graph.call_function(part.target, *map_arg((part.args, part.kwargs), copies.__getitem__))
                copies[part].meta.update(meta, val=value_of(part))
            elif part.op == "get_attr":
                with graph.inserting_before(next(iter(graph.nodes))):
                    copies[part] = graph.placeholder(f"constant_{len(graph.nodes)}")
                copies[part].meta["val"] = value_of(part)
        return map_arg(traced.output_node().args[0], copies.__getitem__)

    def _trace(self, op: Any, args: Any, kwargs: Any) -> Any:
        def call(*tensors: Any) -> Any:
            remaining = iter(tensors)
            given = map_arg((args, kwargs), lambda _: next(remaining))
            return op(*given[0], **given[1]) if op in self._table else run_as_on_cuda(op, *given)

        # An operand that is given twice must still be two inputs.
        tensors = [value_of(operand).detach() for operand in leaves_of((args, kwargs), torch.fx.Node)]
        return make_fx(call, self._table)(*tensors).graph if op in self._table else call(*tensors)


def _meta_of(call: Call) -> dict[str, Any]:
    """The front end takes a statement's line from the stack trace."""
    return {
        "call": call,
        "stack_trace": f'File "script", line {call.origin.script_line}',
        "partitioner_tag": "is_backward" if call.is_backward else "is_forward",
    }


def _layout_text(node: Node) -> str:
    tensor = value_of(node)
    return f"{tensor.dtype} {tensor.shape} {tensor.stride()} {tensor.storage_offset()}"


def _is_contiguous_tensor(value: Any) -> bool:
    return bool(torch.is_tensor(value) and value.is_contiguous())


def _is_row_product(left: Any, right: Any) -> bool:
    is_small = max(right.shape) <= _MAX_PRODUCT_WIDTH and 0 < left.shape[0] * right.numel() <= _MAX_MULTIPLICATIONS
    return is_small and left.dtype in (torch.float16, torch.bfloat16, torch.float32)


def _can_view(tensor: Any, sizes: list[int]) -> bool:
    return bool(tensor.is_contiguous() or tensor.reshape(sizes).untyped_storage() is tensor.untyped_storage())


def _write_to_inputs(forward: Any, joint: Joint) -> None:
    output = forward.output_node()
    results = list(output.args[0])
    inputs = {node.meta.get("layout"): node for node in forward.find_nodes(op="placeholder")}
    with forward.inserting_before(output):
        for layout in joint.written:
            target, value = inputs[layout], results.pop(len(joint.outputs))
            meta = _meta_of(value.meta["call"]) if "call" in value.meta else {}
            add_call(forward, aten.copy_.default, (target, value), {}, value_of(target), meta)
    output.args = (results,)
