# ViT: bias, dropout, residual and layer norm. `native_dropout` is the dropout that also gives its mask.
import torch
import torch.nn.functional as F


def vit_dropout_norm(residual, bias, x, norm_bias, norm_weight):
    dropped, mask = torch.native_dropout(x + bias, 0.1, True)
    total = residual + dropped
    return total, mask, F.layer_norm(total, norm_weight.shape, norm_weight, norm_bias, 1e-6).half()


inputs = [
    torch.randn(64, 197, 768, device="cuda"),
    torch.randn(768, device="cuda"),
    torch.randn(64, 197, 768, device="cuda", dtype=torch.float16),
    torch.randn(768, device="cuda"),
    torch.randn(768, device="cuda"),
]
vit_dropout_norm(*inputs)
