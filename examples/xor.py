"""Why XOR needs a hidden layer, and what decides whether a network with one learns it."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from extras import add_compile_option, add_part_options, new_figure, progress, run_parts

import tinygrad_edu as torch
from tinygrad_edu import Tensor, nn

INPUTS = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=torch.float64)
GATES = {
    "AND": torch.tensor([[0], [0], [0], [1]], dtype=torch.float64),
    "OR": torch.tensor([[0], [1], [1], [1]], dtype=torch.float64),
    "XOR": torch.tensor([[0], [1], [1], [0]], dtype=torch.float64),
}
ACTIVATIONS = {"tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
STEPS = {"tanh": 5_000, "sigmoid": 100_000}  # A sigmoid's slope is at most 1/4: it learns slowly.
RECORD_EVERY = 100
OPTIONS = argparse.Namespace(compile=False)  # `main` fills these in.


@dataclass
class Run:
    model: nn.Sequential
    curve: list[float]  # The loss every RECORD_EVERY steps.
    loss: float  # The loss at the last step, before its update.

    @property
    def solved(self) -> bool:
        # One wrong answer out of four costs at least ln 2 / 4, so below that all are right.
        return self.loss < math.log(2) / 4

    def __str__(self) -> str:
        return f"{self.loss:<12.6g}{'learns XOR' if self.solved else 'stalls'}"


# The perceptron


def threshold_unit(weights: Tensor) -> Callable[[Tensor], Tensor]:
    """Answers 1 on one side of a line and 0 on the other. The last weight is the bias."""
    return lambda x: (x @ weights[:2] + weights[2] > 0).double()


def train_perceptron(gate: str, epochs: int = 50, lr: float = 0.1) -> tuple[Tensor, list[int]]:
    """Return the weights, and how many inputs they get wrong after each epoch."""
    torch.manual_seed(0)
    weights = torch.randn(3, dtype=torch.float64) * 0.1
    predict, targets = threshold_unit(weights), GATES[gate].flatten()
    mistakes = []
    for _ in progress(epochs, gate, "epoch"):
        for x, y in zip(INPUTS, targets, strict=True):
            # A threshold has no slope, so there is no gradient: nudge the line when it is wrong.
            error = y - predict(x)
            weights[:2] += lr * error * x
            weights[2] += lr * error
        mistakes.append(int((predict(INPUTS) != targets).sum()))
    return weights, mistakes


# The network


def network(activation: str = "tanh") -> nn.Sequential:
    hidden = ACTIVATIONS[activation]()
    return nn.Sequential(nn.Linear(2, 2), hidden, nn.Linear(2, 1), nn.Sigmoid()).double()


def train(model: nn.Sequential, optimizer: torch.optim.Optimizer, steps: int, label: str) -> Run:
    criterion, targets = nn.BCELoss(), GATES["XOR"]

    def step() -> Tensor:
        loss = criterion(model(INPUTS), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    if OPTIONS.compile:
        step = torch.compile(step)
    curve = []
    for count in progress(steps, label):
        loss = step()
        if count % RECORD_EVERY == 0:
            curve.append(loss.item())
    return Run(model, curve, loss.item())


def plain_sgd(model: nn.Module, lr: float = 0.1) -> torch.optim.SGD:
    return torch.optim.SGD(model.parameters(), lr=lr)


def tutorial_sgd(model: nn.Module, lr: float = 0.1) -> torch.optim.SGD:
    """The tutorial's hand-written weight gradients omit the mean's 1/4; its bias gradients do not.

    A gradient four times too large is the same as four times the learning rate.
    """
    weights = [param for name, param in model.named_parameters() if name.endswith("weight")]
    biases = [param for name, param in model.named_parameters() if name.endswith("bias")]
    return torch.optim.SGD([{"params": weights, "lr": 4 * lr}, {"params": biases}], lr=lr)


GRADIENTS = {"tutorial's": tutorial_sgd, "true": plain_sgd}


# Initialisation


def init_zeros(model: nn.Module) -> None:
    for param in model.parameters():
        nn.init.zeros_(param)


def init_like_tutorial(model: nn.Module, seed: int) -> None:
    np.random.seed(seed)
    with torch.no_grad():
        for param in model.parameters():
            # The tutorial's weights are (in, out), and nn.Linear's are (out, in).
            param.copy_(torch.tensor(np.random.rand(*reversed(param.shape)).T * 0.1))


def init_default(model: nn.Module) -> None:
    """nn.Linear has initialised itself already."""


def init_normal(model: nn.Module) -> None:
    for param in model.parameters():
        nn.init.normal_(param, std=1.0)


def init_xavier(model: nn.Module) -> None:
    for name, param in model.named_parameters():
        if name.endswith("weight"):
            nn.init.xavier_uniform_(param)
        else:
            nn.init.zeros_(param)


def init_signs(model: nn.Module) -> None:
    """A rule of your own is any in-place change. no_grad keeps it out of the graph."""
    with torch.no_grad():
        for param in model.parameters():
            param.copy_(torch.randn_like(param).sign() * 0.5)


def init_by_hand(model: nn.Module) -> None:
    """XOR is OR but not AND, so start one hidden unit as each."""
    values = {
        "0.weight": [[1.0, 1.0], [1.0, 1.0]],
        "0.bias": [-0.5, -1.5],
        "2.weight": [[1.0, -1.0]],
        "2.bias": [-0.5],
    }
    with torch.no_grad():
        for name, param in model.named_parameters():
            param.copy_(torch.tensor(values[name]))


INITS = {
    "default": init_default,
    "built-in normal, over all": init_normal,
    "built-in Xavier, by name": init_xavier,
    "custom signs, over all": init_signs,
    "custom OR and AND, by name": init_by_hand,
}


# The experiments


def run_zeros() -> Run:
    model = network("sigmoid")
    init_zeros(model)
    return train(model, plain_sgd(model), STEPS["tanh"], "all zeros")


def run_seed(activation: str, gradient: str, seed: int) -> Run:
    model = network(activation)
    init_like_tutorial(model, seed)
    label = f"{activation}, {gradient} gradient, seed {seed}"
    return train(model, GRADIENTS[gradient](model), STEPS[activation], label)


def run_rate(lr: float) -> Run:
    model = network()
    init_like_tutorial(model, seed=0)
    return train(model, plain_sgd(model, lr), STEPS["tanh"], f"learning rate {lr}")


def run_init(name: str) -> Run:
    torch.manual_seed(0)
    model = network()
    INITS[name](model)
    return train(model, plain_sgd(model), STEPS["tanh"], name)


def perceptron_part(plot: bool) -> None:
    """A perceptron draws one line, and no line separates XOR."""
    results = {gate: train_perceptron(gate) for gate in GATES}
    for gate, (_, mistakes) in results.items():
        if mistakes[-1] == 0:
            print(f"  {gate:<4}learned in epoch {mistakes.index(0) + 1}")
        else:
            print(f"  {gate:<4}not learned: {mistakes[-1]} of 4 wrong after {len(mistakes)} epochs")
    if plot:
        columns = new_figure("xor-perceptron", 2, 3, (10, 6), sharey="row").T
        for (top, bottom), gate in zip(columns, GATES, strict=True):
            weights, mistakes = results[gate]
            top.plot(range(1, len(mistakes) + 1), mistakes)
            top.set(title=gate, xlabel="epoch", ylabel="wrong answers", yticks=range(5))
            plot_boundary(bottom, threshold_unit(weights), gate)


def zeros_part(plot: bool) -> None:
    """From all zeros every gradient is zero, so the loss stays at ln 2 = 0.693147."""
    compare("zeros", "Sigmoid hidden units", {"all zeros": run_zeros()}, plot)


def seeds_part(plot: bool) -> None:
    """Small random weights break the symmetry, but some seeds stall on the plateau at ln 2."""
    for activation in ACTIVATIONS:
        runs = {
            f"{gradient} gradient, seed {seed}": run_seed(activation, gradient, seed)
            for gradient in GRADIENTS
            for seed in range(3)
        }
        title = f"{activation.capitalize()} hidden units, {STEPS[activation]:,} steps"
        compare(f"seeds-{activation}", title, runs, plot)


def rate_part(plot: bool) -> None:
    """A small learning rate never leaves the plateau, and a large one overshoots."""
    runs = {f"learning rate {lr}": run_rate(lr) for lr in (0.01, 0.1, 0.3, 1, 10)}
    compare("learning-rate", "Tanh hidden units, true gradient, seed 0", runs, plot)


def init_part(plot: bool) -> None:
    """Where training starts decides where it ends: two hidden units leave none to spare."""
    runs = {name: run_init(name) for name in INITS}
    compare("init", "Tanh hidden units, learning rate 0.1", runs, plot)


PARTS = {
    "perceptron": perceptron_part,
    "zeros": zeros_part,
    "seeds": seeds_part,
    "learning-rate": rate_part,
    "init": init_part,
}


# Showing the results


def compare(name: str, title: str, runs: dict[str, Run], plot: bool) -> None:
    """Print each run's last loss, and plot its loss curve above its decision boundary."""
    print(f"  {title}. Last loss:")
    for label, run in runs.items():
        print(f"    {label:<30}{run}")
    if not plot:
        return
    size = (2.4 * len(runs) + 1.5, 6)
    columns = new_figure(f"xor-{name}", 2, len(runs), size, sharey="row", squeeze=False).T
    for (top, bottom), (label, run) in zip(columns, runs.items(), strict=True):
        top.axhline(math.log(2), color="grey", linestyle=":", label="ln 2")
        top.plot(np.arange(len(run.curve)) * RECORD_EVERY, run.curve, label="loss")
        top.set(title=label.replace(", ", ",\n"), xlabel="step")
        top.locator_params(axis="x", nbins=3)
        plot_boundary(bottom, run.model, "XOR")
        bottom.set_title("learns XOR" if run.solved else "stalls")
    first = columns[0][0]
    first.set(ylabel="loss", ylim=(0, max(0.8, first.get_ylim()[1])))
    first.figure.legend(handles=first.lines, loc="outside lower center", ncols=2, frameon=False)
    first.figure.suptitle(title)


def plot_boundary(axes: Any, predict: Callable[[Tensor], Tensor], gate: str) -> None:
    """Shade the plane by the output, from blue (0) to red (1), and mark the right answers."""
    x1, x2 = np.meshgrid(np.linspace(-0.5, 1.5, 200), np.linspace(-0.5, 1.5, 200))
    with torch.no_grad():
        output = predict(torch.tensor(np.column_stack([x1.ravel(), x2.ravel()])))
    output = output.numpy().reshape(x1.shape)
    axes.pcolormesh(x1, x2, output, cmap="coolwarm", vmin=0, vmax=1)
    if output.min() < 0.5 < output.max():
        axes.contour(x1, x2, output, levels=[0.5], colors="black", linewidths=1)
    for point, target in zip(INPUTS.tolist(), GATES[gate].flatten().tolist(), strict=True):
        disc = {"boxstyle": "circle", "fc": "darkred" if target else "navy", "ec": "white"}
        axes.text(*point, f"{target:.0f}", color="white", ha="center", va="center", bbox=disc)
    axes.set(xticks=[0, 1], yticks=[0, 1], xlabel="$x_1$", ylabel="$x_2$", aspect="equal")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_part_options(parser, PARTS, default="all; seeds is slow")
    add_compile_option(parser)
    args = parser.parse_args(argv)
    OPTIONS.compile = args.compile
    run_parts(PARTS, args)


if __name__ == "__main__":
    main()
