"""The special functions that NumPy lacks, on whole arrays. There is no calculus of tensors here.

Each sums a series where that converges quickly, and uses an identity to get there from elsewhere.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.graph import Array

_ROOT_PI = math.sqrt(math.pi)
_TAIL = 2.0  # Below this the series for erf is quick, and above it the fraction for erfc.
_ERF_SERIES = [2**n / math.prod(range(1, 2 * n + 2, 2)) for n in range(32)]
# erf(x) = tanh(x * this polynomial in x²), to 1 part in 10⁷. It is a minimax fit on [0, 4].
_ERF_FIT = [1.128379274, 0.1027690548, -1.918270139e-4, -6.197895277e-4]
_ERF_FIT += [8.763986229e-5, -5.66902863e-6, 1.418938329e-7]
_ERF_TERMS = [np.array(c, np.float32) for c in _ERF_FIT]  # NumPy takes these sooner than floats.
_BLOCK = 32768  # Elements that stay in the cache for all the passes of a polynomial.
_LARGE = 12  # From here on, the series in 1 / x are exact to 16 digits.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


def _in_float64(function: Callable[..., Array]) -> Callable[..., Array]:
    """Lets a function of a float64 vector take any array of floats."""

    @functools.wraps(function)
    def on_any(x: Array, *options: Any) -> Array:
        return function(x.astype(np.float64).ravel(), *options).astype(x.dtype).reshape(x.shape)

    return on_any


def _polynomial(coefficients: Sequence[Any], x: Array) -> Array:
    """`sum(c * x**n for n, c in enumerate(coefficients))`"""
    total = x * coefficients[-1]
    for c in coefficients[-2:0:-1]:
        total += c
        total *= x
    total += coefficients[0]
    return total


def _erf_near_zero(x: Array) -> Array:
    return 2 / _ROOT_PI * x * np.exp(-x * x) * _polynomial(_ERF_SERIES, x * x)


def _erfc_in_tail(x: Array) -> Array:
    square = x * x
    fraction = square
    for n in range(28, 0, -1):  # Laplace's continued fraction, two levels at a time.
        fraction = square + (2 * n - 1.5) - n * (n - 0.5) / fraction
    return np.exp(-square) / _ROOT_PI * np.minimum(x, 30) / fraction


@_in_float64
def erfc(x: Array) -> Array:
    """`math.erfc` of each element."""
    pieces = [_erfc_in_tail, lambda x: 2 - _erfc_in_tail(-x), lambda x: 1 - _erf_near_zero(x)]
    return np.piecewise(x, [x > _TAIL, x < -_TAIL], pieces)


@_in_float64
def _exact_erf(x: Array) -> Array:
    pieces = [lambda x: np.copysign(1 - _erfc_in_tail(np.abs(x)), x), _erf_near_zero]
    return np.piecewise(x, [np.abs(x) > _TAIL], pieces)


def erf(x: Array) -> Array:
    """`math.erf` of each element."""
    if x.dtype == np.float64:
        return _exact_erf(x)
    result = np.empty(x.shape, x.dtype)
    flat, target = x.ravel(), result.ravel()
    for start in range(0, x.size, _BLOCK):
        part = flat[start : start + _BLOCK]
        total = _polynomial(_ERF_TERMS, part * part)
        total *= part
        np.tanh(total, out=target[start : start + _BLOCK])
    return result


def _inverse(value: Array, complement: Array, steps: int) -> Array:
    """The x >= 0 with erf(x) = value and erfc(x) = complement. Near 1, only the second is exact."""
    central = value < 0.9
    log = np.where(central, np.log1p(-value * value), np.log(complement * (1 + value)))
    middle = 2 / (math.pi * 0.147) + log / 2  # Winitzki's estimate is right to three digits.
    x = np.sqrt(np.sqrt(middle * middle - log / 0.147) - middle)
    x = np.where(value < 1e-3, value * (_ROOT_PI / 2), x)
    for _ in range(steps):  # Halley's method triples the number of correct digits.
        error = np.empty_like(x)
        error[central] = _exact_erf(x[central]) - value[central]
        error[~central] = complement[~central] - erfc(x[~central])
        newton = error / (2 / _ROOT_PI * np.exp(-x * x))
        x -= newton / (1 + x * newton)
    return np.where(complement == 0, np.inf, x)


def erfinv(x: Array) -> Array:
    """The y with `math.erf(y) == x`, for each element."""
    size = np.abs(x).astype(np.float64).ravel()
    result = _inverse(size, 1 - size, steps=2 if x.dtype == np.float64 else 1)
    return np.copysign(result.astype(x.dtype).reshape(x.shape), x)


@_in_float64
def ndtri(p: Array) -> Array:
    """`statistics.NormalDist().inv_cdf` of each element."""
    result = _inverse(np.abs(2 * p - 1), 2 * np.minimum(p, 1 - p), steps=4)
    return np.copysign(math.sqrt(2) * result, p - 0.5)


@_in_float64
def lgamma(x: Array) -> Array:
    """`math.lgamma` of each element."""
    z = np.where(x < 0, 1 - x, x)
    small, product = z < _LARGE, np.ones_like(z)
    for k in range(_LARGE):  # Γ(z + 1) = z Γ(z)
        product *= z + k
    z += _LARGE * small
    stirling = _polynomial([b / (k * (k - 1)) for k, b in _BERNOULLI.items()], 1 / (z * z)) / z
    result = (z - 0.5) * (np.log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + stirling
    result -= np.log(np.abs(np.where(small, product, 1)))
    below = x < 0  # Γ(x) Γ(1 - x) = π / sin(πx)
    sine = np.abs(np.sin(math.pi * (x[below] - np.rint(x[below]))))
    result[below] = np.log(math.pi / sine) - result[below]
    result[(x == 1) | (x == 2)] = 0
    result[np.isinf(x)] = np.inf
    return result


@_in_float64
def polygamma(x: Array, n: int) -> Array:
    """Derivative number `n + 1` of `math.lgamma`, at each element."""
    z, total = np.where(x < 0, 1 - x, x), np.zeros_like(x)
    for _ in range(_LARGE + 2 * n):  # Γ(z + 1) = z Γ(z), differentiated.
        total += math.factorial(n) / z ** (n + 1)
        z += 1
    terms = [b * math.factorial(k + n - 1) / math.factorial(k) for k, b in _BERNOULLI.items()]
    total += (math.factorial(n) / 2 + _polynomial(terms, 1 / (z * z)) / z) / z ** (n + 1)
    total += math.factorial(n - 1) / z**n if n else -np.log(z)
    result = total if n % 2 else -total
    below = x < 0  # Γ(x) Γ(1 - x) = π / sin(πx), differentiated.
    result[below] = (-1) ** n * result[below] - _cotangent_derivative(x[below], n)
    result[below & (x == np.rint(x))] = (-1) ** (n + 1) * np.inf if n else np.nan
    return result


def _cotangent_derivative(x: Array, n: int) -> Array:
    """Derivative number `n` of π cot(πx). It is a polynomial in cot, as cot' = -1 - cot²."""
    polynomial = np.array([1.0, 0.0])
    for _ in range(n):
        polynomial = np.polymul(np.polyder(polynomial), [-1, 0, -1])
    return math.pi ** (n + 1) * np.polyval(polynomial, 1 / np.tan(math.pi * (x - np.rint(x))))
