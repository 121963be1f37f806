"""What the transforms share: how they print, and how they draw random numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...nn import Module
from ...random import default_generator
from .functional.images import InterpolationMode, listed


class Step(Module):
    """A transform. It is a module, so it can also be a layer of a model."""

    _shown = ""  # The attributes that it prints. One marked ? is left out if it is None.

    def extra_repr(self) -> str:
        settings = {name: getattr(self, name.rstrip("?")) for name in self._shown.split()}
        return ", ".join(
            f"{name.rstrip('?')}={_plain(value)}"
            for name, value in settings.items()
            if value is not None or not name.endswith("?")
        )


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, InterpolationMode) else value


class Sometimes(Step):
    """A transform that happens with probability `p`. A subclass defines `_change`."""

    _shown = "p"

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = probability(self, p)

    def forward(self, img: Any) -> Any:
        return self._change(img) if happens(self.p) else img


def probability(owner: object, p: float) -> float:
    """`p`, if it is one."""
    if not 0 <= p <= 1:
        raise ValueError(f"{type(owner).__name__}: p must be in [0, 1], not {p}.")
    return p


def happens(p: float) -> bool:
    """True with probability `p`, as `torch.rand(1) < p` is."""
    return bool(uniform(0, 1) < np.float32(p))


def uniform(low: float, high: float) -> float:
    """A float32 from the default generator, as `torch.empty(1).uniform_(low, high)` gives."""
    return float(default_generator.uniform((1,), np.dtype(np.float32), low, high)[0])


def below(count: int) -> int:
    """One of 0 to `count - 1`, as `torch.randint` gives."""
    return int(default_generator.integers((1,), 0, count)[0])


def interval(what: str, given: Any, least: float = -np.inf, most: float = np.inf) -> list[float]:
    """A range (low, high) to draw from, which must lie between `least` and `most`."""
    if not isinstance(given, Sequence):
        raise TypeError(f"{what} is a range (low, high), not {given!r}.")
    low, high = map(float, listed(what, given, 2))
    if not least <= low <= high <= most:
        raise ValueError(f"{what} must have {least} <= low <= high <= {most}, but it is {given}.")
    return [low, high]
