"""The order in which PyTorch packs sequences of equal length. Skip this file: any order is right.

It matters only for the same seed to give the same numbers, since dropout draws in packed order.
PyTorch sorts with the GNU C++ library's introsort, which is not stable above 16 items.
"""

from collections.abc import Sequence

_SHORT = 16


def longest_first(lengths: Sequence[int]) -> list[int]:
    """The positions of `lengths` from longest to shortest."""
    order = list(range(len(lengths)))
    # Quicksort, until the stretches are short. A stable sort finishes those.
    stretches = [(0, len(order))]
    while stretches:
        start, stop = stretches.pop()
        if stop - start > _SHORT:
            cut = _partition(order, lengths, start, stop)
            stretches += [(start, cut), (cut, stop)]
    return sorted(order, key=lambda i: -lengths[i])


def _partition(order: list[int], lengths: Sequence[int], start: int, stop: int) -> int:
    """Hoare's partition around the median of three. Returns where the shorter ones begin."""
    a, b, c = samples = start + 1, (start + stop) // 2, stop - 1
    x, y, z = (lengths[order[i]] for i in samples)
    median = (b if y > z else c if x > z else a) if x > y else (a if x > z else c if y > z else b)
    order[start], order[median] = order[median], order[start]
    pivot, left, right = lengths[order[start]], start + 1, stop - 1
    while True:
        while lengths[order[left]] > pivot:
            left += 1
        while lengths[order[right]] < pivot:
            right -= 1
        if left >= right:
            return left
        order[left], order[right] = order[right], order[left]
        left, right = left + 1, right - 1
