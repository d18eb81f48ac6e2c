# Each row of this softmax stays in registers. With too few of them, it spills to local memory:
#     fuselens what-if spills.py --set vectors_per_thread=16 --set registers=32
import torch
from nvfuser import FusionDefinition, DataType

def spills(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[8192, 2048], contiguity=True, dtype=DataType.Float)
    exponentials = fd.ops.exp(fd.ops.sub(x, fd.ops.max(x, dims=[1], keepdim=True)))
    fd.add_output(fd.ops.div(exponentials, fd.ops.sum(exponentials, dims=[1], keepdim=True)))

with FusionDefinition() as fd:
    spills(fd)

fd.execute([torch.randn(8192, 2048, device='cuda')])
