# Every compiler makes one kernel of this. With a cut, Fuselens falls behind, which only a run beside the other shows:
#     fuselens what-if other_compiler.py --cut gate --against compile
import torch
from nvfuser import FusionDefinition, DataType

def other_compiler(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[4096, 4096], contiguity=True, dtype=DataType.Float)
    gate = fd.ops.sigmoid(x)
    fd.add_output(fd.ops.mul(x, gate))

with FusionDefinition() as fd:
    other_compiler(fd)

fd.execute([torch.randn(4096, 4096, device='cuda')])
