"""Finding the largest element of each window, quickly. There is no calculus here.

`planes` has a row for each channel of each sample. `table` has a column for each window, which says
where in a row its elements are.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from ..kernels import Array

_PIECE = 1 << 16  # Elements worked on at a time: few enough to stay in the cache.
_FEW = 2048  # Elements: up to here, setting a trick up takes longer than it saves.
_MANY_PLANES = 32


def largest(planes: Array, table: Array) -> Array:
    """`planes[:, table].max(1)`"""
    if len(planes) * table.size <= _FEW:
        return np.maximum.reduce(planes.take(table, 1), 1)
    out = np.empty((len(planes), table.shape[1]), planes.dtype)
    if gaps := _knockout_gaps(planes, table):
        for share, best, starts in _flat_shares(planes, table):
            for gap in gaps:
                best = np.maximum(best[:-gap], best[gap:])
            best.take(starts, out=out[share], mode="wrap")
    else:
        for share in shares(len(planes), table.size):
            np.maximum.reduce(_contents(planes[share], table), 1, out=out[share])
    return out


def winners(planes: Array, table: Array) -> Array:
    """`np.take_along_axis(table, planes[:, table].argmax(1), 0)`"""
    if len(planes) * table.size <= _FEW:
        return _positions(planes.take(table.T, 1).argmax(2), table)
    out = np.empty((len(planes), table.shape[1]), np.int64)
    gaps = _knockout_gaps(planes, table)
    if gaps and not np.isnan(planes.max()):
        for share, flat, starts in _flat_shares(planes, table):
            distances = _distances_to_winners(flat, gaps).take(starts, mode="wrap")
            np.add(table[0], distances, out=out[share])
    else:
        for share in shares(len(planes), table.size):
            out[share] = _positions(_first_largest(_contents(planes[share], table)), table)
    return out


def shares(count: int, size: int) -> Iterator[slice]:
    """Slices of `count` rows of `size` elements, each of which fits in the cache."""
    step = max(_PIECE // max(size, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def across(planes: Array, positions: Array) -> Array:
    """Turn positions within each row of `planes` into positions within the whole."""
    return positions + np.arange(0, planes.size, max(planes.shape[1], 1))[:, None]


# Any windows: copy their elements out, and compare those.


def _contents(planes: Array, table: Array) -> Array:
    """`planes[:, table]`, laid out so that NumPy can reduce it along long runs."""
    if _windows_are_large(*table.shape):
        return planes.take(table.T, 1, mode="wrap").mT
    if len(planes) < _MANY_PLANES:
        return planes.take(table, 1, mode="wrap")
    seen = np.empty((len(table), len(planes), table.shape[1]), planes.dtype)
    for element, positions in zip(seen, table, strict=True):
        planes.take(positions, 1, out=element, mode="wrap")
    return seen.swapaxes(0, 1)


def _windows_are_large(elements: int, windows: int) -> bool:
    """Whether NumPy does better to work along each window, rather than across the windows."""
    return elements > min(2 * windows, 64)


def _first_largest(seen: Array) -> Array:
    """`seen.argmax(1)`, which is slow along a short dim."""
    if _windows_are_large(*seen.shape[1:]):
        return seen.argmax(1)
    best = np.maximum.reduce(seen, 1)
    if np.isnan(best.max()):
        return seen.argmax(1)
    # Count the elements that come before the first winner.
    losing = seen[:, 0] != best
    count = losing.astype(np.uint8)
    for k in range(1, seen.shape[1] - 1):
        losing &= seen[:, k] != best
        count += losing.view(np.uint8)
    return count


def _positions(elements: Array, table: Array) -> Array:
    """`np.take_along_axis(table, elements, 0)`"""
    return table.T.take(elements + np.arange(0, table.size, len(table)), mode="wrap")


# Windows with sides of 2: a knockout, in which every element meets its neighbour along one dim in
# each round. Most of the matches are spare, but a whole round is one run, and nothing is picked out
# until the end.


def _knockout_gaps(planes: Array, table: Array) -> list[int]:
    """How far apart the rivals are in each round, or [] if a knockout does not suit the windows."""
    if len(table) not in (2, 4, 8) or 2 * table.size < planes.shape[1]:
        return []
    gaps = []
    while len(table) > 1:
        apart = table[1::2] - table[::2]
        gaps.append(apart.item(0))
        if gaps[-1] <= 0 or (apart != gaps[-1]).any():
            return []
        table = table[::2]
    return gaps


def _flat_shares(planes: Array, table: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Some planes at a time, as one run, and where in it each window starts."""
    parts = list(shares(*planes.shape))
    starts = across(planes[parts[0]], table[0])
    return ((part, planes[part].ravel(), starts[: len(planes[part])]) for part in parts)


def _distances_to_winners(best: Array, gaps: list[int]) -> Array:
    """For a window that starts at each element, how much further on its first largest one is."""
    distances = _later_wins(best, gaps[0]) * np.array(gaps[0], np.min_scalar_type(sum(gaps)))
    for last_gap, gap in itertools.pairwise(gaps):
        best = np.maximum(best[:-last_gap], best[last_gap:])
        earlier, later = distances[:-gap], distances[gap:] + gap
        distances = earlier + _later_wins(best, gap) * (later - earlier)  # `np.where` is slower.
    return distances


def _later_wins(x: Array, gap: int) -> Array:
    return (x[gap:] > x[:-gap]).view(np.uint8)
