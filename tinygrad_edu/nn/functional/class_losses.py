"""Losses for predicting classes, from probabilities or from the scores that give them."""

import math
import warnings

from ... import ops
from ...core import dtypes
from ...core.modes import is_grad_enabled
from ...core.op import labelled
from ...core.promotion import matching
from ...core.tensor import Tensor
from ...ops import losses, ones_like, zeros_like
from ...ops.arguments import require_tensors
from ...ops.compare import only_where
from .activations import require_floats
from .loss_arguments import ShapeError, chosen_reduction, paired, reduced, weighted

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "kl_div",
    "multilabel_soft_margin_loss",
    "nll_loss",
]


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-log of the probability given to the right answer. `input` holds probabilities of a 1."""
    name, loss = "binary_cross_entropy", losses.binary_cross_entropy
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    input, target = paired(name, input, target, exact=True)
    if weight is None:
        return loss.apply(input, target, reduction)
    values = weighted(name, loss(input, target, "none"), weight)
    return labelled(reduced(values, reduction), loss.label)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy(sigmoid(input), target)`, exact even where the sigmoid saturates."""
    name, loss = "binary_cross_entropy_with_logits", losses.binary_cross_entropy_with_logits
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    input, target = paired(name, input, target, exact=True)
    if weight is None and pos_weight is None:
        return loss.apply(input, target, reduction)
    if pos_weight is None:
        values = loss(input, target, "none")
    else:
        if_one, if_zero = (
            loss(input, ones_like(input), "none"),
            loss(input, zeros_like(input), "none"),
        )
        values = weighted(name, target * if_one, pos_weight) + (1 - target) * if_zero
    return labelled(reduced(weighted(name, values, weight), reduction), loss.label)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the classes of each sample."""
    name = "multilabel_soft_margin_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    values = losses.binary_cross_entropy_with_logits(*paired(name, input, target), "none")
    return reduced(weighted(name, values, weight).sum(-1) / values.size(-1), reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss(log_softmax(input, 1), target)`. The target may also hold probabilities."""
    name = "cross_entropy"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    check_scores(name, input, target, weight)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"{name}: label_smoothing must be from 0 to 1, not {label_smoothing}.")
    dim = min(input._array.ndim - 1, 1)
    log_p = ops.log_softmax(input, dim)
    if target._array.shape == input._array.shape:
        _check_probabilities(target, ignore_index)
        if label_smoothing:
            target = target * (1 - label_smoothing) + label_smoothing / input.shape[dim]
        values = _sum_over_classes(_times_log(target, log_p), weight, dim)
        loss = -reduced(values, reduction)
        return labelled(loss, "DivBackward1") if reduction == "mean" else loss
    loss = _picked(name, log_p, target, weight, ignore_index, reduction)
    if not label_smoothing:
        return loss
    uniform = _loss_if_uniform(log_p, target, weight, ignore_index, reduction)
    return (1 - label_smoothing) * loss + label_smoothing * uniform


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`-input[i, target[i]]`, for log-probabilities of shape (N, C, ...) and labels (N, ...)."""
    reduction = chosen_reduction("nll_loss", reduction, size_average, reduce)
    check_scores("nll_loss", input, target, weight)
    return _picked("nll_loss", input, target, weight, ignore_index, reduction)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - input)`, for log-probabilities `input`. Use "batchmean"."""
    if (reduction, size_average, reduce) != ("batchmean", None, None):
        reduction = chosen_reduction("kl_div", reduction, size_average, reduce)
    input, target = paired("kl_div", input, target)
    if reduction == "mean":
        warnings.warn(
            "kl_div: reduction='mean' also divides by the number of classes. For the KL "
            "divergence per sample, use reduction='batchmean'.",
            stacklevel=2,
        )
    p, log_p = (target.exp(), target) if log_target else (target, _log_or_zero(target))
    values = _times_log(p, log_p - input)
    values = labelled(values, "MulBackward0" if log_target else "SubBackward0")
    if reduction == "batchmean" and input.ndim:
        return values.sum() / len(input)
    return reduced(values, reduction)


def _log_or_zero(p: Tensor) -> Tensor:
    return (p + (p == 0)).log()


def _times_log(p: Tensor, log: Tensor) -> Tensor:
    """`p * log`, where what never happens costs nothing even if its log is infinite."""
    return p * only_where(log, (p != 0) | log.isfinite())


def _picked(
    name: str, log_p: Tensor, target: Tensor, weight: Tensor | None, ignored: int, reduction: str
) -> Tensor:
    """The loss for class labels."""
    scores, labels = log_p._array.shape, target._array.shape
    if len(scores) == 1 and labels in ((), (1,)):  # One sample, without a batch dim.
        loss = _picked(name, log_p[None], target.reshape(1), weight, ignored, reduction)
        return labelled(loss.sum(), "NllLossBackward0")
    if len(scores) == 1 or labels != scores[:1] + scores[2:]:
        raise _labels_error(name, scores, labels)
    if target.dtype not in (dtypes.int64, dtypes.uint8):
        raise RuntimeError(
            f"{name}: class labels must be int64, but the target is {target.dtype}. "
            "Convert it with target.long()."
        )
    if weight is not None:
        matching(name, [log_p, weight])
        if weight.requires_grad and is_grad_enabled():
            raise RuntimeError(
                f"{name}: the class weights cannot be learned. Pass weight.detach()."
            )
    loss = losses.nll_loss.apply(log_p, target, weight, ignored, reduction, name)
    if len(scores) == 2:
        return loss
    reshaped = reduction == "none" and len(scores) != 4
    return labelled(loss, "ViewBackward0" if reshaped else "NllLoss2DBackward0")


def _loss_if_uniform(
    log_p: Tensor, target: Tensor, weight: Tensor | None, ignored: int, reduction: str
) -> Tensor:
    """The loss if each target that counts were spread evenly over the classes."""
    dim = min(log_p.ndim - 1, 1)
    values = _sum_over_classes(log_p, weight, dim) / -log_p.shape[dim]
    counted = (target != ignored).reshape(values.shape)
    values = only_where(values, counted)
    if reduction != "mean":
        return reduced(values, reduction)
    shares = counted if weight is None else weight[target.long() * counted] * counted
    return values.sum() / shares.sum()


def _sum_over_classes(values: Tensor, weight: Tensor | None, dim: int) -> Tensor:
    if weight is not None:
        values = values * weight.reshape(-1, *[1] * (values.ndim - dim - 1))
    return values.sum(dim)


def check_scores(name: str, input: Tensor, target: Tensor, weight: Tensor | None) -> None:
    """Raise unless `input` has a score, and `weight` a number, for each class."""
    require_floats(name, input)
    require_tensors(name, target)
    shape = input._array.shape
    if not shape:
        raise ShapeError(f"{name}: needs a score for each class, but the prediction is one number.")
    if weight is not None:
        require_tensors(name, weight)
        if weight.shape != (shape[1:2] or shape):
            raise RuntimeError(
                f"{name}: needs one weight per class, so shape {shape[1:2] or shape}, but got "
                f"{tuple(weight.shape)}. To weight samples, use reduction='none' and multiply."
            )


def _check_probabilities(target: Tensor, ignore_index: int) -> None:
    if not target.is_floating_point():
        raise RuntimeError(
            f"cross_entropy: a target of the prediction's shape, {tuple(target.shape)}, holds "
            f"probabilities and must be float, not {target.dtype}. If it is one-hot, use "
            "target.float(). If it holds labels, give the last layer one output per class."
        )
    if ignore_index >= 0:
        raise RuntimeError(
            "cross_entropy: ignore_index is for class labels, but the target holds probabilities."
        )


def _labels_error(name: str, scores: tuple[int, ...], labels: tuple[int, ...]) -> ShapeError:
    wanted = scores[:1] + scores[2:] if len(scores) > 1 else ()
    if labels == (scores[0], 1, *scores[2:]):
        fix = "Use target.squeeze(1)."
    elif len(scores) > 2 and scores[-1] > 1 and math.prod(labels) == math.prod(scores[:-1]):
        fix = (
            "If the classes are the last dim, use "
            f"prediction.reshape(-1, {scores[-1]}) and target.reshape(-1)."
        )
    elif labels == scores:
        fix = "If the target is one-hot, use target.argmax(1)."
    elif math.prod(labels) == math.prod(wanted):
        fix = f"Reshape or transpose the target to {wanted}."
    else:
        fix = "Check that both come from one batch, and that no reshape changed the batch size."
    return ShapeError(
        f"{name}: the prediction has shape {scores}, with the classes along dim "
        f"{min(len(scores) - 1, 1)}, so the target must have shape {wanted}, not {labels}. {fix}"
    )
