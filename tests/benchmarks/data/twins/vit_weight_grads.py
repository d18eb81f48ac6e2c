# ViT: layer-norm weight and bias gradients beside the normalised activations.
import torch


def vit_weight_grads(x, mean, rstd, gradient):
    normed = (x - mean) * rstd
    return (gradient * normed).sum((0, 1)), gradient.sum((0, 1), dtype=torch.float32), normed.half()


inputs = [
    torch.randn(64, 197, 768, device="cuda"),
    torch.randn(64, 197, 1, device="cuda"),
    torch.randn(64, 197, 1, device="cuda"),
    torch.randn(64, 197, 768, device="cuda", dtype=torch.float16),
]
vit_weight_grads(*inputs)
