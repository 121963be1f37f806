"""How far to go along a direction: algorithms 3.5 and 3.6 of Nocedal and Wright's
*Numerical Optimization*, which find a point that meets the strong Wolfe conditions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.graph import Array

_DECREASE, _FLATNESS = 1e-4, 0.9  # The book's c1 and c2.
_SHORTEST_MOVE = 1e-9


class Point(NamedTuple):
    """The loss at distance `t` along the line, its gradient, and its slope along the line."""

    t: Array
    loss: float
    grad: Array
    slope: Array


def strong_wolfe(
    probe: Callable[[Array], Point], start: Point, t: Array, reach: Array, tries: int
) -> Point:
    """A point that is lower and flatter than `start`, or the best found in `tries` after `t`.

    `reach` is the most that any parameter moves per unit of `t`.
    """
    # Go ever further, until a minimum must lie between the last two points.
    last, new = start, probe(t)
    for used in range(tries):
        overshot = _too_high(new, start) or (used > 1 and new.loss >= last.loss)
        if not overshot and _flat(new, start):
            return new
        if overshot or new.slope >= 0:
            return _zoom(probe, start, last, new, reach, tries - used)
        further = _cubic_minimum(last, new, new.t + 0.01 * (new.t - last.t), 10 * new.t)
        last, new = new, probe(further)
    return _by_loss(start, new)[0]


def _zoom(
    probe: Callable[[Array], Point], start: Point, a: Point, b: Point, reach: Array, tries: int
) -> Point:
    """Narrow an interval that holds a minimum."""
    low, high = _by_loss(a, b)
    crept = False
    for _ in range(tries):
        left, right = sorted([low.t, high.t])
        if (right - left) * reach < _SHORTEST_MOVE:
            break
        t, margin = _cubic_minimum(low, high, left, right), 0.1 * (right - left)
        # A point near an end hardly narrows the interval, so allow that only once in a row.
        near_end = min(t - left, right - t) < margin
        crept = near_end and not crept and left < t < right
        if near_end and not crept:
            t = right - margin if right - t < t - left else left + margin
        new = probe(t)
        if _too_high(new, start) or new.loss >= low.loss:
            low, high = _by_loss(low, new)
        elif _flat(new, start):
            return new
        else:
            low, high = new, low if new.slope * (high.t - low.t) >= 0 else high
    return low


def _too_high(point: Point, start: Point) -> bool:
    return bool(point.loss > start.loss + _DECREASE * point.t * start.slope)


def _flat(point: Point, start: Point) -> bool:
    return bool(abs(point.slope) <= -_FLATNESS * start.slope)


def _by_loss(a: Point, b: Point) -> tuple[Point, Point]:
    return (a, b) if a.loss <= b.loss else (b, a)


def _cubic_minimum(a: Point, b: Point, least: Array, most: Array) -> Array:
    """Where the cubic with both points' losses and slopes is lowest, kept within bounds."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    if a.t == b.t:
        return (least + most) / 2
    d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
    d2 = np.sqrt(d1 * d1 - a.slope * b.slope)
    t = b.t - (b.t - a.t) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2))
    return (least + most) / 2 if np.isnan(t) else min(max(t, least), most)  # NaN: it has none.
