"""Time and peak memory of whole processes, beside NumPy's and PyTorch's. For Linux and macOS.

For PyTorch, the examples are run from a copy in which their imports name it instead.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from environment import ENVIRONMENT

FOLDER = Path(__file__).resolve().parent.parent / "examples"
DATA = FOLDER / "data" / "concrete.csv"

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

EXAMPLES = {
    "xor.py": ["--part", "learning-rate", "--no-plot"],
    "concrete.py": ["--recipe", "pytorch", "--no-plot"],
    "extending.py": [],
    "outgrowing.py": [],
    "pytorch/gpt.py": [],
    "pytorch/physics.py": [],
    "pytorch/reinforce.py": [],
}
# These need extras and downloads, so they run only when they are asked for.
LARGE_EXAMPLES = {"fashion.py": ["--epochs", "1", "--data", os.path.abspath("data")], "gpt2.py": []}


def run(*command):
    """Seconds and megabytes. Whatever the command writes is thrown away."""
    with tempfile.TemporaryDirectory() as scratch:
        return _measure(command, scratch)


def _measure(command, scratch):
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=scratch, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed:\n{' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def medians(commands, rounds):
    runs = [[run(*command) for command in commands] for _ in range(rounds)]
    figures = [map(median, zip(*column, strict=True)) for column in zip(*runs, strict=True)]
    return [f"{seconds:.3g} s, {megabytes:.0f} MB" for seconds, megabytes in figures]


def print_programs(python):
    print("| | tinygrad_edu | PyTorch | NumPy |\n|---|---|---|---|")
    for name, program in PROGRAMS.items():
        ours = [sys.executable, "-c", f"import tinygrad_edu as torch\n{program}"]
        both = [ours, [python, "-c", f"import torch\n{program}"]]
        numpy = [sys.executable, "-c", "import numpy"]
        cells = [*medians(both, 3), ""] if program else medians([*both, numpy], 9)
        print("|", " | ".join([name, *cells]), "|", flush=True)


def print_examples(names, python):
    print("| Example | tinygrad_edu | PyTorch |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(FOLDER, Path(scratch) / "examples")
        for file in copy.rglob("*.py"):
            text = file.read_text("utf-8").replace("tinygrad_edu.vision", "torchvision")
            file.write_text(text.replace("tinygrad_edu", "torch"), "utf-8")
        for name in names:
            options = (EXAMPLES | LARGE_EXAMPLES)[name]
            ours = [sys.executable, "-m", "tinygrad_edu", FOLDER / name, *options]
            cells = medians([ours, [python, copy / name, *options]], 1)
            print("|", " | ".join([f"`{name}`", *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--examples", nargs="+", choices=EXAMPLES | LARGE_EXAMPLES, help="run only these"
    )
    parser.add_argument("--python", default=sys.executable, help="the one that has PyTorch")
    args = parser.parse_args()
    python = os.path.abspath(shutil.which(args.python) or args.python)
    if not args.examples:
        print_programs(python)
        print()
    print_examples(args.examples or EXAMPLES, python)
