# By default, enough blocks share the rows to fill the GPU. With too few, most SMs are idle:
#     fuselens what-if idle_sms.py --set row_blocks=8
import torch
from nvfuser import FusionDefinition, DataType

def idle_sms(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[65536, 256], contiguity=True, dtype=DataType.Float)
    fd.add_output(fd.ops.sum(x, dims=[0]))

with FusionDefinition() as fd:
    idle_sms(fd)

fd.execute([torch.randn(65536, 256, device='cuda')])
