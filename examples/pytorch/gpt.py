"""A small GPT learns to continue a nursery rhyme, one character at a time."""

import math

import torch
import torch.nn as nn
from torch.nn import functional as F

TEXT = (
    "twinkle twinkle little star how i wonder what you are "
    "up above the world so high like a diamond in the sky "
) * 4
LETTERS = sorted(set(TEXT))
CONTEXT, WIDTH, HEADS, STEPS = 16, 32, 4, 120


class SelfAttention(nn.Module):
    """Each position takes a weighted average of the positions up to it."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("visible", torch.tril(torch.ones(CONTEXT, CONTEXT)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, time, _ = x.shape
        parts = self.qkv(x).split(WIDTH, dim=2)
        q, k, v = (part.view(batch, time, HEADS, -1).transpose(1, 2) for part in parts)
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.visible[:time, :time] == 0, float("-inf"))
        mixed = F.softmax(scores, dim=-1) @ v
        return self.out(mixed.transpose(1, 2).contiguous().view(batch, time, WIDTH))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), SelfAttention(), nn.Dropout(0.05))
        self.think = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attend(x)
        return x + self.think(x)


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.letter = nn.Embedding(len(LETTERS), WIDTH)
        self.position = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, len(LETTERS))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(ids.size(1), device=ids.device)
        return self.head(self.blocks(self.letter(ids) + self.position(positions)))

    @torch.no_grad()
    def generate(self, ids: torch.Tensor, count: int) -> torch.Tensor:
        for _ in range(count):
            chances = F.softmax(self(ids[:, -CONTEXT:])[:, -1] / 0.5, dim=-1)
            ids = torch.cat((ids, torch.multinomial(chances, num_samples=1)), dim=1)
        return ids


torch.manual_seed(1337)
data = torch.tensor([LETTERS.index(letter) for letter in TEXT])
model = GPT()
print(sum(p.numel() for p in model.parameters()), "parameters")
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
for step in range(1, STEPS + 1):
    starts = torch.randint(len(data) - CONTEXT, (16,))
    windows = torch.stack([data[i : i + CONTEXT + 1] for i in starts])
    loss = F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
print("".join(LETTERS[i] for i in model.eval().generate(data[None, :8], 70)[0].tolist()))
