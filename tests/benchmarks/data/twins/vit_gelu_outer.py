# ViT: a bias for each channel, GELU and dropout. `native_dropout` is the dropout that also gives its mask.
import torch
import torch.nn.functional as F


def vit_gelu_outer(x, bias):
    biased = x + bias
    dropped, mask = torch.native_dropout(F.gelu(biased), 0.1, True)
    return dropped.half(), mask, biased, bias.half()


inputs = [
    torch.randn(64, 197, 3072, device="cuda", dtype=torch.float16),
    torch.randn(3072, device="cuda"),
]
vit_gelu_outer(*inputs)
