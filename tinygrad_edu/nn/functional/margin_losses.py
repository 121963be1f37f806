"""The losses that ask for one score or distance to beat another by a margin."""

import functools
from collections.abc import Callable

from ... import ops
from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops.activations import softplus
from ...ops.arguments import require_tensors
from ...ops.compare import only_where
from ...ops.similarity import pairwise_distance
from .class_losses import check_scores
from .lookup import one_hot
from .loss_arguments import ShapeError, chosen_reduction, paired, reduced

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "soft_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]


def _hinge(shortfall: Tensor) -> Tensor:
    """Zero once the margin is met. Unlike `relu`, it has a gradient exactly on the margin."""
    return labelled(shortfall.clamp(min=0), "ClampMinBackward0")


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`1 - cosine` where the target is 1, and how far it is above `margin` where that is -1."""
    name = "cosine_embedding_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    require_tensors(name, input1, input2, target)
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise ShapeError(
            f"{name}: needs inputs of shape (N, D) and a target of shape (N,), but got "
            f"{tuple(input1.shape)}, {tuple(input2.shape)} and {tuple(target.shape)}."
        )
    square1, square2 = ((x * x).sum(-1) + 1e-12 for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (square1 * square2).sqrt()
    if target.numel() != 1:  # One label for every pair is usual here.
        cosine, target = paired(name, cosine, target)
    values = only_where(1 - cosine, target == 1) + only_where(_hinge(cosine - margin), target == -1)
    return reduced(values, reduction)


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A distance where the target is 1, and how far it is below `margin` where that is -1."""
    reduction = chosen_reduction("hinge_embedding_loss", reduction, size_average, reduce)
    input, target = paired("hinge_embedding_loss", input, target)
    values = only_where(input, target != -1) + only_where(_hinge(margin - input), target != 1)
    return reduced(values, reduction)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Zero if `input1` leads by `margin` where the target is 1, or `input2` does where it is -1."""
    name = "margin_ranking_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    require_tensors(name, input1, input2, target)
    if not input1.ndim == input2.ndim == target.ndim:
        raise ShapeError(
            f"{name}: the two scores and the target need the same number of dims, but have shapes "
            f"{tuple(input1.shape)}, {tuple(input2.shape)} and {tuple(target.shape)}. Use squeeze."
        )
    lead = input1 - input2
    if target.numel() != 1:  # One label for every pair is usual here.
        lead, target = paired(name, lead, target)
    return reduced(_hinge(margin - target * lead), reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Zero if `anchor` is nearer to `positive` than to `negative` by `margin`, in the p-norm."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=functools.partial(pairwise_distance, p=p, eps=eps),
        margin=margin,
        swap=swap,
        reduction=chosen_reduction("triplet_margin_loss", reduction, size_average, reduce),
    )


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_loss` for any distance. With `swap`, `positive` must keep away too."""
    name, distance = "triplet_margin_loss", distance_function or pairwise_distance
    reduction = chosen_reduction(name, reduction)
    require_margin(name, margin)
    require_tensors(name, anchor, positive, negative)
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise ShapeError(
            f"{name}: the anchor, positive and negative need the same number of dims, but have "
            f"shapes {tuple(anchor.shape)}, {tuple(positive.shape)} and {tuple(negative.shape)}."
        )
    near, far = distance(anchor, positive), distance(anchor, negative)
    far = ops.minimum(far, distance(positive, negative)) if swap else far
    return reduced(_hinge(margin + near - far), reduction)


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`log(1 + exp(-target * input))`: the logistic loss, for labels of 1 and -1."""
    reduction = chosen_reduction("soft_margin_loss", reduction, size_average, reduce)
    input, target = paired("soft_margin_loss", input, target)
    values = softplus(-input * target.to(input.dtype))
    return labelled(reduced(values, reduction), "SoftMarginLossBackward0")


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Zero if the right class leads every other by `margin`: a support vector machine's loss."""
    name = "multi_margin_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    require_power(name, p)
    require_tensors(name, input, target)
    scores = _as_batch(name, input)
    check_scores(name, scores, target, weight)
    if target.ndim > 1 or target.numel() != len(scores):
        raise ShapeError(
            f"{name}: a prediction of shape {tuple(input.shape)} needs a target of shape "
            f"{(len(scores),)}, not {tuple(target.shape)}."
        )
    labels = target.reshape(-1)
    wrong = one_hot(labels, scores.shape[1]) == 0
    shortfalls = ops.relu(margin - scores.gather(1, labels[:, None]) + scores)
    values = only_where(shortfalls**p, wrong).mean(1)
    values = values if weight is None else values * weight[labels]
    return labelled(reduced(values.reshape(target.shape), reduction), "MultiMarginLossBackward0")


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Zero if each right class leads each wrong one by 1. A target row lists classes until -1."""
    name = "multilabel_margin_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    input, target = paired(name, input, target, exact=True)
    scores, labels = _as_batch(name, input), _as_batch(name, target)
    listed = (labels < 0).cumsum(1) == 0
    labels, classes = labels * listed, scores.shape[1]
    wrong = (one_hot(labels, classes) * listed[..., None]).sum(1, keepdim=True) == 0
    shortfalls = ops.relu(1 - scores.gather(1, labels)[..., None] + scores[:, None])
    values = only_where(shortfalls, listed[..., None] & wrong).sum((1, 2)) / classes
    loss = reduced(values.reshape(input.shape[:-1]), reduction)
    return labelled(loss, "MultilabelMarginLossBackward0")


def _as_batch(name: str, x: Tensor) -> Tensor:
    if x.ndim > 2:
        raise ShapeError(f"{name}: needs shape (N, C) or (C,), but got {tuple(x.shape)}.")
    return x if x.ndim == 2 else x.reshape(1, -1)


def require_margin(name: str, margin: float) -> None:
    """Raise if a loss cannot take this margin."""
    if margin <= 0:
        raise ValueError(f"{name}: the margin must be positive, but it is {margin}.")


def require_power(name: str, p: int) -> None:
    """Raise if a loss cannot take this power."""
    if p not in (1, 2):
        raise ValueError(f"{name}: p must be 1 or 2, not {p}.")
