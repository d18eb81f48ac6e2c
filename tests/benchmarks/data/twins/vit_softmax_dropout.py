# ViT: scaled softmax and dropout over an odd row length. `native_dropout` is the dropout that also gives its mask.
import torch


def vit_softmax_dropout(x, scale):
    scores = x.float() * scale
    weights = scores.softmax(-1)
    dropped, mask = torch.native_dropout(weights, 0.1, True)
    return dropped.half(), mask, weights, scores


inputs = [
    torch.randn(64, 12, 197, 197, device="cuda", dtype=torch.float16),
    0.125,
]
vit_softmax_dropout(*inputs)
