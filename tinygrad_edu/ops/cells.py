"""The equations of one recurrent step, each beside its derivative.

A step gets the input and h, each already through its linear layer, and the state: h, or an LSTM's
h and c. It makes the next state, followed by whatever else its derivative reads.

`back(grads, made, state)` gets the gradient of each thing made. It gives that of `from_input`, that
of `from_hidden`, and for each part of the state what reaches it other than through `from_hidden`.

Like rules, both use only operators and ops, so they work on arrays and on tensors.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common
from ..core.tensor import Tensor, raw
from .compare import only_where
from .elementwise import relu, sigmoid, tanh
from .joining import cat

Arrays = Sequence[Array]


class Cell(NamedTuple):
    """A kind of step. Widths are in multiples of `hidden_size`."""

    step: Callable[[Array, Array, Arrays], Arrays]
    back: Callable[[Arrays, Arrays, Arrays], tuple[Array, Array, Arrays]]
    blocks: int  # The width of `from_input` and of `from_hidden`.
    states: int
    widths: tuple[int, ...]  # Of the things made.


def _tanh_step(from_input: Array, from_hidden: Array, state: Arrays) -> Arrays:
    return (tanh(from_input + from_hidden),)


def _tanh_back(grads: Arrays, made: Arrays, state: Arrays) -> tuple[Array, Array, Arrays]:
    (d_h,), (h,) = grads, made
    d_scores = d_h * (1.0 - h * h)
    return d_scores, d_scores, (None,)


def _relu_step(from_input: Array, from_hidden: Array, state: Arrays) -> Arrays:
    return (relu(from_input + from_hidden),)


def _relu_back(grads: Arrays, made: Arrays, state: Arrays) -> tuple[Array, Array, Arrays]:
    (d_h,), (h,) = grads, made
    d_scores = only_where(d_h, h != 0)
    return d_scores, d_scores, (None,)


@op(promote=common)
def lstm_gates(scores: Array) -> Array:
    """tanh of the candidate's columns, and sigmoid of the others."""
    # sigmoid(x) is tanh(x / 2) / 2 + 1 / 2, so one tanh serves all four.
    _, middle, half = _ranges(scores.shape[1], scores.dtype)
    gates = np.multiply(scores, half, order="C")
    np.tanh(gates, gates)
    gates *= half
    gates += middle
    return gates


@lstm_gates.derivative("scores")
def _through_gates(grad: Array, out: Array) -> Array:
    # The slope of a sigmoid is (1 - y) * y, and that of tanh is (1 - y) * (y + 1).
    least = _ranges(out.shape[1], raw(out).dtype)[0]
    return (1.0 - out) * (out - least) * grad


def _lstm_step(from_input: Array, from_hidden: Array, state: Arrays) -> Arrays:
    gates = lstm_gates(from_input + from_hidden)
    admit, keep, candidate, show = _quarters(gates)
    c = keep * state[1] + admit * candidate
    return show * tanh(c), c, gates


def _lstm_back(grads: Arrays, made: Arrays, state: Arrays) -> tuple[Array, Array, Arrays]:
    (d_h, d_c, d_gates), (h, c, gates) = grads, made
    admit, keep, candidate, show = _quarters(gates)
    squashed = tanh(c)
    d_c = d_c + d_h * (show - h * squashed)  # That is show * (1 - squashed²).
    d_gates = d_gates + _side_by_side(d_c * candidate, d_c * state[1], d_c * admit, d_h * squashed)
    d_scores = _through_gates(d_gates, gates)
    return d_scores, d_scores, (None, d_c * keep)


def _gru_step(from_input: Array, from_hidden: Array, state: Arrays) -> Arrays:
    (h,), n = state, state[0].shape[1]
    gates = sigmoid(from_input[:, : 2 * n] + from_hidden[:, : 2 * n])
    reset, keep, recalled = gates[:, :n], gates[:, n:], from_hidden[:, 2 * n :]
    candidate = tanh(from_input[:, 2 * n :] + reset * recalled)
    return (h - candidate) * keep + candidate, gates, recalled, candidate


def _gru_back(grads: Arrays, made: Arrays, state: Arrays) -> tuple[Array, Array, Arrays]:
    (d_h, d_gates, d_recalled, d_candidate), (_, gates, recalled, candidate) = grads, made
    (h,), n = state, state[0].shape[1]
    reset, d_kept = gates[:, :n], d_h * gates[:, n:]
    d_new = (d_candidate + d_h - d_kept) * (1.0 - candidate * candidate)
    d_gates = d_gates + _side_by_side(d_new * recalled, d_h * (h - candidate))
    d_scores = (1.0 - gates) * gates * d_gates
    d_recalled = d_recalled + d_new * reset
    return _side_by_side(d_scores, d_new), _side_by_side(d_scores, d_recalled), (d_kept,)


CELLS = {
    "RNN_TANH": Cell(_tanh_step, _tanh_back, 1, 1, (1,)),
    "RNN_RELU": Cell(_relu_step, _relu_back, 1, 1, (1,)),
    "LSTM": Cell(_lstm_step, _lstm_back, 4, 2, (1, 1, 4)),
    "GRU": Cell(_gru_step, _gru_back, 3, 1, (1, 2, 1, 1)),
}


def _quarters(gates: Array) -> Arrays:
    n = gates.shape[1] // 4
    return gates[:, :n], gates[:, n : 2 * n], gates[:, 2 * n : 3 * n], gates[:, 3 * n :]


def joined(parts: Arrays, dim: int) -> Array:
    """`cat`, for arrays too."""
    return cat(parts, dim) if isinstance(parts[0], Tensor) else np.concatenate(parts, dim)


def _side_by_side(*parts: Array) -> Array:
    return joined(parts, 1)


@functools.lru_cache(maxsize=32)
def _ranges(columns: int, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    """The least value, the middle and half the span of each column's range. All end at 1."""
    least = np.zeros((1, columns), dtype)
    _quarters(least)[2][...] = -1
    return least, (1 + least) / 2, (1 - least) / 2
