"""What the nodes of an ATen graph say about themselves: their op, their tensor and their place in the user's code."""

from __future__ import annotations

import operator
import re
from typing import Any, NamedTuple

import torch

import fuselens
from fuselens.pytorch.tensors import DTYPES

# A `torch.fx.Node`. PyTorch is absent where types are checked.
Node = Any

# The types whose arithmetic is the same in the engine and in PyTorch. Casts to float8 saturate only in the engine.
TYPE_NAMES = {DTYPES[name]: name for name in ("Bool", "Int32", "Int", "Half", "BFloat16", "Float", "Double")}
SYMBOLIC_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)

_FRAME = re.compile(r'File "(.*)", line (\d+)')
# Dynamo also traces the mode that maps CUDA to the CPU, which is none of the user's code.
LIBRARY_FOLDERS = (torch.__path__[0], fuselens.__path__[0])


def uses_tf32() -> bool:
    """Whether PyTorch's float32 products may use the tensor cores at this moment."""
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


class Origin(NamedTuple):
    """Where the user's code calls an op. A backward op has its forward op's origin. What is not known is empty."""

    file: str
    line: int
    module: str


def value_of(node: Node) -> Any:
    """The fake tensor, symbolic number or tuple that the node gave when it was traced."""
    return node.meta.get("val")


def op_name(node: Node) -> str:
    """Such as "aten.add.Tensor". It is empty for a node that calls nothing."""
    if node.op != "call_function":
        return ""
    return str(node.target) if is_aten_call(node) else str(getattr(node.target, "__name__", node.target))


def is_aten_call(node: Node) -> bool:
    """Whether the node calls an op with a schema. That includes prims and custom ops."""
    return isinstance(node.target, torch._ops.OpOverload)


def is_item(node: Node) -> bool:
    """Whether the node picks one result of an op that has several."""
    return node.target is operator.getitem


def writes_in_place(node: Node) -> bool:
    return is_aten_call(node) and bool(node.target._schema.is_mutable)


def is_host_scalar(value: Any) -> bool:
    """PyTorch lets a CPU tensor of rank 0 take part in elementwise ops on any device."""
    return isinstance(value, torch.Tensor) and value.ndim == 0 and value.device.type == "cpu"


def origin_of(node: Node) -> Origin:
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own_frames = [frame for frame in frames if not frame[0].startswith(LIBRARY_FOLDERS)]
    file, line = (own_frames or frames or [("", 0)])[-1]
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    path = next(reversed(modules.values()))[0] if modules else ""
    # Dynamo writes a path as the expression that reaches it, such as `L['self']._modules['layers']._modules['0']`.
    steps = re.findall(r"\w+", re.sub(r"^(getattr\()*[LG]\['\w+'\]|\._modules", "", path))
    return Origin(file, int(line), ".".join(steps))


def insert_node(replaced: Node, op: Any, *args: Any, **kwargs: Any) -> Node:
    """Adds a node at the graph's insertion point, with the origin of the one that it helps to replace."""
    node = replaced.graph.call_function(op, args, kwargs)
    node.meta = {key: value for key, value in replaced.meta.items() if key != "tensor_meta"}
    with value_of(replaced).fake_mode:
        node.meta["val"] = op(*torch.fx.node.map_arg(args, value_of), **kwargs)
    return node
