# Layer norm.
import torch
import torch.nn.functional as F


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias)


inputs = [
    torch.randn(16384, 1600, device="cuda", dtype=torch.bfloat16),
    torch.randn(1600, device="cuda", dtype=torch.bfloat16),
    torch.randn(1600, device="cuda", dtype=torch.bfloat16),
]
layer_norm(*inputs)
