"""A character-level LSTM, with truncated backpropagation through time and sampling."""

import torch
import torch.nn as nn

torch.manual_seed(4)
text = "anna bob carla david emma frank greta henry irene jonas " * 6
letters = sorted(set(text))
data = torch.tensor([letters.index(letter) for letter in text]).view(4, -1).t().contiguous()


class Model(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.rnn = getattr(nn, kind)(len(letters), 24, 2, dropout=0.1)
        self.decoder = nn.Linear(24, len(letters))

    def forward(self, x, hidden):
        one_hot = torch.zeros(*x.shape, len(letters)).scatter_(2, x.unsqueeze(2), 1)
        output, hidden = self.rnn(one_hot, hidden)
        return self.decoder(output), hidden


def detached(hidden):
    return hidden.detach() if isinstance(hidden, torch.Tensor) else tuple(map(detached, hidden))


for kind in "RNN", "LSTM":
    model, hidden = Model(kind), None
    print(model)
    for start in list(range(0, len(data) - 13, 12)) * 3:
        output, hidden = model(data[start : start + 12], hidden)
        hidden = detached(hidden)
        loss = nn.CrossEntropyLoss()(
            output.view(-1, len(letters)), data[start + 1 : start + 13].view(-1)
        )
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_value_(model.parameters(), 0.25)
        for p in model.parameters():
            p.data.add_(p.grad, alpha=-0.8)
    model.eval()
    letter, hidden, sample = torch.randint(len(letters), (1, 1), dtype=torch.long), None, ""
    for _ in range(30):
        output, hidden = model(letter, hidden)
        letter.fill_(torch.multinomial(output.squeeze().div(0.8).exp().cpu(), 1)[0])
        sample += letters[letter]
    print(f"perplexity {torch.exp(loss):.3f}: {sample}")
