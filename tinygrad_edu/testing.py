"""`assert_close`, with which programs check their own results."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .core.dtypes import float16, float32, float64
from .core.tensor import Tensor
from .kernels import QUIET
from .ops import tensor

__all__ = ["assert_close"]

# The default (rtol, atol). Other dtypes must match exactly.
_TOLERANCES = {float16: (1e-3, 1e-5), float32: (1.3e-6, 1e-5), float64: (1e-7, 1e-7)}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise unless |actual - expected| <= atol + rtol * |expected|, in lists and dicts too."""
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: pass both rtol and atol, or neither.")

    def difference(a: Any, b: Any) -> str | None:
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            if a.keys() != b.keys():
                return f"the keys {list(a)} and {list(b)} differ."
            return first_difference(a, b, list(a))
        if all(isinstance(x, Sequence) and not isinstance(x, str) for x in (a, b)):
            if len(a) != len(b):
                return f"the lengths {len(a)} and {len(b)} differ."
            return first_difference(a, b, range(len(a)))
        if a is None or b is None:
            return None if a is b else "only one of the two is None."
        if not allow_subclasses and type(a) is not type(b):
            raise TypeError(f"assert_close: got a {type(a).__name__} and a {type(b).__name__}.")
        a, b = _tensors(a, b)
        if a.shape != b.shape:
            return f"the shapes {tuple(a.shape)} and {tuple(b.shape)} differ."
        if check_dtype and a.dtype is not b.dtype:
            return f"the dtypes {a.dtype} and {b.dtype} differ."
        if check_stride and a.stride() != b.stride():
            return f"the strides {a.stride()} and {b.stride()} differ."
        loosest = max(_TOLERANCES.get(x.dtype, (0.0, 0.0)) for x in (a, b))
        limits = loosest if rtol is None or atol is None else (rtol, atol)
        return QUIET.copy().run(_far_apart, a._array, b._array, *limits, equal_nan)

    def first_difference(a: Any, b: Any, keys: Sequence[Any]) -> str | None:
        found = (f"in [{key!r}], {why}" for key in keys if (why := difference(a[key], b[key])))
        return next(found, None)

    if why := difference(actual, expected):
        message = f"assert_close: {why}"
        raise AssertionError(msg(message) if callable(msg) else msg or message)


def _tensors(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    if all(isinstance(x, (int, float, np.number, np.bool_)) for x in (a, b)):
        a, b = np.asarray(a).item(), np.asarray(b).item()
        a, b = np.asarray(a), np.asarray(b)  # Every float counts as a float64.
    elif not any(isinstance(a, kind) and isinstance(b, kind) for kind in (Tensor, np.ndarray)):
        raise TypeError(
            f"assert_close: cannot compare a {type(a).__name__} with a {type(b).__name__}. Make "
            "both tensors, or both numbers."
        )
    return (a, b) if isinstance(a, Tensor) else (tensor(a), tensor(b))


def _far_apart(a: Any, b: Any, rtol: float, atol: float, equal_nan: bool) -> str | None:
    far = ~np.isclose(a, b, rtol, atol, equal_nan) if rtol or atol or equal_nan else a != b
    if not far.any():
        return None
    gaps = np.where(far, np.abs(a.astype(np.float64) - b), -1)
    worst = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return (
        f"{far.sum()} of {far.size} elements are not within rtol={rtol} and atol={atol}. The worst "
        f"is at {worst}: {a[worst]}, where {b[worst]} was expected."
    )
