# ViT: bias add, and the bias itself as a second, smaller output.
import torch


def vit_bias(x, bias):
    bias = bias.half()
    return x + bias, bias


inputs = [
    torch.randn(64, 197, 2304, device="cuda", dtype=torch.float16),
    torch.randn(2304, device="cuda"),
]
vit_bias(*inputs)
