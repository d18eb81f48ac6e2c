# What autograd runs for a layer norm.
import torch


def layer_norm_backward(x, gradient, weight, rstd, mean):
    backward = torch.ops.aten.native_layer_norm_backward
    return backward(gradient, x, weight.shape, mean[:, None], rstd[:, None], weight, weight, [True] * 3)


inputs = [
    torch.randn(16384, 8192, device="cuda", dtype=torch.bfloat16),
    torch.randn(16384, 8192, device="cuda", dtype=torch.bfloat16),
    torch.randn(8192, device="cuda", dtype=torch.bfloat16),
    torch.rand(16384, device="cuda"),
    torch.randn(16384, device="cuda"),
]
layer_norm_backward(*inputs)
