# The second result only transposes the first, but the script demands it row-major, so it is stored again.
import torch
from nvfuser import FusionDefinition, DataType

def stored_twice(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[4096, 4096], contiguity=True, dtype=DataType.Float)
    y = fd.ops.relu(x)
    transposed = fd.ops.permute(y, dims=[1, 0])
    fd.add_output(y)
    fd.add_output(transposed, stride_order=[1, 0])

with FusionDefinition() as fd:
    stored_twice(fd)

fd.execute([torch.randn(4096, 4096, device='cuda')])
