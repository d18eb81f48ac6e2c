# Attention as two products and a softmax becomes one kernel. With cuBLASLt's products, the scores pass through memory:
#     fuselens what-if stored_scores.py --implementation attended=library
import torch
from nvfuser import FusionDefinition, DataType

def stored_scores(fd: FusionDefinition) -> None:
    queries = fd.define_tensor(shape=[8, 12, 1024, 64], contiguity=True, dtype=DataType.BFloat16)
    keys = fd.define_tensor(shape=[8, 12, 1024, 64], contiguity=True, dtype=DataType.BFloat16)
    values = fd.define_tensor(shape=[8, 12, 1024, 64], contiguity=True, dtype=DataType.BFloat16)
    scores = fd.ops.matmul(queries, fd.ops.permute(keys, dims=[0, 1, 3, 2]))
    scaled = fd.ops.mul(scores, fd.define_scalar(0.125))
    exponentials = fd.ops.exp(fd.ops.sub(scaled, fd.ops.max(scaled, dims=[3], keepdim=True)))
    weights = fd.ops.div(exponentials, fd.ops.sum(exponentials, dims=[3], keepdim=True))
    attended = fd.ops.matmul(fd.ops.cast(weights, dtype=DataType.BFloat16), values)
    fd.add_output(attended)

with FusionDefinition() as fd:
    stored_scores(fd)

fd.execute([torch.randn(8, 12, 1024, 64, device='cuda', dtype=torch.bfloat16) for _ in range(3)])
