# SwiGLU on the two halves of one packed tensor.
import torch
import torch.nn.functional as F


def swiglu(x):
    gate, up = x.chunk(2, 1)
    return F.silu(gate) * up


inputs = [
    torch.randn(8192, 28672, device="cuda", dtype=torch.bfloat16),
]
swiglu(*inputs)
