"""Random tensors. The same seed gives the numbers that PyTorch gives."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor, wrap
from ..kernels import Array, bounds
from ..random import Generator, default_generator
from . import samplers
from .arguments import Operand, Sizes, integers, public
from .broadcasting import broadcast_shapes, broadcast_tensors
from .creation import Options, chosen_dtype, chosen_shape, empty_like, finish, like
from .filling import bernoulli_, check_integers, draw, float_dtype, normal_, random_, uniform_
from .in_place import overwrite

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
    return _made(options, (generator or default_generator).uniform, shape, dtype)


def randn(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers with mean 0 and standard deviation 1."""
    shape, dtype = chosen_shape("randn", sizes, size), chosen_dtype("randn", options)
    source = generator or default_generator
    return _made(options, source.normal, shape, float_dtype("randn", dtype))


def _made(options: Options, recipe: Callable[..., Array], *given: Any) -> Tensor:
    return finish(draw.apply(recipe, *given)._array, options)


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
    shape, source = chosen_shape("randint", [size]), generator or default_generator
    return _made(options, lambda: source.integers(shape, low, high).astype(dtype, copy=False))


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The numbers from 0 to n - 1 in a random order."""
    dtype, (count,) = chosen_dtype("randperm", options, dtypes.int64), chosen_shape("randperm", [n])
    source = generator or default_generator
    return _made(options, lambda: source.permutation(count).astype(dtype, copy=False))


def _drawn(result: Tensor, label: str, *parameters: Operand) -> Tensor:
    """A draw, which as in PyTorch gives its parameters a gradient of zero."""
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
    if size is not None:
        shape, dtype = chosen_shape("normal", [size]), chosen_dtype("normal", options)
        numbers = float(mean), _spread(float(std))
        return _made(options, source.normal, shape, float_dtype("normal", dtype), *numbers)
    if options or not tensors:
        raise TypeError(
            "normal: give a tensor for mean or std, or else two numbers, a size and any options, "
            "as in normal(0, 1, (3,))."
        )
    shape = tuple(broadcast_shapes(*[x.shape for x in tensors]))
    dtype = float_dtype("normal", tensors[0]._array.dtype)

    def recipe(mean: Array, std: Array) -> Array:
        return (_spread(std) * source.normal(shape, dtype) + mean).astype(dtype, copy=False)

    variant = isinstance(mean, Tensor) + 2 * isinstance(std, Tensor)
    return _drawn(draw.apply(recipe, mean, std), f"NormalBackward{variant}", mean, std)


def _spread(std: Array) -> Array:
    if not np.all(std >= 0):
        raise RuntimeError("normal: std must not be negative or NaN.")
    return std


@public
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Ones and zeros, where `input` (or else `p`) holds the probability of a one."""
    blank = wrap(np.zeros(input._array.shape, input._array.dtype))
    bernoulli_(blank, input.detach() if p is None else p, generator=generator)
    return _drawn(blank, "BernoulliBackward0", input)


@public
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """For each row of weights, the positions of `num_samples` that are chosen in proportion."""
    (count,) = integers("multinomial", [num_samples])
    return draw.apply(_chosen, generator or default_generator, input, count, replacement)


def _chosen(source: Generator, weights: Array, count: int, replacement: bool) -> Array:
    _check_weights(weights, count, replacement)
    choose = samplers.with_replacement if replacement and count > 1 else samplers.race
    return choose(source, weights, count).astype(np.int64, order="C")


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


def _each(name: str, one: Callable[..., float], generator: Any, *parameters: Tensor) -> Tensor:
    """One float64 for each element. How many words each uses depends on the last, so this loops."""
    float_dtype(name, parameters[0]._array.dtype)
    source = generator or default_generator

    def recipe(*arrays: Array) -> Array:
        if not all((x >= 0).all() and np.isfinite(x).all() for x in arrays):
            raise RuntimeError(f"{name}: the parameters must not be negative, inf or NaN.")
        count, columns = arrays[0].size, [x.ravel().tolist() for x in arrays]
        with source.reading_ahead(min(count, 4096)) if count > 100 else contextlib.nullcontext():
            values = np.fromiter(map(one, itertools.repeat(source), *columns), np.float64)
        return values.reshape(arrays[0].shape)

    return draw.apply(recipe, *broadcast_tensors(*parameters))


@public
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts of events, where `input` holds the expected counts."""
    counts = _each("poisson", samplers.poisson, generator, input)
    return _drawn(counts.to(input.dtype), "PoissonBackward0", input)


@public
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """How many of `count` trials succeed, each with probability `prob`."""
    counts = _each("binomial", samplers.binomial, generator, count, prob)
    return counts.to(count.dtype)


def gamma_draws(concentration: Tensor) -> Tensor:
    """Positive float64 draws from gamma distributions of rate 1."""
    values = _each("gamma", samplers.gamma, None, concentration)
    return values.clamp(min=float(np.finfo(np.float64).tiny))


def gamma_slopes(concentration: Tensor, draws: Tensor) -> Tensor:
    """How fast each of `gamma_draws` grows with its concentration."""
    shape = concentration.detach().double()
    return draw.apply(samplers.gamma_slope, shape, draws, (shape + 1).digamma())
