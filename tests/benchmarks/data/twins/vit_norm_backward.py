# ViT: what autograd runs for a bias, a dropout and a layer norm. The repro moves the same tensors, but its formula for
# the input's gradient is not a layer norm's.
import torch


def vit_norm_backward(mask, gradient, x, mean, rstd, weight, bias, scale):
    backward = torch.ops.aten.native_layer_norm_backward
    of_x, of_weight, of_bias = backward(gradient, x, weight.shape, mean, rstd, weight, bias, [True] * 3)
    undropped = torch.ops.aten.native_dropout_backward(of_x, mask, scale)
    return undropped.sum((0, 1)), undropped, of_x, of_weight, of_bias


inputs = [
    torch.randint(2, (128, 197, 768), device="cuda", dtype=torch.bool),
    torch.randn(128, 197, 768, device="cuda", dtype=torch.float16),
    torch.randn(128, 197, 768, device="cuda", dtype=torch.float16),
    torch.randn(128, 197, 1, device="cuda"),
    torch.rand(128, 197, 1, device="cuda"),
    torch.randn(768, device="cuda", dtype=torch.float16),
    torch.randn(768, device="cuda", dtype=torch.float16),
    1 / 0.9,
]
vit_norm_backward(*inputs)
