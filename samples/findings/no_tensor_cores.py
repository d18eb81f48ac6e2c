# A float32 product runs on the FMA units, unless its operands may be rounded to TF32.
import torch
from nvfuser import FusionDefinition, DataType

def no_tensor_cores(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[4096, 1024], contiguity=True, dtype=DataType.Float)
    weight = fd.define_tensor(shape=[1024, 1024], contiguity=True, dtype=DataType.Float)
    product = fd.ops.matmul(x, weight)
    fd.add_output(product)

with FusionDefinition() as fd:
    no_tensor_cores(fd)

fd.execute([torch.randn(4096, 1024, device='cuda'), torch.randn(1024, 1024, device='cuda')])
