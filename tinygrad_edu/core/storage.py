"""Keeping track of changes to memory, so that backward never reads a value that has changed.

A tensor, its views, `detach()` and `.data` all share one `Storage`. Writes and nodes are stamped by
one clock, so "has it changed since the forward pass?" is a comparison of two integers.
"""

import itertools
import weakref
import zlib
from typing import Any

import numpy as np

from ..watching import watchers

now = itertools.count(1).__next__


class Storage:
    """What the engine knows about one block of memory."""

    written_at = 0  # The last in-place write.
    rewired_at = 0  # The last in-place write that was recorded in the graph.
    exposed_at = 0  # When NumPy first got hold of it. From then on it can change unnoticed.
    saved = False  # Whether a node has ever kept it for backward.
    checksum = 0
    last_copy: "tuple[int, weakref.ref[Any]] | None" = None
    checked_at = 0  # When the checksum last matched.
    grad_of: tuple[Any, ...] = ()  # Weak references to the tensors whose `.grad` lives here.

    def expose(self, array: Any) -> None:
        """Note that NumPy is getting `array`. Nodes that saved it earlier use the checksum."""
        if not self.exposed_at:
            self.exposed_at = now()
            if self.saved:
                self.checksum = checksum(_whole(array))

    def keep(self, array: Any) -> Any:
        """The array for a node to save: `array` itself, or a copy if NumPy could change it."""
        self.saved = True
        if not self.exposed_at:
            return array
        # A loop that uses one matrix a thousand times should not hold a thousand copies.
        copy = self.last_copy[1]() if self.last_copy and self.last_copy[0] == id(array) else None
        if copy is None or copy.dtype != array.dtype or not np.array_equal(copy, array):
            copy = array.copy("K")
            self.last_copy = id(array), weakref.ref(copy)
        for watcher in watchers:
            watcher.on_copy(array, copy)
        return copy

    def changed_since(self, time: int, array: Any) -> bool:
        """Whether `array`, which `keep` returned at `time`, may now hold other values."""
        if self.written_at > time:
            return True
        if self.exposed_at > time and self.checked_at < _pass_began:  # Once a pass is enough.
            if self.checksum != checksum(_whole(array)):
                return True
            self.checked_at = now()
        return False


_pass_began = 0


def begin_pass() -> None:
    global _pass_began
    _pass_began = now()


def checksum(array: Any) -> int:
    """A number that changes when any element does."""
    return zlib.crc32(np.ascontiguousarray(array.ravel("K")).data)


def _whole(array: Any) -> Any:
    """The array that `array` is a window on."""
    whole = array
    while (array := getattr(array, "base", None)) is not None:  # Not every link is an array.
        whole = array if isinstance(array, np.ndarray) else whole
    return whole
