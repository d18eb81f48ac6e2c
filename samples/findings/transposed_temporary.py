# Each of 64 heads reads the same table, which is therefore stored in the order that they read it. In the other order:
#     fuselens what-if transposed_temporary.py --layout table=1,0
import torch
from nvfuser import FusionDefinition, DataType

def transposed_temporary(fd: FusionDefinition) -> None:
    angles = fd.define_tensor(shape=[2048, 128], contiguity=True, dtype=DataType.Float)
    heads = fd.define_tensor(shape=[64, 2048, 128], contiguity=True, dtype=DataType.Float)
    table = fd.ops.cos(angles)
    rotated = fd.ops.mul(heads, fd.ops.broadcast_in_dim(table, shape=[64, 2048, 128], broadcast_dims=[1, 2]))
    fd.add_output(rotated)

with FusionDefinition() as fd:
    transposed_temporary(fd)

fd.execute([torch.randn(2048, 128, device='cuda'), torch.randn(64, 2048, 128, device='cuda')])
