# One training step of a small transformer, in plain PyTorch.
# Its attention is written out, so the scores pass through memory. docs/walkthrough.md finds that and fixes it.
import torch
import torch.nn.functional as F
from torch import nn

BATCH, LENGTH, WIDTH, HEADS, LAYERS = 8, 1024, 768, 12, 2


def attention(q, k, v):
    scores = q @ k.transpose(-2, -1) / q.size(-1) ** 0.5
    return scores.softmax(-1) @ v


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = attention(q, k, v)
        x = x + self.out(attended.transpose(1, 2).reshape(BATCH, LENGTH, WIDTH))
        return x + self.mlp(self.norm2(x))


model = nn.Sequential(*(Block() for _ in range(LAYERS))).to("cuda", torch.bfloat16)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
x, target = torch.randn(2, BATCH, LENGTH, WIDTH, device="cuda", dtype=torch.bfloat16)

F.mse_loss(model(x), target).backward()
optimizer.step()
