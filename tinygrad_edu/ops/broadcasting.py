"""Repeating dims of size 1 without copying, and summing them away again."""

import functools
from collections.abc import Sequence

import numpy as np

from ..core.primitives import broadcast, sum_to
from ..core.tensor import Tensor
from ..kernels import Shape
from .arguments import Size, Sizes, integers, public, require_tensors

__all__ = ["broadcast_shapes", "broadcast_tensors", "broadcast_to"]


def expand(input: Tensor, *sizes: Sizes, size: Sequence[int] | None = None) -> Tensor:
    """Repeat dims of size 1 without copying. A -1 keeps a dim as it is."""
    asked = integers("expand", sizes if size is None else size)
    return broadcast.apply(input, _expanded(input._array.shape, asked))


@functools.lru_cache(maxsize=1024)
def _expanded(shape: Shape, asked: Shape) -> Shape:
    new = len(asked) - len(shape)
    if new >= 0:
        size = (*asked[:new], *[n if to == -1 else to for n, to in zip(shape, asked[new:])])  # noqa: B905
        if min(size, default=0) >= 0 and all(n in (1, size[new + d]) for d, n in enumerate(shape)):
            return size
    raise RuntimeError(
        f"expand: shape {shape} cannot be expanded to {asked}. Only dims of size 1 can grow, and "
        "new dims go on the left. Use unsqueeze first, or repeat."
    )


@public
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """The same as `input.expand(size)`."""
    return expand(input, size)


def sum_to_size(input: Tensor, *sizes: Sizes, size: Sequence[int] | None = None) -> Tensor:
    """The opposite of `expand`: sum over the dims along which `size` would be repeated."""
    asked, shape = integers("sum_to_size", sizes if size is None else size), input._array.shape
    new = len(shape) - len(asked)
    if new < 0 or any(n not in (1, shape[new + d]) for d, n in enumerate(asked)):
        raise RuntimeError(
            f"sum_to_size: size {asked} cannot be expanded to this tensor's shape, {shape}. "
            "Compared from the right, each of its sizes must be the tensor's, or 1."
        )
    if asked and asked == shape:
        return input
    return sum_to.apply(input if input.is_floating_point() else input.long(), asked)


def broadcast_shapes(*shapes: Sizes) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    sizes = [integers("broadcast_shapes", [shape]) for shape in shapes]
    try:
        return Size(np.broadcast_shapes(*sizes))
    except ValueError:
        raise RuntimeError(
            f"The shapes {' and '.join(map(str, sizes))} do not broadcast. Compared from the "
            "right, sizes must be equal or 1, and none may be negative."
        ) from None


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors, each expanded to the shape that they broadcast to."""
    require_tensors("broadcast_tensors", *tensors)
    shapes = [x._array.shape for x in tensors]
    size = shapes[0] if len(set(shapes)) == 1 else tuple(broadcast_shapes(*shapes))
    return tuple([x if x._array.shape == size else broadcast.apply(x, size) for x in tensors])
