"""Losses for predicting numbers. `reduction` is "mean", "sum" or "none"."""

import math

from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops import losses, where
from ...ops.arguments import require_tensors
from .loss_arguments import ShapeError, chosen_reduction, paired, reduced, weighted

__all__ = [
    "gaussian_nll_loss",
    "huber_loss",
    "l1_loss",
    "mse_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
]


def _weighted_average(name: str, values: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    """`reduced`, where a mean divides by the total weight."""
    values = weighted(name, values, weight)
    if weight is not None and reduction == "mean":
        return values.sum() / weight.expand_as(values).sum()
    return reduced(values, reduction)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The mean squared error."""
    reduction = chosen_reduction("mse_loss", reduction, size_average, reduce)
    input, target = paired("mse_loss", input, target)
    if weight is None:
        return losses.mse_loss.apply(input, target, reduction)
    return _weighted_average("mse_loss", losses.mse_loss(input, target, "none"), weight, reduction)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The mean absolute error, which outliers sway less than they do the squared one."""
    reduction = chosen_reduction("l1_loss", reduction, size_average, reduce)
    input, target = paired("l1_loss", input, target)
    return _weighted_average("l1_loss", (input - target).abs(), weight, reduction)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and growing in a straight line from there."""
    reduction = chosen_reduction("huber_loss", reduction)
    input, target = paired("huber_loss", input, target)
    if delta <= 0:
        raise RuntimeError(f"huber_loss: delta must be positive, but it is {delta}.")
    if weight is None:
        return losses.huber_loss.apply(input - target, float(delta), reduction)
    values = losses.huber_loss(input - target, float(delta), "none")
    return reduced(weighted("huber_loss", values, weight), reduction)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, with its corner rounded off within `beta` of zero."""
    reduction = chosen_reduction("smooth_l1_loss", reduction, size_average, reduce)
    input, target = paired("smooth_l1_loss", input, target)
    if beta < 0:
        raise RuntimeError(f"smooth_l1_loss: beta must not be negative, but it is {beta}.")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    loss = losses.huber_loss.apply(input - target, float(beta), reduction)
    return labelled(loss if beta == 1 else loss / beta, "SmoothL1LossBackward0")


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """For counts: -log of the target's Poisson probability. `input` is the rate, or its log."""
    reduction = chosen_reduction("poisson_nll_loss", reduction, size_average, reduce)
    input, target = paired("poisson_nll_loss", input, target)
    rate, log_rate = (input.exp(), input) if log_input else (input, (input + eps).log())
    values = rate - target * log_rate
    if full:  # Add log(target!), by Stirling's formula.
        n = target.clamp(min=1).to(values.dtype)
        values = values + where(target > 1, n * n.log() - n + (2 * math.pi * n).log() / 2, 0)
    return reduced(values, reduction)


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """-log of the target's density under a normal with mean `input` and variance `var`."""
    name = "gaussian_nll_loss"
    reduction = chosen_reduction(name, reduction)
    input, target = paired(name, input, target)
    var = input.new_full(input.shape, var) if isinstance(var, (int, float)) else var
    require_tensors(name, var)
    var = var.unsqueeze(-1) if input.ndim and var.shape == input.shape[:-1] else var
    sizes = zip(var.shape, input.shape, strict=False)
    if var.ndim != input.ndim or any(have not in (1, want) for have, want in sizes):
        raise ShapeError(
            f"{name}: var has shape {tuple(var.shape)} and the prediction {tuple(input.shape)}. "
            "Give var that shape, with size 1 along any dim that shares a variance."
        )
    var = losses.usable_variance(var, eps)
    values = 0.5 * (var.log() + (input - target) ** 2 / var)
    return reduced(values + math.log(2 * math.pi) / 2 if full else values, reduction)
