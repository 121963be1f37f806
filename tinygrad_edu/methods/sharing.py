"""The ways to reach a tensor's memory from outside the graph: `.grad`, `.data` and `numpy()`."""

from __future__ import annotations

import warnings
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.modes import mode
from ..core.tensor import Tensor, raw
from ..watching import numbers_of


class Sharing:
    @property
    def grad(self: Any) -> Tensor | None:
        """The sum of the gradients that backward has computed for this tensor."""
        if self._grad is None and self._node is not None and self._node.owner is None:
            warnings.warn(
                ".grad is None because this tensor is not a leaf, and backward keeps only the "
                "leaves' gradients. Call retain_grad() on it before backward.",
                stacklevel=2,
            )
        grad: Tensor | None = self._grad
        return grad

    @grad.setter
    def grad(self: Any, grad: Tensor | None) -> None:
        if grad is not None and grad is not self._grad:
            self._check_fits_as_grad(grad, ".grad")
            grad = self._unshared(grad)
        self._grad = grad

    def _clear_grad(self: Any, set_to_none: bool) -> None:
        self._grad = None if set_to_none or self._grad is None else self._grad.detach_().zero_()

    def _unshared(self: Any, grad: Tensor) -> Tensor:
        """`grad`, or a copy of it if adding to it might change another tensor's `.grad`."""
        owners = [x for ref in grad._storage.grad_of if (x := ref()) is not None and x is not self]
        others = [x for x in owners if x._grad is not None and x._grad._storage is grad._storage]
        if grad._storage.exposed_at or any(
            np.shares_memory(raw(x._grad), grad._array) for x in others
        ):
            grad, others = grad.clone(), []
        grad._storage.grad_of = tuple(map(weakref.ref, [self, *others]))
        return grad

    @property
    def data(self: Any) -> Tensor:
        """The same memory, outside the graph. Assigning to it swaps the tensor's memory."""
        return Tensor.detach(self)

    @data.setter
    def data(self: Any, new: Tensor) -> None:
        if not isinstance(new, Tensor):
            raise TypeError(f".data must be a tensor, not {type(new).__name__}. Use tensor(...).")
        if new._array is self._array:  # As after `w.data -= step`.
            return
        tracked, resized = self.requires_grad, new._array.shape != self._array.shape
        if tracked and (not new.dtype.is_floating_point or (resized and not self.is_leaf)):
            raise RuntimeError(
                f".data: {new.dtype} values of shape {new._array.shape} cannot take this tensor's "
                "place in the graph. Make a new tensor instead."
            )
        for ref in self._storage.grad_of:  # As in `p.grad.data = q.grad.data`.
            if (owner := ref()) is not None and owner._grad is self:
                new = owner._unshared(new)
        self._array, self._storage, self._view = new._array, new._storage, None
        self._grad = None if resized or self._grad is None else self._grad.to(new.dtype)
        self.requires_grad = tracked

    def numpy(self: Any, *, force: bool = False) -> NDArray[Any]:
        """The values as a NumPy array that shares this tensor's memory."""
        if self.requires_grad and mode.recording and not force:
            raise RuntimeError(
                "numpy: this tensor requires grad, and NumPy cannot record what is done with it. "
                "Use tensor.detach().numpy()."
            )
        self._storage.expose(numbers_of(self))
        return np.asarray(self._array.view())
