# The two ViT fusions of bias, GELU and dropout, at the other sizes of nvFuser's TIMM benchmark.
import torch
from nvfuser import FusionDefinition, DataType

SIZES = [(64, 197, 2048), (64, 197, 1024), (64, 197, 512), (3, 1024, 12608), (2, 1024, 12608), (1, 1024, 12608), (2, 256, 12608)]

def bias_gelu_dropout(fd: FusionDefinition, shape, bias_dims) -> None:
    ops, number = fd.ops, fd.define_scalar
    x = fd.define_tensor(shape=shape, contiguity=True, dtype=DataType.Half)
    bias = fd.define_tensor(shape=[shape[dim] for dim in bias_dims], contiguity=True, dtype=DataType.Float)
    biased = ops.add(ops.cast(x, dtype=DataType.Float), ops.broadcast_in_dim(bias, shape=shape, broadcast_dims=bias_dims))
    gelu = ops.mul(biased, ops.mul(ops.add(ops.erf(ops.mul(biased, number(0.707106))), number(1.0)), number(0.5)))
    kept = ops.lt(ops.uniform(number(0.0), number(1.0), shape=shape, dtype=DataType.Float), number(0.9))
    dropped = ops.mul(ops.mul(gelu, ops.cast(kept, dtype=DataType.Float)), number(1 / 0.9))
    for output in ops.cast(dropped, dtype=DataType.Half), kept, biased, ops.cast(bias, dtype=DataType.Half):
        fd.add_output(output)

for size in SIZES:
    for dims in [0, 1], [2]:
        with FusionDefinition() as fd:
            bias_gelu_dropout(fd, list(size), dims)
        fd.execute([
            torch.testing.make_tensor(size, dtype=torch.float16, device='cuda'),
            torch.testing.make_tensor([size[dim] for dim in dims], dtype=torch.float32, device='cuda'),
        ])
