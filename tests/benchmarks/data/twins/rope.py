# Packed grouped-query QKV: split, rotary embedding, and keys and values repeated per head.
import torch


def rope(qkv, cos, sin):
    def rotated(x):
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat((-second, first), -1) * sin

    groups = qkv.view(2, 8192, 8, 6, 128).permute(0, 2, 3, 1, 4).split((4, 1, 1), 2)
    q, k, v = (x.expand(2, 8, 4, 8192, 128).reshape(2, 32, 8192, 128) for x in groups)
    return rotated(q), rotated(k), v


inputs = [
    torch.randn(2, 8192, 6144, device="cuda", dtype=torch.bfloat16),
    torch.randn(8192, 128, device="cuda", dtype=torch.bfloat16),
    torch.randn(8192, 128, device="cuda", dtype=torch.bfloat16),
]
rope(*inputs)
