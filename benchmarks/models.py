"""Time whole training steps beside PyTorch, and print a table in microseconds.

One definition of each model serves both packages, which draw the same weights and data from the
same seed. Each column runs in its own process, the columns take turns, and each figure is a median.
Run nothing else meanwhile.
"""

import argparse
import importlib
import json
import math
import subprocess
import sys
from statistics import geometric_mean, median

from environment import ENVIRONMENT
from features import print_rows
from steps import measure


def mlp(torch, nn):
    """784-256-128-10, on a batch of 128."""
    layers = nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    return nn.Sequential(*layers), torch.randn(128, 784), torch.randint(10, (128,))


def cnn(torch, nn):
    """Two 3x3 convolutions of 16 and 32 channels, each pooled, on 64 images of 28x28."""
    model = nn.Sequential(
        *[nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Flatten(), nn.Linear(32 * 7 * 7, 10)],
    )
    return model, torch.randn(64, 1, 28, 28), torch.randint(10, (64,))


def language_model(torch, nn, body, vocabulary, width, batch, steps):
    """Tokens go through an embedding and `body`, and each position predicts a token."""
    layers = nn.Embedding(vocabulary, width), body, nn.Linear(width, vocabulary), nn.Flatten(0, 1)
    tokens = torch.randint(vocabulary, (batch, steps + 1))
    return nn.Sequential(*layers), tokens[:, :-1].clone(), tokens[:, 1:].flatten()


def recurrent(torch, nn, kind, vocabulary, width, batch, steps):
    class Outputs(kind):
        def forward(self, x):
            return super().forward(x)[0]

    body = Outputs(width, width, batch_first=True)
    return language_model(torch, nn, body, vocabulary, width, batch, steps)


def causal(torch, nn, layers, heads, vocabulary, width, batch, steps):
    class Blocks(nn.Module):
        def __init__(self):
            super().__init__()
            self.positions = nn.Parameter(torch.zeros(steps, width))
            self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(steps))
            self.layers = nn.ModuleList(
                nn.TransformerEncoderLayer(width, heads, 4 * width, 0.0, batch_first=True)
                for _ in range(layers)
            )

        def forward(self, x):
            x = x + self.positions
            for layer in self.layers:
                x = layer(x, self.mask)
            return x

    return language_model(torch, nn, Blocks(), vocabulary, width, batch, steps)


def lstm(torch, nn):
    """128 wide, on 32 sequences of 32 characters."""
    return recurrent(torch, nn, nn.LSTM, 65, 128, 32, 32)


def gru(torch, nn):
    """128 wide, on 32 sequences of 32 characters."""
    return recurrent(torch, nn, nn.GRU, 65, 128, 32, 32)


def transformer(torch, nn):
    """2 layers, 4 heads, 64 wide, on 16 sequences of 32 characters."""
    return causal(torch, nn, 2, 4, 65, 64, 16, 32)


def embedding(torch, nn):
    """The next of 1000 words from the last 3, embedded in 32, on a batch of 128."""
    layers = nn.Embedding(1000, 32), nn.Flatten(), nn.Linear(96, 128), nn.Tanh()
    model = nn.Sequential(*layers, nn.Linear(128, 1000))
    return model, torch.randint(1000, (128, 3)), torch.randint(1000, (128,))


def tiny_rnn(torch, nn):
    """16 wide, on 4 sequences of 8 tokens."""
    return recurrent(torch, nn, nn.RNN, 10, 16, 4, 8)


def tiny_attention(torch, nn):
    """1 layer, 2 heads, 16 wide, on 4 sequences of 8 tokens."""
    return causal(torch, nn, 1, 2, 10, 16, 4, 8)


TEACHING = {build.__name__: build for build in (mlp, cnn, lstm, gru, transformer, embedding)}
TINY = {build.__name__: build for build in (tiny_rnn, tiny_attention)}
MODELS = TEACHING | TINY
COLUMNS = ("PyTorch", "eager", "numpy", "native")  # The last two are back ends of `compile`.


def training_step(column, name):
    """Cross-entropy and Adam, as in most courses."""
    torch = importlib.import_module("torch" if column == "PyTorch" else "tinygrad_edu")
    torch.manual_seed(0)
    model, inputs, targets = MODELS[name](torch, torch.nn)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

    def step(inputs, targets):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs), targets)
        loss.backward()
        optimizer.step()
        return loss

    if column in ("numpy", "native"):
        step = torch.compile(step, backend=column, fullgraph=True)
    return lambda: step(inputs, targets)


def compare(columns, name, rounds):
    """Each column's median time on one model. All must start from one loss, and lower it."""
    times, start = {column: [] for column in columns}, None
    for column in columns * rounds:
        command = [sys.executable, __file__, "--worker", column, name]
        first, last, time = json.loads(subprocess.check_output(command, env=ENVIRONMENT))
        start = start or first
        if not (math.isclose(first, start, rel_tol=1e-4) and last < first):
            sys.exit(f"{column} is not training {name} as PyTorch is: {first} to {last}.")
        times[column].append(time)
    return {column: median(found) for column, found in times.items()}


def report(times, columns):
    def ratio(name, column):
        return times[name]["PyTorch"] / times[name][column]

    def cell(name, column):
        gain = "" if column == "PyTorch" else f" ({ratio(name, column):.2f}x)"
        return f"{times[name][column]:,.0f}{gain}"

    rows = []
    for title, group in ("teaching sizes", TEACHING), ("tiny", TINY):
        if names := [name for name in group if name in times]:
            rows += [[n, group[n].__doc__, *[cell(n, c) for c in columns]] for n in names]
            means = [geometric_mean(ratio(name, column) for name in names) for column in columns]
            rows.append(["**Geometric mean**", title, "", *[f"**{x:.2f}x**" for x in means[1:]]])
    titles = [c if c in COLUMNS[:2] else f"compiled, {c}" for c in columns]
    print_rows(["Model", "Size", *titles], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--columns", nargs="+", choices=COLUMNS[1:], default=COLUMNS[1:])
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        print(json.dumps(measure(training_step(*args.worker))))
    else:
        columns = ["PyTorch", *args.columns]
        report({m: compare(columns, m, args.rounds) for m in args.models}, columns)
