"""Plain forms of convolution and max pooling: sums and maxima over windows, with nothing unfolded.

NumPy would be slow at these, but as loops of machine code they need no copy of each window.
"""

import math
from typing import Any

import numpy as np

from ..core.graph import Array
from ..ops import convolution, pooling
from ..ops.windows import Windows, kernel_shape, steps_shape
from .plain_forms import as_symbol, filled, placed, take
from .program import Shape
from .symbols import Symbol, Unsupported

_MOST_WASTE = 4  # A transposed convolution with a stride also multiplies the gaps that it leaves.


def _seen(x: Symbol, windows: Windows, groups: int) -> Array:
    """Each window, with dims (batch, *group, 1, channel, *steps, *kernel)."""
    reaches, before = tuple(s.reach for s in windows), tuple(s.padding for s in windows)
    x = _in_groups(placed(x, reaches, before, (1,) * len(windows)), 1, groups, new_dim=0)
    every = x.windows(tuple((s.kernel - 1) * s.dilation + 1 for s in windows))
    steps = [s.stride for s in windows] + [s.dilation for s in windows]
    return every[..., *[slice(None, None, step) for step in steps]]


def _in_groups(x: Array, dim: int, groups: int, new_dim: int | None = None) -> Array:
    """Split the channels into groups, if there are any, and add a dim before or after them."""
    channels = [x.shape[dim] // groups]
    if new_dim is not None:
        channels.insert(new_dim, 1)
    return x.reshape(*x.shape[:dim], *[groups] * (groups > 1), *channels, *x.shape[dim + 1 :])


def _convolve(x: Array, weight: Array, bias: Array, windows: Windows, groups: int) -> Array:
    dims = len(windows)
    seen = _seen(as_symbol(_any_symbol(x, weight, bias), x), windows, groups)
    filters = _in_groups(weight, 0, groups)
    filters = filters.reshape(1, *filters.shape[:-dims], *[1] * dims, *kernel_shape(windows))
    summed = seen.ndim - 2 * dims - 1, *range(seen.ndim - dims, seen.ndim)
    y = seen.contract(filters, summed).reshape(len(x), len(weight), *steps_shape(windows))
    return y if bias is None else y + bias.reshape(-1, *[1] * dims)


def _transposed(y: Array, weight: Array, bias: Array, windows: Windows, groups: int) -> Array:
    """Spread `y` out by the stride, and convolve it with each filter back to front."""
    strides, dims = tuple(s.stride for s in windows), len(windows)
    if math.prod(strides) > _MOST_WASTE:
        raise Unsupported
    back = tuple(s._replace(stride=1, padding=0, steps=s.size) for s in windows)
    starts = tuple((s.kernel - 1) * s.dilation - s.padding for s in windows)
    y = as_symbol(_any_symbol(y, weight, bias), y)
    canvas = placed(y, tuple(s.reach for s in back), starts, strides)
    filters = weight.reshape(groups, -1, *weight.shape[1:])[..., *[slice(None, None, -1)] * dims]
    filters = filters.transpose([0, 2, 1, *range(3, 3 + dims)])
    return _convolve(canvas, filters.reshape(-1, *filters.shape[2:]), bias, back, groups)


def _correlate(x: Array, y: Array, windows: Windows, groups: int) -> Array:
    dims = len(windows)
    seen = _seen(as_symbol(_any_symbol(x, y), x), windows, groups)
    shape = y.shape[1], x.shape[1] // groups, *kernel_shape(windows)
    grads = _in_groups(y, 1, groups, new_dim=1)[..., *[None] * dims]
    places = tuple(range(seen.ndim - 2 * dims, seen.ndim - dims))
    if math.prod(shape) > y.size // len(y):
        return seen.contract(grads, (0, *places)).reshape(shape)
    # A sample at a time stays in the cache, and keeps the sums short.
    return seen.contract(grads, places).sum(0).reshape(shape)


def _any_symbol(*arrays: Array) -> Symbol:
    return next(x for x in arrays if isinstance(x, Symbol))


def _window_contents(x: Array, table: Array) -> Array:
    """With dims (*planes, element of a window, window)."""
    planes = x.shape[: 1 - table.ndim]
    return take(x.reshape(*planes, -1), *[slice(None)] * len(planes), table.reshape(len(table), -1))


def _window_max(x: Array, table: Array) -> Array:
    return _window_contents(x, table).max(-2).reshape(pooling._pooled_shape(x, table))


def _window_argmax(x: Array, table: Array) -> Array:
    seen, places = _window_contents(x, table), table.reshape(len(table), -1).astype(np.int32)
    wins = (seen == seen.max(-2)[..., None, :]) | (seen != seen)
    first = np.where(wins, places, np.int32(places.max())).min(-2)
    return first.astype(np.int64).reshape(pooling._pooled_shape(x, table))


def _spread(values: Symbol, positions: Array, image: Shape) -> Array:
    planes = values.shape[: -len(image)]
    out, grids = filled(values, (*planes, math.prod(image))), np.ix_(*map(range, (*planes, 1)))
    key = *grids[:-1], positions.reshape(*planes, -1)
    out.write("add_at", key, values.reshape(*planes, -1))
    return out.reshape(*planes, *image)


FORMS: dict[Any, Any] = {
    convolution.convolve.forward: _convolve,
    convolution.convolve_transposed.forward: _transposed,
    convolution._correlate.forward: _correlate,
    pooling.window_max.forward: _window_max,
    pooling.window_argmax.forward: _window_argmax,
    pooling._spread.forward: _spread,
}
