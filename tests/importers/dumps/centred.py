import torch
from nvfuser_direct import DataType, FusionDefinition

with FusionDefinition() as fd:
    x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16)
    powers = fd.ops.exp(fd.ops.cast(x, dtype=DataType.Float))
    sums = fd.ops.sum(powers, dims=[0])
    shares = fd.ops.mul(powers, fd.ops.broadcast(fd.ops.reciprocal(sums), is_broadcast_dim=[True, False]))
    fd.add_output(fd.ops.sum(shares, dims=[1]))

fd.execute([torch.randn(64, 4096, dtype=torch.bfloat16, device="cuda")])
