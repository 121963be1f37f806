"""The picture of a run: its loss, and each layer's activations, gradients and updates."""

from typing import Any

from ..text import extra
from .recording import Run
from .tracking import Tracked

_PANELS = {
    "activation": "Activations entering each layer (RMS)",
    "gradient": "Gradient of each weight (RMS)",
    "update": "Update, as a share of the weight",
}
_MOST_LINES = 12  # Of more layers, an even spread is shown.
_LARGEST = 1e100  # A log axis overflows not far beyond this.


def plot(runs: list[Run]) -> Any:
    pyplot = extra("matplotlib.pyplot")
    figure, axes = pyplot.subplots(2, 2, figsize=(11, 6.5), sharex=True, layout="constrained")
    for run in runs:
        _line(axes[0, 0], [(sample.step, sample.loss) for sample in run.samples], color="0.2")
    histories = _histories(runs)
    shown = _spread(list(histories))
    for i, (name, weight) in enumerate(shown):
        # From dark for the first layer to light for the last. A $ would start mathematics.
        color = pyplot.cm.viridis(0.9 * i / max(len(shown) - 1, 1))
        label = " " + name.replace("$", r"\$")
        for panel, field in zip(axes.flat[1:], _PANELS, strict=True):
            points = [(step, getattr(layer, field)) for step, layer in histories[name, weight]]
            _line(panel, points, color=color, label=label)
    for panel, title in zip(axes.flat, ["Loss", *_PANELS.values()], strict=True):
        _finish(panel, title)
    for panel in axes[1]:
        panel.set_xlabel("backward pass")
    if shown:
        title = f"{len(shown)} of {len(histories)} layers" if len(shown) < len(histories) else ""
        handles, labels = axes[1, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside right upper", title=title, frameon=False)
    return figure


def _histories(runs: list[Run]) -> dict[tuple[str, Tracked], list[Any]]:
    """Each layer's samples. One that is in two runs, as a GAN's critic is, shows the first."""
    histories: dict[tuple[str, Tracked], list[Any]] = {}
    for run in runs:
        own: dict[tuple[str, int], list[Any]] = {}
        for sample in run.samples:
            names: list[str] = []  # Tensors with no name of their own share one.
            for layer in sample.layers:
                names.append(name := layer.weight.name)
                own.setdefault((name, names.count(name)), []).append((sample.step, layer))
        for (name, _), history in own.items():
            histories.setdefault((name, history[0][1].weight), history)
    return histories


def _spread(items: list[Any]) -> list[Any]:
    if len(items) <= _MOST_LINES:
        return items
    return [items[round(i * (len(items) - 1) / (_MOST_LINES - 1))] for i in range(_MOST_LINES)]


def _line(panel: Any, points: list[tuple[int, float]], **style: Any) -> None:
    shown = [(step, value) for step, value in points if abs(value) < _LARGEST]  # Nor NaN.
    panel.plot([x for x, _ in shown], [y for _, y in shown], marker=".", markersize=3, **style)


def _finish(panel: Any, title: str) -> None:
    values = [y for line in panel.lines for y in line.get_ydata()]
    positive = [y for y in values if y > 0]
    if positive and min(values) >= 0 and max(positive) > 10 * min(positive):
        panel.set_yscale("log", nonpositive="mask")
    panel.locator_params(axis="x", integer=True)
    panel.set_title(title)
    panel.grid(alpha=0.3)
