"""Small models, data and training loops, for the tests of `learn.diagnose`."""

from itertools import pairwise
from pathlib import Path

import numpy as np

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import learn, nn

ROOT = Path(__file__).parent.parent


def diagnosed(program, *args, seed=0, **options):
    """The report on a program, whose model is gone by the time that it is read."""
    torch.manual_seed(seed)
    np.random.seed(seed)
    with learn.diagnose() as report:
        program(*args, **options)
    return report


def kinds(report):
    return sorted(finding.kind for finding in report.findings)


def only(kind, report):
    assert kinds(report) == [kind], report
    (finding,) = report.findings
    assert finding.where and finding.fix and any(c.isdigit() for c in finding.evidence)
    return finding


def mlp(*sizes, act=nn.ReLU, end=()):
    layers = [x for n, m in pairwise(sizes) for x in (nn.Linear(n, m), act())]
    return nn.Sequential(*layers[:-1], *end)


def cnn(*middle, act=nn.ReLU):
    head = nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8 * 9, 3)
    return nn.Sequential(nn.Conv2d(1, 8, 3), *middle, act(), *head)


class Recurrent(nn.Module):
    def __init__(self, kind=nn.RNN, **options):
        super().__init__()
        self.rnn, self.head = kind(4, 16, batch_first=True, **options), nn.Linear(16, 3)

    def forward(self, x):
        return self.head(self.rnn(x)[0][:, -1])


def filled(model, init, only=""):
    for name, param in model.named_parameters():
        if only in name:
            init(param)
    return model


def regression(rows=64):
    x = torch.randn(rows, 8)
    return x, torch.sin(x[:, :1]) + x[:, 1:2] * 0.5, F.mse_loss


def classes(*shape):
    x = torch.randn(48, *shape or [8])
    return x, x.flatten(1)[:, -3:].argmax(1), F.cross_entropy


def yes_or_no(scale=1):
    x = torch.randn(64, 8)
    return x * scale, (x[:, :1] > 0).float(), F.binary_cross_entropy


def xor():
    x, y = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([[0.0], [1], [1], [0]])
    return x, y, F.binary_cross_entropy


def concrete(standardised=True):
    rows = np.loadtxt(ROOT / "examples/data/concrete.csv", delimiter=",", skiprows=1)[:256]
    rows = torch.tensor((rows - rows.mean(0)) / rows.std(0) if standardised else rows).float()
    return rows[:, :-1], rows[:, -1:], F.mse_loss


def fit(model, data, steps=20, lr=0.05, using=torch.optim.SGD, params=None, clear=True):
    x, y, criterion = data
    optimizer = using(params or model.parameters(), lr=lr)
    for _ in range(steps):
        loss = criterion(model(x), y)
        if clear:
            optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model


def adam(model, data, steps=20, lr=0.01, **options):
    return fit(model, data, steps, lr, torch.optim.Adam, **options)


def by_hand(
    start=lambda *shape: torch.randn(*shape) * 0.3,
    act=torch.tanh,
    steps=20,
    lr=0.05,
    clear=True,
    updated=slice(None),
):
    """Raw tensors and a hand-written update."""
    x, y, _ = regression()
    W1, b1, W2, b2 = (start(*shape).requires_grad_() for shape in [(8, 16), (16,), (16, 1), (1,)])
    for _ in range(steps):
        loss = ((act(x @ W1 + b1) @ W2 + b2 - y) ** 2).mean()
        loss.backward()
        with torch.no_grad():
            for p in (W1, b1, W2, b2)[updated]:
                p -= lr * p.grad
                if clear:
                    p.grad.zero_()


def line(lr, steps, scale=1):
    """`w * x + b`, with new leaves at every step."""
    x = torch.linspace(-1, 1, 20) * scale
    w, b = torch.zeros((), requires_grad=True), torch.zeros((), requires_grad=True)
    for _ in range(steps):
        ((w * x + b - (2 * x + 1)) ** 2).mean().backward()
        w, b = ((p - lr * p.grad).detach().requires_grad_() for p in (w, b))
