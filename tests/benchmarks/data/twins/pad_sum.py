# Attention backward: the gradients of Q, K and V are packed into one tensor, whose columns are also summed.
import torch


def pad_sum(*gradients):
    packed = torch.cat([gradient.transpose(1, 2) for gradient in gradients], 2).flatten(2)
    return packed.sum((0, 1)), packed


inputs = [torch.randn(16, 25, 512, 64, device="cuda", dtype=torch.bfloat16) for _ in range(3)]
pad_sum(*inputs)
