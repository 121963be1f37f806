"""Putting a kernel together from views, and fitting the layout of its output to its lanes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..program import Shape
from .kernel import Access, Kernel, Lookup, Term, Tile
from .machine import Target
from .memory import Buffer, View, packed_strides
from .tiling import best_tile

Axes = Sequence[int | None]  # For each dim of a value, the kernel's axis that runs along it.


class Call(NamedTuple):
    """A kernel, with the memory for each of its accesses. The output's is last."""

    kernel: Kernel
    tile: Tile
    views: list[View]


class Draft:
    def __init__(self, shape: Shape, target: Target) -> None:
        self.shape, self.sizes, self.target = shape, list(shape), target
        self.terms: list[Term] = []
        self.views: list[View] = []
        self._strides: list[dict[int, int]] = []  # By axis.
        self._lookups: list[tuple[Lookup, ...]] = []

    def reduced_axis(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1

    def term(self, kind: str, dtype: Any, args: Sequence[int] = (), detail: Any = None) -> int:
        self.terms.append(Term(kind, dtype, tuple(args), detail))
        return len(self.terms) - 1

    def load(self, view: View, axes: Axes, lookups: Sequence[Lookup] = ()) -> int:
        self._access(view, axes, lookups)
        return self.term("load", view.dtype, [x.term for x in lookups], len(self.views) - 1)

    def _access(self, view: View, axes: Axes, lookups: Sequence[Lookup]) -> None:
        strides: dict[int, int] = {}
        for axis, size, stride in zip(axes, view.shape, view.strides, strict=True):
            if axis is not None and size > 1 and stride and self.sizes[axis] > 1:
                strides[axis] = strides.get(axis, 0) + stride
        self._strides.append(strides)
        self.views.append(view)
        self._lookups.append(tuple(lookups))

    def reads(self, buffer: Buffer) -> bool:
        return any(view.buffer is buffer for view in self.views)

    def can_overwrite(self, out: View) -> bool:
        """Whether it reads `out`'s memory only at the element that it is about to write."""
        wanted = {axis: s for axis, s in enumerate(out.strides) if self.shape[axis] > 1 and s}
        inside = Kernel((), 0, tuple(self.terms), (), None, "", False).inside_reduction()
        return all(
            self.views[term.detail].buffer is not out.buffer
            or (
                (self.views[term.detail].offset, self._strides[term.detail]) == (out.offset, wanted)
                and not (term.args or i in inside)
            )
            for i, term in enumerate(self.terms)
            if term.kind == "load"
        )

    def finish(
        self,
        calls: list[Any],
        out: View | None,
        action: str = "store",
        axes: Axes | None = None,
        lookups: Sequence[Lookup] = (),
    ) -> View:
        """Add the kernel to `calls`, after any copies that it needs. `out` may be left to it."""
        in_place = out is not None and (action == "add" or self.reads(out.buffer))
        loads = len(self.views)
        if out is not None:
            self._access(out, range(len(self.shape)) if axes is None else axes, lookups)
        groups, outer = self._merged_axes()
        sizes = tuple(math.prod(self.sizes[axis] for axis in group) for group in groups)
        accesses = [
            Access(tuple(strides.get(group[-1], 0) if group else 0 for group in groups), lookups)
            for strides, lookups in zip(self._strides, self._lookups, strict=True)
        ]
        output = None if out is None else accesses.pop()
        kernel = Kernel(sizes, outer, tuple(self.terms), tuple(accesses), output, action, in_place)
        views = self.views[:loads]
        at_hand = frozenset(
            (i, lane)
            for i, view in enumerate(views)
            for lane in range(len(sizes) if view.buffer.rearranged else 0)
            if _order(view, sizes, accesses[i], lane) in view.buffer.rearranged
        )
        tile, copied = best_tile(kernel, at_hand, self.target)
        for i in copied:
            if i >= 0:
                views[i], accesses[i] = self._rearranged(calls, views[i], sizes, accesses[i], tile)
        kernel = kernel._replace(accesses=tuple(accesses))
        if action == "check":
            calls.append(Call(kernel, tile, views))
            return views[0]
        if out is not None and -1 not in copied:
            out.buffer.rearranged.clear()
            calls.append(Call(kernel, tile, [*views, out]))
            return out
        result, output = self._new_output(groups[:outer], sizes, tile.lane)
        calls.append(Call(kernel._replace(output=output), tile, [*views, result]))
        return result if out is None else copy(calls, result, out, self.target)

    def _merged_axes(self) -> tuple[list[list[int]], int]:
        """Axes along which every access steps evenly become one, so that the loops are longer."""
        ordered = any(self._lookups[-1:])  # Where an index repeats, the last write must win.

        def merged(axes: range) -> list[list[int]]:
            groups = [[axis] for axis in axes if self.sizes[axis] > 1]
            while pair := next(filter(self._continues, _pairs(groups, ordered)), None):
                groups.remove(pair[1])
                pair[0].extend(pair[1])
            return groups

        outer = merged(range(len(self.shape))) or [[]]
        return outer + merged(range(len(self.shape), len(self.sizes))), len(outer)

    def _continues(self, pair: tuple[list[int], list[int]]) -> bool:
        above, below = pair[0][-1], pair[1][0]
        return all(x.get(above, 0) == x.get(below, 0) * self.sizes[below] for x in self._strides)

    def _new_output(self, groups: list[list[int]], sizes: Shape, lane: int) -> tuple[View, Access]:
        order = sorted(range(len(groups)), key=lambda axis: axis == lane)
        strides = packed_strides(self.shape, [axis for i in order for axis in groups[i]])
        dtype = self.terms[-1].dtype
        view = View(Buffer(math.prod(self.shape) * dtype.itemsize), 0, self.shape, strides, dtype)
        return view, Access(packed_strides(sizes, order))

    def _rearranged(
        self, calls: list[Any], view: View, sizes: Shape, access: Access, tile: Tile
    ) -> tuple[View, Access]:
        """A copy of what an access reads, in which the lanes are adjacent."""
        key, axes = _order(view, sizes, access, tile.lane), _axes_in_order(access, tile.lane)
        shape, strides = (tuple(x[axis] for axis in axes) for x in (sizes, access.strides))
        packed = packed_strides(shape, range(len(shape)))
        if key not in view.buffer.rearranged:
            buffer = view.buffer.rearranged[key] = Buffer(math.prod(shape) * view.dtype.itemsize)
            source = view._replace(shape=shape, strides=strides)
            copy(calls, source, View(buffer, 0, shape, packed, view.dtype), self.target)
        result = View(view.buffer.rearranged[key], 0, shape, packed, view.dtype)
        return result, Access(packed_strides(sizes, axes))


def copy(calls: list[Any], source: View, out: View, target: Target) -> View:
    draft = Draft(source.shape, target)
    draft.load(source, range(len(source.shape)))
    return draft.finish(calls, out)


def _pairs(groups: list[list[int]], ordered: bool) -> Any:
    return itertools.pairwise(groups) if ordered else itertools.permutations(groups, 2)


def _axes_in_order(access: Access, lane: int) -> list[int]:
    used = [axis for axis, stride in enumerate(access.strides) if stride]
    return sorted(used, key=lambda axis: (axis == lane, -abs(access.strides[axis])))


def _order(view: View, sizes: Shape, access: Access, lane: int) -> Any:
    """Names the elements that an access reads, in the order that suits the lane."""
    return view.offset, *[(sizes[a], access.strides[a]) for a in _axes_in_order(access, lane)]
