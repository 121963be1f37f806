"""Quick ways for `random` to turn long runs of uniform numbers into other draws."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .kernels import Array, Shape

_CHUNK = 32768  # A whole number of the blocks in which normal numbers are made.


def in_chunks(recipe: Callable[..., Array], shape: Shape, *options: Any) -> Array:
    """`recipe(count, *options).reshape(shape)`, a piece at a time to stay in the cache."""
    count = math.prod(shape)
    if count < 2 * _CHUNK:
        return recipe(count, *options).reshape(shape)
    first = recipe(_CHUNK, *options)
    values = np.empty(count, first.dtype)
    values[:_CHUNK] = first
    for start, end in itertools.pairwise([*range(_CHUNK, count - _CHUNK + 1, _CHUNK), count]):
        values[start:end] = recipe(end - start, *options)
    return values.reshape(shape)


@functools.cache
def _constants(dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """For `box_muller`. NumPy takes longer to convert these than to work on a few blocks."""
    return np.dtype(f"V{8 * dtype.itemsize}"), *(np.array(x, dtype) for x in (1, -2, 2 * np.pi))


def box_muller(units: Array) -> Array:
    """In each block of 16, the first 8 uniforms give radii and the last 8 give angles."""
    eight, one, minus_two, turn = _constants(units.dtype)
    # NumPy is slow along short rows, so each eight move as one item.
    halves = units.view(eight).reshape(-1, 2).T.copy().view(units.dtype)
    first, last = halves[0], halves[1]
    radius, angle = np.sqrt(minus_two * np.log(one - first)), turn * last
    np.multiply(radius, np.cos(angle), first)
    np.multiply(radius, np.sin(angle), last)
    return halves.view(eight).T.ravel().view(units.dtype)


def swapped_at_once(partners: Array) -> Array:
    """What the loop of swaps in `Generator.permutation` gives, without a loop over the elements."""
    steps = np.arange(len(partners))
    visits = np.sort(partners << 32 | steps)  # By place, and then by time.
    place, step = visits >> 32, visits & 2**32 - 1
    again = np.flatnonzero(place[1:] == place[:-1])
    # A step gives away what its own place holds by then: what the last visitor gave away, if any.
    given, last = steps, np.flatnonzero(np.diff(place, append=-1))
    given[place[last]] = step[last]
    while not np.array_equal(further := given[given], given):
        given = further
    # It gets the number of the place that it visits, or else what the visitor before it left there.
    order = partners.copy()
    order[step[again + 1]] = given[step[again]]
    return order
