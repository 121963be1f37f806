"""Filling a tensor with random numbers, in place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.op import op
from ..core.tensor import Tensor
from ..kernels import Array, bounds
from ..random import Generator, Shape, default_generator
from .broadcasting import expand
from .in_place import overwrite
from .shapes import permute


@op()
def draw(recipe: Callable[..., Array], *given: Any) -> Array:
    """`recipe(*given)`, which takes random numbers. As an op, it is seen by the compiler."""
    return recipe(*given)


def float_dtype(name: str, dtype: Any) -> Any:
    if dtype.kind != "f":
        raise NotImplementedError(f"{name}: draws floats, but the dtype is {dtypes.DTYPES[dtype]}.")
    return dtype


def _limits(dtype: Any) -> tuple[int, int]:
    """The range in which a dtype holds every whole number, both ends included."""
    if dtype.kind == "f":
        return -(2 << np.finfo(dtype).nmant), 2 << np.finfo(dtype).nmant
    values = 2 if dtype.kind == "b" else 256**dtype.itemsize
    return (-values // 2, values // 2 - 1) if dtype.kind == "i" else (0, values - 1)


def check_integers(name: str, low: int, high: int, dtype: Any) -> tuple[int, int]:
    """The bounds as Python ints, if numbers between them exist and fit."""
    low, high, (least, most) = int(low), int(high), _limits(dtype)
    if low >= high:
        raise RuntimeError(f"{name}: low ({low}) must be less than high ({high}).")
    if dtype.kind != "f" and not least <= low < high <= most + 1:
        raise RuntimeError(f"{name}: {low} to {high} does not fit in {dtypes.DTYPES[dtype]}.")
    return low, high


def _memory_order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=lambda d: -array.strides[d])


def _fill(
    name: str, target: Tensor, recipe: Callable[..., Array], variant: int = 0, *given: Tensor
) -> Tensor:
    """Fill with `recipe(shape, *given)`. As in PyTorch, the numbers go in in the memory's order."""
    array = target._array
    if array.flags.c_contiguous:
        values = draw.apply(recipe, array.shape, *given)
    else:
        order = _memory_order(array)
        values = draw.apply(recipe, array.transpose(order).shape, *given)
        values = permute(values, np.argsort(order).tolist())
    return overwrite(name, target, values, f"{name.title().replace('_', '')}Backward{variant}")


def _require(name: str, holds: bool, rule: str, value: object) -> None:
    if not holds:
        raise RuntimeError(f"{name}: {rule}, but got {value}.")


def uniform_(
    input: Tensor,
    a: float = 0.0,
    to: float = 1.0,
    *,
    generator: Generator | None = None,
    **named: float,
) -> Tensor:
    """Fill with uniform numbers from `a` (PyTorch calls it `from`) up to `to`."""
    low, high = float(_from("uniform_", a, named)), float(to)
    _require("uniform_", low <= high, "the range must not be backwards", (low, high))
    dtype, source = float_dtype("uniform_", input._array.dtype), generator or default_generator
    return _fill("uniform_", input, lambda shape: source.uniform(shape, dtype, low, high))


def _from(name: str, otherwise: Any, named: dict[str, Any]) -> Any:
    """The option `from`, which Python does not allow as a parameter's name."""
    if unknown := named.keys() - {"from"}:
        raise TypeError(f"{name}: there is no option {', '.join(sorted(unknown))}.")
    return named.get("from", otherwise)


def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with normal numbers."""
    _require("normal_", std >= 0, "std must not be negative", std)
    dtype, source = float_dtype("normal_", input._array.dtype), generator or default_generator
    options = dtype, float(mean), float(std), input._array.flags.c_contiguous
    return _fill("normal_", input, lambda shape: source.normal(shape, *options))


def log_normal_(
    input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers whose logarithms are normal, with this mean and standard deviation."""
    _require("log_normal_", std > 0, "std must be positive", std)
    float_dtype("log_normal_", input._array.dtype)
    source, options = generator or default_generator, (np.float64, float(mean), float(std), False)
    return _fill("log_normal_", input, lambda shape: np.exp(source.normal(shape, *options)))


def exponential_(
    input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with the waiting times between events that come at the rate `lambd`."""
    _require("exponential_", lambd > 0, "the rate must be positive", lambd)
    float_dtype("exponential_", input._array.dtype)
    source = generator or default_generator
    return _fill("exponential_", input, lambda shape: source.exponential(shape) / float(lambd))


def _fill_from_uniform(name: str, target: Tensor, generator: Any, convert: Any) -> Tensor:
    source = generator or default_generator
    return _fill(name, target, lambda shape: convert(source.uniform(shape, np.float64)))


def cauchy_(
    input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with Cauchy numbers, half of which are within `sigma` of `median`."""
    _require("cauchy_", sigma > 0, "sigma must be positive", sigma)
    float_dtype("cauchy_", input._array.dtype)
    middle, width = float(median), float(sigma)
    return _fill_from_uniform(
        "cauchy_", input, generator, lambda u: middle + width * np.tan(np.pi * (u - 0.5))
    )


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, which has probability `p`."""
    _require("geometric_", 0 < p < 1, "p must be between 0 and 1", p)
    return _fill_from_uniform(
        "geometric_", input, generator, lambda u: np.ceil(np.log(u) / math.log1p(-p))
    )


def bernoulli_(
    input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with ones, each with probability `p`, and zeros."""
    source, rule = generator or default_generator, "a probability must be from 0 to 1"
    if not isinstance(p, Tensor):
        _require("bernoulli_", 0 <= p <= 1, rule, p)
        return _fill("bernoulli_", input, lambda shape: source.coins(shape, float(p)), 2)
    dtype = np.promote_types(float_dtype("bernoulli", p._array.dtype), np.float32)

    def coins(shape: Shape, chances: Array) -> Array:
        least, most = bounds(chances) if chances.size else (0, 0)
        _require("bernoulli", 0 <= least <= most <= 1, rule, f"values from {least} to {most}")
        return source.uniform(shape, dtype) < chances.reshape(shape)

    chances = p.detach()
    if chances._array.shape != input._array.shape or not input._array.flags.c_contiguous:
        chances = permute(expand(chances, input._array.shape), _memory_order(input._array))
    return _fill("bernoulli_", input, coins, 1, chances)


def random_(
    input: Tensor, *ends: int | None, generator: Generator | None = None, **named: int | None
) -> Tensor:
    """Fill with whole numbers: `random_(to)`, `random_(from, to)`, or any from 0 that fit."""
    dtype, source = input._array.dtype, generator or default_generator
    ends += (named.pop("to"),) if "to" in named else ()
    ends = (_from("random_", 0, named), *ends) if named else ends
    end = _limits(dtype)[1] + 1
    if not ends:
        bits = source.longs if dtype.itemsize == 8 else source.words
        return _fill(
            "random_", input, lambda shape: (bits(math.prod(shape)) % end).reshape(shape), 2
        )
    first, last = (0, *ends)[-2:]
    low, high = check_integers("random_", first or 0, end if last is None else last, dtype)
    return _fill("random_", input, lambda shape: source.integers(shape, low, high), 2 - len(ends))
