"""The schedule that watches the loss instead of the clock."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

from ...core.tensor import Tensor
from ..optimizer import Optimizer
from .base import LRScheduler

__all__ = ["ReduceLROnPlateau"]


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` after more than `patience` epochs with no new best metric.

    A new best must beat the old by `threshold`. After a cut, `cooldown` epochs are not counted.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._require(factor < 1, "factor", factor, "below 1")
        self._require(mode in ("min", "max"), "mode", mode, "'min' or 'max'")
        known = threshold_mode in ("rel", "abs")
        self._require(known, "threshold_mode", threshold_mode, "'rel' or 'abs'")
        self._attach(optimizer)
        self.factor = factor
        self.default_min_lr = None if isinstance(min_lr, (list, tuple)) else min_lr
        self.min_lrs = self._per_group("min_lr", min_lr)
        self.patience, self.cooldown, self.eps = patience, cooldown, eps
        self.last_epoch, self._last_lr = 0, self._each("lr")
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether it is still waiting after the last cut of the learning rate."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Note this epoch's metric, such as the validation loss."""
        metric = float(metrics.item() if isinstance(metrics, Tensor) else metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(metric, self.best):
            self.best, self.num_bad_epochs = metric, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce()
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._each("lr")

    def _is_better(self, metric: float, best: float) -> bool:
        gain = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + gain) if self.threshold_mode == "rel" else best + gain
        return metric < bar if self.mode == "min" else metric > bar

    def _reduce(self) -> None:
        groups = self.optimizer.param_groups
        if len(groups) != len(self.min_lrs):  # A group was added since the start.
            given = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = self._per_group("min_lr", given)
        for group, least in zip(groups, self.min_lrs, strict=True):
            lower = max(float(group["lr"]) * self.factor, least)
            if group["lr"] - lower > self.eps:
                group["lr"] = lower
