"""Turning scores into probabilities."""

import warnings

from ... import ops
from ...core import dtypes
from ...core.tensor import Tensor
from ...ops.arguments import public
from .activations import require_floats

__all__ = ["gumbel_softmax", "log_softmax", "softmax", "softmin"]


def _guessed_dim(name: str, input: Tensor, stacklevel: int) -> int:
    """The dim that old programs rely on: the channels, if `input` is a vector, image or batch."""
    dim = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(
        f"{name}: no dim was given, so dim={dim} is assumed for shape {tuple(input.shape)}. "
        "Pass the dim that runs over the classes: usually dim=-1.",
        stacklevel=stacklevel + 1,  # `public` adds a frame.
    )
    return dim


@public
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    dim = _guessed_dim("softmax", input, _stacklevel) if dim is None else dim
    return ops.softmax(input, dim, dtype)


@public
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """`softmax(-input)`"""
    dim = _guessed_dim("softmin", input, _stacklevel) if dim is None else dim
    return ops.softmax(-input, dim, dtype)


@public
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """`log(softmax(input))`, exact even where a probability rounds to zero."""
    dim = _guessed_dim("log_softmax", input, _stacklevel) if dim is None else dim
    return ops.log_softmax(input, dim, dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A random class as a nearly one-hot vector that has a gradient. `hard` makes it one-hot."""
    require_floats("gumbel_softmax", logits)
    if eps != 1e-10:
        warnings.warn("gumbel_softmax: eps is deprecated, and changes nothing.", stacklevel=2)
    noise = -logits.new_empty(logits.shape).exponential_().log()
    soft = ops.softmax((logits + noise) / tau, dim)
    if not hard:
        return soft
    one_hot = soft.new_zeros(soft.shape).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0)
    return one_hot - soft.detach() + soft  # The values of `one_hot`, with the gradient of `soft`.
