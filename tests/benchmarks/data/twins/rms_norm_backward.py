# What autograd runs for an RMS norm.
import torch


def rms_norm_backward(x, gradient, weight, rstd):
    return torch.ops.aten._fused_rms_norm_backward(gradient, x, weight.shape, rstd[:, None], weight, [True] * 2)


inputs = [
    torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16),
    torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16),
    torch.randn(4096, device="cuda", dtype=torch.bfloat16),
    torch.rand(16384, device="cuda"),
]
rms_norm_backward(*inputs)
