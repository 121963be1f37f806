"""Options, progress bars and plots: what the examples share that is not about neural networks."""

import argparse
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Parts = dict[str, Callable[[bool], None]]  # Each part of a lesson is told whether to plot.


def need(module: str, extra: str = "examples") -> Any:
    """Import an optional package only when it is used, or stop and say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        sys.exit(
            f"This example needs {module.partition('.')[0]} ({error}). "
            f'In the project\'s folder, run: pip install -e ".[{extra}]"'
        )


def progress(steps: int, label: str, unit: str = "step") -> Any:
    """`range(steps)` with a progress bar, which clears itself so that only results remain."""
    return need("tqdm").trange(steps, desc=label, unit=unit, leave=False)


def add_part_options(parser: argparse.ArgumentParser, parts: Parts, default: str = "all") -> None:
    parser.add_argument("--part", choices=parts, help=f"run one part (default: {default})")
    add_plot_options(parser)


def run_parts(parts: Parts, args: argparse.Namespace) -> None:
    """Run the chosen parts, each under its docstring, and then show their plots."""
    check_plot_options(args)
    for name in [args.part] if args.part else parts:
        print(f"{name}: {parts[name].__doc__}")
        parts[name](not args.no_plot)
        print()
    if not args.no_plot:
        show_or_save(args.save)


def add_compile_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--compile", action="store_true", help="compile each training step")


def add_plot_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_mutually_exclusive_group()
    options.add_argument(
        "--save",
        type=Path,
        metavar="DIR",
        help="save the plots in DIR (default: show them, or save them in ./plots without a screen)",
    )
    options.add_argument("--no-plot", action="store_true", help="print the results only")


def check_plot_options(args: argparse.Namespace) -> None:
    """Fail now, not after the training, if the plots cannot be made."""
    if not args.no_plot:
        need("matplotlib.pyplot")
    if args.save:
        make_folder(args.save)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"Cannot use {folder} as a folder ({error.strerror}). Choose another with --save.")


def new_figure(
    name: str, rows: int, columns: int, size: tuple[float, float], **options: Any
) -> Any:
    """Start the figure that `show_or_save` calls `name`, and return its axes."""
    plt = need("matplotlib.pyplot")
    return plt.subplots(rows, columns, num=name, figsize=size, layout="constrained", **options)[1]


def show_or_save(folder: Path | None) -> None:
    """Deal with all the figures at once, at the end: an open window would halt the training."""
    plt = need("matplotlib.pyplot")
    figures = [plt.figure(number) for number in plt.get_fignums()]
    if folder is None and any(figure.canvas.required_interactive_framework for figure in figures):
        plt.show()
        return
    folder = folder or Path("plots")
    make_folder(folder)
    for figure in figures:
        path = folder / f"{figure.get_label()}.png"
        try:
            figure.savefig(path)
        except OSError as error:
            sys.exit(f"Cannot write {path} ({error.strerror}). Choose another folder with --save.")
        plt.close(figure)
        print(f"Saved {path}")
