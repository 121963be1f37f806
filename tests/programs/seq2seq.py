"""An encoder and an attending decoder learn to reverse sequences of digits."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

torch.manual_seed(5)
PAD, START, SIZE, WIDTH = 0, 1, 8, 16


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(SIZE, WIDTH, padding_idx=PAD)
        self.gru = nn.GRU(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)

    def forward(self, source, lengths):
        packed = pack_padded_sequence(
            self.embedding(source), lengths, batch_first=True, enforce_sorted=False
        )
        outputs, hidden = self.gru(packed)
        return pad_packed_sequence(outputs, batch_first=True)[0], torch.cat(
            (hidden[0], hidden[1]), 1
        )


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(SIZE, WIDTH)
        self.cell = nn.GRUCell(2 * WIDTH, WIDTH)
        self.out = nn.Linear(WIDTH, SIZE)

    def forward(self, token, hidden, memory, mask):
        scores = torch.bmm(memory, hidden.unsqueeze(2)).squeeze(2).masked_fill(mask, -float("inf"))
        context = torch.einsum("bt,btd->bd", F.softmax(scores, dim=1), memory)
        hidden = self.cell(torch.cat([self.embedding(token), context], dim=-1), hidden)
        return self.out(hidden), hidden


model = nn.ModuleDict({"encoder": Encoder(), "decoder": Decoder()})
print(model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for step in range(31):
    lengths = torch.randint(2, 6, (12,))
    rows = [torch.randint(2, SIZE, (n,)) for n in lengths]
    source = pad_sequence(rows, batch_first=True)
    target = pad_sequence([row.flip(0) for row in rows], batch_first=True)
    memory, hidden = model["encoder"](source, lengths)
    outputs, token = torch.zeros(*target.shape, SIZE), torch.full((12,), START)
    for t in range(target.size(1)):
        outputs[:, t], hidden = model["decoder"](token, hidden, memory, source == PAD)
        token = target[:, t] if torch.rand(1).item() < 0.7 else outputs[:, t].topk(1)[1].squeeze(1)
    loss = F.cross_entropy(outputs.permute(0, 2, 1), target, ignore_index=PAD)
    optimizer.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if step % 10 == 0:
        print(f"{loss.item():.4f} {norm:.3f}", source[0].tolist(), outputs[0].argmax(-1).tolist())
