# One input read transposed.
import torch
import torch.nn.functional as F


def transpose_add(a, b):
    return F.relu(a + b.T)


inputs = [
    torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16),
    torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16),
]
transpose_add(*inputs)
