"""The parameters of a lazy layer, until its first input tells it their shapes."""

from collections.abc import Sequence
from typing import Any, Self

from ..core import dtypes
from ..ops import empty
from .parameter import Parameter

__all__ = ["UninitializedParameter"]


class UninitializedParameter(Parameter):
    """A parameter with no elements yet. An optimizer may hold it: it stays the same object."""

    __slots__ = ()

    def __new__(
        cls, requires_grad: bool = True, device: Any = None, dtype: dtypes.dtype | None = None
    ) -> Self:
        return super().__new__(cls, empty(0, device=device, dtype=dtype), requires_grad)

    def materialize(self, shape: Sequence[int]) -> None:
        """Become an ordinary parameter of this shape."""
        self.data = self.new_empty(shape)
        self.__class__ = Parameter  # type: ignore[assignment]

    def __repr__(self) -> str:
        return "<UninitializedParameter>"
