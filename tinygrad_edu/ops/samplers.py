"""Algorithms that turn uniform numbers into other draws: the ones that give PyTorch's numbers."""

import math

import numpy as np

from ..kernels import Array
from ..random import Generator

_THIRD = float(np.float32(1 / 3))  # Rounded as in PyTorch, so that float64 draws agree too.


def race(source: Generator, weights: Array, count: int) -> Array:
    """The first `count` to arrive, where each weight is the rate of an exponential wait."""
    speeds = weights / source.exponential(weights.shape).astype(weights.dtype)
    if count == 1:
        return speeds.argmax(-1, keepdims=True)
    fastest = np.argpartition(-speeds, count - 1)[..., :count]
    return np.take_along_axis(fastest, np.argsort(-np.take_along_axis(speeds, fastest, -1)), -1)


def with_replacement(source: Generator, weights: Array, count: int) -> Array:
    """Give each weight its share of the line from 0 to 1, and see where uniform numbers land."""
    ends = np.cumsum(weights, -1, np.promote_types(weights.dtype, np.float32))
    ends = ends / ends[..., -1:]
    points = source.uniform((*weights.shape[:-1], count), np.float64)
    if ends.size == ends.shape[-1]:
        return ends.ravel().searchsorted(points)
    # The same search in every row at once: take each step that stays short of the point.
    passed, last = np.zeros(points.shape, np.intp), ends.shape[-1] - 1
    for power in reversed(range(last.bit_length())):
        ahead = np.minimum(passed + (1 << power) - 1, last)
        passed += (np.take_along_axis(ends, ahead, -1) < points) << power
    return passed


def gamma(source: Generator, shape: float) -> float:
    """Marsaglia and Tsang's method: cube a normal number, and reject a few."""
    if shape < 1:
        shrink = (1 - source.one_uniform()) ** (1 / shape) if shape else 0
        return shrink * gamma(source, shape + 1) if shape else 0.0
    d = shape - _THIRD
    while True:
        z = source.one_normal()
        cube = (1 + z / math.sqrt(9 * d)) ** 3
        if cube > 0:
            log_chance = z * z / 2 + d * (1 - cube + math.log(cube))
            if math.log(1 - source.one_uniform()) < log_chance:
                return d * cube


def gamma_slope(shape: Array, x: Array, digamma_of_next: Array) -> Array:
    """How a gamma draw `x` must move with `shape` for the probability below it to stay the same.

    This differentiates the power series of that probability term by term. For a large shape the
    series is long, but the draw is then close to the cube of a normal number.
    """
    large, root = shape > 1000, np.cbrt(x / np.maximum(shape - 1 / 3, 1))
    term, gap, slope = np.where(large, 0, x / shape), digamma_of_next - np.log(x), 0 * x
    with np.errstate(under="ignore"):
        while (term > 1e-17 * abs(slope)).any():
            slope, shape = slope + term * gap, shape + 1
            term, gap = term * x / shape, gap + 1 / shape
    return np.where(large, root * root * (3 - root) / 2, slope)


def _proposal(source: Generator, a: float, b: float, centre: float) -> tuple[int, float, float]:
    """For Hörmann's transformed rejection: a count, how far its uniform number was from the ends
    of its range, and a second uniform number with which to accept or reject it."""
    u, v = source.one_uniform() - 0.5, source.one_uniform()
    margin = 0.5 - abs(u)
    return math.floor((2 * a / margin + b) * u + centre), margin, v


def poisson(source: Generator, rate: float) -> float:
    """Count arrivals one by one if few are expected, and otherwise use Hörmann's PTRS."""
    if rate < 10:
        count, product, floor = 0, 1.0, math.exp(-rate)
        while rate and (product := product * source.one_uniform()) > floor:
            count += 1
        return count
    b = 0.931 + 2.53 * math.sqrt(rate)
    a, height = 0.02483 * b - 0.059, 1.1239 + 1.1328 / (b - 3.4)
    while True:
        k, margin, v = _proposal(source, a, b, rate + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k >= 0 and (margin >= 0.013 or v <= margin):
            log_chance = k * math.log(rate) - rate - math.lgamma(k + 1)
            if math.log(v * height / (a / margin**2 + b)) <= log_chance:
                return k


def binomial(source: Generator, trials: float, p: float) -> float:
    """Jump from success to success if few are expected, and otherwise use Hörmann's BTRS."""
    if trials == 0 or p <= 0:
        return 0
    if p > 0.5:
        return trials - binomial(source, trials, 1 - p)
    if trials * p >= 10:
        return _large_binomial(source, trials, p)
    count, used = -1, 0
    while used <= trials:
        count, used = count + 1, used + math.ceil(math.log(source.one_uniform()) / math.log1p(-p))
    return count


def _large_binomial(source: Generator, trials: float, p: float) -> float:
    def log_weight(k: int) -> float:
        return k * math.log(p / (1 - p)) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)

    spread = math.sqrt(trials * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a, height = 0.0248 * b + 0.01 * p - 0.0873, (2.83 + 5.1 / b) * spread
    while True:
        k, margin, v = _proposal(source, a, b, trials * p + 0.5)
        if not 0 <= k <= trials:
            continue
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            return k
        log_chance = log_weight(k) - log_weight(math.floor((trials + 1) * p))
        if math.log(v * height / (a / margin**2 + b)) <= log_chance:
            return k
