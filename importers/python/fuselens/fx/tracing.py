"""Turns a graph of Dynamo's into ATen graphs for forward and backward, with AOTAutograd and PyTorch's partitioner."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from fuselens.fx.decompositions import decompositions
from fuselens.fx.nodes import Node, value_of
from fuselens.fx.rewrites import rewrite

_UPSAMPLING = "nearest1d nearest2d nearest3d linear1d bilinear2d trilinear3d bicubic2d"


@dataclass
class Pass:
    """One functional ATen graph. Writes to its inputs are `copy_` nodes at its end."""

    # It is "forward" or "backward". Inference has only the first.
    kind: str
    module: Any
    # The inputs that nothing reads once the graph has run.
    donated: list[Node]


# It takes the graph's arguments in a list, which it may empty so that saved tensors are freed early.
PassFunction = Callable[[list[Any]], Sequence[Any]]


def trace(module: Any, inputs: Sequence[Any], device_type: str, compile_pass: Callable[[Pass], PassFunction]) -> Any:
    """Returns what a Dynamo backend must. `compile_pass` is called for the backward only when that first runs."""

    def compile_as(kind: str, traced: Any, _: Any) -> PassFunction:
        function = partial(compile_pass(Pass(kind, traced, _donated(traced) if kind == "backward" else [])))
        vars(function)["_boxed_call"] = True
        return function

    def compile_inference(traced: Any, examples: Any) -> PassFunction:
        rewrite(traced.graph)
        return compile_as("forward", traced, examples)

    _skip_idle_dropouts(module)
    _give_attention_dense_masks(module)
    backend = aot_autograd(
        fw_compiler=partial(compile_as, "forward"),
        bw_compiler=partial(compile_as, "backward"),
        inference_compiler=compile_inference,
        decompositions=decompositions(device_type),
        partition_fn=_separate_forward_and_backward,
        keep_inference_input_mutations=True,
    )
    trains = torch.is_grad_enabled() and any(torch.is_tensor(x) and x.requires_grad for x in inputs)
    with _whole_upsampling() if trains else contextlib.nullcontext():
        return backend(module, inputs)


@contextlib.contextmanager
def _whole_upsampling() -> Iterator[None]:
    """PyTorch would trace upsampling as indexing, whose gradient is a scatter. Eager has a kernel made for it."""
    keys = torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd
    packets = (getattr(torch.ops.aten, f"upsample_{name}") for name in _UPSAMPLING.split())
    ops = [op for packet in packets for op in (packet.default, packet.vec)]
    removed = [{key: op.py_kernels.pop(key) for key in keys if key in op.py_kernels} for op in ops]
    try:
        for op in ops:
            op._dispatch_cache.clear()
        yield
    finally:
        for op, kernels in zip(ops, removed, strict=True):
            op.py_kernels.update(kernels)
            op._dispatch_cache.clear()


def _skip_idle_dropouts(module: Any) -> None:
    """Eager's dropout returns its operand when it drops nothing, and PyTorch would trace that as a copy.

    Subgraphs are left alone, since a branch of `torch.cond` may not return its operand.
    """
    for target, switch in ((torch.nn.functional.dropout, "training"), (torch.dropout, "train")):
        for node in module.graph.find_nodes(op="call_function", target=target):
            given = dict(zip(("input", "p", switch), node.args, strict=False), **node.kwargs)
            if given.get(switch) is not False and given.get("p") != 0:
                continue
            old, new = (each.meta.get("example_value") for each in (given["input"], node))
            # Dynamo may have chosen a branch by the strides of the copy.
            is_dense = old is not None and new is not None and old.layout == torch.strided and not old.is_nested
            if is_dense and statically_known_true(sym_eq(old.stride(), new.stride())):
                node.replace_all_uses_with(given["input"])
                module.graph.erase_node(node)
                module.recompile()


def _give_attention_dense_masks(module: Any) -> None:
    """PyTorch's fused attention needs a mask with dense rows. With any other it stores all the scores, in float32."""
    for part in module.modules():
        if not isinstance(part, torch.fx.GraphModule):
            continue
        for node in part.graph.find_nodes(op="call_function", target=torch._C._nn.scaled_dot_product_attention):
            mask = node.args[3] if len(node.args) > 3 else node.kwargs.get("attn_mask")
            example = mask.meta.get("example_value") if isinstance(mask, torch.fx.Node) else None
            if example is not None and example.ndim > 0 and not statically_known_true(example.stride(-1) == 1):
                with part.graph.inserting_before(node):
                    node.replace_input_with(mask, part.graph.call_method("contiguous", (mask,)))
                part.recompile()


def _separate_forward_and_backward(joint: Any, inputs: Any, **options: Any) -> Any:
    rewrite(joint.graph)
    # A checkpointed random op would otherwise get a generator of its own, which `torch.manual_seed` does not reach.
    # Equal nodes have been merged already, and PyTorch's pass for that takes over a second to import Inductor.
    with torch._functorch.config.patch(graphsafe_rng_functionalization=False, cse=False):
        return min_cut_rematerialization_partition(joint, inputs, **options)


def _donated(backward: Any) -> list[Node]:
    """AOTAutograd lists the saved tensors that the user cannot reach. It lists none under `retain_graph`."""
    context = torch._guards.TracingContext.try_get()
    slots = context.fw_metadata.bw_donated_idxs if context and context.fw_metadata else None
    inputs = backward.graph.find_nodes(op="placeholder")
    storages = {
        node: value_of(node).untyped_storage()._cdata
        for node in inputs
        if isinstance(value_of(node), torch.Tensor) and value_of(node).layout == torch.strided
    }
    sharers = Counter(storages.values())
    return [inputs[slot] for slot in slots or () if sharers[storages.get(inputs[slot])] == 1]
