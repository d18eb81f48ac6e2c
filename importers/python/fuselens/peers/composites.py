"""The ops for which PyTorch has no single call with nvFuser's meaning. torch.compile traces through them.

A Program's text calls them by name, which for a reduction is `reduce_` and the op's.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

Tensor = Any


def clamp_index(index: Tensor, size: int) -> Tensor:
    return index.clamp(0, size - 1)


def to_float8_e5m2(x: Tensor) -> Tensor:
    """nvFuser's cast saturates, where PyTorch's overflows."""
    largest = torch.finfo(torch.float8_e5m2).max
    return x.float().clamp(-largest, largest).to(torch.float8_e5m2)


def to_float8_e8m0fnu(x: Tensor) -> Tensor:
    """nvFuser's cast rounds up and saturates, where PyTorch's rounds to nearest."""
    size = x.float().abs().clamp(max=2.0**127)
    nearest = size.to(torch.float8_e8m0fnu).float()
    return torch.where(nearest < size, 2 * nearest, nearest).to(torch.float8_e8m0fnu)


def erfcinv(x: Tensor) -> Tensor:
    """erfinv(1 - x) would lose a small x."""
    return torch.special.ndtri(x * 0.5) * -math.sqrt(0.5)


def imag(x: Tensor) -> Tensor:
    return x.imag if x.is_complex() else torch.zeros_like(x)


def logical_right_shift(x: Tensor, count: Tensor) -> Tensor:
    limits = torch.iinfo(x.dtype)
    shifted = ((x >> 1) & limits.max) >> (count - 1)
    return torch.where(count == 0, x, shifted)


def pad(x: Tensor, widths: list[int], fill: Any, sizes: list[int]) -> Tensor:
    """PyTorch refuses to crop more than there is."""
    cropped = [min(widths[i], 0) + min(widths[i + 1], 0) for i in range(0, len(widths), 2)]
    if any(x.shape[-1 - pair] + crop <= 0 for pair, crop in enumerate(cropped)):
        return torch.full(sizes, fill, dtype=x.dtype, device=x.device)
    return torch.constant_pad_nd(x, widths, fill)


def reduce_prod(x: Tensor, axes: list[int]) -> Tensor:
    if not axes or x.ndim == 0:
        return x.clone()
    last = x.movedim(axes, list(range(x.ndim - len(axes), x.ndim)))
    return last.flatten(x.ndim - len(axes)).prod(-1, dtype=x.dtype)


def _extreme(x: Tensor, axes: list[int], largest: bool) -> Tensor:
    if x.numel() > 0:
        return x.amax(axes) if largest else x.amin(axes)
    identity: float
    if x.is_floating_point():
        identity = -math.inf if largest else math.inf
    elif x.dtype == torch.bool:
        identity = not largest
    else:
        identity = torch.iinfo(x.dtype).min if largest else torch.iinfo(x.dtype).max
    return torch.full_like(x.sum(axes), identity, dtype=x.dtype)


def reduce_max(x: Tensor, axes: list[int]) -> Tensor:
    return _extreme(x, axes, True)


def reduce_min(x: Tensor, axes: list[int]) -> Tensor:
    return _extreme(x, axes, False)


def reduce_fmax(x: Tensor, axes: list[int]) -> Tensor:
    return reduce_max(x.masked_fill(x.isnan(), -math.inf) if x.is_floating_point() else x, axes)


def reduce_fmin(x: Tensor, axes: list[int]) -> Tensor:
    return reduce_min(x.masked_fill(x.isnan(), math.inf) if x.is_floating_point() else x, axes)


def cumsum(x: Tensor, axis: int, init: Any) -> Tensor:
    running = x.cumsum(axis).to(x.dtype)
    return running if init is None else running + init


def cumprod(x: Tensor, axis: int, init: Any) -> Tensor:
    running = x.cumprod(axis).to(x.dtype)
    return running if init is None else running * init


def cummax(x: Tensor, axis: int, init: Any) -> Tensor:
    running = x.cummax(axis).values
    return running if init is None else torch.maximum(running, running.new_full([], init))


def cummin(x: Tensor, axis: int, init: Any) -> Tensor:
    running = x.cummin(axis).values
    return running if init is None else torch.minimum(running, running.new_full([], init))


def argsort(x: Tensor, axis: int, descending: bool) -> Tensor:
    return torch.argsort(x.byte() if x.dtype == torch.bool else x, dim=axis, descending=descending, stable=True)


def topk(x: Tensor, k: int, axis: int, largest: bool) -> tuple[Tensor, Tensor]:
    values, positions = torch.topk(x.byte() if x.dtype == torch.bool else x, k, axis, largest)
    return values.to(x.dtype), positions


def stable_topk(x: Tensor, k: int, axis: int, largest: bool) -> tuple[Tensor, Tensor]:
    """Equal elements come in the order of their positions, as in Fuselens. `torch.topk` leaves their order open."""
    positions = argsort(x, axis, largest)
    positions = positions.narrow(axis, 0, k) if x.ndim > 0 else positions
    return x.gather(axis, positions), positions


def welford(x: Tensor, axes: list[int]) -> tuple[Tensor, Tensor, Tensor]:
    variance, mean = torch.var_mean(x, axes, correction=0)
    count = math.prod([x.shape[axis] for axis in axes]) if x.ndim > 0 else 1
    squares = variance * count if count > 0 else torch.zeros_like(variance)
    return mean, squares, torch.full_like(variance, count, dtype=torch.int64)


def batch_norm(
    x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, eps: float, training: bool, axis: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The output, the mean, the inverse deviation and the unbiased variance."""
    if training or mean is None:
        variance, mean = torch.var_mean(x, [other for other in range(x.ndim) if other != axis], correction=0)
    inverse_deviation = torch.rsqrt(variance + eps)
    per_channel = [x.shape[axis]] + [1] * (x.ndim - 1 - axis)
    y = (x - mean.reshape(per_channel)) * inverse_deviation.reshape(per_channel)
    y = y if weight is None else y * weight.reshape(per_channel)
    y = y if bias is None else y + bias.reshape(per_channel)
    count = x.numel() // max(x.shape[axis], 1)
    return y, mean.clone(), inverse_deviation, variance * count / (count - 1)


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def limit_norms(rows: Tensor, limit: float, order: float) -> Tensor:
    """`embedding(max_norm=)` would also change the weight."""
    wide = _widened(rows)
    norm = torch.linalg.vector_norm(wide, order, dim=-1, keepdim=True)
    return (wide * torch.where(norm > limit, limit / (norm + 1e-7), 1)).to(rows.dtype)


def whole_matmul(a: Tensor, b: Tensor) -> Tensor:
    """PyTorch has no integer product on a GPU."""
    left = a.unsqueeze(0) if a.ndim == 1 else a
    right = b.unsqueeze(-1) if b.ndim == 1 else b
    product = (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2).to(a.dtype)
    product = product.squeeze(-2) if a.ndim == 1 else product
    return product.squeeze(-1) if b.ndim == 1 else product


def whole_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    product = whole_matmul(x, weight.t())
    return product if bias is None else product + bias.squeeze()


def _scale(query: Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(query.shape[-1]) if scale is None else scale


def _masked(scores: Tensor, bias: Tensor, mask: Tensor, causal: bool) -> Tensor:
    scores = scores if bias is None else scores + bias
    scores = scores if mask is None else torch.where(mask, scores, -math.inf)
    if causal:
        scores = torch.where(torch.ones(scores.shape[-2:], device=scores.device).tril() > 0, scores, -math.inf)
    return scores


def _over_whole_batch(*matrices: Tensor) -> list[Tensor]:
    batch = torch.broadcast_shapes(*(x.shape[:-2] for x in matrices))
    return [x.expand(*batch, *x.shape[-2:]) for x in matrices]


def attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, mask: Tensor, dropout: float, causal: bool, scale: Any
) -> Tensor:
    query, key, value = _over_whole_batch(query, key, value)
    if bias is None and mask is None:
        return functional.scaled_dot_product_attention(query, key, value, None, dropout, causal, scale=scale)
    added = _masked(query.new_zeros([query.shape[-2], key.shape[-2]]), bias, mask, causal).to(query.dtype)
    return functional.scaled_dot_product_attention(query, key, value, added, dropout, scale=scale)


def attention_logsumexp(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, mask: Tensor, dropout: float, causal: bool, scale: Any
) -> Tensor:
    """No public PyTorch call gives it, so it costs a second product."""
    query, key, value = _over_whole_batch(query, key, value)
    scores = _masked(_widened(query) @ _widened(key).mT * _scale(query, scale), bias, mask, causal)
    total = scores.logsumexp(-1)
    return torch.where(total.isneginf(), 0, total).float()


def attention_gradients(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    logsumexp: Tensor,
    dropout: float,
    causal: bool,
    scale: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    dtype, factor = query.dtype, _scale(query, scale)
    gradient, query, key, value, output = (_widened(x) for x in (gradient, query, key, value, output))
    weights = torch.exp(_masked(query @ key.mT * factor, None, None, causal) - logsumexp.unsqueeze(-1))
    kept = functional.dropout(weights, dropout)
    scores = (kept * (gradient @ value.mT) - weights * (gradient * output).sum(-1, keepdim=True)) * factor
    return (
        (scores @ key).sum_to_size(query.shape).to(dtype),
        (scores.mT @ query).sum_to_size(key.shape).to(dtype),
        (kept.mT @ gradient).sum_to_size(value.shape).to(dtype),
    )
