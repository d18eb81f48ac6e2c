"""Runs a user's own PyTorch calls, which the reader captured as data. `capture/own_calls.py` writes them:

    {"inputs": count, "zeros": [[dtype, sizes]], "calls": [[op, args, kwargs, result dtypes]], "outputs": [value]}

A tensor is {"value": n}, counting the inputs, the zeros and then each call's results. The text comes from a confined
script and runs here unconfined, so it may name only tensor ops, and no file.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

import torch

from fuselens.errors import FuselensError

# A string could name a file, so only these options are taken.
_WORDS = ("none", "tanh", "floor", "trunc", "sum", "mean", "prod", "amax", "amin", "add", "multiply", "ij", "xy")
# These would give a tensor other memory.
_NEVER = re.compile(r"set_?\w*|_?resize\w*|_reshape_alias\w*")
# Not every op checks its arguments, and on the CPU a stray write would land in this process. So there, only elementwise
# ops, reductions, views and these ops are run.
_ON_THE_CPU = re.compile(
    r"_?(native_|fused_)?(batch|layer|group|rms)_norm\w*|_(log_|safe_)?softmax\w*|\w+_loss(_forward|_backward)?"
    r"|(elu|gelu|glu|hard\w+|leaky_relu|mish|sigmoid|silu|softplus|tanh|threshold|select|slice)(_backward|_scatter)?"
    r"|(new_)?(zeros|ones|full|empty)(_like)?|_foreach_\w+|native_dropout\w*|_to_copy|_unsafe_view|copy_?|cat|stack"
    r"|constant_pad_nd|embedding|gather|index|index_select|arange|iota|scalar_tensor|fill_?|zero_?|tri[lu]|roll|flip"
    r"|repeat|(add)?mm|max_pool2d_with_indices|convert_element_type|masked_fill_?|binary_cross_entropy\w*"
)


def is_captured(description: str) -> bool:
    return description.startswith('{"inputs":')


def captured_function(program: dict[str, Any], device: str) -> Callable[..., list[Any]]:
    """The function takes the Case's tensors, and frees each result after its last use."""
    graph, holder = torch.fx.Graph(), torch.nn.Module()
    values = [graph.placeholder(f"input{slot}") for slot in range(program["inputs"])]

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(decode, item))
        if isinstance(item, str) and item not in _WORDS:
            raise FuselensError("a captured call has an argument that is not a known option")
        if not isinstance(item, dict):
            return item
        if "value" in item:
            return values[item["value"]]
        if "device" in item:
            return torch.device(device)
        constant = vars(torch).get(item["torch"])
        if not isinstance(constant, torch.dtype | torch.memory_format | torch.layout):
            raise FuselensError("a captured call has an argument that is not a type or a layout")
        return constant

    for slot, (dtype, sizes) in enumerate(program["zeros"]):
        holder.register_buffer(f"zeros{slot}", torch.zeros(sizes, dtype=decode(dtype), device=device))
        values.append(graph.get_attr(f"zeros{slot}"))
    for name, args, kwargs, types in program["calls"]:
        op = _op_named(name, device)
        parameters = [parameter.name for parameter in op._schema.arguments]
        if not set(kwargs) <= set(parameters):
            raise FuselensError(f"a captured call gives {name} an argument that it does not take")
        options = {key: decode(item) for key, item in kwargs.items()}
        if "device" in parameters[len(args) :]:
            options["device"] = torch.device(device)
        arguments = decode(args)
        # The CPU's norms have narrow statistics where CUDA's are float32, so here they compute in float32.
        widens = device == "cpu" and "_norm" in name and not op._schema.is_mutable
        if widens:
            arguments = torch.fx.node.map_arg(arguments, lambda node: graph.call_function(_widened, (node,)))
        if device == "cpu" and name == "aten._fused_rms_norm_backward.default":
            node = graph.call_function(_rms_norm_backward, tuple(arguments))
        else:
            node = graph.call_function(op, tuple(arguments), options)
        returns = op._schema.returns
        is_sequence = len(returns) > 1 or any(isinstance(each.type, torch.ListType) for each in returns)
        for slot, dtype in enumerate(types):
            result = graph.call_function(operator.getitem, (node, slot)) if is_sequence else node
            values.append(graph.call_method("to", (result, decode(dtype))) if widens and dtype else result)
    graph.output(decode(program["outputs"]))
    function: Callable[..., list[Any]] = torch.fx.GraphModule(holder, graph)
    return function


def _op_named(name: str, device: str) -> Any:
    match = re.fullmatch(r"(aten|prims)\.(\w+)\.(\w+)", name, re.ASCII)
    op = getattr(getattr(getattr(torch.ops, match[1]), match[2], None), match[3], None) if match else None
    # Ops such as `aten.save` belong to TorchScript, and have no kernel.
    if match and isinstance(op, torch._ops.OpOverload) and torch._C._dispatch_has_kernel(op.name()):
        is_simple = op.is_view or any(tag.name in ("pointwise", "reduction") for tag in op.tags)
        if not _NEVER.fullmatch(match[2]) and (device != "cpu" or is_simple or _ON_THE_CPU.fullmatch(match[2])):
            return op
    raise FuselensError(f"Fuselens does not run {name} from a captured graph on {device}")


def _widened(x: Any) -> Any:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _rms_norm_backward(*args: Any) -> Any:
    """PyTorch has a kernel for this only on CUDA."""
    return torch._decomp.decomposition_table[torch.ops.aten._fused_rms_norm_backward.default](*args)
