"""A finding, and the phrases that several kinds share."""

import dataclasses
import textwrap
from collections.abc import Iterable

from ...watching import Origin, describe
from ..text import number
from .recording import Run
from .tracking import Tracked

_WIDTH, _MOST_NAMES = 88, 6


@dataclasses.dataclass(frozen=True, repr=False)
class Finding:
    """One mistake: its kind, the layer and the line, the evidence, and what to do."""

    kind: str
    layer: str
    line: str  # As "train.py:12: the source", or "" if no one line is at fault.
    evidence: str
    fix: str

    @property
    def where(self) -> str:
        return f"{self.layer}, at {self.line}" if self.line else self.layer

    def __repr__(self) -> str:
        paragraphs = [
            textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="  ")
            for text in (self.evidence, f"Fix: {self.fix}")
        ]
        line = [f"  at {self.line}"] if self.line else []
        return "\n".join([f"{self.kind}: {self.layer}", *line, *paragraphs])


def finding(kind: str, layer: str, origin: Origin | None, evidence: str, fix: str) -> Finding:
    return Finding(kind, layer, describe(origin), evidence, fix)


def listed(entries: Iterable[Tracked]) -> str:
    names = list(dict.fromkeys(entry.name for entry in entries))
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def progress(run: Run) -> str:
    return f"The loss went from {number(run.first)} to {number(run.recent[-1])}."
