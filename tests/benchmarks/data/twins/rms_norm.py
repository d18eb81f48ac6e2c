# Residual add and RMS norm.
import torch
import torch.nn.functional as F


def rms_norm(x, residual, weight):
    total = x + residual
    return total, F.rms_norm(total, weight.shape, weight, 1e-5)


inputs = [
    torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16),
    torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16),
    torch.randn(4096, device="cuda", dtype=torch.bfloat16),
]
rms_norm(*inputs)
