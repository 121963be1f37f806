"""Predict the strength of concrete from its mix, by two tutorials' recipes or on your own table."""

import argparse
import sys
from pathlib import Path

import numpy as np
from extras import add_compile_option, add_plot_options, check_plot_options, progress, show_or_save
from regression import HIDDEN, Result, diverged, layer_sizes, network, plot, report, training_step

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import Tensor, nn

DATA = Path(__file__).resolve().parent / "data" / "concrete.csv"
FEATURES, TRAINING_ROWS = 8, 1000
PYTORCH_RATES = {"narrow": 0.15, "wide": 0.2}

# Recipe, width and initialisation. The two wide NumPy runs differ in their initialisation alone.
RUNS = [
    ("numpy", "narrow", "randn"),
    ("numpy", "medium", "randn"),
    ("numpy", "wide", "randn"),
    ("numpy", "wide", "default"),
    ("pytorch", "narrow", "default"),
    ("pytorch", "wide", "default"),
]


def load_concrete() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the standardised rows, and the target's mean and deviation, which lead back to MPa.

    As in the tutorials, the statistics include the test rows. own_data.py shows the proper way.
    """
    rows = np.loadtxt(DATA, delimiter=",", skiprows=1)
    mean, std = rows.mean(axis=0), rows.std(axis=0)
    return (rows - mean) / std, mean[-1:], std[-1:]


def init_randn(model: nn.Module) -> None:
    """Unscaled: a unit that sums n inputs comes out about sqrt(n) times larger than they are."""
    with torch.no_grad():
        for param in model.parameters():
            param.copy_(torch.tensor(np.random.randn(*param.shape)))


def inputs_and_targets(rows: np.ndarray) -> tuple[Tensor, Tensor]:
    return torch.tensor(rows[:, :-1]), torch.tensor(rows[:, -1:])


def loss_on(model: nn.Module, rows: np.ndarray) -> Tensor:
    x, y = inputs_and_targets(rows)
    return F.mse_loss(model(x), y)


def numpy_recipe(
    width: str, init: str = "randn", epochs: int = 2000, compile: bool = False
) -> Result:
    """Float64 and mini-batches, with NumPy's random numbers."""
    rows, mean, std = load_concrete()
    training, test = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
    np.random.seed(20220214)
    torch.manual_seed(220214)
    model = network(FEATURES, width).double()
    if init == "randn":
        init_randn(model)
    step = training_step(model, torch.optim.SGD(model.parameters(), lr=0.001), compile)

    losses = [loss_on(model, training).item()]
    for _ in progress(epochs, "training", "epoch"):
        for start in range(0, TRAINING_ROWS, 256):
            step(*inputs_and_targets(training[start : start + 256]))
        np.random.shuffle(training)
        with torch.no_grad():
            losses.append(loss_on(model, training).item())
        if diverged(losses):
            break

    with torch.no_grad():
        targets = torch.tensor(test[:, -1:]) * std + mean
        predictions = model(torch.tensor(test[:, :-1])) * std + mean
        return Result(losses, "epoch", targets, predictions, loss_on(model, test).item())


def pytorch_recipe(width: str, steps: int = 3001, compile: bool = False) -> Result:
    """Float32 and the full batch, with the layers' own initialisation."""
    rows, mean, std = load_concrete()
    x = torch.FloatTensor(rows[:TRAINING_ROWS, :-1])
    y = torch.FloatTensor(rows[:TRAINING_ROWS, -1:])
    x_test = torch.FloatTensor(rows[TRAINING_ROWS:, :-1])
    y_test = torch.FloatTensor(rows[TRAINING_ROWS:, -1:])
    torch.manual_seed(220214)
    model = network(FEATURES, width)
    optimizer = torch.optim.SGD(model.parameters(), lr=PYTORCH_RATES[width])
    step = training_step(model, optimizer, compile)

    print("  Loss before:", F.mse_loss(model(x), y))
    losses = []
    for _ in progress(steps, "training"):
        losses.append(step(x, y).item())
        if diverged(losses):
            break
    else:
        loss = F.mse_loss(model(x), y)
        losses.append(loss.item())
        print("  Loss after: ", loss)

    output = model(x_test)
    # NumPy and matplotlib know nothing of gradients, so leave the graph first.
    predictions = output.detach() * std + mean
    return Result(
        losses, "step", y_test * std + mean, predictions, F.mse_loss(output, y_test).item()
    )


def run_recipe(recipe: str, width: str, init: str, plotted: bool, compile: bool) -> None:
    name = "NumPy" if recipe == "numpy" else "PyTorch"
    title = f"{name} recipe, {layer_sizes(FEATURES, width)}, {init} initialisation"
    print(title)
    if recipe == "numpy":
        result = numpy_recipe(width, init, compile=compile)
    else:
        result = pytorch_recipe(width, compile=compile)
    report(result, "MPa")
    if diverged(result.losses) and init == "randn":
        print(
            "  Unscaled randn weights are too large for wide layers. The default ones are scaled."
        )
    if plotted:
        plot(f"concrete-{recipe}-{width}-{init}", title, result, "compressive strength (MPa)")


def parse_args(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--recipe", choices=["numpy", "pytorch"], help="default: both")
    source.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="train on your own table of numbers: CSV in UTF-8, the target last, up to 50 MB",
    )
    widths = ", ".join(f"{width} is {layer_sizes(FEATURES, width)}" for width in HIDDEN)
    parser.add_argument(
        "--width", choices=HIDDEN, help=f"{widths} (default: all, or medium with --data)"
    )
    parser.add_argument(
        "--decimal", choices=["point", "comma"], help="FILE's decimal mark, if it is ambiguous"
    )
    add_compile_option(parser)
    add_plot_options(parser)
    args = parser.parse_args(argv)
    if args.recipe == "pytorch" and args.width not in (None, *PYTORCH_RATES):
        parser.error(f"the PyTorch recipe's widths are {' and '.join(PYTORCH_RATES)}")
    if args.decimal and not args.data:
        parser.error("--decimal goes with --data")
    return args


def main(argv: list[str] | None = None) -> None:
    args = parse_args(argv)
    check_plot_options(args)
    if args.data:
        # Imported here because they load pandas, which the recipes do not need.
        import own_data
        from table import TableError, read_table

        try:
            own_data.run(
                read_table(args.data, args.decimal),
                args.width or "medium",
                not args.no_plot,
                args.compile,
            )
        except TableError as error:
            sys.exit(f"{args.data}: {error}")
    else:
        for recipe, width, init in RUNS:
            if args.recipe in (None, recipe) and args.width in (None, width):
                run_recipe(recipe, width, init, not args.no_plot, args.compile)
        print("As in the tutorials, the test rows count towards the standardising statistics.")
    if not args.no_plot:
        show_or_save(args.save)


if __name__ == "__main__":
    main()
