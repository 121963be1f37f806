"""NumPy routines that do what a one-liner would, only faster or more exactly.

There is no calculus here. Each docstring gives the one-liner, which is all a reader needs.
"""

import contextvars
import functools
import itertools
import math
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = Any  # A NumPy array, or the NumPy scalar that stands for a 0-d one.
Shape: TypeAlias = tuple[int, ...]

# `QUIET.copy().run(f)` calls f with NumPy's floating-point warnings off, as `np.errstate` would, in
# a tenth of the time. NumPy keeps that setting in a context variable.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")
[(ERROR_STATE, IGNORE_ERRORS)] = QUIET.items()  # To set it in the caller's own context instead.

# glibc returns big freed blocks to the system, so each training step would fault its pages in
# again. Freeing one larger block (never touched, so it costs nothing) raises that threshold.
np.empty(30 << 20, np.uint8)

_BLOCK = 8192  # Elements: enough to hide NumPy's cost per row, few enough to stay in the cache.
_RUN = 1024  # How many float32 values may be added one after another.
_FEW = 400  # Elements: up to here, setting a trick up takes longer than it saves.
_BLAS_TYPES = "fd"

# 1.0, by dtype. Converting a Python float takes NumPy longer than adding two small arrays.
ONE = {np.dtype(kind): np.ones((), kind) for kind in "efd"}


@functools.lru_cache(maxsize=128)
def _constant(value: int, shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    array = np.full(shape, value, dtype)
    array.flags.writeable = False
    return array


def layout(x: Array) -> Literal["C", "K"]:
    """The memory order for a copy of `x`: its own, unless it was broadcast and so has none."""
    return "C" if 0 in x.strides else "K"


def copied(x: Array, order: str) -> Array:
    """`x.copy(order)`. A large transposed matrix goes tile by tile, which stays in the cache."""
    if x.size < 8 * _BLOCK or x.ndim != 2 or order != "C" or not x.flags.fnc or len(x) < 128:
        return x.copy(order)
    return copy_into(np.empty(x.shape, x.dtype), x)


def copy_into(out: Array, x: Array) -> Array:
    """`out[...] = x`, for matrices, tile by tile."""
    for i, j in itertools.product(range(0, x.shape[0], 1024), range(0, x.shape[1], 32)):
        out[i : i + 1024, j : j + 32] = x[i : i + 1024, j : j + 32]
    return out


def broadcast_to(x: Array, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to(x, shape)`, which stays writable if it repeats nothing."""
    x = x[...]
    if x.flags.c_contiguous and (strides := _repeating_strides(x.shape, shape, x.itemsize)):
        result = np.ndarray(shape, x.dtype, x, 0, strides)
        result.setflags(write=False)
        return result
    result = np.broadcast_to(x, shape)
    return x.reshape(shape) if result.size == x.size else result


@functools.lru_cache(maxsize=1024)
def _repeating_strides(have: Shape, want: Shape, itemsize: int) -> Shape:
    """The strides of a contiguous array once it is broadcast, or () if that repeats nothing."""
    result = np.broadcast_to(np.empty(have, f"V{itemsize}"), want)
    return result.strides if result.size > math.prod(have) else ()


def sum_all(x: Array) -> Array:
    """`x.sum()` for floats. Many are summed in runs, so rounding errors do not pile up."""
    if not x.flags.c_contiguous or _RUN < x.size <= _BLOCK:
        return np.add.reduce(x, None)
    if x.size <= _RUN:
        return x.ravel().dot(_constant(1, x.size, x.dtype))
    flat, whole = x.ravel(), x.size - x.size % _RUN
    runs = flat[:whole].reshape(-1, _RUN).dot(_constant(1, _RUN, x.dtype))
    return sum_all(runs) + sum_all(flat[whole:])


def sum_rows(x: Array) -> Array:
    """`x.sum(0)` for a matrix. A long one is summed in runs, so rounding errors do not pile up."""
    rows = len(x)
    if rows <= _RUN:
        return _constant(1, rows, x.dtype).dot(x)
    whole = rows - rows % _RUN
    runs = _constant(1, (_RUN,), x.dtype) @ x[:whole].reshape(rows // _RUN, _RUN, x.shape[1])
    return sum_rows(runs) + sum_rows(x[whole:])


def sum_to(x: Array, shape: tuple[int, ...]) -> Array:
    """`x.sum(dims).reshape(shape)`, over the dims along which `shape` would broadcast to `x`."""
    suits_blas = x.dtype.char in _BLAS_TYPES and x.size
    if suits_blas and not shape:
        return sum_all(x)
    dims, lead, size, trail = _summed_dims(x.shape, shape)
    if not suits_blas:
        total = np.add.reduce(x, dims, np.float32 if x.dtype.char == "e" else x.dtype)
        total = total.astype(x.dtype) if x.dtype.char == "e" else total
    elif size == 1:
        total = sum_all(x)
    elif lead * size == x.size and (x.ndim == 2 or x.flags.c_contiguous):
        total = sum_rows(x.reshape(lead, size))
    elif trail * size == x.size and trail <= _RUN and x.flags.c_contiguous:
        total = x.reshape(size, trail).dot(_constant(1, (trail,), x.dtype))
    else:
        # NumPy adds row after row here, which loses digits over many rows of float32.
        many_rows = x.size // size // (trail if x.flags.c_contiguous else 1) > _RUN
        total = np.add.reduce(x, dims, np.float64 if many_rows else None).astype(x.dtype, "C")
    return total if total.shape == shape else total.reshape(shape)


@functools.lru_cache(maxsize=1024)
def _summed_dims(have: Shape, want: Shape) -> tuple[Shape, int, int, int]:
    """The dims to sum, and how many elements the leading, the kept and the trailing ones span."""
    want = (1,) * (len(have) - len(want)) + want
    kept = [d for d, size in enumerate(want) if size != 1] or [len(have)]
    dims = tuple(d for d, size in enumerate(want) if size == 1)
    return dims, math.prod(have[: kept[0]]), math.prod(want), math.prod(have[kept[-1] + 1 :])


def reduce(ufunc: np.ufunc, x: Array, dims: tuple[int, ...], keepdim: bool) -> Array:
    """`ufunc.reduce(x, dims)`, which is slow to start, and slow along a short last dim."""
    picks = ufunc is np.maximum or ufunc is np.minimum
    if picks and len(dims) == x.ndim and not keepdim and 0 < x.size <= _RUN:
        return x.flat[x.argmax() if ufunc is np.maximum else x.argmin()]
    if dims == (x.ndim - 1,) and x.shape[-1] <= 32 and x.size >= 64 * x.shape[-1]:
        result = ufunc.reduce(np.ascontiguousarray(np.moveaxis(x, -1, 0)), 0)
        return result[..., None] if keepdim else result
    return np.asarray(ufunc.reduce(x, dims, keepdims=keepdim), order="C")


def affine(x: Array, weight: Array, bias: Array) -> Array:
    """`x @ weight.T + bias` for a matrix `x` and a vector `bias`."""
    rows, outputs = len(x), len(weight)
    if rows * outputs <= 8 * _BLOCK:
        # BLAS is slow on a narrow transposed matrix, and NumPy at broadcasting a short row.
        out = product(x, weight.T.copy() if rows >= 128 and 1 < outputs <= 16 else weight.T)
        out += bias[0, ...] if len(bias) == 1 else bias[None].repeat(rows, 0)
    elif 8 * x.shape[1] <= min(rows, outputs) and len(bias) == outputs:
        # The result dwarfs the inputs. As one more weight, the bias needs no second pass over it.
        ones = np.ones((rows, 1), x.dtype)
        out = product(np.concatenate([x, ones], 1), np.concatenate([weight.T, bias[None]]))
    else:
        out = product(x, weight.T)
        out += bias
    return out


def bounds(x: Array) -> tuple[float, float]:
    """`x.min(), x.max()`, with less to set up."""
    return x.item(x.argmin()), x.item(x.argmax())


def inner(a: Array, b: Array) -> Array:
    """`(a * b).sum()` for one shape. BLAS is quicker, but over many elements it is less exact."""
    return a.ravel().dot(b.ravel()) if a.size <= _BLOCK else np.add.reduce(a * b, None)


def product(a: Array, b: Array) -> Array:
    """`a @ b` for matrices or stacks of them."""
    return a.dot(b) if suits_dot(a.shape, b.shape) else np.matmul(a, b, order="C")


@functools.lru_cache(maxsize=1024)
def suits_dot(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    # `dot` starts sooner and is good at outer products. But it clears its result first, and takes
    # a single element for a scalar, with 0 * NaN = 0.
    if len(a) != 2 or len(b) != 2:
        return False
    return a[0] * b[1] <= _BLOCK if b[0] > 1 else a[0] * a[1] > 1 < b[0] * b[1]


def power(x: Array, exponent: float) -> Array:
    """`x ** exponent`, which is a hundred times slower than multiplying."""
    if exponent in (3, 4):
        square = x * x
        return square * (x if exponent == 3 else square)
    if exponent in (-0.5, -2) and x.dtype.kind == "f":
        return 1 / x**-exponent
    return x**exponent if x.dtype != bool else x | (not exponent)


def positive_part(x: Array) -> Array:
    """`np.maximum(x, 0)`, which NumPy vectorises only against an array of zeros."""
    if not x.flags.c_contiguous:
        return np.maximum(x, 0)
    if x.size <= _BLOCK:
        return np.maximum(x, _constant(0, x.shape, x.dtype))
    out, whole = np.empty_like(x), x.size - x.size % _BLOCK
    source, target, zeros = x.ravel(), out.ravel(), _constant(0, (_BLOCK,), x.dtype)
    np.maximum(source[:whole].reshape(-1, _BLOCK), zeros, out=target[:whole].reshape(-1, _BLOCK))
    np.maximum(source[whole:], zeros[: x.size - whole], out=target[whole:])
    return out


_SAME_SIZE_INTEGER = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def masked(x: Array, mask: Array) -> Array:
    """`np.where(mask, x, 0)`, by multiplying the bits: as floats, 0 * inf would be NaN."""
    bits = _SAME_SIZE_INTEGER[x.itemsize]
    return (x.view(bits) * mask).view(x.dtype)


def masked_by_positive(x: Array, gate: Array) -> Array:
    """`masked(x, gate != 0)` for a gate of x's shape and dtype with no negative element."""
    bits = _SAME_SIZE_INTEGER[x.itemsize]
    result = np.sign(gate.view(bits))
    result *= x.view(bits)
    return result.view(x.dtype)


def take(x: Array, key: tuple[Any, ...]) -> Array:
    """`x[key].copy()`. NumPy's `take` starts sooner, and a mask is slower than its positions."""
    if len(key) == 1 and type(index := key[0]) is np.ndarray and x.flags.c_contiguous and x.size:
        if index.dtype.kind == "i" and x.ndim and index.ndim:
            return x.take(index, 0)
        if _is_large_mask(index, x):
            return x.ravel().take(np.flatnonzero(index))
    part = x[key]
    is_view = part.base is not None and np.may_share_memory(part, x)
    return part.copy() if is_view else np.asarray(part, order="C")


def _is_large_mask(k: Any, x: Array) -> bool:
    return x.size > _RUN and _is_mask(k) and k.shape == x.shape and x.flags.c_contiguous


def add_at(target: Array, key: tuple[Any, ...], value: Array) -> None:
    """`np.add.at(target, key, value)`, which is fast only with one flat index."""
    if len(key) == 1 and key[0] is ...:
        target += value
    elif len(key) == 1 and _is_large_mask(key[0], target):
        target.ravel()[np.flatnonzero(key[0])] += value
    elif not may_repeat(key):
        target[key] += value
    elif not target.flags.c_contiguous or 1 < getattr(value, "size", 0) <= _FEW:
        np.add.at(target, key, value)
    else:
        key = tuple(i for k in key for i in (k.nonzero() if _is_mask(k) else [k]))
        if target.dtype == np.float32 and len(key) < target.ndim and _in_pairs(target, value):
            # The cost is per element, and one complex addition does two real ones.
            target, value = target.view(np.complex64), value.view(np.complex64)
        positions = _flat_positions(target.shape, key)
        if np.shape(value) != positions.shape:
            value = np.broadcast_to(value, positions.shape)
        np.add.at(target.ravel(), positions.ravel(), value.ravel())


def _in_pairs(target: Array, value: Array) -> bool:
    same_rows = np.shape(value)[-1:] == target.shape[-1:] and value.dtype == target.dtype
    return bool(same_rows and value.size and value.flags.c_contiguous and value.shape[-1] % 2 == 0)


def overwritten(shape: tuple[int, ...], key: tuple[Any, ...]) -> Array:
    """Which elements of `value` a later one replaces in `target[key] = value`."""
    writer = np.empty(shape, np.intp)
    selected = writer[key]
    writer[key] = order = np.arange(selected.size).reshape(selected.shape)
    return writer[key] != order


def may_repeat(key: tuple[Any, ...]) -> bool:
    for k in key:  # noqa: SIM110 (`any` takes three times as long.)
        if isinstance(k, np.ndarray) and k.dtype.kind != "b":
            return True
    return False


def _flat_positions(shape: tuple[int, ...], key: tuple[Any, ...]) -> Array:
    """`np.arange(size).reshape(shape)[key]` for a key of arrays and whole slices."""
    sizes = [size if _is_whole(key, d) else 1 for d, size in enumerate(shape)]
    offsets, starts, step = np.zeros(sizes, np.intp), np.intp(0), 1
    for d in reversed(range(len(shape))):
        if _is_whole(key, d):
            offsets += (np.arange(shape[d]) * step).reshape(-1, *[1] * (len(shape) - d - 1))
        else:
            index = key[d].astype(np.intp, copy=False)
            low, high = bounds(index) if index.size else (0, -1)
            if low < -shape[d] or high >= shape[d]:
                wrong = high if high >= shape[d] else low
                raise IndexError(f"index {wrong} is out of bounds for dim {d} with size {shape[d]}")
            starts = starts + (index + shape[d] * (index < 0) if low < 0 else index) * step
        step *= shape[d]
    indexed = [d for d in range(len(key)) if not _is_whole(key, d)]
    # NumPy puts the index arrays' dims where they stood if they are adjacent, and otherwise first.
    at = indexed[0] if indexed[-1] - indexed[0] == len(indexed) - 1 else 0
    rest = [size for d, size in enumerate(shape) if _is_whole(key, d)]
    offsets = offsets.reshape([*rest[:at], *[1] * starts.ndim, *rest[at:]])
    return offsets + starts.reshape((*starts.shape, *[1] * (len(rest) - at)))


def _is_mask(k: Any) -> bool:
    return isinstance(k, np.ndarray) and k.dtype.kind == "b"


def _is_whole(key: tuple[Any, ...], d: int) -> bool:
    return d >= len(key) or isinstance(key[d], slice)
