# Thirty narrow layers of linear and ReLU; every mask and activation is an output.
import torch
import torch.nn.functional as F


def linear_relu_30(x, *parameters):
    results = []
    for weight, bias in zip(parameters[::2], parameters[1::2]):
        x = F.relu(F.linear(x, weight, bias))
        results += [x > 0, x]
    return results


inputs = [torch.randn(128, 16, device="cuda")]
for _ in range(30):
    inputs += [torch.randn(16, 16, device="cuda") * 0.35, torch.randn(16, device="cuda") * 0.05]
linear_relu_30(*inputs)
