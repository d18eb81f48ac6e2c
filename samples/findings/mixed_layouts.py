# A batch norm of the sum of two images, of which one is channels-last and the other channels-first.
import torch
from nvfuser import FusionDefinition, DataType

def mixed_layouts(fd: FusionDefinition) -> None:
    skip = fd.define_tensor(shape=[128, 256, 14, 14], contiguity=True, dtype=DataType.BFloat16, stride_order=[3, 0, 2, 1])
    image = fd.define_tensor(shape=[128, 256, 14, 14], contiguity=True, dtype=DataType.BFloat16)
    total = fd.ops.add(image, skip)
    variance, mean = fd.ops.var_mean(total, dims=[0, 2, 3], correction=0, keepdim=True)
    normalised = fd.ops.mul(fd.ops.sub(total, mean), fd.ops.rsqrt(variance))
    fd.add_output(fd.ops.cast(normalised, dtype=DataType.BFloat16))

with FusionDefinition() as fd:
    mixed_layouts(fd)

fd.execute([
    torch.randn(128, 14, 14, 256, device='cuda', dtype=torch.bfloat16).permute(0, 3, 1, 2),
    torch.randn(128, 256, 14, 14, device='cuda', dtype=torch.bfloat16),
])
