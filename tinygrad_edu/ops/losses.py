"""The losses that are single ops, because a composition would be slower or would overflow.

The prediction and the target have one shape here; `nn.functional` sees to that.
"""

import math

import numpy as np

from ..core.graph import Array
from ..core.op import op
from ..core.promotion import floating, matching
from ..kernels import bounds, sum_of_squares
from .compare import maximum
from .elementwise import log, sigmoid

Shape = tuple[int, ...]

LOG_FLOOR = -100.0  # As in PyTorch, so that a certain but wrong prediction costs 100, not infinity.


def _reduce(losses: Array, reduction: str) -> Array:
    if reduction == "none":
        return losses
    total = np.add.reduce(losses, None)
    return total / losses.size if reduction == "mean" else total


def _per_element(grad: Array, shape: Shape, reduction: str) -> Array:
    """The gradient that reaches each element's loss. A mean gives each a 1/N share."""
    return grad / math.prod(shape) if reduction == "mean" else grad


@op(promote=floating)
def mse_loss(x: Array, target: Array, reduction: str) -> Array:
    error = x - target
    if reduction == "none":
        return error * error
    return sum_of_squares(error) / (error.size if reduction == "mean" else 1)


@mse_loss.derivative("x")
def _(grad: Array, x: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return 2 * _per_element(grad, shape, reduction) * (x - target)


@mse_loss.derivative("target")
def _(grad: Array, x: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return 2 * _per_element(grad, shape, reduction) * (target - x)


@op(promote=matching)
def binary_cross_entropy(p: Array, target: Array, reduction: str) -> Array:
    yes, no = np.log(p), np.log1p(-p)
    if p.size:
        (low, high), (lowest_target, highest_target) = bounds(p), bounds(target)
        if not (0 <= low <= high <= 1 and 0 <= lowest_target <= highest_target <= 1):
            raise ValueError
        if low < math.exp(LOG_FLOOR) or high == 1:
            yes, no = np.maximum(yes, LOG_FLOOR), np.maximum(no, LOG_FLOOR)
    return _reduce((target - 1.0) * no - target * yes, reduction)


@binary_cross_entropy.derivative("p")
def _(grad: Array, p: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return _per_element(grad, shape, reduction) * (p - target) / maximum((1.0 - p) * p, 1e-12)


@binary_cross_entropy.derivative("target")
def _(grad: Array, p: Array, shape: Shape, reduction: str) -> Array:
    yes, no = maximum(log(p), LOG_FLOOR), maximum(log(1.0 - p), LOG_FLOOR)
    return _per_element(grad, shape, reduction) * (no - yes)


@binary_cross_entropy.on_error
def _(p: Array, target: Array, reduction: str) -> RuntimeError:
    if np.isnan(p).any():
        what, fix = (
            "the prediction holds NaN",
            "Training may have diverged: lower the learning rate.",
        )
    elif p.min() < 0 or p.max() > 1:
        what = f"the prediction goes from {p.min():g} to {p.max():g}"
        fix = "End the model with a sigmoid, or use binary_cross_entropy_with_logits."
    else:
        what = f"the target goes from {target.min():g} to {target.max():g}"
        fix = "Label the two classes 0 and 1."
    return RuntimeError(f"binary_cross_entropy: values must be between 0 and 1, but {what}. {fix}")


@op(promote=floating)
def binary_cross_entropy_with_logits(x: Array, target: Array, reduction: str) -> Array:
    # The same as binary_cross_entropy(sigmoid(x)), arranged so that exp never overflows.
    return _reduce(np.maximum(x, 0.0) - x * target + np.log1p(np.exp(-np.abs(x))), reduction)


@binary_cross_entropy_with_logits.derivative("x")
def _(grad: Array, x: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return _per_element(grad, shape, reduction) * (sigmoid(x) - target)


@binary_cross_entropy_with_logits.derivative("target")
def _(grad: Array, x: Array, shape: Shape, reduction: str) -> Array:
    return _per_element(grad, shape, reduction) * -x
