"""Runs a user's own PyTorch calls, which the reader captured as data. `capture/own_calls.py` writes them:

    {"inputs": count, "zeros": [[dtype, sizes]], "calls": [[op, args, kwargs, result dtypes]], "outputs": [value]}

A tensor is {"value": n}, counting the inputs, the zeros and then each call's results. A fusion's calls also have
"computes", which lists for each call the Definition's values that come from it. "tf32" says that the script
let its float32 products use the tensor cores, and "tf32_convolutions" is false if it kept its convolutions from them.

The text comes from a confined script and runs here unconfined. So it may name only what `allowed_ops` allows, and give
those only tensors of the peer's device, numbers, types and known words.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from typing import Any

import torch

from fuselens.errors import FuselensError
from fuselens.peers.allowed_ops import is_safe_on_the_cpu, op_named, require_one_value_per_channel

# A string could name a file, so only these options are taken.
_WORDS = ("none", "tanh", "floor", "trunc", "sum", "mean", "prod", "amax", "amin", "add", "multiply", "ij", "xy")
# Attention keeps the state of its random numbers on the host, and passes it to these parameters of its backward.
_HOST_PARAMETERS = ("philox_seed", "philox_offset")


def is_captured(description: str) -> bool:
    return description.startswith('{"inputs":')


def tf32_settings(description: str) -> tuple[bool, bool]:
    """Whether products may use TF32, and whether convolutions may."""
    program = json.loads(description) if is_captured(description) else {}
    return bool(program.get("tf32")), bool(program.get("tf32_convolutions", True))


def captured_function(program: dict[str, Any], device: str) -> Callable[..., list[Any]]:
    """The function takes the Case's tensors, and frees each result after its last use. It names its Nth call `vN`."""
    return _Decoder(device).function_of(program)


class _Decoder:
    def __init__(self, device: str) -> None:
        self._device = device
        self._graph = torch.fx.Graph()
        self._values: list[Any] = []
        # Some GPU ops give tensors on the host, with which the next op would run on the CPU.
        self._may_be_on_host: set[Any] = set()

    def function_of(self, program: dict[str, Any]) -> Callable[..., list[Any]]:
        graph, holder = self._graph, torch.nn.Module()
        self._values = [graph.placeholder(f"input{slot}") for slot in range(program["inputs"])]
        for slot, (dtype, sizes) in enumerate(program["zeros"]):
            holder.register_buffer(f"zeros{slot}", torch.zeros(sizes, dtype=self._decode(dtype), device=self._device))
            self._values.append(graph.get_attr(f"zeros{slot}"))
        for number, call in enumerate(program["calls"]):
            self._add_call(f"v{number}", *call)
        graph.output(self._decode(program["outputs"], may_be_on_host=True))
        function: Callable[..., list[Any]] = torch.fx.GraphModule(holder, graph)
        return function

    def _decode(self, item: Any, may_be_on_host: bool = False) -> Any:
        if isinstance(item, list):
            return [self._decode(entry, may_be_on_host) for entry in item]
        if isinstance(item, str) and item not in _WORDS:
            raise FuselensError("a captured call has an argument that is not a known option")
        if not isinstance(item, dict):
            return item
        if "value" in item:
            value = self._values[item["value"]]
            needs_move = value in self._may_be_on_host and not may_be_on_host
            return self._graph.call_method("to", (value, torch.device(self._device))) if needs_move else value
        if "device" in item:
            return torch.device(self._device)
        constant = vars(torch).get(item["torch"])
        if not isinstance(constant, torch.dtype | torch.memory_format) and constant is not torch.strided:
            raise FuselensError("a captured call has an argument that is not a type or a dense layout")
        return constant

    def _add_call(self, variable: str, name: str, args: list[Any], kwargs: dict[str, Any], types: list[Any]) -> None:
        graph, op = self._graph, op_named(name, self._device)
        parameters = [parameter.name for parameter in op._schema.arguments]
        if not set(kwargs) <= set(parameters) or len(args) > len(parameters):
            raise FuselensError(f"a captured call gives {name} an argument that it does not take")

        def decoded(parameter: str, item: Any) -> Any:
            return self._decode({"device": True} if parameter == "device" else item, parameter in _HOST_PARAMETERS)

        arguments = tuple(map(decoded, parameters, args))
        options = {parameter: decoded(parameter, item) for parameter, item in kwargs.items()}
        if "device" in parameters[len(args) :]:
            options["device"] = torch.device(self._device)
        is_cpu_norm = self._device == "cpu" and ("_norm" in name and "_foreach" not in name)
        if is_cpu_norm and "batch_norm" in name:
            graph.call_function(require_one_value_per_channel, (*arguments, *options.values()))
        # The CPU's norms have narrow statistics where CUDA's are float32, so here they compute in float32.
        widens = is_cpu_norm and not op._schema.is_mutable
        if widens:
            arguments = torch.fx.node.map_arg(arguments, lambda node: graph.call_function(_widened, (node,)))
        function = _rms_norm_backward if is_cpu_norm and "_fused_rms_norm_backward" in name else op
        node = graph.create_node("call_function", function, arguments, options, name=variable)
        # FX passes a node's name on to Inductor only if its `meta` is not empty.
        node.meta["op"] = name

        returns = op._schema.returns
        is_sequence = len(returns) > 1 or any(isinstance(each.type, torch.ListType) for each in returns)
        first = len(self._values)
        for slot, dtype in enumerate(types):
            self._add_result(
                graph.call_function(operator.getitem, (node, slot)) if is_sequence else node, dtype, widens
            )
        if not is_safe_on_the_cpu(op):
            self._may_be_on_host.update(self._values[first:])

    def _add_result(self, result: Any, dtype: Any, narrows: bool) -> None:
        """One result may be a list of tensors, as the gradients of an RNN's weights are."""
        if isinstance(dtype, list):
            for slot, inner in enumerate(dtype):
                self._add_result(self._graph.call_function(operator.getitem, (result, slot)), inner, narrows)
        elif narrows and dtype:
            self._values.append(self._graph.call_method("to", (result, self._decode(dtype))))
        else:
            self._values.append(result)


def _widened(x: Any) -> Any:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _rms_norm_backward(*args: Any) -> Any:
    """PyTorch has a kernel for this only on CUDA."""
    return torch._decomp.decomposition_table[torch.ops.aten._fused_rms_norm_backward.default](*args)
