"""Train on any table, for `concrete.py --data`: what the recipes need to cope with unseen data."""

import sys

import numpy as np
from extras import progress
from regression import Result, layer_sizes, network, plot, report, training_step
from table import Table, TableError

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import Tensor, nn

MIN_ROWS = 10
STEPS, BATCH_SIZE, LEARNING_RATE = 3000, 256, 0.02


def split(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hold out a random fifth. The last rows of a sorted file would be unlike all the others."""
    if len(rows) < MIN_ROWS:
        raise TableError(f"training and testing need {MIN_ROWS} rows or more; found {len(rows)}.")
    rows = np.random.default_rng(0).permutation(rows)
    return rows[len(rows) // 5 :], rows[: len(rows) // 5]


def varies(rows: np.ndarray) -> np.ndarray:
    # Rounding can give a constant column a tiny deviation, and a column of tiny numbers none.
    return (np.ptp(rows, axis=0) > 0) & (rows.std(axis=0) > 0)


def standardised_features(training: np.ndarray, test: np.ndarray) -> tuple[Tensor, Tensor]:
    """Use statistics of the training rows alone, so that the test rows stay unseen."""
    useful = np.flatnonzero(varies(training[:, :-1]))
    if len(useful) == 0:
        raise TableError(
            "no feature varies in the training rows, so there is nothing to learn from."
        )
    training, test = training[:, useful], test[:, useful]
    # A ReLU network extrapolates without bound: rein in outliers, or one could swamp the error.
    span = np.ptp(training, axis=0)
    test = test.clip(training.min(axis=0) - span, training.max(axis=0) + span)
    mean, std = training.mean(axis=0), training.std(axis=0)
    return torch.FloatTensor((training - mean) / std), torch.FloatTensor((test - mean) / std)


def train(model: nn.Module, x: Tensor, y: Tensor, steps: int, compile: bool) -> list[float]:
    """A fixed number of random batches, so that a long table takes no longer than a short one."""
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=0.9)
    # Ever smaller steps let the weights settle instead of jumping from batch to batch.
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=steps)
    step = training_step(model, optimizer, compile, clip=1.0)
    random = np.random.default_rng(0)
    losses = []
    for _ in progress(steps, "training"):
        batch = torch.tensor(random.choice(len(x), min(len(x), BATCH_SIZE), replace=False))
        losses.append(step(x[batch], y[batch]).item())
        scheduler.step()
    return [*losses, F.mse_loss(model(x), y).item()]


def fit(
    training: np.ndarray, test: np.ndarray, width: str, steps: int = STEPS, compile: bool = False
) -> Result:
    x, x_test = standardised_features(training, test)
    target = training[:, -1:]
    # A constant target has deviation 0, which makes every prediction that constant.
    mean, std = (target.mean(), target.std()) if varies(target) else (target[0, 0], 0.0)
    torch.manual_seed(0)
    model = network(x.shape[1], width)
    losses = train(model, x, torch.FloatTensor((target - mean) / (std or 1)), steps, compile)
    predictions = model(x_test).detach().double() * std + mean
    return Result(losses, "step", torch.tensor(test[:, -1:]), predictions)


def run(table: Table, width: str, plotted: bool, compile: bool = False) -> None:
    training, test = split(table.rows)
    target, varying = table.names[-1], varies(training)
    for note in table.notes:
        print(note, file=sys.stderr)
    print(f"Predicting {target}: {len(training)} rows train and {len(test)} random rows test.")
    constant = [name for name, ok in zip(table.names, varying, strict=True) if not ok]
    if constant:
        print(f"Constant in the training rows, so nothing to learn from: {', '.join(constant)}")

    result = fit(training, test, width, compile=compile)
    title = f"Network {layer_sizes(varying[:-1].sum(), width)}"
    print(title)
    report(result, f"units of {target}")
    if varying[-1]:
        guess_error = np.sqrt(np.mean((test[:, -1] - training[:, -1].mean()) ** 2))
        print(f"  Always guessing the training mean: {guess_error:.4g} root mean square")
        if result.rms_error >= guess_error:
            print("  The network does no better. Look for outliers, too few rows or idle features.")
    if plotted:
        plot(f"table-{width}", title, result, target)
