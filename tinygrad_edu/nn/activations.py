"""Activation functions as modules."""

from .. import ops
from ..core.tensor import Tensor
from .module import Module

__all__ = ["ReLU", "Sigmoid", "Tanh"]


class ReLU(Module):
    """Replaces each negative element with zero."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return input.relu_() if self.inplace else ops.relu.apply(input)

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class Sigmoid(Module):
    """Squashes each element into (0, 1)."""

    def forward(self, input: Tensor) -> Tensor:
        return ops.sigmoid.apply(input)


class Tanh(Module):
    """Squashes each element into (-1, 1)."""

    def forward(self, input: Tensor) -> Tensor:
        return ops.tanh.apply(input)
