"""What a close look at one backward pass keeps: a few numbers for each layer and activation."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from ...core.tensor import Tensor
from ...watching import Origin
from .tracking import Tracked

_ROUNDING = 1e-4  # Equal units drift this far apart, as BLAS does not round all rows alike.


@dataclasses.dataclass(slots=True)
class Layer:
    """A weight at one step. Its sizes are root mean squares."""

    weight: Tracked
    origin: Origin | None
    size: float
    activation: float = math.nan  # The size of what enters it.
    gradient: float = math.nan
    change: float = math.nan  # The size of its next update.
    gain: float = 1  # About how much larger it makes its input.
    depth: int = 0  # 1 for the first matrix product or convolution, and 0 if it is neither.
    hidden: bool = False  # Whether it feeds another layer.
    unit_dim: int = 0  # The weight's dim that runs over its units.
    equal_units: int = 0  # Their number, if they have the same weights,
    parting: bool = False  # and whether their gradients differ.
    updates: int = 0  # So far.

    @property
    def update(self) -> float:
        """Its next update, as a share of the weight."""
        return self.change / self.size if self.size else math.nan

    def read_gradient(self, tensor: Tensor) -> None:
        if tensor._grad is not None:
            grad = tensor._grad._array
            self.gradient = rms(grad)
            self.parting = bool(self.equal_units) and not count_equal_units(grad, self.unit_dim)
        if self.weight.on_update is None:
            self.weight.on_update = functools.partial(self._read_change, tensor._array.copy())

    @np.errstate(all="ignore")
    def _read_change(self, before: Any, after: Any) -> None:
        if before.shape == after.shape:
            self.change = rms(after - before)


@dataclasses.dataclass(slots=True)
class Activation:
    """A ReLU, tanh or sigmoid at one step."""

    op: str
    origin: Origin | None
    after: str  # The name of the weight before it.
    hidden: bool
    rows: int = 0
    active: Any = None  # For a ReLU, which units fired at all.
    flat: float = 0  # For the others, the share of values where the slope is almost zero,
    starved: float = 0  # and the share that is also far from its target,
    loss: str = ""  # if a loss follows at once.


@dataclasses.dataclass(slots=True)
class Sample:
    """A close look at one backward pass."""

    step: int
    loss: float
    terms: int  # How many values the loss was reduced from.
    layers: list[Layer]
    activations: dict[tuple[Any, ...], Activation]
    input_scale: float
    target_scale: float
    squashed_twice: list[tuple[str, str, Origin | None]]


def rms(array: Any) -> float:
    if not array.size:
        return 0.0
    squares = float(np.vdot(array, array))
    if not 1e-30 < squares < math.inf:  # Squaring may have overflowed or underflowed.
        squares = float(np.square(array, dtype=np.float64).sum())
    return math.sqrt(squares / array.size)


def count_equal_units(array: Any, dim: int) -> int:
    """How many slices along `dim` are the same as the first, if most are, and otherwise 0."""
    units = array.swapaxes(0, dim)
    if len(units) < 2 or abs(units.item(0) - units[1:].item(0)) > 0.1 * abs(units.item(0)):
        return 0  # Nearly always, one element settles it.
    apart = np.abs(units - units[0]).reshape(len(units), -1).max(1)
    count = int(np.count_nonzero(apart <= _ROUNDING * rms(units[0])))
    return count if 2 * count > len(units) else 0
