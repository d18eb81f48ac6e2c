# A cut and its reason: a column's mean is known only once every block has seen its rows, so subtracting it takes a
# second kernel. Only the means cross the cut. Sum along dims=[1] instead, and the cut goes away.
import torch
from nvfuser import FusionDefinition, DataType

def centre_columns(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[16384, 1024], contiguity=[True, True], dtype=DataType.Float)
    total = fd.ops.sum(x, dims=[0], keepdim=True)
    mean = fd.ops.div(total, fd.define_scalar(16384.0))
    centred = fd.ops.sub(x, mean)
    fd.add_output(centred)

with FusionDefinition() as fd:
    centre_columns(fd)

fd.execute([torch.randn(16384, 1024, device='cuda')])
