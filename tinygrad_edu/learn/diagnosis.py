"""`diagnose`: watch a training run, and report its mistakes."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..watching import watchers
from .findings import Finding, find_all
from .recording import Recorder
from .text import counted, extra

_PANELS = {
    "activation": "Activations entering each layer (RMS)",
    "gradient": "Gradient of each weight (RMS)",
    "update": "Size of an update, as a share of the weight",
}
_MOST_LINES = 12


class Report:
    """What `diagnose` has seen. Print it, go through its `findings`, or `plot` it."""

    def __init__(self) -> None:
        self._run = Recorder()

    @property
    def findings(self) -> list[Finding]:
        """The mistakes so far. Each has a `kind`, `where`, `evidence` and `fix`."""
        return find_all(self._run)

    def __repr__(self) -> str:
        findings, steps = (
            self.findings,
            counted(self._run.passes, "backward pass").replace("passs", "passes"),
        )
        if not (findings or self._run.passes):
            return "diagnose saw no backward pass, so there is nothing to judge."
        heading = f"diagnose found {counted(len(findings), 'problem')} in {steps}."
        return "\n\n".join([heading, *map(str, findings)])

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """The loss, and each layer's activations, gradients and updates, over time.

        Returns the matplotlib figure, and saves it if given a path.
        """
        samples = sorted(
            (s for x in self._run.sites.values() for s in x.samples), key=lambda s: s.step
        )
        if not samples:
            raise RuntimeError("plot: diagnose saw no backward pass, so there is nothing to show.")
        pyplot = extra("matplotlib.pyplot")
        figure, axes = pyplot.subplots(2, 2, figsize=(11, 7), sharex=True, layout="constrained")
        for site in self._run.sites.values():
            _line(axes[0, 0], [(s.step, s.loss) for s in site.samples], color="0.2")
        keys = list(dict.fromkeys(layer.key for s in samples for layer in s.layers))
        keys = (
            [keys[round(i * (len(keys) - 1) / (_MOST_LINES - 1))] for i in range(_MOST_LINES)]
            if len(keys) > _MOST_LINES
            else keys
        )
        for i, key in enumerate(keys):
            history = [(s.step, x) for s in samples for x in s.layers if x.key == key]
            entry = self._run.tracked.get(key)
            # From dark for the first layer to light for the last. A $ would start mathematics.
            style = {"color": pyplot.cm.viridis(0.9 * i / max(len(keys) - 1, 1))}
            style["label"] = " " + (entry.name if entry else "a layer").replace("$", r"\$")
            for panel, field in zip(axes.flat[1:], _PANELS, strict=True):
                _line(panel, [(step, getattr(x, field)) for step, x in history], **style)
        for panel, title in zip(axes.flat, ["Loss", *_PANELS.values()], strict=True):
            _finish(panel, title)
        for panel in axes[1]:
            panel.set_xlabel("backward pass")
        if keys:
            figure.legend(*axes[1, 0].get_legend_handles_labels(), loc="outside right upper")
        if path is not None:
            figure.savefig(path)
        return figure


def _line(panel: Any, points: list[tuple[int, float]], **style: Any) -> None:
    shown = [(step, value) for step, value in points if abs(value) < 1e100]  # Not NaN, either.
    panel.plot([x for x, _ in shown], [y for _, y in shown], marker=".", markersize=3, **style)


def _finish(panel: Any, title: str) -> None:
    values = [y for line in panel.lines for y in line.get_ydata()]
    positive = [y for y in values if y > 0]
    if positive and min(values) >= 0 and max(positive) > 10 * min(positive):
        panel.set_yscale("log", nonpositive="mask")
    panel.set_title(title)
    panel.grid(alpha=0.3)


@contextlib.contextmanager
def diagnose() -> Iterator[Report]:
    """Watch the training inside a `with` block. It changes nothing about the run."""
    report = Report()
    watchers.append(report._run)
    try:
        yield report
    finally:
        watchers.remove(report._run)
        report._run.catch_up()
        report._run._before_update.clear()
