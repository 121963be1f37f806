"""Growing a tensor at its edges. A negative amount trims it instead."""

from collections.abc import Sequence

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.tensor import Tensor, wrap
from .arguments import integers, public
from .gathering import index_select
from .joining import cat

Margins = tuple[tuple[int, int], ...]  # What to add before and after, for every dim.


@op(label="ConstantPadNdBackward0")
def _pad(x: Array, margins: Margins, value: float) -> Array:
    size, source, place = [], [], []
    for n, (before, after) in zip(x.shape, margins, strict=True):
        kept = max(n + min(before, 0) + min(after, 0), 0)
        size.append(before + n + after)
        source.append(slice(max(-before, 0), max(-before, 0) + kept))
        place.append(slice(max(before, 0), max(before, 0) + kept))
    result = np.full(size, value, x.dtype) if value else np.zeros(size, x.dtype)
    result[tuple(place)] = x[tuple(source)]
    return result


@_pad.derivative("x")
def _(grad: Array, margins: Margins) -> Array:
    return _pad(grad, tuple([(-before, -after) for before, after in margins]), 0)


@public
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add to both ends of the last dims: `pad` is (left, right, top, bottom, ...).

    Around `1 2 3`, "reflect" gives `2 | 1 2 3 | 2`, "replicate" gives `1 | 1 2 3 | 3`, and
    "circular" gives `3 | 1 2 3 | 1`.
    """
    amounts, shape = integers("pad", pad), input._array.shape
    count = len(amounts) // 2
    if len(amounts) % 2 or count > len(shape):
        raise RuntimeError(
            f"pad: {amounts} must have two numbers for each padded dim of shape {shape}, "
            "starting with the last dim."
        )
    pairs = zip(amounts[-2::-2], amounts[::-2], strict=True)
    margins = (*[(0, 0)] * (len(shape) - count), *pairs)
    if any(n + sum(margin) < 0 for n, margin in zip(shape, margins, strict=True)):
        raise RuntimeError(f"pad: {amounts} trims more than there is of shape {shape}.")
    if mode == "constant":
        return _pad.apply(input, margins, input.new_full((), value).item() if value else 0)
    if mode not in _LABELS:
        raise NotImplementedError(f"pad: the mode is constant, {', '.join(_LABELS)}; not {mode!r}.")
    if value:
        raise RuntimeError(f"pad: a value goes only with the mode 'constant', not {mode!r}.")
    if not 1 <= count <= 3 or len(shape) - count not in (1, 2):
        raise NotImplementedError(
            f"pad: {mode!r} pads 1 to 3 dims, after a channel dim and perhaps a batch dim, but got "
            f"{amounts} for shape {shape}. Add a leading dim with unsqueeze(0), or pad more dims."
        )
    return labelled(_pad_from_inside(input, margins, mode), _LABELS[mode].format(count))


_LABELS = {
    "reflect": "ReflectionPad{}DBackward0",
    "replicate": "ReplicationPad{}DBackward0",
    "circular": "CopySlices",
}


def _pad_from_inside(x: Tensor, margins: Margins, mode: str) -> Tensor:
    """Pad with copies of the tensor's own slices."""
    trims = tuple([(min(before, 0), min(after, 0)) for before, after in margins])
    must_trim = min(map(min, margins)) < 0 or max(map(max, margins)) == 0  # It also copies.
    if must_trim and mode == "circular":  # Only what is kept wraps round.
        x = _pad(x, trims, 0)
    for dim, (before, after) in reversed(list(enumerate(margins))):
        if before > 0 or after > 0:
            size = x._array.shape[dim]
            _check_reach(mode, max(before, after), size, dim)
            edges = np.arange(-before, 0), np.arange(size, size + after)
            first, last = (index_select(x, dim, wrap(_sources(mode, at, size))) for at in edges)
            x = cat([first, x, last], dim)
    return _pad(x, trims, 0) if must_trim and mode != "circular" else x


def _sources(mode: str, outside: Array, size: int) -> Array:
    """For positions beyond the ends of a dim, the positions inside that they copy."""
    if mode == "reflect":
        return size - 1 - abs(size - 1 - abs(outside))
    return outside % size if mode == "circular" else np.where(outside < 0, 0, size - 1)


def _check_reach(mode: str, amount: int, size: int, dim: int) -> None:
    most = {"reflect": size - 1, "circular": size}.get(mode, amount if size else 0)
    if amount > most:
        raise RuntimeError(
            f"pad: {mode!r} can add at most {max(most, 0)} to dim {dim}, of size {size}, but "
            f"{amount} was asked for. Pad less, or use another mode."
        )
