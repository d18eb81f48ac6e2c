"""Decides which ops a captured call may name. The names come from a confined script, and the ops run unconfined.

An op must be one of PyTorch's own that takes tensors and gives tensors, so it runs no other code and opens no file.
"""

from __future__ import annotations

import re
from typing import Any

import torch

from fuselens.errors import FuselensError

# Only these ops may make a tensor from nothing.
_FACTORIES = re.compile(
    r"zeros|ones|full|empty(_strided|_permuted)?|_efficientzerotensor|scalar_tensor|arange|iota|linspace|logspace|eye"
    r"|rand(n|int|perm)?|normal|tri[lu]_indices|\w+_window|fft_r?fftfreq"
)
# These would give a tensor other memory, or a layout that nothing checks, or they reach beyond their operands.
_NEVER = re.compile(
    r"set_?\w*|_?resize\w*|_reshape_alias\w*|_?pin_memory|_backward|_make_dual\w*|_test\w+"
    r"|\w*(nested|jagged|sparse|mkldnn|quantized|from_file)\w*"
)
# Not every op checks its arguments, and on the CPU a stray write would land in this process. So there, only elementwise
# ops, reductions, views and these ops are run.
_ON_THE_CPU = re.compile(
    r"_?(native_|fused_)?(batch|layer|group|rms)_norm\w*|_(log_|safe_)?softmax\w*|log_sigmoid_(for|back)ward"
    r"|(nll_loss(2d)?|(mse|huber|smooth_l1)_loss)(_forward|_backward)?|binary_cross_entropy\w*"
    r"|(elu|gelu|glu|hard\w+|leaky_relu|mish|sigmoid|silu|softplus|tanh|threshold|select|slice)(_backward|_scatter)?"
    r"|(new_)?(zeros|ones|full|empty)(_like)?|_foreach_\w+|native_dropout\w*|_to_copy|_unsafe_view|copy_?|cat|stack"
    r"|constant_pad_nd|embedding|gather|index|index_select|arange|iota|scalar_tensor|fill_?|zero_?|tri[lu]|roll|flip"
    r"|repeat|(add)?mm|max_pool2d_with_indices|(avg_pool|upsample_nearest)2d(_backward)?|convert_element_type"
    r"|masked_fill_?|bernoulli_?"
)


def op_named(name: str, device: str) -> Any:
    match = re.fullmatch(r"(aten|prims)\.(\w+)\.(\w+)", name, re.ASCII)
    op = getattr(getattr(getattr(torch.ops, match[1]), match[2], None), match[3], None) if match else None
    if (
        not isinstance(op, torch._ops.OpOverload)
        or not _is_pure(op)
        or (device == "cpu" and not is_safe_on_the_cpu(op))
    ):
        raise FuselensError(f"Fuselens does not run {name} from a captured graph on {device}")
    return op


def is_safe_on_the_cpu(op: Any) -> bool:
    is_simple = op.is_view or any(tag.name in ("pointwise", "reduction") for tag in op.tags)
    return bool(is_simple or _ON_THE_CPU.fullmatch(op.overloadpacket.__name__))


def require_one_value_per_channel(x: Any, *operands: Any) -> None:
    """The CPU's batch norm writes its statistics and gradients without checking their sizes."""
    tensors = [operand for operand in operands if isinstance(operand, torch.Tensor) and operand.numel()]
    if x.ndim < 2 or any(tensor.shape not in (x.shape, x.shape[1:2]) for tensor in tensors):
        raise FuselensError("a captured batch norm has operands whose sizes do not agree")


def _is_pure(op: Any) -> bool:
    name, schema = op.overloadpacket.__name__, op._schema
    # Ops such as `aten.save` belong to TorchScript, and have no kernel.
    if _NEVER.fullmatch(name) or not torch._C._dispatch_has_kernel(op.name()):
        return False
    takes_tensors = any("Tensor" in str(parameter.type) and not parameter.is_out for parameter in schema.arguments)
    gives_tensors = schema.is_mutable or any("Tensor" in str(result.type) for result in schema.returns)
    return gives_tensors and (takes_tensors or bool(_FACTORIES.fullmatch(name)))
