"""An LSTM's step in three ops. Spelled out, it takes thirteen small ones and twice the time:

admit, keep, candidate, show = scores.chunk(4, 1)
c = sigmoid(keep) * c + sigmoid(admit) * tanh(candidate)
h = sigmoid(show) * tanh(c)
"""

import functools
from typing import Any

import numpy as np

from ..core.graph import Array, Patch
from ..core.op import op
from ..core.promotion import common
from ..core.tensor import raw
from .elementwise import tanh
from .joining import _cat

ADMIT, KEEP, CANDIDATE, SHOW = range(4)


@functools.lru_cache(maxsize=128)
def _columns(width: int) -> list[tuple[slice, slice]]:
    """The key of each gate, when each is `width` wide."""
    return [np.s_[:, gate * width : (gate + 1) * width] for gate in range(4)]


@functools.lru_cache(maxsize=32)
def _ranges(columns: int, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    """The least value, the middle and half the span of each column's range. All end at 1."""
    least = np.zeros((1, columns), dtype)
    least[_columns(columns // 4)[CANDIDATE]] = -1
    return least, (1 + least) / 2, (1 - least) / 2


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
def _(grad: Array, out: Array) -> Array:
    least = _ranges(out.shape[1], raw(out).dtype)[0]
    return (1.0 - out) * (out - least) * grad


@op(promote=common, label="AddBackward0")
def lstm_memory(gates: Array, c: Array) -> Array:
    """The next c: what is kept of the old, and what is admitted of the candidate."""
    at = _columns(c.shape[1])
    return np.add(gates[at[KEEP]] * c, gates[at[ADMIT]] * gates[at[CANDIDATE]], order="C")


@lstm_memory.derivative("gates")
def _(grad: Array, gates: Array, c: Array) -> Patch:
    at, n = _columns(c.shape[1]), c.shape[1]
    parts = grad * gates[at[CANDIDATE]], grad * c, grad * gates[at[ADMIT]]
    return Patch(_cat(1, (0, n, 2 * n, 3 * n), *parts), np.s_[:, : 3 * n])


@lstm_memory.derivative("c")
def _(grad: Array, gates: Array) -> Array:
    return grad * gates[_columns(grad.shape[1])[KEEP]]


@op(promote=common, label="MulBackward0")
def lstm_output(gates: Array, c: Array) -> Array:
    """The next h: what is shown of c."""
    return np.multiply(gates[_columns(c.shape[1])[SHOW]], np.tanh(c), order="C")


@lstm_output.derivative("gates")
def _(grad: Array, c: Array) -> Patch:
    return Patch(grad * tanh(c), _columns(c.shape[1])[SHOW])


@lstm_output.derivative("c")
def _(grad: Array, gates: Array, c: Array) -> Array:
    squashed = tanh(c)
    return grad * gates[_columns(c.shape[1])[SHOW]] * (1.0 - squashed * squashed)
