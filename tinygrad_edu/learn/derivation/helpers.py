"""Functions that a derivation may call. Those that it does are copied into its text.

So each uses only NumPy and the others, and is written to be read.
"""

from typing import Any

import numpy as np

from ...core.graph import Array


def softmax(x: Array, axis: Any) -> Array:
    """Taking off the largest score changes nothing, and keeps exp from overflowing."""
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def log_softmax(x: Array, axis: Any) -> Array:
    """Taking off the largest score changes nothing, and keeps exp from overflowing."""
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def erf(x: Array) -> Array:
    """The error function, which NumPy lacks, from its series. Beyond 6 it is 1."""
    z = np.clip(x, -6, 6).astype(np.float64)
    term = total = z
    for k in range(1, 110):
        term = term * 2 * z**2 / (2 * k + 1)
        total = total + term
    return (2 / np.sqrt(np.pi) * np.exp(-(z**2)) * total).astype(x.dtype)


def lstm_gates(scores: Array) -> Array:
    """The input gate, the forget gate, the candidate and the output gate, side by side."""
    i, f, g, o = np.split(scores, 4, axis=1)
    i, f, o = (1 / (1 + np.exp(-gate)) for gate in (i, f, o))
    return np.concatenate([i, f, np.tanh(g), o], axis=1)


def mix_along(x: Array, matrix: Array, axis: int) -> Array:
    """Multiply each line of x along an axis by a matrix, as averaging and resizing do."""
    return np.moveaxis(np.moveaxis(x, axis, -1) @ matrix.T, -1, axis)


def taps(image: Any, kernel: Any, steps: Any, stride: Any, padding: Any, dilation: Any) -> Any:
    """For each element of a kernel: its index, the outputs it adds to, and the pixels it meets."""
    stride, padding, dilation = (
        np.broadcast_to(v, len(image)) for v in (stride, padding, dilation)
    )
    for tap in np.ndindex(*kernel):
        start = np.array(tap) * dilation - padding  # The pixel that it meets in the first window.
        first = np.maximum(-(start // stride), 0)  # Other windows have it in the padding.
        end = np.maximum(np.minimum(-((start - image) // stride), steps), first)
        pixels = map(slice, start + first * stride, start + end * stride, stride)
        yield (..., *tap), (..., *map(slice, first, end)), (..., *pixels)


def count_steps(image: Any, kernel: Any, stride: Any, padding: Any, dilation: Any) -> Any:
    """How many windows fit along each dim."""
    room = np.add(image, np.multiply(2, padding)) - np.multiply(np.subtract(kernel, 1), dilation)
    return (room - 1) // stride + 1


def grouped(x: Array, axis: int, groups: int) -> Array:
    """A view in which the channels along an axis are split into groups."""
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def conv(
    x: Array,
    weight: Array,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    steps: Any = None,
) -> Array:
    """Each element of the kernel mixes the channels of the pixels that it meets."""
    image, kernel = x.shape[2:], weight.shape[2:]
    steps = steps or count_steps(image, kernel, stride, padding, dilation)
    y = np.zeros((len(x), len(weight), *steps), np.result_type(x, weight))
    xs, ws, ys = grouped(x, 1, groups), grouped(weight, 0, groups), grouped(y, 1, groups)
    for tap, outputs, pixels in taps(image, kernel, steps, stride, padding, dilation):
        ys[outputs] += np.einsum("ngi...,goi->ngo...", xs[pixels], ws[tap])
    return y


def conv_transposed(
    y: Array,
    weight: Array,
    image: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Array:
    """A convolution's gradient for its input: each output goes back to the pixels that made it."""
    x = np.zeros((len(y), weight.shape[1] * groups, *image), np.result_type(y, weight))
    kernel, steps = weight.shape[2:], y.shape[2:]
    xs, ws, ys = grouped(x, 1, groups), grouped(weight, 0, groups), grouped(y, 1, groups)
    for tap, outputs, pixels in taps(image, kernel, steps, stride, padding, dilation):
        xs[pixels] += np.einsum("ngo...,goi->ngi...", ys[outputs], ws[tap])
    return x


def conv_weight_gradient(
    x: Array,
    grad: Array,
    kernel: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Array:
    """For each element of the kernel: the pixels that it met, times their outputs' gradients."""
    weight = np.zeros((grad.shape[1], x.shape[1] // groups, *kernel), np.result_type(x, grad))
    image, steps = x.shape[2:], grad.shape[2:]
    xs, ws, ys = grouped(x, 1, groups), grouped(weight, 0, groups), grouped(grad, 1, groups)
    for tap, outputs, pixels in taps(image, kernel, steps, stride, padding, dilation):
        products = np.einsum("ngo...,ngi...->goi...", ys[outputs], xs[pixels])
        ws[tap] = products.sum(axis=tuple(range(3, products.ndim)))
    return weight


def unfold(x: Array, kernel: Any, stride: Any = 1, padding: Any = 0, dilation: Any = 1) -> Array:
    """Each window as a column."""
    steps = count_steps(x.shape[2:], kernel, stride, padding, dilation)
    columns = np.zeros((*x.shape[:2], *kernel, *steps), x.dtype)
    for tap, outputs, pixels in taps(x.shape[2:], kernel, steps, stride, padding, dilation):
        columns[*tap, *outputs[1:]] = x[pixels]
    return columns.reshape(len(x), x.shape[1] * np.prod(kernel), np.prod(steps))


def fold(
    columns: Array, image: Any, kernel: Any, stride: Any = 1, padding: Any = 0, dilation: Any = 1
) -> Array:
    """The image in which each column has been added to its window."""
    steps = count_steps(image, kernel, stride, padding, dilation)
    x = np.zeros((len(columns), columns.shape[1] // np.prod(kernel), *image), columns.dtype)
    columns = columns.reshape(*x.shape[:2], *kernel, *steps)
    for tap, outputs, pixels in taps(image, kernel, steps, stride, padding, dilation):
        x[pixels] += columns[*tap, *outputs[1:]]
    return x


def max_pool(x: Array, kernel: Any, stride: Any, padding: Any = 0) -> Array:
    """The largest element of each window."""
    steps = count_steps(x.shape[2:], kernel, stride, padding, 1)
    y = np.full((*x.shape[:2], *steps), -np.inf, x.dtype)
    for _, outputs, pixels in taps(x.shape[2:], kernel, steps, stride, padding, 1):
        y[outputs] = np.maximum(y[outputs], x[pixels])
    return y


def max_pool_backward(grad: Array, x: Array, kernel: Any, stride: Any, padding: Any = 0) -> Array:
    """Each window's gradient goes to the first of its largest elements."""
    largest, grad_x = max_pool(x, kernel, stride, padding), np.zeros_like(x)
    waiting = np.ones(largest.shape, bool)
    for _, outputs, pixels in taps(x.shape[2:], kernel, grad.shape[2:], stride, padding, 1):
        wins = waiting[outputs] & (x[pixels] == largest[outputs])
        grad_x[pixels] += grad[outputs] * wins
        waiting[outputs] &= ~wins
    return grad_x


def window_contents(x: Array, table: Array) -> Array:
    """`table[k]` says where element k of each window is in the flattened image."""
    return x.reshape(*x.shape[: 1 - table.ndim], -1)[..., table]


def window_winners(x: Array, table: Array) -> Array:
    """Where in the flattened image each window's first largest element is."""
    return table[window_contents(x, table).argmax(-table.ndim), *np.indices(table.shape[1:])]


def add_at_places(values: Array, places: Array, image: Any) -> Array:
    """Images of zeros, with the values added at their places in the flattened image."""
    planes = values.shape[: -len(image)]
    flat = np.zeros((np.prod(planes, dtype=int), np.prod(image)), values.dtype)
    key = np.arange(len(flat))[:, None], places.reshape(len(flat), -1)
    np.add.at(flat, key, values.reshape(len(flat), -1))
    return flat.reshape(*planes, *image)
