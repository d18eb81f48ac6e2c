# Training batch norm with ReLU, on a channels-last tensor.
import torch
import torch.nn.functional as F


def batch_norm_nhwc(x, weight, bias):
    # This is what F.batch_norm calls on a GPU. Traced with none, it would become PyTorch's own kernels.
    y = torch.cudnn_batch_norm(x.permute(0, 3, 1, 2), weight, bias, None, None, True, 0.1, 1e-5)[0]
    return F.relu(y).permute(0, 2, 3, 1)


inputs = [
    torch.randn(128, 56, 56, 128, device="cuda", dtype=torch.float16),
    torch.randn(128, device="cuda"),
    torch.randn(128, device="cuda"),
]
batch_norm_nhwc(*inputs)
