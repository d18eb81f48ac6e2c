# The script asks for a cut between two elementwise ops, so a whole tensor is stored and loaded for nothing.
import torch
from nvfuser import FusionDefinition, DataType

def cut(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[4096, 4096], contiguity=True, dtype=DataType.Float)
    activated = fd.ops.segment_set(fd.ops.relu(x))
    fd.add_output(fd.ops.mul(activated, activated))

with FusionDefinition() as fd:
    cut(fd)

fd.execute([torch.randn(4096, 4096, device='cuda')])
