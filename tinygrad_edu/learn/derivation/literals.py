"""Constants as Python."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...compiler.spelling import dtype_name

MOST_WRITTEN = 64  # Elements of an array that follows no pattern.


def number(x: Any) -> str:
    """The shortest text that gives the same number beside an array of its dtype."""
    if isinstance(x, (bool, np.bool_, int, np.integer)):
        return str(x)
    if not math.isfinite(x):
        return "np.nan" if x != x else "np.inf" if x > 0 else "-np.inf"
    return repr(float(str(x))).removesuffix(".0")


def filled(shape: tuple[int, ...], x: Any) -> str:
    dtype = dtype_name(x.dtype)
    if not shape:
        return f"{dtype.replace('bool', 'np.bool_')}({number(x)})"
    if x in (0, 1):
        return f"np.{'ones' if x else 'zeros'}({shape}, {dtype})"
    return f"np.full({shape}, {number(x)}, {dtype})"


def array_text(array: Any) -> str | None:
    """An array by its pattern if it has one, or in full if it is small."""
    core, dtype = array.squeeze(), dtype_name(array.dtype)
    text = _pattern(core, dtype) if array.size else f"np.zeros({core.shape}, {dtype})"
    if text is None:
        return f"np.array({_nested(array)}, {dtype})" if array.size <= MOST_WRITTEN else None
    if core.ndim == 1 and array.shape == (core.size, 1):
        return f"{text}[:, None]"
    return text if core.shape == array.shape else f"{text}.reshape{array.shape}"


def _pattern(array: Any, dtype: str) -> str | None:
    if array.ndim == 1:
        if np.array_equal(array, np.arange(array.size)) and array.dtype != bool:
            return f"np.arange({array.size}{f', dtype={dtype}' * (array.dtype != np.int64)})"
        run = math.gcd(array.size, *(np.flatnonzero(array[1:] != array[:-1]) + 1).tolist())
        if run > 1 and array.size <= 8 * run:
            return f"np.array({_nested(array[::run])}, {dtype}).repeat({run})"
    if array.ndim != 2:
        return None
    rows, columns = array.shape
    for k in 0, -1:
        below, low, high = np.tri(rows, columns, k, bool), array[-1, 0], array[0, -1]
        if np.array_equal(array, np.where(below, low, high)):
            mask = f"np.tri({rows}, {columns}, {k}, bool)"
            if array.dtype == bool:
                return mask if low else f"(~{mask})"
            return f"np.where({mask}, {number(low)}, {number(high)}).astype({dtype})"
    for axis, (few, many) in enumerate([(columns, rows), (rows, columns)]):
        blocks = np.eye(few, dtype=array.dtype).repeat(many // few, axis) if few <= many else None
        if blocks is not None and np.array_equal(array, blocks * array[0, 0]):
            text = f"np.eye({few}, dtype={dtype})"
            if many > few:
                text += f".repeat({many // few}, {axis})"
            return text if array[0, 0] == 1 else f"({text} * {number(array[0, 0])})"
    return None


def _nested(array: Any) -> str:
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else number(array[()])


def literal(x: Any, spell: Callable[[Any], str]) -> str:
    """An op's option, or a constant of the library. `spell` gives its parts."""
    if x is None or x is ... or type(x) in (bool, int, str):
        return ascii(x)
    if isinstance(x, np.generic):
        return filled((), x)
    if isinstance(x, float):
        return f"({x!r})" if math.isfinite(x) else f"({number(x)})"
    if isinstance(x, np.dtype):
        return f"np.dtype({dtype_name(x)})"
    if isinstance(x, np.ndarray):
        return f"np.array({_nested(x)}, {dtype_name(x.dtype)})"
    if isinstance(x, slice):
        return f"slice({spell(x.start)}, {spell(x.stop)}, {spell(x.step)})"
    if isinstance(x, dict):
        return "{" + ", ".join(f"{spell(k)}: {spell(v)}" for k, v in x.items()) + "}"
    if isinstance(x, (tuple, list)) and not hasattr(x, "_fields"):
        parts = "".join(f"{spell(part)}, " for part in x)
        return f"[{parts}]" if isinstance(x, list) else f"({parts})"
    raise NotImplementedError(type(x).__name__)
