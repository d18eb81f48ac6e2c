# Group norm with SiLU.
import torch
import torch.nn.functional as F


def group_norm(x, weight, bias):
    return F.silu(F.group_norm(x, 32, weight, bias))


inputs = [
    torch.randn(32, 320, 64, 64, device="cuda", dtype=torch.float16),
    torch.randn(320, device="cuda", dtype=torch.float16),
    torch.randn(320, device="cuda", dtype=torch.float16),
]
group_norm(*inputs)
