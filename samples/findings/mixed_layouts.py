# A norm over the channels of two images, of which one is channels-first and the other channels-last.
import torch
from nvfuser import FusionDefinition, DataType

def mixed_layouts(fd: FusionDefinition) -> None:
    skip = fd.define_tensor(shape=[64, 768, 16, 16], contiguity=True, dtype=DataType.BFloat16, stride_order=[3, 0, 2, 1])
    image = fd.define_tensor(shape=[64, 768, 16, 16], contiguity=True, dtype=DataType.BFloat16)
    total = fd.ops.add(skip, image)
    variance, mean = fd.ops.var_mean(total, dims=[1], correction=0, keepdim=True)
    normalised = fd.ops.mul(fd.ops.sub(total, mean), fd.ops.rsqrt(variance))
    fd.add_output(fd.ops.cast(normalised, dtype=DataType.BFloat16))

with FusionDefinition() as fd:
    mixed_layouts(fd)

fd.execute([
    torch.randn(64, 16, 16, 768, device='cuda', dtype=torch.bfloat16).permute(0, 3, 1, 2),
    torch.randn(64, 768, 16, 16, device='cuda', dtype=torch.bfloat16),
])
