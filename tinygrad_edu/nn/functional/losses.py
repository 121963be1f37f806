"""Loss functions. `reduction` is "mean", "sum" or "none"."""

import math
import warnings

import numpy as np

from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops import losses, ones_like, zeros_like
from ...ops.arguments import require_tensors

__all__ = ["binary_cross_entropy", "binary_cross_entropy_with_logits", "mse_loss"]

REDUCTIONS = ("mean", "sum", "none")


class ShapeError(RuntimeError, ValueError):
    """The target does not fit the prediction. PyTorch's losses raise either base class."""


def reduce(values: Tensor, reduction: str) -> Tensor:
    return values if reduction == "none" else values.mean() if reduction == "mean" else values.sum()


def paired(
    name: str, input: Tensor, target: Tensor, reduction: str, exact: bool = False
) -> tuple[Tensor, Tensor]:
    """Check a loss's arguments, and give the prediction and the target one shape."""
    if reduction not in REDUCTIONS:
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    if not (isinstance(input, Tensor) and isinstance(target, Tensor)):
        require_tensors(name, input, target)
    have, want = input._array.shape, target._array.shape
    if have == want:
        return input, target
    problem = f"{name}: the prediction has shape {have} and the target {want}"
    try:
        both = np.broadcast_shapes(have, want)
    except ValueError:
        raise ShapeError(f"{problem}, which do not match. {_shape_fix(have, want)}") from None
    if math.prod(both) != math.prod(have):
        raise ShapeError(f"{problem}, which would broadcast to {both}. {_shape_fix(have, want)}")
    if exact:
        raise ShapeError(f"{problem}, and they must be equal. {_shape_fix(have, want)}")
    if math.prod(want) != math.prod(have):
        warnings.warn(
            f"{problem}, so the target is repeated. {_shape_fix(have, want)}", stacklevel=3
        )
    return input.reshape(both), target.expand(both)


def _shape_fix(have: tuple[int, ...], want: tuple[int, ...]) -> str:
    if have == (*want, 1):
        return f"Use target.unsqueeze({len(want)}) or prediction.squeeze({len(want)})."
    if want == (*have, 1):
        return f"Use target.squeeze({len(have)}) or prediction.unsqueeze({len(have)})."
    if math.prod(have) == math.prod(want):
        return "Reshape or transpose one of them to match the other."
    return "Give the last layer one output per target column; to repeat one side, use expand_as."


def _weighted(name: str, values: Tensor, weight: Tensor) -> Tensor:
    require_tensors(name, weight)
    result = values * weight
    if result.shape != values.shape:
        raise ShapeError(
            f"{name}: weights of shape {weight._array.shape} would broadcast the prediction from "
            f"{values._array.shape} to {result._array.shape}. "
            + _shape_fix(values._array.shape, weight._array.shape).replace("target", "weight")
        )
    return result


def mse_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor:
    """The mean squared error."""
    input, target = paired("mse_loss", input, target, reduction)
    if weight is None:
        return losses.mse_loss.apply(input, target, reduction)
    values = _weighted("mse_loss", losses.mse_loss(input, target, "none"), weight)
    if reduction == "mean":
        return values.sum() / weight.expand_as(values).sum()
    return reduce(values, reduction)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """-log of the probability given to the right answer. `input` holds probabilities of a 1."""
    name, loss = "binary_cross_entropy", losses.binary_cross_entropy
    input, target = paired(name, input, target, reduction, exact=True)
    if weight is None:
        return loss.apply(input, target, reduction)
    values = _weighted(name, loss(input, target, "none"), weight)
    return labelled(reduce(values, reduction), loss.label)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy(sigmoid(input), target)`, exact even where the sigmoid saturates."""
    name, loss = "binary_cross_entropy_with_logits", losses.binary_cross_entropy_with_logits
    input, target = paired(name, input, target, reduction, exact=True)
    if weight is None and pos_weight is None:
        return loss.apply(input, target, reduction)
    if pos_weight is None:
        values = loss(input, target, "none")
    else:
        if_one, if_zero = (
            loss(input, ones_like(input), "none"),
            loss(input, zeros_like(input), "none"),
        )
        values = _weighted(name, target * if_one, pos_weight) + (1 - target) * if_zero
    values = values if weight is None else _weighted(name, values, weight)
    return labelled(reduce(values, reduction), loss.label)
