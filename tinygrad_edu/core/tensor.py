"""`Tensor`: a NumPy array, and the node of the graph that made it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from . import dtypes
from .graph import Leaf, Node, RemovableHandle
from .storage import Storage

if TYPE_CHECKING:
    # The ops need Tensor, and Tensor's methods are ops. `tinygrad_edu.methods` breaks that cycle:
    # it attaches them on import, and this base class shows them to editors and type checkers.
    from ..methods import TensorMethods
    from .views import View
else:
    TensorMethods = object


class Tensor(TensorMethods):
    """An n-dimensional array that remembers how it was computed."""

    __slots__ = ("__dict__", "__weakref__", "_array", "_grad", "_node", "_storage", "_view")

    _array: NDArray[Any]
    _node: Node | None  # None unless the tensor requires a gradient.
    _grad: Tensor | None  # Where backward adds up a leaf's gradient. Users know it as `.grad`.
    _storage: Storage
    _view: View | None  # How it was taken from another tensor, if it shares that one's memory.
    _leaf: Leaf | None = None  # Kept while the tensor is frozen, so that its hooks survive.

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.DTYPES[self._array.dtype]

    @property
    def node(self) -> Node | None:
        """The tensor's place in the graph, or None if it needs no gradient."""
        if self._view is not None and not self._view.is_fresh(self):
            self._view.refresh(self)
        return self._node

    @property
    def is_leaf(self) -> bool:
        """Whether the tensor was not computed by a recorded op."""
        return self.node is None or type(self._node) is Leaf

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded, so that backward can reach it."""
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not self.is_leaf:
            if not wanted:
                raise RuntimeError(
                    "requires_grad: only a leaf can be switched off, and this tensor was computed "
                    "from others. Use tensor.detach()."
                )
        elif not wanted:
            self._node = None
        elif self._array.dtype.kind != "f":
            raise RuntimeError(
                f"requires_grad: only floating-point tensors have gradients, and this one is "
                f"{self.dtype}. Write 1.0 instead of 1, or convert it with .float()."
            )
        else:
            if self._leaf is None or self._leaf.shape != self._array.shape:
                self._leaf = Leaf(self)
            self._leaf.dtype = self._array.dtype
            self._node, self._view = self._leaf, None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    def detach(self) -> Tensor:
        """The same memory, outside the graph: no gradient flows back through the result."""
        return wrap(self._array, None, self._storage)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(grad)` when this tensor's gradient is complete. It may return another."""
        node = self._tracked_node("register_hook")
        if node.hooks is None:
            node.hooks = {}
        return RemovableHandle(node.hooks, hook)

    def retain_grad(self) -> None:
        """Have backward fill `.grad` although this tensor is not a leaf."""
        self._tracked_node("retain_grad").owner = weakref.ref(self)

    def _tracked_node(self, caller: str) -> Node:
        node = self.node
        if node is None:
            raise RuntimeError(
                f"{caller}: this tensor does not require grad, so it is in no graph. Create the "
                "inputs with requires_grad=True, and look for a no_grad block, detach(), item() "
                "or numpy() between them and this tensor."
            )
        return node

    def _check_fits_as_grad(self, grad: object, what: str) -> None:
        if not isinstance(grad, Tensor):
            raise TypeError(f"{what} must be a tensor or None, not {type(grad).__name__}.")
        if grad._array.shape != self._array.shape or grad._array.dtype != self._array.dtype:
            raise RuntimeError(
                f"{what} must match its tensor, which is {self.dtype} of shape "
                f"{self._array.shape}, but it is {grad.dtype} of shape {grad._array.shape}."
            )

    def _move_to(self, node: Node | None) -> None:
        """Take a new place in the graph, after an in-place write. `retain_grad` moves along."""
        old, self._node = self._node, node
        if old is not None and node is not None and old is not node:
            node.owner, old.owner = old.owner, None


def wrap(array: Any, node: Node | None = None, storage: Storage | None = None) -> Tensor:
    """A tensor around `array`, with no copy and no checks."""
    tensor = _new(Tensor)
    tensor._array = array
    tensor._node = node
    tensor._storage = storage or Storage()
    tensor._grad = tensor._view = None
    return tensor


_new = object.__new__


def raw(x: Any) -> Any:
    """A tensor's array. Anything else is returned as it is."""
    return x._array if isinstance(x, Tensor) else x


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """A tensor that shares its memory with a NumPy array."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, but got {type(ndarray).__name__}.")
    tensor = wrap(np.asarray(ndarray).view(dtypes.of_numpy(ndarray.dtype).numpy))
    tensor._storage.expose(ndarray)
    return tensor
