"""A kernel: one nest of loops, which computes a formula for each element of its output.

The formula is a list of terms, and the last is the result. At most one term is a reduction, which
runs over the last axes. So a matrix product with its bias and ReLU is one kernel, over i, j and k:

    0: load x[i, k]    1: load w[j, k]    2: dot(0, 1)    3: load b[j]    4: add(2, 3)    ...
"""

from typing import Any, NamedTuple

import numpy as np

from ..program import Shape

REDUCTIONS = ("sum", "max", "min", "dot")


class Term(NamedTuple):
    kind: str  # "load", "constant", a reduction, or an elementwise kind of value.
    dtype: np.dtype[Any]
    args: tuple[int, ...] = ()  # Earlier terms.
    detail: Any = None  # Which access a load makes, or a constant's bytes.


class Lookup(NamedTuple):
    """A part of an address that is read from an index array."""

    term: int
    size: int
    stride: int
    checked: bool  # False for an index that is known to be in range.


class Access(NamedTuple):
    strides: Shape  # One for each axis.
    lookups: tuple[Lookup, ...] = ()


class Kernel(NamedTuple):
    """It has no addresses in it, so one piece of code serves wherever the same work is done."""

    sizes: Shape
    outer: int  # How many of the axes are the output's. The rest are reduced.
    terms: tuple[Term, ...]
    accesses: tuple[Access, ...]  # The loads'.
    output: Access | None  # None until its layout has been chosen, and for a check.
    action: str  # "store", "add" to what is there, or "check" that it is true.
    in_place: bool  # Computing an element twice would be wrong.

    @property
    def reduction(self) -> int | None:
        return next((i for i, term in enumerate(self.terms) if term.kind in REDUCTIONS), None)

    def axes_of_terms(self) -> list[frozenset[int]]:
        """For each term, the axes along which it varies."""
        axes: list[frozenset[int]] = []
        for term in self.terms:
            found = {axis for i in term.args for axis in axes[i]}
            if term.kind == "load":
                found |= {a for a, s in enumerate(self.accesses[term.detail].strides) if s}
            elif term.kind in REDUCTIONS:
                found = set(range(self.outer))
            axes.append(frozenset(found))
        return axes

    def inside_reduction(self) -> set[int]:
        """The terms that are computed in the innermost loops."""
        at = self.reduction
        inside = set() if at is None else set(self.terms[at].args)
        for i in reversed(range(at or 0)):
            inside.update(self.terms[i].args if i in inside else ())
        return inside


class Tile(NamedTuple):
    """How many elements along each axis one turn of the loops takes.

    Those along the `lane` axis are one vector; the others are unrolled. Where an axis does not
    divide evenly, its last turn steps back and overlaps the one before. So there are no masked
    accesses, no padding, and nothing is ever touched outside an array.
    """

    lane: int
    steps: Shape
