"""Drawing the manual's pictures, by running the pages that show them.

A page's examples save most of its pictures themselves. The plots here use the page's variables.
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from .pages import CHAPTERS, DOCS, run

FOLDER = DOCS / "images"
ILLUSTRATED = [*CHAPTERS, DOCS / "seeing.md", DOCS / "diagnosing.md"]
BLUE, RED, GREEN = "#2b6cb0", "#b3261e", "#2f7d32"


def descent(figure, names):
    loss_at, start, slope = names["loss_at"], 2.0, names["w_grad"]
    axes = figure.subplots()
    w, near = np.linspace(0.15, 2.35, 100), np.array([-0.35, 0.35])
    axes.plot(w, loss_at(w), color=BLUE)
    axes.plot(start + near, loss_at(start) + slope * near, "--", color="gray")
    axes.plot(start, loss_at(start), "ko")
    axes.text(start + 0.06, loss_at(start) - 1.5, f"slope {slope:g}")
    for lr, colour, offset in (0.01, GREEN, (-56, 2)), (0.07, RED, (6, 6)):
        end = start - lr * slope, loss_at(start - lr * slope)
        arrow = dict(arrowstyle="->", color=colour, linewidth=1.5)
        axes.plot(*end, "o", color=colour)
        axes.annotate("", end, (start, loss_at(start)), arrowprops=arrow)
        axes.annotate(f"lr = {lr}", end, offset, textcoords="offset points", color=colour)
    axes.set(xlabel="w", ylabel="loss")


def training(figure, names):
    left, right = figure.subplots(1, 2, width_ratios=[1.2, 1])
    left.plot(names["losses"], color=BLUE)
    left.set(xlabel="step", ylabel="loss", ylim=(-0.01, 0.4))
    side = np.linspace(-0.25, 1.25, 60)
    points = np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)
    outputs = names["model"](points).array.reshape(len(side), -1)
    levels = np.linspace(0, 1, 11)
    filled = right.contourf(side, side, outputs, levels, cmap="Blues", extend="both")
    figure.colorbar(filled, label="prediction", ticks=[0, 0.5, 1])
    for point, (target,) in zip(names["x"].array, names["y"].array, strict=True):
        circle = dict(boxstyle="circle", facecolor="white")
        right.text(*point, f"{target:g}", ha="center", va="center", bbox=circle)
    right.set(xlabel="first input", ylabel="second input", xticks=[0, 1], yticks=[0, 1])


def orders(figure, names):
    axes = figure.subplots()
    for label, curve in zip(["tanh", "first", "second", "third"], names["curves"], strict=True):
        axes.plot(names["x"].array, curve.array, label=label)
    axes.set(xlabel="x")
    axes.legend(frameon=False, loc="lower right")


PLOTS = {"descent.png": descent, "training.png": training, "orders.png": orders}


def shown_on(page):
    """The file names of a page's pictures."""
    return re.findall(r"!\[[^]]*\]\([^)]*images/([^)]+)\)", page.read_text("utf-8"))


def draw(page, folder):
    """Run a page, and put its pictures in `folder`."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        names = run(page)
        for name in shown_on(page):
            if name in PLOTS:
                figure = Figure((6.4, 2.7), layout="constrained")
                PLOTS[name](figure, names)
                figure.savefig(name, dpi=100)
            if name.endswith(".png"):  # With a palette, it is a third of the size.
                with Image.open(name) as image:
                    small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
                small.save(name, optimize=True)
            shutil.copy(name, Path(folder, name))


def draw_all(folder):
    for page in filter(shown_on, ILLUSTRATED):
        draw(page, folder)
