"""The `with` block, and the report that it gives."""

import contextlib
import html
import os
from collections.abc import Iterator
from typing import Any

from ...watching import watchers
from ..text import counted
from .findings import find_all
from .plotting import plot
from .recording import MOST_RUNS, Recorder
from .wording import Finding


class Report:
    """What `diagnose` has seen. Print it, go through its `findings`, or `plot` it."""

    def __init__(self, record: Recorder) -> None:
        self._record = record

    @property
    def findings(self) -> list[Finding]:
        """The mistakes so far. Each has a `kind`, a `layer` and `line`, `evidence` and a `fix`."""
        if self._record in watchers:
            self._record.catch_up()
        return find_all(self._record)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """The loss, and each layer's activations, gradients and updates, over time.

        Returns the matplotlib figure, and saves it if given a path.
        """
        if not self._record.passes:
            raise RuntimeError("plot: diagnose saw no backward pass, so there is nothing to show.")
        figure = plot(self._record.runs)
        if path is not None:
            figure.savefig(path)
        return figure

    def _heading(self, findings: list[Finding]) -> str:
        passes = self._record.passes
        if not (findings or passes):
            return "diagnose saw no backward pass, so there is nothing to judge."
        problems = counted(len(findings), "problem") if findings else "no problem"
        text = f"diagnose found {problems} in {passes:,} backward pass{'es' * (passes != 1)}."
        full = len(self._record.runs) == MOST_RUNS
        return text + f" It watched the first {MOST_RUNS} training runs only." * full

    def __repr__(self) -> str:
        findings = self.findings
        return "\n\n".join([self._heading(findings), *map(str, findings)])

    def _repr_html_(self) -> str:
        findings = self.findings
        return "\n".join([f"<p>{self._heading(findings)}</p>", *map(_as_html, findings)])


def _as_html(finding: Finding) -> str:
    kind, layer, line, evidence, fix = map(html.escape, vars(finding).values())
    # The class keeps a notebook from reading a $ in a name as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="border-left: 4px solid #d9822b; '
        f'margin: 0.8em 0; padding-left: 0.8em"><b>{kind}</b>: {layer}<br>'
        f"{f'<code>{line}</code><br>' if line else ''}{evidence}<br><b>Fix:</b> {fix}</div>"
    )


@contextlib.contextmanager
def diagnose() -> Iterator[Report]:
    """Watch the training inside a `with` block.

    It changes nothing about the run, except that recurrent layers may round differently.
    """
    record = Recorder()
    watchers.append(record)
    try:
        yield Report(record)
    finally:
        watchers.remove(record)
        record.close()
