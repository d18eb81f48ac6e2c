# Each of 200 small tensors needs an argument and an output of its own, so the host takes longer than the GPU. Only
# `fuselens profile` can see that.
import torch
from nvfuser import FusionDefinition, DataType

def host_bound(fd: FusionDefinition) -> None:
    for _ in range(200):
        x = fd.define_tensor(shape=[256], contiguity=True, dtype=DataType.Float)
        fd.add_output(fd.ops.relu(x))

with FusionDefinition() as fd:
    host_bound(fd)

fd.execute([torch.randn(256, device='cuda') for _ in range(200)])
