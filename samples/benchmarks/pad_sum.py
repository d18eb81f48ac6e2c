# Attention backward: the gradients of Q, K and V are padded into one packed tensor, whose columns are also summed.
import torch
from nvfuser import FusionDefinition, DataType

BATCH, HEADS, LENGTH, HEAD_SIZE = 16, 25, 512, 64
WIDTH = HEADS * HEAD_SIZE

def pad_sum(fd: FusionDefinition) -> None:
    zero = fd.define_scalar(0.0, dtype=DataType.Double)
    packed = None
    for place in range(3):
        heads = fd.define_tensor(shape=[-1, -1, -1, -1], contiguity=[True] * 4, dtype=DataType.BFloat16)
        rows = fd.ops.reshape(fd.ops.permute(heads, dims=[0, 2, 1, 3]), new_shape=[BATCH, LENGTH, WIDTH])
        padded = fd.ops.cast(fd.ops.pad(rows, [place * WIDTH, (2 - place) * WIDTH], zero), dtype=DataType.Float)
        packed = padded if packed is None else fd.ops.add(packed, padded)
    bias_gradient = fd.ops.sum(packed, dims=[0, 1])
    fd.add_output(fd.ops.cast(bias_gradient, dtype=DataType.BFloat16))
    fd.add_output(fd.ops.cast(packed, dtype=DataType.BFloat16))

with FusionDefinition() as fd:
    pad_sum(fd)

fd.execute([torch.randn(BATCH, HEADS, LENGTH, HEAD_SIZE, dtype=torch.bfloat16, device='cuda') for _ in range(3)])
