# Cross-entropy loss over a large vocabulary, in float32 as language models take it.
import torch
import torch.nn.functional as F


def cross_entropy(logits, labels):
    return F.cross_entropy(logits.float(), labels.view(-1))


inputs = [
    torch.randn(4096, 50257, device="cuda", dtype=torch.bfloat16),
    torch.randint(50257, (4096, 1), device="cuda"),
]
cross_entropy(*inputs)
