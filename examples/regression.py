"""The network that concrete.py trains, and how its results are printed and plotted."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from extras import new_figure

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import Tensor, nn

HIDDEN = {"narrow": (8, 8, 8), "medium": (32, 16, 8), "wide": (256, 64, 8)}
PLOTTED_ROWS = 60  # More would be a smear.


def network(features: int, width: str) -> nn.Sequential:
    sizes = (features, *HIDDEN[width])
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], 1))


def training_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, compile: bool, clip: float | None = None
) -> Callable[[Tensor, Tensor], Tensor]:
    """A function that learns from one batch, and returns the loss that it had before."""

    def step(x: Tensor, y: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), y)
        loss.backward()
        if clip is not None:  # Then no batch can throw the weights far.
            nn.utils.clip_grad_norm_(model.parameters(), clip)
        optimizer.step()
        return loss

    return torch.compile(step) if compile else step


def layer_sizes(features: int, width: str) -> str:
    return "-".join(map(str, (features, *HIDDEN[width], 1)))


def diverged(losses: list[float]) -> bool:
    # Waiting for inf is not enough: one huge step can kill every ReLU and leave a finite loss.
    # "Not less than" also catches NaN.
    return not losses[-1] < 1e6 * max(losses[0], 1)


@dataclass
class Result:
    losses: list[float]  # The training loss, from before the first update to after the last.
    period: str  # What lies between two losses: an "epoch" or a "step".
    targets: Tensor  # Of the test rows, in the data's own unit.
    predictions: Tensor
    test_loss: float | None = None  # On the same standardised scale as `losses`.

    @property
    def errors(self) -> np.ndarray:
        return (self.predictions - self.targets).abs().numpy()

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def ending(self) -> str:
        return f"{self.period} {len(self.losses) - 1}"


def report(result: Result, unit: str) -> None:
    first, last = result.losses[0], result.losses[-1]
    if diverged(result.losses):
        print(f"  Diverged, so stopped after {result.ending}: loss {first:.6g} -> {last:.3g}")
        return
    test_loss = "" if result.test_loss is None else f", test loss {result.test_loss:.6g}"
    print(f"  Training loss {first:.6g} -> {last:.6g}{test_loss}")
    median = np.median(result.errors)
    print(f"  Test error in {unit}: {result.rms_error:.4g} root mean square, {median:.4g} median")


def plot(name: str, title: str, result: Result, quantity: str) -> None:
    """The loss curve and, unless the run diverged, the test targets against the predictions."""
    if diverged(result.losses):
        left = new_figure(name, 1, 1, (6.5, 4))
        left.plot(result.losses, "o-")
        left.locator_params(axis="x", integer=True)
        left.set_title(f"Diverged: stopped after {result.ending}")
    else:
        left, right = new_figure(name, 1, 2, (11, 4), width_ratios=(2, 3))
        left.plot(result.losses, linewidth=1)
        right.plot(result.targets[:PLOTTED_ROWS], "o-", color="red", label="target")
        right.plot(result.predictions[:PLOTTED_ROWS], "s--", color="blue", label="prediction")
        rows = len(result.targets)
        right.set_xlabel("test row" + (f" ({PLOTTED_ROWS} of {rows})" * (rows > PLOTTED_ROWS)))
        right.set_ylabel(quantity, parse_math=False)  # A column's name may hold dollar signs.
        right.locator_params(axis="x", integer=True)
        right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    left.set(xlabel=result.period, ylabel="training loss (standardised)", yscale="log")
    left.figure.suptitle(title)
