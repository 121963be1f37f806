"""`x[key]` and `x[key] = value`.

Integers, slices, None and `...` pick a view. Index tensors and masks then `take` a copy from it.
Either way the gradient goes back as a `Patch`, so that reading one row costs one row.
"""

import functools
import operator
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Array, Patch
from ..core.op import labelled, op
from ..core.primitives import add_at, put, take
from ..core.tensor import Tensor, from_numpy, raw
from ..core.writes import assign
from .creation import tensor
from .in_place import one_value, written_directly
from .strides import shortened

Key = tuple[Any, ...]

ALL = slice(None)
_BOUNDS = (int, type(None))
_LABELS = {int: "SelectBackward0", slice: "SliceBackward0", type(None): "UnsqueezeBackward0"}


@op(label="SelectBackward0")
def pick(x: Array, *key: Any) -> Array:
    """A view of `x[key]`. Keys end in `...`, so that NumPy gives a 0-d view, not a number."""
    return x[key]


@pick.derivative("x")
def _(grad: Array, *key: Any) -> Patch:
    return Patch(grad, key)


@pick.write_back
def _(parent: Tensor, changed: Tensor, *key: Any) -> Tensor:
    return put(changed, parent, *key)


def along(dim: int, index: Any) -> Key:
    """The key that applies `index` to one dim."""
    return (ALL,) * dim + (index, ...)


def key_along(dim: int, index: Array) -> Key:
    """The key for `x[i, index[i, j, k], k]` if `dim` is 1, and so on."""
    grids = _grids(raw(index).shape)
    return (*grids[:dim], index, *grids[dim + 1 :])


def _grids(shape: tuple[int, ...]) -> Key:
    """For each dim, 0, 1, 2... along it, ready to broadcast to `shape`."""
    return _small_grids(shape) if sum(shape) <= 4096 else np.indices(shape, sparse=True)


@functools.lru_cache(maxsize=64)
def _small_grids(shape: tuple[int, ...]) -> Key:
    return np.indices(shape, sparse=True)


def take_along(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`x[i, index[i, j, k], k]` for dim 1, and so on. `index` may also lack that dim."""
    grids = _grids(index._array.shape)
    return take.apply(x, *grids[:dim], index, *grids[dim + (len(grids) == x._array.ndim) :])


def getitem(x: Tensor, key: Any) -> Tensor:
    try:
        if type(key) is int:
            return pick.apply(x, key, ...)
        parts = key if type(key) is tuple else (key,)
        if label := _plain_label(parts):
            return labelled(pick.apply(x, *parts, ...), label)
        if _only_tensors(parts):
            return take.apply(x, *parts)
        if parts[0] is ... and (label := _plain_label((ALL, ALL, *parts[1:]))):
            whole = (ALL,) * (x._array.ndim + 1 - len(parts) + parts.count(None))
            return labelled(pick.apply(x, *whole, *parts[1:], ...), label)
        basic, advanced, label = _split(x, key)
        if advanced is None:
            return labelled(pick.apply(x, *basic), label)
        return take.apply(_narrowed(x, basic), *advanced)
    except IndexError as error:
        raise _index_error(x, error) from None


def setitem(x: Tensor, key: Any, value: Any, accumulate: bool = False) -> None:
    parts = key if type(key) is tuple else (key,)
    plain = (*parts, ...) if _plain_label(parts) else _only_tensors(parts) and (*map(raw, parts),)
    if plain and not accumulate and written_directly(operator.setitem, x, value, plain):
        return
    if isinstance(value, np.ndarray):
        value = from_numpy(value)
    elif not isinstance(value, Tensor):
        value = one_value("item assignment", x, value)
    while value._array.shape[:1] == (1,):  # Leading 1s may go beyond the dims that are written.
        value = value.squeeze(0)
    how, before = add_at if accumulate else put, shortened(x)._node
    try:
        basic, advanced, _ = _split(x, key)
        if advanced is None:
            assign("item assignment", x, value, *basic, how=how)
        else:
            assign("item assignment", _narrowed(x, basic), value, *advanced, how=how)
            if x._node is not before and x._view is None and all(k is ALL for k in basic[:-1]):
                labelled(x, "IndexPutBackward0")
    except IndexError as error:
        raise _index_error(x, error) from None


@put.on_error
def _(value: Array, target: Array, *key: Any) -> RuntimeError:
    return RuntimeError(
        f"Values of shape {np.shape(value)} cannot be written to a place of shape "
        f"{target[key].shape}. They must have that shape, or broadcast to it."
    )


def _index_error(x: Tensor, error: IndexError) -> IndexError:
    reason = str(error).replace("axis", "dim").replace("array", "tensor").strip()
    return IndexError(f"Cannot index a tensor of shape {x._array.shape}: {reason}.")


def _narrowed(x: Tensor, basic: Key) -> Tensor:
    return x if all(k is ALL for k in basic[:-1]) else pick(x, *basic)


def _split(x: Tensor, key: Any) -> tuple[Key, Key | None, str]:
    """The part of `key` that picks a view; the part that takes from it; and the view's label."""
    parts = key if type(key) is tuple else (key,)
    if label := _plain_label(parts):
        return (*parts, ...), None, label
    # As in PyTorch, a short list that holds more than numbers counts as a tuple.
    nested = type(key) is list and len(key) < 32 and any(not np.isscalar(k) for k in key)
    entries = [_entry(k) for k in (key if isinstance(key, tuple) or nested else [key])]
    basic: list[Any] = []
    advanced: list[Any] = []
    label, takes = "AliasBackward0", False
    for k in entries:
        if k is Ellipsis:
            whole = [ALL] * (x._array.ndim - sum(map(_dims_used, entries)))
            basic, advanced = basic + whole, advanced + whole
        elif isinstance(k, Tensor):
            lone_bool = k._array.ndim == 0  # It adds a dim of size 1, or of size 0 if False.
            basic += [None] if lone_bool else [ALL] * _dims_used(k)
            advanced.append(k.view(1) if lone_bool else k)
            takes = True
        else:
            basic.append(k)
            advanced += [] if type(k) is int else [ALL]
            label = label if k is ALL and len(entries) > 1 else _LABELS[type(k)]
    return (*basic, ...), tuple(advanced) if takes else None, label


def _plain_label(parts: Key) -> str:
    """The view's label if the key is just ints, None and `a:b`, so that it needs no tidying."""
    label = "SliceBackward0" if len(parts) == 1 else "AliasBackward0"
    for k in parts:
        kind = type(k)
        if kind not in _LABELS:
            return ""
        if kind is slice:
            if k.step is not None or type(k.start) not in _BOUNDS or type(k.stop) not in _BOUNDS:
                return ""
            if k.start is None is k.stop:
                continue
        label = _LABELS[kind]
    return label


def _only_tensors(parts: Key) -> bool:
    """Whether the key is just index tensors and masks, which NumPy reads as PyTorch does."""
    for k in parts:
        if type(k) is not Tensor or not k._array.ndim or k._array.dtype.kind not in "ib":
            return False
    return True


def _dims_used(k: Any) -> int:
    if isinstance(k, Tensor) and k.dtype is dtypes.bool_:
        return k._array.ndim
    return k is not None and k is not Ellipsis


def _entry(k: Any) -> Any:
    """One part of a key as an int, a slice of ints, None, `...`, or a tensor."""
    if type(k) is int or k is None or k is Ellipsis:
        return k
    if type(k) is slice:
        return _slice(k)
    if isinstance(k, np.ndarray):
        k = from_numpy(k)
    elif not isinstance(k, Tensor):
        k = tensor(k)
        k = k if k.numel() else k.long()
    if k.dtype.is_floating_point:
        raise IndexError(
            f"an index must be a whole number or a mask, not {k.dtype}. "
            "Convert it with .long() or int()"
        )
    if k.dtype is dtypes.uint8:  # PyTorch's old type for masks.
        return k.bool()
    return operator.index(k) if k._array.ndim == 0 and k.dtype is not dtypes.bool_ else k


def _slice(k: slice) -> slice:
    if k.start is None and k.stop is None and k.step is None:
        return ALL
    # Tensors in a slice become ints now, because they could change before backward.
    k = slice(*[None if n is None else operator.index(n) for n in (k.start, k.stop, k.step)])
    if k.step is not None and k.step <= 0:
        raise ValueError(f"A slice's step must be positive, not {k.step}. To reverse, use flip.")
    return k
