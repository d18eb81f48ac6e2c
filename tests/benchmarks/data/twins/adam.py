# One Adam step on float32 weights with bfloat16 gradients, in the ops that torch.optim.Adam uses.
import torch


def adam(*tensors):
    weights, gradients, means, squares = (list(tensors[first::4]) for first in range(4))
    gradients = [gradient.float() for gradient in gradients]
    torch._foreach_lerp_(means, gradients, 0.1)
    torch._foreach_mul_(squares, 0.999)
    torch._foreach_addcmul_(squares, gradients, gradients, 0.001)
    denominators = torch._foreach_sqrt(squares)
    torch._foreach_add_(denominators, 1e-8)
    torch._foreach_addcdiv_(weights, means, denominators, -0.001)
    return *weights, *means, *squares


inputs = []
for shape in (4096, 1024), (1024,), (1024, 1024), (3072,), (1000, 768), (768,):
    inputs += [torch.randn(shape, device="cuda"), torch.randn(shape, device="cuda", dtype=torch.bfloat16)]
    inputs += [torch.randn(shape, device="cuda"), torch.rand(shape, device="cuda")]
adam(*inputs)
