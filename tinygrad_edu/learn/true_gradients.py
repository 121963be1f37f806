"""The true gradient of a user's function, whether it is written with tensors or with NumPy.

Nudging an element and watching the loss is the judge. Autograd is quicker and more exact, but is
blind to `detach()` and `item()`, so it is believed only where some nudges bear it out.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..autograd import grad
from ..core.graph import topological_order
from ..core.modes import enable_grad
from ..core.tensor import Tensor, raw
from ..ops import tensor
from .streams import streams_kept

TOLERANCE = 1e-3  # Relative to the element.
MOST_NUDGES = 20_000


class Truth(NamedTuple):
    gradient: Any
    doubt: Any  # How far off each element may be, from rounding or because it sits on a kink.
    detached: bool = False  # Whether autograd gets something else.


class _Estimate(NamedTuple):
    """A slope, with what the curve's bend and the loss's rounding may have put it off by."""

    slope: float
    bend: float
    rounding: float

    @property
    def doubt(self) -> float:
        return self.bend + self.rounding

    def allows(self, slope: float) -> bool:
        return not abs(slope - self.slope) > 3 * self.doubt + 10 * TOLERANCE * abs(self.slope)


class Loss:
    """`fn`, called with the kind of arguments that it works on, in float64 if it allows."""

    def __init__(self, fn: Callable[..., Any], params: Mapping[str, Any]) -> None:
        self.fn = fn
        self.point = {name: np.array(raw(x), np.float64) for name, x in params.items()}
        self._settle(any(isinstance(x, Tensor) for x in params.values()))
        self.value = self.at(self.point)
        # Somewhere inside, `fn` may round to float32 whatever it is given.
        nearby = self.at({name: x * 1.001 + 1e-4 for name, x in self.point.items()})
        self.coarse = self.dtype is np.float32 or (
            nearby != self.value and float(np.float32(nearby)) == nearby
        )
        self.epsilon = float(np.finfo(np.float32 if self.coarse else np.float64).eps)

    def _settle(self, given_tensors: bool) -> None:
        errors = []
        for tensors in given_tensors, not given_tensors:
            for dtype in np.float64, np.float32:
                self.tensors, self.dtype = tensors, dtype
                try:
                    result = self._call(self.point)[0]
                except Exception as error:
                    errors.append(error)
                    continue
                if tensors or given_tensors or not isinstance(result, Tensor):
                    return
        if len(errors) == 4:
            raise errors[1]  # With the kind that the user gave, and no fuss about float64.
        self.tensors = False  # It returns a tensor, but takes only arrays.

    @enable_grad()
    def _call(self, point: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        args = {name: x.astype(self.dtype) for name, x in point.items()}
        if self.tensors:
            args = {name: tensor(x, requires_grad=True) for name, x in args.items()}
        with streams_kept():  # Also, each call then sees the same dropout.
            return self.fn(**args), args

    def at(self, point: dict[str, Any]) -> float:
        result = self._call(point)[0]
        value = np.asarray(None if isinstance(result, (tuple, list)) else raw(result))
        if value.size != 1 or value.dtype.kind not in "fiu":
            got = f"shape {value.shape}" if value.size != 1 else f"a {type(result).__name__}"
            raise ValueError(f"check_gradients: fn must return the loss as one number, not {got}.")
        return float(value.item())

    def by_autograd(self) -> tuple[dict[str, Any], list[tuple[int, ...]]]:
        """The gradients, if `fn` builds a graph; and the shapes in that graph."""
        result, args = self._call(self.point)
        if not (self.tensors and isinstance(result, Tensor) and result.node):
            return {}, []
        shapes = [node.shape for node in topological_order([result.node]) if node.edges]
        with streams_kept():
            found = grad(result, list(args.values()), materialize_grads=True)
        arrays = [gradient._array.astype(np.float64) for gradient in found]
        return dict(zip(args, arrays, strict=True)), shapes

    def truth(self, name: str, by_autograd: Any) -> Truth:
        x = self.point[name]
        if by_autograd is not None and self._bears_out(name, by_autograd.ravel()):
            return Truth(by_autograd, 0.0)
        if x.size > MOST_NUDGES:
            raise ValueError(
                f"check_gradients: autograd cannot follow fn to {name}, and nudging each of its "
                f"{x.size:,} elements would take too long. Use smaller layers, or write fn with "
                "tensors and without detach()."
            )
        slopes = np.array([self._slope(name, i) for i in range(x.size)]).reshape(*x.shape, 2)
        return Truth(slopes[..., 0], slopes[..., 1], by_autograd is not None)

    def _bears_out(self, name: str, gradient: Any) -> bool:
        spread = np.linspace(0, gradient.size - 1, min(gradient.size, 24)).astype(int)
        sample = {*spread, *np.argsort(-np.abs(gradient))[:8]}
        # Kinks within one step can pass for a smooth curve, so a smaller step gets a say too.
        return all(
            any(self._nudge(name, i, scale).allows(gradient[i]) for scale in (1, 0.2))
            for i in sample
        )

    def _slope(self, name: str, index: int) -> tuple[float, float]:
        """One element's slope and its doubt, from whichever size of step tells most."""
        best = self._nudge(name, index, 1)
        if self.coarse and math.isfinite(best.slope):
            # A float32 step is long enough to hide kinks, which a shorter one shows up.
            short = self._nudge(name, index, 0.1)
            return best.slope, best.doubt + 2 * abs(best.slope - short.slope) + short.bend
        for scale in [30] if best.bend <= best.rounding else [0.1, 1e-3, 1e-5]:
            if best.doubt > TOLERANCE / 10 * abs(best.slope) > 0 or not best.bend < math.inf:
                other = self._nudge(name, index, scale)
                best = best if best.doubt <= other.doubt else other
        return best.slope, best.doubt

    def _nudge(self, name: str, index: int, scale: float) -> _Estimate:
        nudged, middle, losses = self.point[name].copy(), self.point[name].flat[index], []
        step = scale * self.epsilon ** (1 / 3) * max(abs(middle), 1)
        for times in -2, -1, 1, 2:
            nudged.flat[index] = middle + times * step
            losses.append(self.at(self.point | {name: nudged}))
        if not np.isfinite(losses).all():
            return _Estimate(math.nan, math.inf, 0.0)
        far_left, left, right, far_right = (loss - self.value for loss in losses)
        near, far = (right - left) / (2 * step), (far_right - far_left) / (4 * step)
        # The two sides' slopes differ at a kink, where any slope between them is right. A smooth
        # curve also makes them differ, but by twice as much at twice the step.
        kink = abs(2 * (right + left) - (far_right + far_left) / 2) / (2 * step)
        rounding = 2 * self.epsilon * max(map(abs, losses)) / step
        return _Estimate(near, 4 * abs(near - far) + kink, rounding)
