"""Random tensors. The same seed gives the numbers that PyTorch gives."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor, wrap
from ..random import Generator, default_generator
from .arguments import Sizes, public
from .creation import Options, chosen_dtype, chosen_shape, finish, like
from .in_place import overwrite

__all__ = ["rand", "rand_like", "randint", "randn", "randn_like", "randperm"]


def _floats(name: str, dtype: Any) -> Any:
    if dtype.kind != "f":
        raise NotImplementedError(f"{name}: draws floats, but the dtype is {dtypes.DTYPES[dtype]}.")
    return dtype


def rand(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform numbers from 0 up to 1."""
    shape, dtype = chosen_shape("rand", sizes, size), _floats("rand", chosen_dtype("rand", options))
    return finish((generator or default_generator).uniform(shape, dtype), options)


def randn(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers with mean 0 and standard deviation 1."""
    shape, dtype = chosen_shape("randn", sizes, size), chosen_dtype("randn", options)
    return finish((generator or default_generator).normal(shape, _floats("randn", dtype)), options)


@public
def rand_like(
    input: Tensor, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`rand`, with the shape and dtype of `input`."""
    return rand(input.shape, generator=generator, **like(input, options))


@public
def randn_like(
    input: Tensor, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randn`, with the shape and dtype of `input`."""
    return randn(input.shape, generator=generator, **like(input, options))


def randint(
    low: int = 0,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Whole numbers from `low` up to, but not including, `high`. `low` may be left out."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, (tuple, list)):
        raise TypeError("randint: the size must be a tuple, as in randint(0, 10, (3,)).")
    if low >= high:
        raise RuntimeError(f"randint: low ({low}) must be less than high ({high}).")
    dtype = chosen_dtype("randint", options, dtypes.int64)
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= low < high <= np.iinfo(dtype).max + 1:
        raise RuntimeError(f"randint: {low} to {high} does not fit in {dtypes.DTYPES[dtype]}.")
    shape = chosen_shape("randint", [size])
    values = (generator or default_generator).integers(shape, int(low), int(high))
    return finish(values.astype(dtype, copy=False), options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The numbers from 0 to n - 1 in a random order."""
    dtype, (count,) = chosen_dtype("randperm", options, dtypes.int64), chosen_shape("randperm", [n])
    return finish(np.array((generator or default_generator).permutation(count), dtype), options)


def uniform_(
    input: Tensor, a: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform numbers from `a` up to `to`."""
    if a > to:
        raise RuntimeError(f"uniform_: the range from {a} to {to} is backwards.")
    dtype, array = _floats("uniform_", input._array.dtype), input._array
    # PyTorch fills in memory order.
    order = sorted(range(array.ndim), key=lambda d: -array.strides[d])
    values = (generator or default_generator).uniform(array.transpose(order).shape, dtype, a, to)
    return overwrite(
        "uniform_", input, wrap(values.transpose(np.argsort(order))), "UniformBackward0"
    )


def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with normal numbers."""
    if std < 0:
        raise RuntimeError(f"normal_: std must not be negative, but it is {std}.")
    dtype, array = _floats("normal_", input._array.dtype), input._array
    order = sorted(range(array.ndim), key=lambda d: -array.strides[d])
    values = (generator or default_generator).normal(
        array.transpose(order).shape, dtype, mean, std, in_blocks=array.flags.c_contiguous
    )
    return overwrite("normal_", input, wrap(values.transpose(np.argsort(order))), "NormalBackward0")


def bernoulli_(input: Tensor, p: float = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones, each with probability `p`, and zeros."""
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli_: p is a probability, from 0 to 1, but it is {p}.")
    array = input._array
    order = sorted(range(array.ndim), key=lambda d: -array.strides[d])
    values = (generator or default_generator).coins(array.transpose(order).shape, p)
    return overwrite(
        "bernoulli_", input, wrap(values.transpose(np.argsort(order))), "BernoulliBackward2"
    )
