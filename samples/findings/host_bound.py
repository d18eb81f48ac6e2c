# torch.compile checks each of 64 small tensors and allocates an output for it, so the host takes longer than the GPU.
# Only `fuselens profile --against compile` can see that. One tensor holds the same elements:
#     fuselens sweep host_bound.py --vary TENSORS=1,64 --against compile
import torch
from nvfuser import FusionDefinition, DataType

TENSORS = 64
ELEMENTS = 131072 // TENSORS

def host_bound(fd: FusionDefinition) -> None:
    for _ in range(TENSORS):
        x = fd.define_tensor(shape=[ELEMENTS], contiguity=True, dtype=DataType.Float)
        fd.add_output(fd.ops.relu(x))

with FusionDefinition() as fd:
    host_bound(fd)

fd.execute([torch.randn(ELEMENTS, device='cuda') for _ in range(TENSORS)])
