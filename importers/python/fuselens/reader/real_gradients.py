"""Lets real PyTorch differentiate through results, which are meta tensors among the script's CPU tensors.

Autograd wants each gradient on the device of its tensor. So where a CPU tensor's gradient comes from a result, random
values take its place.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.autograd.function import BackwardCFunction


class Gradients:
    # Set once any gradient is random. From then on, any tensor may have been computed from one.
    are_made_up = False


class _ToMeta(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: Any) -> Any:
        return tensor.to("meta")

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def to_meta(tensor: Any) -> Any:
    """The gradient of `tensor.to("meta")` would be a copy out of a meta tensor, which PyTorch refuses."""
    return _ToMeta.apply(tensor) if tensor.requires_grad and not tensor.is_meta else tensor.to("meta")


def fit_gradients_to_devices() -> None:
    """Makes every custom Function give each gradient on the device of its argument."""
    forward, backward = torch.autograd.Function.apply.__func__, BackwardCFunction.apply

    def apply(function: Any, *args: Any, **options: Any) -> Any:
        result = forward(function, *args, **options)
        for output in result if isinstance(result, tuple) else [result]:
            if isinstance(output, torch.Tensor) and isinstance(output.grad_fn, function._backward_cls):
                output.grad_fn.meta_arguments = [isinstance(each, torch.Tensor) and each.is_meta for each in args]
        return result

    def fitted_backward(context: Any, *gradients: Any) -> Any:
        result = backward(context, *gradients)
        is_meta = dict(enumerate(getattr(context, "meta_arguments", [])))
        results = result if isinstance(result, tuple) else (result,)
        return tuple(_fitted(gradient, is_meta.get(position)) for position, gradient in enumerate(results))

    torch.autograd.Function.apply = classmethod(apply)
    BackwardCFunction.apply = fitted_backward


def _fitted(gradient: Any, must_be_meta: bool | None) -> Any:
    if not isinstance(gradient, torch.Tensor) or must_be_meta in (None, gradient.is_meta):
        return gradient
    if must_be_meta:
        return gradient.to("meta")
    Gradients.are_made_up = True
    # A generator of its own leaves the script's random numbers as they would have been.
    return torch.randn(gradient.shape, device="cpu", generator=torch.Generator()).to(gradient.dtype)
