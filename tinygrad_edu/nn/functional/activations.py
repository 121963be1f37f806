"""Activation functions."""

from ... import ops
from ...core.tensor import Tensor
from ...ops import sigmoid, tanh

__all__ = ["relu", "relu_", "sigmoid", "tanh"]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace each negative element with zero."""
    return input.relu_() if inplace else ops.relu(input)


relu_ = Tensor.relu_
