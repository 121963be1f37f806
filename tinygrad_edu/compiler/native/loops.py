"""Writing a kernel's loops in LLVM's IR."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..program import Shape
from .kernel import REDUCTIONS, Access, Kernel, Tile
from .nest import Nest
from .sharing import axis_to_share
from .vectors import BOOL, FUNCTIONS, Vector, constant, joined, scalar_type

_FITS_IN_CACHE = 1 << 17  # Elements.
_LONGEST_RUN = 2048  # More float32 additions than this, one after another, are done in float64.


@functools.lru_cache(maxsize=512)
def written(kernel: Kernel, tile: Tile, may_share: bool) -> "Loops":
    """The body of `ptr kernel(ptr %table)`.

    The table has the address of each access. The function returns the rest of the table, or null if
    a check has failed. A kernel that threads share also takes the `%begin` and `%end` of a piece.
    """
    return Loops(kernel, tile, may_share)


class Loops(Nest):
    def __init__(self, kernel: Kernel, tile: Tile, may_share: bool) -> None:
        super().__init__(kernel.sizes, tile, axis_to_share(kernel, tile) if may_share else None)
        self.kernel, self.axes = kernel, kernel.axes_of_terms()
        self.accesses = [*kernel.accesses, *[kernel.output] * (kernel.action != "check")]
        self.pointers = [
            self.do(f"load ptr, ptr {self._word(i)}") for i in range(len(self.accesses))
        ]
        for i, axes in enumerate(self.axes):
            if not axes and kernel.terms[i].kind not in REDUCTIONS:
                self.term(i, ())
        self._output_loops(self._loop_order())
        rest = self._word(len(self.accesses))
        self.function.lines += [f"  ret ptr {rest}", "failed:", "  ret ptr null"]

    def _word(self, i: int) -> str:
        return self.do(f"getelementptr i64, ptr %table, i64 {i}")

    def _loop_order(self) -> list[int]:
        kernel, axes = self.kernel, range(self.kernel.outer)
        if (at := kernel.reduction) is not None and kernel.terms[at].kind == "dot":
            # One operand is read just once, while the other is read again and again from the cache.
            small, large = sorted((self.axes[i] for i in kernel.terms[at].args), key=self._span)
            once = small if self._span(small) > _FITS_IN_CACHE else large
            return sorted(axes, key=lambda axis: (axis not in small & large, axis not in once))
        return sorted(axes, key=lambda axis: axis == self.lane)

    def _span(self, axes: frozenset[int]) -> int:
        return math.prod(self.kernel.sizes[axis] for axis in axes)

    def _places(self) -> list[Shape]:
        """Where each of the tile's vectors is in it."""
        counts = [1 if axis == self.lane else step for axis, step in enumerate(self.steps)]
        return list(itertools.product(*map(range, counts)))

    def _output_loops(self, axes: list[int]) -> None:
        with contextlib.ExitStack() as loops:
            for axis in axes:
                loops.enter_context(self.loop(axis, []))
            if (at := self.kernel.reduction) is not None:
                self._reduce(at)
            width = self.width if self.lane < self.kernel.outer else 1
            last, places = len(self.kernel.terms) - 1, self._places()
            results = [self.term(last, place).widened(width) for place in places]
            for place, result in zip(places, results, strict=True):
                self._act(result, place)

    def _reduce(self, at: int) -> None:
        kernel, term, places = self.kernel, self.kernel.terms[at], self._places()
        axes = sorted(range(kernel.outer, len(kernel.sizes)), key=lambda axis: axis == self.lane)
        turns = math.prod(kernel.sizes[axis] // self.steps[axis] for axis in axes)
        exact = term.kind == "sum" and term.dtype.kind == "f" and turns > _LONGEST_RUN
        dtype = np.dtype(np.float64) if exact else term.dtype
        start = constant(self.function, _neutral(term.kind, dtype), dtype, self.width)
        totals = [start] * len(places)
        with contextlib.ExitStack() as loops:
            for axis in axes:
                loops.enter_context(self.loop(axis, totals))
            for i, place in enumerate(places):
                args = [self._spread(x, place, self.width).cast(dtype) for x in term.args]
                total = _COMBINED[term.kind](totals[i], *args)
                totals[i] = self.only_new(total, lambda: totals[i]) if self.lane in axes else total  # noqa: B023
        for place, total in zip(places, totals, strict=True):
            if self.lane in axes:
                adds = term.kind in ("sum", "dot")
                total = total.total() if adds else total.folded(_COMBINED[term.kind])
            self.known[self._key(at, place)] = total.cast(term.dtype)

    # Terms

    def _key(self, i: int, place: Shape) -> tuple[Any, ...]:
        return i, *[(axis, n) for axis, n in enumerate(place) if n and axis in self.axes[i]]

    def _spread(self, i: int, place: Shape, width: int) -> Vector:
        if (key := (self._key(i, place), width)) not in self.known:
            self.known[key] = self.term(i, place).widened(width)
        vector: Vector = self.known[key]
        return vector

    def term(self, i: int, place: Shape) -> Vector:
        """A term at one place in the tile. It has one lane if it is the same along the lanes."""
        if (key := self._key(i, place)) not in self.known:
            term, width = self.kernel.terms[i], self.width if self.lane in self.axes[i] else 1
            if term.kind == "constant":
                result = constant(
                    self.function, np.frombuffer(term.detail, term.dtype)[0], term.dtype, 1
                )
            elif term.kind == "load":
                result = self._load(term.detail, place, term.dtype, width)
            else:
                args = [self._spread(x, place, width) for x in term.args]
                result = (
                    args[0].cast(term.dtype) if term.kind == "cast" else FUNCTIONS[term.kind](*args)
                )
            self.known[key] = result
        vector: Vector = self.known[key]
        return vector

    def _act(self, result: Vector, place: Shape) -> None:
        if self.kernel.action == "check":
            return self.require(result.cast(BOOL))
        out, dtype = len(self.accesses) - 1, result.dtype
        old = functools.cache(lambda: self._load(out, place, dtype, result.width))
        if self.kernel.action == "add":
            result = (result | old()) if dtype == BOOL else old() + result
        if self.kernel.in_place and result.width > 1:
            result = self.only_new(result, old)
        result = result.cast(_in_memory(dtype))
        addresses = self._addresses(out, place, dtype, result.width)
        parts = (
            [result] if len(addresses) == 1 else [result.shuffled([i]) for i in range(result.width)]
        )
        for part, address in zip(parts, addresses, strict=True):
            self.function.lines.append(f"  store {part}, ptr {address}, align 1")
        return None

    # Memory

    def _load(self, which: int, place: Shape, dtype: Any, width: int) -> Vector:
        access = self.accesses[which]
        assert access is not None
        across = access.strides.index(1) if 1 in access.strides else self.lane
        if len(self.kernel.terms) == 1 and across != self.lane and self.steps[across] > 1:
            return self._turned_block(which, across, dtype)[place[across]].cast(dtype)
        addresses = self._addresses(which, place, dtype, width)
        return joined([self._read(x, dtype, width // len(addresses)) for x in addresses]).cast(
            dtype
        )

    def _read(self, address: str, dtype: Any, width: int) -> Vector:
        name = self.do(f"load <{width} x {scalar_type(_in_memory(dtype))}>, ptr {address}, align 1")
        return Vector(self.function, name, _in_memory(dtype), width)

    def _turned_block(self, which: int, across: int, dtype: Any) -> list[Vector]:
        """The tile's vectors, read as rows that lie across the lanes."""
        if "block" not in self.known:
            count, width = self.steps[across], self.width
            rows = self._addresses(which, (), dtype, width)
            each = width // count
            if self.kernel.accesses[which].strides[self.lane] == count:
                block = [self._read(row, dtype, width) for row in rows[::each]]
            else:
                parts = [self._read(row, dtype, count) for row in rows]
                block = [joined(parts[i : i + each]) for i in range(0, width, each)]
            for _ in range(count.bit_length() - 1):  # Each round deals the elements out in two.
                pairs = list(zip(block[::2], block[1::2], strict=True))
                block = [
                    a.shuffled(range(odd, 2 * width, 2), b) for odd in (0, 1) for a, b in pairs
                ]
            self.known["block"] = block
        vectors: list[Vector] = self.known["block"]
        return vectors

    def _addresses(self, which: int, place: Shape, dtype: Any, width: int) -> list[str]:
        """The address of a vector, or if its elements are not adjacent, the address of each."""
        access, element = self.accesses[which], scalar_type(_in_memory(dtype))
        assert access is not None

        def moved(address: str, by: Any) -> str:
            return self.do(f"getelementptr {element}, ptr {address}, i64 {by}") if by else address

        if (key := ("address", which, len(self.index))) not in self.known:
            address = self.pointers[which]
            for axis, index in self.index.items():
                if stride := access.strides[axis]:
                    address = moved(address, self.do(f"mul nsw i64 {index}, {stride}"))
            self.known[key] = address
        start = sum(n * stride for n, stride in zip(place, access.strides, strict=False))
        address, stride = moved(self.known[key], start), access.strides[self.lane]
        looked_up = self._looked_up(access, place)
        if looked_up is not None and looked_up.width > 1:
            return [moved(moved(address, looked_up.lane(i)), i * stride) for i in range(width)]
        address = moved(address, looked_up and looked_up.lane(0))
        return [address] if stride == 1 else [moved(address, i * stride) for i in range(width)]

    def _looked_up(self, access: Access, place: Shape) -> Vector | None:
        """The part of an address that index arrays give. A bad index ends the kernel here."""
        if not access.lookups:
            return None
        width = max(self.term(x.term, place).width for x in access.lookups)
        total = constant(self.function, 0, np.int64, width)
        for term, size, stride, checked in access.lookups:
            index = self._spread(term, place, width).cast(np.int64)
            if checked:
                index = (index < 0).choose(index + size, index)
                self.require(index.cast(np.uint64) < size)
            total = total + index * stride
        return total


def _in_memory(dtype: Any) -> Any:
    return np.dtype(np.uint8) if dtype == BOOL else dtype


def _neutral(kind: str, dtype: Any) -> Any:
    if kind in ("sum", "dot"):
        return 0
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max
    return kind == "min" if dtype == BOOL else -math.inf if kind == "max" else math.inf


_COMBINED: dict[str, Callable[..., Vector]] = {
    "sum": Vector.__add__,
    "max": Vector.maximum,
    "min": Vector.minimum,
    "dot": lambda total, a, b: a.times_plus(b, total),
}
