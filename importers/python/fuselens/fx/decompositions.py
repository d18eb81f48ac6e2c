"""The ops that are traced as simpler ones, so that they fuse. Any other op keeps PyTorch's own kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from fuselens.fx import pooling
from fuselens.fx.nodes import is_host_scalar
from fuselens.fx.support import reason_to_leave_tensor

aten = torch.ops.aten
Decomposition = Callable[..., Any]

# PyTorch decomposes these into elementwise ops, reductions and views. A release may lack some of the names.
_FROM_PYTORCH = """
    _batch_norm_no_update _batch_norm_with_update_functional _fused_rms_norm _fused_rms_norm_backward _log_softmax
    _log_softmax_backward_data _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _prelu_kernel _prelu_kernel_backward _safe_softmax _softmax
    _softmax_backward_data _unsafe_index _unsafe_view addcdiv addcmul all arange batch_norm_backward
    binary_cross_entropy_with_logits celu count_nonzero cudnn_batch_norm cudnn_batch_norm_backward deg2rad detach elu
    elu_backward gelu gelu_backward glu glu_backward hardshrink hardsigmoid hardsigmoid_backward hardswish
    hardswish_backward hardtanh hardtanh_backward heaviside huber_loss huber_loss_backward leaky_relu
    leaky_relu_backward lerp linalg_vector_norm log_sigmoid_backward log_sigmoid_forward logaddexp logit logit_backward
    logsumexp masked_fill mish mish_backward mse_loss mse_loss_backward nan_to_num nansum native_batch_norm
    native_batch_norm_backward native_dropout_backward native_group_norm native_group_norm_backward native_layer_norm
    native_layer_norm_backward new_full new_ones new_zeros nll_loss2d_forward nll_loss_forward ones pixel_shuffle
    pixel_unshuffle rad2deg rsub select_backward sigmoid_backward silu_backward slice_backward smooth_l1_loss
    smooth_l1_loss_backward softplus softplus_backward softshrink split stack std std_mean t tanh_backward threshold
    threshold_backward transpose tril triu unbind unsafe_split xlogy zeros
"""
# An optimizer's `_foreach_NAME` is NAME on each tensor in turn.
_FOREACH = "abs add addcdiv addcmul clamp_max clamp_min div lerp maximum minimum mul neg pow reciprocal sign sqrt sub"
_MEAN = 1


@cache
def decompositions(device_type: str) -> dict[Any, Decomposition]:
    table = dict(get_decompositions([getattr(aten, name) for name in _FROM_PYTORCH.split() if hasattr(aten, name)]))
    for op in (aten.native_layer_norm.default, aten._native_batch_norm_legit_functional.default):
        table[op] = partial(_with_wide_statistics, table[op])
    for op in (aten.pixel_shuffle.default, aten.pixel_unshuffle.default):
        table[op] = partial(_with_contiguous_result, table[op])
    for name in _FOREACH.split():
        packet = getattr(aten, f"_foreach_{name}")
        overloads = {"default", "List", "Scalar", "ScalarList", "ScalarAndTensor"}
        overloads = overloads.union(["Tensor"] * (name in ("add", "div", "mul"))).intersection(packet.overloads())
        table |= {getattr(packet, overload): partial(_for_each, name) for overload in overloads}
    table |= {
        aten.avg_pool2d.default: pooling.avg_pool2d,
        aten.avg_pool2d_backward.default: pooling.avg_pool2d_backward,
        aten.bernoulli.p: _bernoulli,
        aten.convolution.default: _convolution,
        aten.convolution_backward.default: _convolution_backward,
        aten.fill.Scalar: partial(_like, torch.full),
        aten.fill.Tensor: lambda x, value: aten.copy(x, value) if value.device == x.device else NotImplemented,
        aten.full_like.default: partial(_like, torch.full),
        aten.lerp.Scalar: partial(_lerp, table[aten.lerp.Scalar]),
        aten.max_pool2d_with_indices.default: pooling.max_pool2d_with_indices,
        aten.max_pool2d_with_indices_backward.default: pooling.max_pool2d_with_indices_backward,
        aten.native_dropout.default: _dropout,
        aten.nll_loss2d_backward.default: _nll_loss_backward,
        aten.nll_loss_backward.default: _nll_loss_backward,
        aten.ones_like.default: partial(_like, torch.ones),
        aten.rand_like.default: partial(_like, torch.rand),
        aten.randn_like.default: partial(_like, torch.randn),
        aten.roll.default: _roll,
        aten.upsample_nearest2d.default: pooling.upsample_nearest2d,
        aten.upsample_nearest2d_backward.default: pooling.upsample_nearest2d_backward,
        aten.zero.default: partial(_like, torch.zeros),
        aten.zeros_like.default: partial(_like, torch.zeros),
    }
    return {op: partial(_where_it_fuses, decomposition, device_type) for op, decomposition in table.items()}


def _where_it_fuses(decomposition: Decomposition, device_type: str, *args: Any, **kwargs: Any) -> Any:
    """PyTorch would run the parts of an op one by one, which is slower than the op itself."""
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    tensors = [tensor for tensor in tensors if not is_host_scalar(tensor)] or tensors
    if any(map(free_unbacked_symbols, tensors)):
        return NotImplemented  # Its sizes depend on the values of a tensor.
    is_empty = any(isinstance(size, int) and size == 0 for tensor in tensors[:1] for size in tensor.shape)
    # cuDNN's batch norm passes an empty byte tensor along, which nothing reads.
    is_foreign = any(reason_to_leave_tensor(tensor, device_type) for tensor in tensors if tensor.shape != (0,))
    return NotImplemented if is_empty or is_foreign else decomposition(*args, **kwargs)


def _widened(x: Any) -> Any:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _with_wide_statistics(norm: Decomposition, x: Any, *args: Any) -> Any:
    """On the CPU, PyTorch would round the saved mean and deviation to a narrow type. CUDA's graph keeps them wide."""
    output, *statistics = norm(_widened(x), *args)
    return output.to(x.dtype), *statistics


def _with_contiguous_result(shuffle: Decomposition, *args: Any) -> Any:
    """PyTorch's decomposition keeps a channels-last layout, as its CPU kernel does. CUDA's result is contiguous."""
    return shuffle(*args).contiguous()


def _like(factory: Decomposition, x: Any, *value: Any, memory_format: Any = None, **options: Any) -> Any:
    """Takes the operand's layout now, so that the graph does not keep the operand alive for it."""
    options = {name: options.get(name) or getattr(x, name) for name in ("dtype", "device")}
    layout = torch.empty_like(x, memory_format=memory_format or torch.preserve_format)
    order, _ = compute_elementwise_output_logical_to_physical_perm(layout)
    made = factory([x.shape[axis] for axis in order], *value, **options)
    return made if order == sorted(order) else made.permute([order.index(axis) for axis in range(x.ndim)]).clone()


def _for_each(name: str, *args: Any, **kwargs: Any) -> list[Any]:
    count = next(len(argument) for argument in args if isinstance(argument, list | tuple))
    results = []
    for position in range(count):
        operands = [argument[position] if isinstance(argument, list | tuple) else argument for argument in args]
        if name in ("addcdiv", "addcmul") and len(operands) == 4:
            kwargs["value"] = operands.pop()
        op = {"maximum": "clamp_min", "minimum": "clamp_max"}.get(name, name)
        results.append(getattr(torch, op)(*operands, **kwargs))
    return results


def _convolution(x: Any, weight: Any, bias: Any, *options: Any) -> Any:
    """Eager adds the bias in a kernel of its own, so that addition may as well join the next fusion."""
    if bias is None:
        return NotImplemented
    return aten.convolution(x, weight, None, *options) + bias.view(-1, *[1] * (x.ndim - 2))


def _convolution_backward(gradient: Any, *operands_and_mask: Any) -> Any:
    *operands, (wants_input, wants_weight, wants_bias) = operands_and_mask
    if not wants_bias:
        return NotImplemented
    of_input, of_weight, _ = aten.convolution_backward(gradient, *operands, [wants_input, wants_weight, False])
    return of_input, of_weight, gradient.sum([0, *range(2, gradient.ndim)])


def _dropout(x: Any, probability: float, train: bool | None) -> Any:
    """The random numbers are float32, since a narrow type would round the probability."""
    if train is False or not 0 < probability < 1 or not x.is_floating_point():
        return NotImplemented
    is_kept = torch.rand_like(x, dtype=torch.float32) >= probability
    return (_widened(x) * is_kept * (1 / (1 - probability))).to(x.dtype), is_kept


def _bernoulli(x: Any, probability: float, *, generator: Any = None) -> Any:
    """Stochastic depth and the dropout of whole channels draw their masks with this."""
    if generator is not None or not 0 <= probability <= 1:
        return NotImplemented
    return (torch.rand_like(x, dtype=torch.float32) < probability).to(x.dtype)


def _lerp(general: Decomposition, start: Any, end: Any, weight: Any) -> Any:
    """Eager starts from the nearer end. For a constant weight, as in Adam, that choice need not be in the graph."""
    if type(weight) not in (int, float) or start.dtype != end.dtype:
        return general(start, end, weight)
    base, factor = (start, weight) if abs(weight) < 0.5 else (end, weight - 1)
    return ((_widened(start) - _widened(end)) * -factor + _widened(base)).to(start.dtype)


def _nll_loss_backward(
    gradient: Any, x: Any, target: Any, weight: Any, reduction: int, ignore_index: int, total_weight: Any
) -> Any:
    """Compares each class with the target, where PyTorch's decomposition would scatter into a tensor of zeros."""
    if x.ndim < 2:
        return NotImplemented
    is_counted = target != ignore_index
    if reduction == _MEAN:
        gradient = gradient / total_weight
    if weight is not None:
        gradient = gradient * weight.index_select(0, torch.where(is_counted, target, 0).flatten()).view(target.shape)
    of_row = torch.where(is_counted, -gradient, 0).unsqueeze(1)
    classes = torch.arange(x.shape[1], dtype=torch.int32, device=x.device)
    if x.ndim == 2:
        return torch.where(classes == target.int().unsqueeze(1), of_row, 0)
    return torch.where(classes.view(-1, 1, 1) == target.int().unsqueeze(1), of_row, 0).contiguous()


def _roll(x: Any, shifts: list[int], dims: list[int] | None = None) -> Any:
    if not dims or x.ndim == 0 or not x.is_contiguous():
        return NotImplemented
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % x.shape[dim]
        x = torch.cat([aten.slice(x, dim, cut), aten.slice(x, dim, 0, cut)], dim)
    return x
