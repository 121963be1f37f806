"""Where values live: buffers, strided views of them, and one arena for all the temporaries."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..program import Shape, Value

ALIGNMENT = 64  # Bytes: a cache line, and the widest vector.
_GAPS_TRIED = 64


@dataclass(eq=False)
class Buffer:
    """A block of memory: a place in the arena, or else an array that Python passes in."""

    nbytes: int
    outside: Value | None = None  # The input, or NumPy's result, whose array it is.
    contents: Any = None  # The numbers, if they are constants.
    start: int = 0  # In the arena.
    rearranged: dict[Any, "Buffer"] = field(default_factory=dict)  # Copies in other orders.


class View(NamedTuple):
    """Element `index` is at `offset + sum(index * strides)`, counting in elements."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]

    def transposed(self, dims: Shape) -> "View":
        shape, strides = (tuple(x[d] for d in dims) for x in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides)

    def broadcast(self, shape: Shape) -> "View":
        kept = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self._replace(shape=shape, strides=(*[0] * (len(shape) - len(kept)), *kept))

    def windows(self, shape: Shape) -> "View":
        added = len(shape) - len(self.shape)
        return self._replace(shape=shape, strides=self.strides + self.strides[-added:])

    def sliced(self, key: Sequence[Any]) -> "View":
        offset, shape, strides, dims = (
            self.offset,
            [],
            [],
            zip(self.shape, self.strides, strict=True),
        )
        for k in whole_key(key, len(self.shape)):
            size, stride = (1, 0) if k is None else next(dims)
            picked = range(size)[slice(None) if k is None else k]
            if isinstance(picked, range):
                shape.append(len(picked))
                strides.append(stride * picked.step)
            offset += stride * (picked.start if isinstance(picked, range) else picked)
        return View(self.buffer, offset, tuple(shape), tuple(strides), self.dtype)

    def reshaped(self, shape: Shape) -> "View | None":
        """The same elements in another shape, if strides can describe that."""
        runs: list[list[int]] = []  # Stretches with even steps, as [size, stride], innermost first.
        for size, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if runs and stride == runs[-1][0] * runs[-1][1]:
                runs[-1][0] *= size
            elif size > 1:
                runs.append([size, stride])
        strides = []
        for size in shape[::-1]:
            if size > 1 and runs[0][0] % size:
                return None
            strides.append(runs[0][1] if size > 1 else 0)
            if size > 1:
                runs[0] = [runs[0][0] // size, runs[0][1] * size]
                runs = runs[runs[0][0] == 1 :]
        return self._replace(shape=shape, strides=tuple(strides[::-1]))


def whole_key(key: Sequence[Any], ndim: int) -> list[Any]:
    """The key with one entry for each dim, and None for each new one."""
    rest = [slice(None)] * (ndim - sum(k is not None and k is not ... for k in key))
    if not any(k is ... for k in key):
        return [*key, *rest]
    return [part for k in key for part in (rest if k is ... else [k])]


def packed_strides(shape: Sequence[int], order: Sequence[int]) -> Shape:
    """Strides that leave no gaps, with the dims in `order` from the outermost to the innermost."""
    strides, step = [0] * len(shape), 1
    for d in reversed(order):
        strides[d], step = step, step * shape[d]
    return tuple(strides)


def temporary(
    shape: Shape, dtype: Any, innermost: int | None = None, outside: Value | None = None
) -> View:
    """New memory, in which the elements along one dim are adjacent: by default the last."""
    buffer = Buffer(math.prod(shape) * dtype.itemsize, outside)
    order = sorted(range(len(shape)), key=lambda d: d == innermost)
    return View(buffer, 0, shape, packed_strides(shape, order), dtype)


def make_arena(uses: Sequence[Sequence[Buffer]]) -> Any:
    """Place the buffers that each step uses. Those that are never alive together share memory."""
    last = {buffer: at for at, step in enumerate(uses) for buffer in step if not buffer.outside}
    constants = [buffer for buffer in last if buffer.contents is not None]
    space, placed = _Space(), set()
    for at, step in enumerate([constants, *uses], start=-1):
        here = [x for x in dict.fromkeys(step) if x in last]
        for buffer in here:
            if buffer not in placed:
                placed.add(buffer)
                buffer.start = space.take(_rounded(buffer.nbytes))
        for buffer in here:
            if last[buffer] == at and buffer.contents is None:
                space.give_back(buffer.start, _rounded(buffer.nbytes))
    arena = allocate(space.size)
    for buffer in constants:
        arena[buffer.start : buffer.start + buffer.nbytes] = buffer.contents.ravel().view(np.uint8)
    return arena


class _Space:
    """Hands out the first gap that is large enough."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (start, end), in order.

    def take(self, size: int) -> int:
        # Looking through every gap would take quadratic time on a long trace.
        for i, (start, end) in enumerate(self._gaps[:_GAPS_TRIED]):
            if end - start >= size:
                self._gaps[i : i + 1] = [(start + size, end)] * (start + size < end)
                return start
        ends_in_a_gap = self._gaps and self._gaps[-1][1] == self.size
        start = self._gaps.pop()[0] if ends_in_a_gap else self.size
        self._gaps += [(start + size, self.size)] * (start + size < self.size)
        self.size = max(self.size, start + size)
        return start

    def give_back(self, start: int, size: int) -> None:
        first = last = bisect.bisect(self._gaps, (start, start))
        end = start + size
        if first and self._gaps[first - 1][1] == start:
            first -= 1
            start = self._gaps[first][0]
        if last < len(self._gaps) and self._gaps[last][0] == end:
            end = self._gaps[last][1]
            last += 1
        self._gaps[first:last] = [(start, end)] * (start < end)


def allocate(nbytes: int) -> Any:
    memory = np.zeros(nbytes + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:nbytes]


def _rounded(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT
