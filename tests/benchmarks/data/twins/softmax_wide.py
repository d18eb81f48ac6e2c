# Softmax over long rows.
import torch


def softmax_wide(x):
    return x.softmax(1)


inputs = [
    torch.randn(2048, 131072, device="cuda", dtype=torch.bfloat16),
]
softmax_wide(*inputs)
