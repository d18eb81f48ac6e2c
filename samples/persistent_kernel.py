# A persistent kernel: softmax reads each row once and keeps it in registers between its reduction and its output.
# In the CUDA, look for the two sweeps. Make the rows 131072 long, and they move to a cluster's shared memory.
import torch
from nvfuser import FusionDefinition, DataType

def softmax(fd: FusionDefinition) -> None:
    scores = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16)
    x = fd.ops.cast(scores, dtype=DataType.Float)
    peak = fd.ops.max(x, dims=[1], keepdim=True)
    powers = fd.ops.exp(fd.ops.sub(x, peak))
    total = fd.ops.sum(powers, dims=[1], keepdim=True)
    shares = fd.ops.mul(powers, fd.ops.reciprocal(total))
    fd.add_output(fd.ops.cast(shares, dtype=DataType.BFloat16))

with FusionDefinition() as fd:
    softmax(fd)

fd.execute([torch.randn(8192, 2048, dtype=torch.bfloat16, device='cuda')])
