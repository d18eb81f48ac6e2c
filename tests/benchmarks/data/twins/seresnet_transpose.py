# SE-ResNet: a select and a product, one output stored permuted.
import torch


def seresnet_transpose(scale, sign, a, b, other):
    chosen = torch.where(sign < 0, other, a + b)
    return chosen, (chosen * scale).permute(0, 2, 3, 1).contiguous()


inputs = [
    torch.randn(128, 197, 197, 12, device="cuda", dtype=torch.float16),
    torch.randn(128, 197, 197, 12, device="cuda", dtype=torch.float16),
    torch.randn(128, 197, 197, 12, device="cuda", dtype=torch.float16),
    torch.randn(128, 197, 197, 12, device="cuda", dtype=torch.float16),
    torch.randn((), device="cuda", dtype=torch.float16),
]
seresnet_transpose(*inputs)
