# What autograd runs for a bias and a tanh GELU.
import torch


def gelu_backward(x, bias, gradient):
    of_x = torch.ops.aten.gelu_backward(gradient, x + bias, approximate="tanh")
    return of_x, of_x.sum(0)


inputs = [
    torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16),
    torch.randn(4096, device="cuda", dtype=torch.bfloat16),
    torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16),
]
gelu_backward(*inputs)
