"""Choosing which axis of a kernel runs along the vector lanes, and how far to unroll the others.

Each choice gets a rough cost in processor cycles, and the cheapest wins.
"""

import functools
import itertools
import math
from collections.abc import Iterator

from .kernel import REDUCTIONS, Kernel, Tile
from .machine import Target

# How many simple instructions these take.
WORK = {"exp": 18, "expm1": 22, "tanh": 28, "log": 30, "log1p": 40, "constant": 0, "load": 1}
WORK |= {"divide": 4, "reciprocal": 4, "sqrt": 6}

_UNROLLED = (1, 2, 3, 4, 5, 6, 8, 10, 12)
_LATENCY = 4  # Of an addition to an accumulator.
_PER_INSTRUCTION = 2  # More code takes longer to compile, and to fetch.
_ONE_BY_ONE = 1.5  # For each element of a vector whose elements are not adjacent in memory.


def rearranging_cost(elements: int) -> float:
    return 20 + 0.3 * elements


@functools.lru_cache(maxsize=1024)
def best_tile(
    kernel: Kernel, at_hand: frozenset[tuple[int, int]], target: Target
) -> tuple[Tile, list[int]]:
    """The tile, and the accesses whose arrays should first be copied to suit its lanes.

    `at_hand` has (access, lane) where such a copy exists. -1 stands for the output's access.
    """
    if (tile := _transposing(kernel, target)) is not None:
        return tile, []
    costs = _Costs(kernel, at_hand, target)
    tile = min(costs.choices(), key=lambda tile: costs.of(tile)[0])
    return tile, costs.of(tile)[1]


def _floor_to_power_of_two(n: int) -> int:
    return 1 << n.bit_length() - 1


def _transposing(kernel: Kernel, target: Target) -> Tile | None:
    """A copy between two orders goes by square blocks, which are turned over in registers."""
    if len(kernel.terms) > 1 or not kernel.accesses or not kernel.output or kernel.output.lookups:
        return None
    reads, writes = kernel.accesses[0].strides, kernel.output.strides
    if 1 not in reads or 1 not in writes or reads[writes.index(1)] in (0, 1) or kernel.in_place:
        return None
    lane, other, steps = writes.index(1), reads.index(1), [1] * len(kernel.sizes)
    widest = min(target.vector_bytes // kernel.terms[0].dtype.itemsize, 16)
    steps[lane] = min(widest, _floor_to_power_of_two(kernel.sizes[lane]))
    steps[other] = min(steps[lane], _floor_to_power_of_two(kernel.sizes[other]))
    return Tile(lane, tuple(steps))


class _Costs:
    def __init__(self, kernel: Kernel, at_hand: frozenset[tuple[int, int]], target: Target) -> None:
        self.kernel, self.at_hand, self.registers = kernel, at_hand, target.registers
        floats = [term.dtype.itemsize for term in kernel.terms if term.dtype.kind == "f"]
        self.lanes = target.vector_bytes // max(floats, default=4)
        axes, inside = kernel.axes_of_terms(), kernel.inside_reduction()
        self.work = [0.0, 0.0]  # For each element: outside the reduction, and inside it.
        self.loads = []
        for i, term in enumerate(kernel.terms):
            if term.kind == "load":
                self.loads.append((term.detail, axes[i], i in inside))
            else:
                self.work[i in inside or term.kind in REDUCTIONS] += WORK.get(term.kind, 1)
        self.looked_up = [
            {axis for lookup in access.lookups for axis in axes[lookup.term]} if access else set()
            for access in (*kernel.accesses, kernel.output)
        ]

    def choices(self) -> Iterator[Tile]:
        kernel = self.kernel
        # Along these axes, two elements may be written to one place.
        strides = kernel.output.strides if kernel.output and kernel.output.lookups else ()
        colliding = [axis for axis, stride in enumerate(strides[: kernel.outer]) if not stride]
        for lane in reversed(range(len(kernel.sizes))):
            if lane in colliding and lane < max(colliding):
                continue  # The lanes' loop is the innermost, and writes must keep their order.
            most = 1 if lane in colliding else _floor_to_power_of_two(kernel.sizes[lane])
            wider = (1, 2, 4) if kernel.reduction is not None or self.work[0] > 12 else (1,)
            for width in sorted({min(self.lanes * n, most) for n in wider}):
                for unrolled in self._unrollings(lane, max(width // self.lanes, 1)):
                    steps = {**unrolled, lane: width}
                    yield Tile(lane, tuple(steps.get(a, 1) for a in range(len(kernel.sizes))))

    def _unrollings(self, lane: int, vectors: int) -> Iterator[dict[int, int]]:
        """Unrolling pays along an axis for which a load inside the reduction can be reused."""
        kernel = self.kernel
        shared = [
            axis
            for axis in range(kernel.outer)
            if axis != lane and any(inside and axis not in axes for _, axes, inside in self.loads)
        ][-2:]
        options = [
            [n for n in _UNROLLED if n <= size and not (kernel.in_place and size % n)]
            for size in (kernel.sizes[axis] for axis in shared)
        ]
        for counts in itertools.product(*options):
            held = vectors * (math.prod(counts) + (min(counts) if len(counts) == 2 else 1))
            if held < self.registers - 1 or max(counts, default=1) == 1:
                yield dict(zip(shared, counts, strict=True))

    def of(self, tile: Tile) -> tuple[float, list[int]]:
        kernel, (lane, steps) = self.kernel, tile
        turns = [-(-size // step) for size, step in zip(kernel.sizes, steps, strict=True)]
        repeats = math.prod(turns[: kernel.outer]), math.prod(turns)
        vectors = max(steps[lane] // self.lanes, 1)

        def count(axes: range | frozenset[int]) -> int:
            return math.prod(vectors if axis == lane else steps[axis] for axis in axes)

        results, accumulators = count(range(kernel.outer)), count(range(len(steps)))
        loads, extra, copied = [0, 0], 0.0, list[int]()
        for access, axes, inside in self.loads:
            loads[inside] += count(axes)
            strides = kernel.accesses[access].strides
            if inside and lane in axes:  # Rows that are whole pages apart compete for the cache.
                rows = math.prod(steps[x] for x in axes if x != lane and not strides[x] % 1024)
                extra += repeats[1] * (0.1 * count(axes) + rows - 1)
            elements = repeats[inside] * math.prod(steps[axis] for axis in axes)
            extra += self._stride_cost(access, lane, axes, elements, copied)
        elements = math.prod(kernel.sizes[: kernel.outer])
        if lane >= kernel.outer:  # Each accumulator's lanes must be added up.
            extra += repeats[0] * accumulators * (2 + min(steps[lane], self.lanes).bit_length())
        elif kernel.output is not None:
            extra += self._stride_cost(-1, lane, frozenset(range(kernel.outer)), elements, copied)
        if kernel.output is None and lane < kernel.outer:  # What follows will take the same lanes.
            extra += 2 * elements / min(steps[lane], self.lanes)
        inner = max(accumulators * self.work[1] / 2, loads[1] / 2, _LATENCY) + 0.5
        # A long formula waits on itself, unless a second vector is there to fill the gaps.
        outer = max(results, 1.6) * self.work[0] / 2 + results + loads[0] / 2 + 1
        if kernel.reduction is not None:
            outer += 6 + inner * repeats[1] / repeats[0]
        size_of_code = results * (self.work[0] + 2) + accumulators * self.work[1] + sum(loads)
        return repeats[0] * outer + extra + _PER_INSTRUCTION * size_of_code, copied

    def _stride_cost(
        self, which: int, lane: int, axes: frozenset[int], elements: int, copied: list[int]
    ) -> float:
        kernel = self.kernel
        access = kernel.output if which == -1 else kernel.accesses[which]
        assert access is not None
        if access.strides[lane] in (0, 1) and lane not in self.looked_up[which]:
            return 0
        cost = rearranging_cost(math.prod(kernel.sizes[axis] for axis in axes))
        cost = 0 if (which, lane) in self.at_hand else cost
        fixed = access.lookups or (which == -1 and kernel.in_place) or len(kernel.terms) == 1
        if fixed or _ONE_BY_ONE * elements <= cost:
            return _ONE_BY_ONE * elements
        copied.append(which)
        return cost
