# A tile in shared memory makes this sum coalesced. Without one, threads read b a whole row apart:
#     fuselens what-if uncoalesced.py --scheduler pointwise
import torch
from nvfuser import FusionDefinition, DataType

def uncoalesced(fd: FusionDefinition) -> None:
    a = fd.define_tensor(shape=[4096, 4096], contiguity=True, dtype=DataType.Float)
    b = fd.define_tensor(shape=[4096, 4096], contiguity=True, dtype=DataType.Float)
    total = fd.ops.add(a, fd.ops.permute(b, dims=[1, 0]))
    fd.add_output(total)

with FusionDefinition() as fd:
    uncoalesced(fd)

fd.execute([torch.randn(4096, 4096, device='cuda'), torch.randn(4096, 4096, device='cuda')])
