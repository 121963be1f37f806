"""The losses that are single ops, because a composition would be slower or would overflow.

The shapes of the prediction and the target fit each other here; `nn.functional` sees to that.
"""

import math
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.op import op
from ..core.promotion import floating, matching
from ..kernels import ONE, bounds, inner, positive_part
from .activations import hardtanh
from .compare import maximum
from .elementwise import log, sigmoid
from .lookup import outside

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
    return inner(error, error) / (error.size if reduction == "mean" else 1)


@mse_loss.derivative("x")
def _(grad: Array, x: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return 2 * _per_element(grad, shape, reduction) * (x - target)


@mse_loss.derivative("target")
def _(grad: Array, x: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return 2 * _per_element(grad, shape, reduction) * (target - x)


@op(promote=floating)
def huber_loss(error: Array, delta: float, reduction: str) -> Array:
    # Half the square while the error is within delta, and beyond that a straight line.
    within = error.clip(-delta, delta)
    return _reduce(within * (error - 0.5 * within), reduction)


@huber_loss.derivative("error")
def _(grad: Array, error: Array, shape: Shape, delta: float, reduction: str) -> Array:
    return _per_element(grad, shape, reduction) * hardtanh(error, -delta, delta)


@op(promote=floating)
def usable_variance(var: Array, eps: float) -> Array:
    """`var`, made at least `eps` so that it can be divided by."""
    if (var < 0).any():
        raise ValueError
    return np.maximum(var, eps)


@usable_variance.derivative("var")
def _(grad: Array) -> Array:
    return grad  # Unlike with `clamp`, what has become tiny can still grow.


@usable_variance.on_error
def _(var: Array, eps: float) -> ValueError:
    return ValueError(
        f"gaussian_nll_loss: a variance cannot be negative, but var goes down to {var.min():g}. "
        "Pass the model's output through softplus or exp."
    )


@op(promote=matching)
def binary_cross_entropy(p: Array, target: Array, reduction: str) -> Array:
    yes, no = np.log(p), np.log1p(-p)
    if p.size:
        (low, high), (lowest_target, highest_target) = bounds(p), bounds(target)
        if not (0 <= low <= high <= 1 and 0 <= lowest_target <= highest_target <= 1):
            raise ValueError
        if low < math.exp(LOG_FLOOR) or high == 1:
            yes, no = np.maximum(yes, LOG_FLOOR), np.maximum(no, LOG_FLOOR)
    if reduction == "none":
        return (target - 1.0) * no - target * yes
    return (inner(target - ONE[p.dtype], no) - inner(target, yes)) / (
        p.size if reduction == "mean" else 1
    )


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
    return _reduce(positive_part(x) - x * target + np.log1p(np.exp(-np.abs(x))), reduction)


@binary_cross_entropy_with_logits.derivative("x")
def _(grad: Array, x: Array, target: Array, shape: Shape, reduction: str) -> Array:
    return _per_element(grad, shape, reduction) * (sigmoid(x) - target)


@binary_cross_entropy_with_logits.derivative("target")
def _(grad: Array, x: Array, shape: Shape, reduction: str) -> Array:
    return _per_element(grad, shape, reduction) * -x


# `nll_loss` picks one score per target and `_nll_spread` puts one back: each is linear, and is the
# other's derivative. The classes run along dim 1, and `name` is for the error message.


@op(promote=floating)
def nll_loss(x: Array, target: Any, weight: Any, ignored: int, reduction: str, name: str) -> Array:
    counted, labels, positions = _picks(x.shape, target, ignored)
    if (wrong := outside(labels, x.shape[1])) is not None:
        raise _label_error(name, wrong, x.shape[1])
    losses = -x.take(positions)
    if weight is not None:
        losses *= weight[labels]
    if reduction == "none":
        out = np.zeros(target.shape, x.dtype)
        out.put(counted, losses)
        return out
    total = np.add.reduce(losses)
    return total / _total_weight(weight, labels) if reduction == "mean" else total


@nll_loss.derivative("x")
def _(grad: Array, target: Any, weight: Any, ignored: int, reduction: str, shape: Shape) -> Array:
    return _nll_spread(grad, target, weight, ignored, reduction, shape)


@op(promote=floating, label="NllLossBackwardBackward0")
def _nll_spread(
    share: Array, target: Any, weight: Any, ignored: int, reduction: str, size: Shape
) -> Array:
    counted, labels, positions = _picks(size, target, ignored)
    if reduction == "none":
        share = share.take(counted)
    elif reduction == "mean":
        share = share / _total_weight(weight, labels)
    out = np.zeros(size, share.dtype)
    out.put(positions, -share if weight is None else -share * weight[labels])
    return out


@_nll_spread.derivative("share")
def _(grad: Array, target: Any, weight: Any, ignored: int, reduction: str) -> Array:
    return nll_loss(grad, target, weight, ignored, reduction, "nll_loss")


def _picks(shape: Shape, target: Any, ignored: int) -> tuple[Any, Any, Any]:
    """The targets that count: their flat positions, their labels, and where their scores are."""
    (counted,) = (target.ravel() != ignored).nonzero()
    labels, classes = target.take(counted), shape[1]
    if len(shape) == 2:
        return counted, labels, counted * classes + labels
    pixels = max(math.prod(shape[2:]), 1)
    return counted, labels, counted + (counted // pixels * (classes - 1) + labels) * pixels


def _total_weight(weight: Any, labels: Any) -> Any:
    return len(labels) if weight is None else np.add.reduce(weight[labels], dtype=np.float64).item()


def _label_error(name: str, label: int, classes: int) -> IndexError:
    if label < 0:
        fix = f"Number the classes from 0, or pass ignore_index={label} to skip such targets."
    else:
        fix = f"Give the last layer {label + 1} outputs, or number the classes from 0 without gaps."
    return IndexError(
        f"{name}: target {label} is out of bounds, as the prediction has scores for {classes} "
        f"classes, 0 to {classes - 1}. {fix}"
    )
