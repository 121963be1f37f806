"""The formula for one element of a value, as the terms of a kernel."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from ..program import REDUCTIONS, Shape, Value
from .drafting import Axes, Draft, copy
from .kernel import Lookup
from .memory import View, temporary, whole_key


class Formula:
    """Fills in a draft. Values that are `inlined` are computed in it, and the others are loaded."""

    def __init__(
        self,
        draft: Draft,
        place: Callable[[Value], View],
        inlined: Container[Value],
        calls: list[Any],
    ) -> None:
        self.draft, self._place, self._inlined, self._calls = draft, place, inlined, calls
        self._made: dict[Any, int] = {}

    def of(self, value: Value, axes: Axes, computed: bool = False) -> int:
        """The term for a value. `axes` are those of what it broadcasts to."""
        axes = list(axes)[len(axes) - value.ndim :]
        if (key := (value, *axes)) not in self._made:
            if value.base.kind == "constant" and value.base.size == 1:
                term = self.draft.term("constant", value.dtype, (), value.base.args[0].tobytes())
            elif computed or value in self._inlined:
                term = self._computed(value, axes)
            else:
                term = self.draft.load(self._place(value), axes)
            self._made[key] = term
        return self._made[key]

    def _computed(self, value: Value, axes: Axes) -> int:
        draft, kind = self.draft, value.kind
        if kind == "take":
            view = self._fit_for_lookups(value)
            return draft.load(view, *self.looked_up(view, value.args[1:], axes))
        if kind == "matmul":
            (a, b), (*batch, i, j) = value.args, axes
            k = draft.reduced_axis(a.shape[-1]) if a.shape[-1] > 1 else None
            factors = self.of(a, [*batch, i, k]), self.of(b, [*batch, k, j])
            return draft.term("multiply" if k is None else "dot", value.dtype, factors)
        if kind == "contract":
            a, b, dims = value.args
            kind, axes = "dot", self._with_reduced(axes, tuple(map(max, a.shape, b.shape)), dims)
        elif kind in REDUCTIONS:
            x, dims, keepdims = value.args
            kept = [axis for d, axis in enumerate(axes) if not (keepdims and d in dims)]
            axes = self._with_reduced(kept, x.shape, dims)
        return draft.term(kind, value.dtype, [self.of(x, axes) for x in value.operands])

    def _with_reduced(self, kept: Axes, shape: Shape, dims: Shape) -> Axes:
        others = iter(kept)
        return [
            self.draft.reduced_axis(n) if d in dims else next(others) for d, n in enumerate(shape)
        ]

    def _fit_for_lookups(self, taken: Value) -> View:
        """What is indexed, with a whole dim innermost, so that each lookup gives a vector."""
        source, *key = taken.args
        view, parts = self._place(source), whole_key(key, source.ndim)
        kept = [d for d, k in enumerate(parts) if type(k) is not Value and source.shape[d] >= 8]
        if not kept or any(view.strides[d] == 1 for d in kept) or 2 * taken.size < source.size:
            return view
        return copy(
            self._calls, view, temporary(source.shape, source.dtype, kept[-1]), self.draft.target
        )

    def looked_up(self, view: View, key: tuple[Any, ...], axes: Axes) -> tuple[Axes, list[Lookup]]:
        """For `view[key]`, whose dims run along `axes`: the view's own axes, and the lookups."""
        parts = whole_key(key, len(view.shape))
        at, count = _index_dims(parts)
        index_axes, rest = axes[at : at + count], iter([*axes[:at], *axes[at + count :]])
        own: list[int | None] = []
        lookups = []
        for k, size, stride in zip(parts, view.shape, view.strides, strict=True):
            if type(k) is not Value:
                own.append(next(rest))
            elif _counts_up(k):  # It is no different from a slice.
                own.append(index_axes[count - k.ndim + k.shape.index(k.size)])
            else:
                own.append(None)
                term = self.draft.load(self._place(k), index_axes[count - k.ndim :])
                lookups.append(Lookup(term, size, stride, checked=not _is_within(k, size)))
        return own, lookups


def _counts_up(index: Value) -> bool:
    along_one_dim = index.kind == "constant" and index.size in index.shape
    return along_one_dim and np.array_equal(index.args[0].ravel(), np.arange(index.size))


def _is_within(index: Value, size: int) -> bool:
    return index.kind == "constant" and bool(((index.args[0] >= 0) & (index.args[0] < size)).all())


def _index_dims(parts: list[Any]) -> tuple[int, int]:
    """Where the index arrays' dims go in the result, and how many they are."""
    indexed = [d for d, k in enumerate(parts) if type(k) is Value]
    adjacent = indexed[-1] - indexed[0] == len(indexed) - 1  # If not, NumPy puts them first.
    return indexed[0] if adjacent else 0, max(parts[d].ndim for d in indexed)


def shape_of_part(shape: Shape, parts: list[Any]) -> Shape:
    rest = [n for n, k in zip(shape, parts, strict=True) if type(k) is not Value]
    at, indexes = _index_dims(parts)[0], [k.shape for k in parts if type(k) is Value]
    return *rest[:at], *np.broadcast_shapes(*indexes), *rest[at:]
