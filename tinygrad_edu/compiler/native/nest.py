"""Loops in LLVM's IR, which go by tiles and step back at a ragged end."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..program import Shape
from .kernel import Tile
from .vectors import Function, Vector


class Nest:
    def __init__(self, sizes: Shape, tile: Tile, shared_axis: int | None) -> None:
        self.sizes, self.lane, self.steps = sizes, tile.lane, tile.steps
        self.shared_axis = shared_axis  # Its loop runs from `%begin` to `%end`.
        self.function, self.width = Function(), tile.steps[tile.lane]
        self.do = self.function.do
        self.index: dict[int, str] = {}  # Where the tile starts, along each open loop's axis.
        self.overlap = "0"  # How many of the lanes the turn before has covered.
        self.known: dict[Any, Any] = {}  # What has been computed in the loops that are open.
        self._label("start")

    def _label(self, label: str) -> None:
        self.function.lines.append(f"{label}:")
        self.block = label

    @contextlib.contextmanager
    def loop(self, axis: int, carried: list[Vector]) -> Iterator[None]:
        """A loop, in whose body `carried` holds the last turn's values and gets this turn's."""
        size, step, function = self.sizes[axis], self.steps[axis], self.function
        if size == step:
            yield
            return
        known, before, label, count = (
            dict(self.known),
            self.block,
            function.name("loop"),
            function.name(),
        )
        function.lines.append(f"  br label %{label}")
        self._label(label)
        top, first = len(function.lines), list(carried)
        carried[:] = inside = [Vector(function, function.name(), x.dtype, x.width) for x in first]
        self.index[axis] = count
        begin, end = ("%begin", "%end") if axis == self.shared_axis else (0, size)
        if size % step:
            early = self.do(f"icmp ult i64 {count}, {size - step}")
            self.index[axis] = self.do(f"select i1 {early}, i64 {count}, i64 {size - step}")
            if axis == self.lane:
                self.overlap = self.do(f"sub i64 {count}, {self.index[axis]}")
        yield
        following = self.do(f"add nuw nsw i64 {count}, {step}")
        more, after = self.do(f"icmp ult i64 {following}, {end}"), function.name("done")
        function.lines.append(f"  br i1 {more}, label %{label}, label %{after}")
        function.lines[top:top] = [
            f"  {count} = phi i64 [{begin}, %{before}], [{following}, %{self.block}]",
            *[
                f"  {x.name} = phi {x.type} [{old.name}, %{before}], [{new.name}, %{self.block}]"
                for x, old, new in zip(inside, first, carried, strict=True)
            ],
        ]
        self._label(after)
        self.known = known
        del self.index[axis]
        if axis == self.lane:
            self.overlap = "0"

    def only_new(self, new: Vector, old: Callable[[], Vector]) -> Vector:
        """`new`, except in the lanes that the last turn has dealt with."""
        if self.overlap == "0":
            return new
        if "new lanes" not in self.known:
            short = self.do(f"trunc i64 {self.overlap} to i32")
            covered = new.made(f"bitcast i32 {short} to <1 x i32>", np.int32, 1).widened(self.width)
            lanes = ", ".join(f"i32 {i}" for i in range(self.width))
            self.known["new lanes"] = covered <= Vector(
                self.function, f"<{lanes}>", np.int32, self.width
            )
        mask: Vector = self.known["new lanes"]
        return mask.choose(new, old())

    def require(self, holds: Vector) -> None:
        passed, label = holds.folded(Vector.__and__).lane(0), self.function.name("passed")
        self.function.lines.append(f"  br i1 {passed}, label %{label}, label %failed")
        self._label(label)
