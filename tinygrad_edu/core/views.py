"""Views: tensors that share another's memory, such as `x[0]` and `x.T`.

A recorded write changes the history of everything that shares the memory. The write updates the
tensor at the root, and each view rebuilds its own node from its parent's when it is next used.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .modes import inference_mode, mode
from .tensor import Tensor

if TYPE_CHECKING:
    from .op import Op


class View:
    """How a view was taken: `op(parent, *options)`."""

    __slots__ = ("_parent", "_parent_array", "cut", "op", "options", "rewired_at")

    def __init__(self, op: Op, args: tuple[Any, ...]) -> None:
        parent: Tensor = args[0]
        self.op, self.options = op, args[1:]
        self._parent, self._parent_array = parent, parent._array
        self.rewired_at = parent._storage.rewired_at
        # Taken under no_grad, so that it has lost the link to its parent's history.
        self.cut = parent._node is not None and not mode.recording
        if parent._view is not None and parent._view.cut:
            self.cut = True

    @property
    def parent(self) -> Tensor | None:
        """The tensor this was taken from, or None if that has since been given other memory."""
        parent = self._parent
        while parent._array is not self._parent_array:
            if parent._view is None:
                return None
            parent = parent._view._parent  # `unsqueeze_` made it a view of its former self.
        return parent

    def is_fresh(self, tensor: Tensor) -> bool:
        return self.rewired_at == tensor._storage.rewired_at or self.cut

    def refresh(self, tensor: Tensor) -> None:
        """Rebuild `tensor`'s node, because a recorded write has happened since it was made."""
        with inference_mode(False):
            for child, view, parent in reversed(lineage(tensor)):
                if not view.is_fresh(child):
                    view.rewired_at = child._storage.rewired_at
                    child._move_to(view.op(parent, *view.options)._node)


def lineage(tensor: Tensor) -> list[tuple[Tensor, View, Tensor]]:
    """The steps from `tensor` up to its root, each as (child, view, parent)."""
    steps = []
    while tensor._view is not None and (parent := tensor._view.parent) is not None:
        steps.append((tensor, tensor._view, parent))
        tensor = parent
    return steps
