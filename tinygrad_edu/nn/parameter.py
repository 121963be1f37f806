"""The tensors that a module holds."""

from typing import Any, Self

from ..core.tensor import Tensor
from ..ops import zeros
from ..ops.arguments import require_tensors


class Parameter(Tensor):
    """A leaf tensor that, assigned to a module's attribute, appears in its `parameters()`."""

    __slots__ = ()

    # Built in `__new__`, which is what subclasses written for PyTorch override.
    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        data = zeros(0) if data is None else data
        require_tensors("Parameter", data)
        return data.detach().as_subclass(cls).requires_grad_(requires_grad)

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor that, assigned to a module's attribute, is registered as a buffer."""

    def __init__(self, data: Tensor, *, persistent: bool = True) -> None:
        super().__init__(data.detach())
        self.persistent = persistent
