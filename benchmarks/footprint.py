"""Time and peak memory of whole processes, beside NumPy's and PyTorch's. For Linux and macOS."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from environment import ENVIRONMENT

DATA = Path(__file__).resolve().parent.parent / "examples" / "data" / "concrete.csv"

CONCRETE = f"""
import numpy as np
rows = np.loadtxt({str(DATA)!r}, delimiter=",", skiprows=1)
rows = (rows - rows.mean(0)) / rows.std(0)
x, y = torch.FloatTensor(rows[:1000, :-1]), torch.FloatTensor(rows[:1000, -1:])
torch.manual_seed(220214)
nn = torch.nn
hidden = [layer for _ in range(3) for layer in (nn.Linear(8, 8), nn.ReLU())]
model = nn.Sequential(*hidden, nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.15)
kept = []
for step in range(STEPS):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    if KEEP:
        kept.append(loss)
assert loss < 0.2
"""

CHAIN = """
x = y = torch.tensor(1.0, requires_grad=True)
for _ in range(STEPS):
    y = y * 1.0
y.backward()
del y
assert x.grad == 1
"""

PROGRAMS = {
    "import": "",
    "the concrete PyTorch recipe": "STEPS, KEEP = 3001, False" + CONCRETE,
    "30,000 steps of it": "STEPS, KEEP = 30_000, False" + CONCRETE,
    "the same, keeping every loss": "STEPS, KEEP = 30_000, True" + CONCRETE,
    "a chain of 100,000 ops": "STEPS = 100_000" + CHAIN,
    "a chain of 1,000,000 ops": "STEPS = 1_000_000" + CHAIN,
}


def run(code):
    """Seconds and megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", code], env=ENVIRONMENT)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed:\n{code}")
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def medians(codes, rounds):
    runs = [[run(code) for code in codes] for _ in range(rounds)]
    figures = [map(median, zip(*column, strict=True)) for column in zip(*runs, strict=True)]
    return [f"{seconds:.3g} s, {megabytes:.0f} MB" for seconds, megabytes in figures]


if __name__ == "__main__":
    print("| | tinygrad_edu | PyTorch | NumPy |\n|---|---|---|---|")
    for name, program in PROGRAMS.items():
        codes = [f"import {package} as torch\n{program}" for package in ("tinygrad_edu", "torch")]
        cells = [*medians(codes, 3), ""] if program else medians([*codes, "import numpy"], 9)
        print("|", " | ".join([name, *cells]), "|")
