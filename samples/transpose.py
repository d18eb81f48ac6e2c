# A transpose: the input is contiguous along its channels and the output along its pixels, so the kernel passes one of
# them through a tile in shared memory. Leave out stride_order, and the output follows the input with no tile.
import torch
from nvfuser import FusionDefinition, DataType

def to_channels_first(fd: FusionDefinition) -> None:
    image = fd.define_tensor(shape=[64, 56, 56, 256], contiguity=[True] * 4, dtype=DataType.Half)
    planes = fd.ops.relu(fd.ops.permute(image, dims=[0, 3, 1, 2]))
    fd.add_output(planes, stride_order=[3, 2, 1, 0])

with FusionDefinition() as fd:
    to_channels_first(fd)

fd.execute([torch.randn(64, 56, 56, 256, dtype=torch.float16, device='cuda')])
