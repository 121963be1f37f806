"""Random tensors. The same seed gives the numbers that PyTorch gives."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor, raw, wrap
from ..kernels import QUIET, Array, bounds
from ..random import Generator, default_generator
from . import samplers
from .arguments import Operand, Sizes, integers, public
from .creation import Options, chosen_dtype, chosen_shape, empty_like, finish, like
from .filling import bernoulli_, check_integers, float_dtype, normal_, random_, uniform_
from .in_place import overwrite
from .shapes import broadcast_shapes, broadcast_tensors

__all__ = [
    "bernoulli",
    "binomial",
    "multinomial",
    "normal",
    "poisson",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
]


def rand(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform numbers from 0 up to 1."""
    shape, dtype = (
        chosen_shape("rand", sizes, size),
        float_dtype("rand", chosen_dtype("rand", options)),
    )
    return finish((generator or default_generator).uniform(shape, dtype), options)


def randn(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers with mean 0 and standard deviation 1."""
    shape, dtype = chosen_shape("randn", sizes, size), chosen_dtype("randn", options)
    return finish(
        (generator or default_generator).normal(shape, float_dtype("randn", dtype)), options
    )


def _like(
    fill: Callable[..., Tensor], input: Tensor, generator: Any, options: Options, *args: Any
) -> Tensor:
    blank = empty_like(input, **options | {"requires_grad": False})
    return finish(fill(blank, *args, generator=generator)._array, options)


@public
def rand_like(
    input: Tensor, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`rand`, with the shape and dtype of `input`."""
    if input._array.flags.c_contiguous:
        return rand(input._array.shape, generator=generator, **like(input, options))
    return _like(uniform_, input, generator, options)


@public
def randn_like(
    input: Tensor, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randn`, with the shape and dtype of `input`."""
    if input._array.flags.c_contiguous:
        return randn(input._array.shape, generator=generator, **like(input, options))
    return _like(normal_, input, generator, options)


@public
def randint_like(
    input: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randint`, with the shape and dtype of `input`."""
    return _like(random_, input, generator, options, *((0, low) if high is None else (low, high)))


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
    dtype = chosen_dtype("randint", options, dtypes.int64)
    low, high = check_integers("randint", low, high, dtype)
    shape = chosen_shape("randint", [size])
    values = (generator or default_generator).integers(shape, low, high)
    return finish(values.astype(dtype, copy=False), options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The numbers from 0 to n - 1 in a random order."""
    dtype, (count,) = chosen_dtype("randperm", options, dtypes.int64), chosen_shape("randperm", [n])
    return finish(np.array((generator or default_generator).permutation(count), dtype), options)


def _drawn(values: Array, label: str, *parameters: Operand) -> Tensor:
    """A draw, which as in PyTorch gives its parameters a gradient of zero."""
    result = wrap(np.asarray(values))
    tracked = [x.sum() for x in parameters if isinstance(x, Tensor) and x.requires_grad]
    if not tracked:
        return result
    return overwrite(label, result + sum(tracked), result, label)


def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers: `size` of them, or one for each element of a tensor `mean` or `std`."""
    source = generator or default_generator
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not np.all(raw(std) >= 0):
        raise RuntimeError("normal: std must not be negative or NaN.")
    if size is not None:
        shape, dtype = chosen_shape("normal", [size]), chosen_dtype("normal", options)
        values = source.normal(shape, float_dtype("normal", dtype), float(mean), float(std))
        return finish(values, options)
    if options or not tensors:
        raise TypeError(
            "normal: give a tensor for mean or std, or else two numbers, a size and any options, "
            "as in normal(0, 1, (3,))."
        )
    shape = tuple(broadcast_shapes(*[x.shape for x in tensors]))
    dtype = float_dtype("normal", tensors[0]._array.dtype)
    with np.errstate(all="ignore"):
        values = (source.normal(shape, dtype) * raw(std) + raw(mean)).astype(dtype, copy=False)
    variant = isinstance(mean, Tensor) + 2 * isinstance(std, Tensor)
    return _drawn(values, f"NormalBackward{variant}", mean, std)


@public
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Ones and zeros, where `input` (or else `p`) holds the probability of a one."""
    blank = wrap(np.empty(input._array.shape, input._array.dtype))
    bernoulli_(blank, input.detach() if p is None else p, generator=generator)
    return _drawn(blank._array, "BernoulliBackward0", input)


@public
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """For each row of weights, the positions of `num_samples` that are chosen in proportion."""
    weights, source = input._array, generator or default_generator
    (count,) = integers("multinomial", [num_samples])
    _check_weights(weights, count, replacement)
    draw = samplers.with_replacement if replacement and count > 1 else samplers.race
    return wrap(QUIET.copy().run(draw, source, weights, count).astype(np.int64, order="C"))


def _check_weights(weights: Array, count: int, replacement: bool) -> None:
    if weights.ndim not in (1, 2) or weights.dtype.kind != "f" or count < 1:
        raise RuntimeError(
            "multinomial: draws 1 or more samples from a vector or matrix of floats, but was "
            f"asked for {count} from {weights.dtype} of shape {weights.shape}."
        )
    least, most = bounds(weights) if weights.size else (0, 0)
    if not 0 <= least <= most < math.inf:
        raise RuntimeError(
            "multinomial: the weights must not be negative, inf or NaN. If they are logits, apply "
            "softmax first. NaN usually means that training has diverged."
        )
    needed = 1 if replacement else count
    if needed > weights.shape[-1] or (least == 0 and ((weights > 0).sum(-1) < needed).any()):
        raise RuntimeError(
            f"multinomial: a row has fewer than {needed} weights above zero. To draw more samples "
            "than it has, pass replacement=True."
        )


def _each(name: str, draw: Callable[..., float], generator: Any, *parameters: Tensor) -> Array:
    """One float64 for each element. How many words each uses depends on the last, so this loops."""
    float_dtype(name, parameters[0]._array.dtype)
    tensors = broadcast_tensors(*parameters)
    if not all((x._array >= 0).all() and np.isfinite(x._array).all() for x in tensors):
        raise RuntimeError(f"{name}: the parameters must not be negative, inf or NaN.")
    source, count = generator or default_generator, tensors[0].numel()
    columns = [x._array.ravel().tolist() for x in tensors]
    with source.reading_ahead(min(count, 4096)) if count > 100 else contextlib.nullcontext():
        values = np.fromiter(map(draw, itertools.repeat(source), *columns), np.float64)
    return values.reshape(tensors[0].shape)


@public
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts of events, where `input` holds the expected counts."""
    counts = _each("poisson", samplers.poisson, generator, input)
    return _drawn(counts.astype(input._array.dtype), "PoissonBackward0", input)


@public
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """How many of `count` trials succeed, each with probability `prob`."""
    counts = _each("binomial", samplers.binomial, generator, count, prob)
    return wrap(counts.astype(count._array.dtype))


def gamma_draws(concentration: Tensor) -> Tensor:
    """Positive float64 draws from gamma distributions of rate 1."""
    values = _each("gamma", samplers.gamma, None, concentration)
    return wrap(np.asarray(np.maximum(values, np.finfo(np.float64).tiny)))


def gamma_slopes(concentration: Tensor, draws: Tensor) -> Tensor:
    """How fast each of `gamma_draws` grows with its concentration."""
    shape = concentration.detach().double()
    slope = samplers.gamma_slope(shape._array, draws._array, (shape + 1).digamma()._array)
    return wrap(np.asarray(slope))
