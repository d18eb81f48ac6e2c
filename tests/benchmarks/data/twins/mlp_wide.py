# Four wide layers of linear and ReLU; every mask and activation is an output.
import torch
import torch.nn.functional as F


def mlp_wide(x, *parameters):
    results = []
    for weight, bias in zip(parameters[::2], parameters[1::2]):
        x = F.relu(F.linear(x, weight, bias))
        results += [x > 0, x]
    return results


inputs = [torch.randn(8192, 2048, device="cuda", dtype=torch.bfloat16)]
for _ in range(4):
    inputs.append(torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16) * 0.03)
    inputs.append(torch.randn(2048, device="cuda", dtype=torch.bfloat16) * 0.05)
mlp_wide(*inputs)
