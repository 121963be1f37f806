"""Schedules that raise the rate as well as lower it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..optimizer import Optimizer
from .base import LRScheduler

__all__ = ["CosineAnnealingWarmRestarts", "CyclicLR", "OneCycleLR"]

PerGroup = float | Sequence[float]


def _along_cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) / 2 * (1 + math.cos(math.pi * done))


def _along_line(start: float, end: float, done: float) -> float:
    return start + (end - start) * done


class CosineAnnealingWarmRestarts(LRScheduler):
    """Fall along a cosine for `T_0` epochs, then start again and take `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, value in dict(T_0=T_0, T_mult=T_mult).items():
            self._require(isinstance(value, int) and value > 0, name, value, "an int above 0")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [_along_cosine(lr, self.eta_min, self.T_cur / self.T_i) for lr in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """Go on by one epoch, or to `epoch`, which may be fractional."""
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
        else:
            epoch = epoch or 0
            self._require(epoch >= 0, "epoch", epoch, "0 or more")
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self.last_epoch = math.floor(epoch)
        self._set_rates(self.get_lr)


class _WithMomentum(LRScheduler):
    """Lowers the momentum, or Adam's first beta, while the rate is high."""

    def _start_momentum(self, cycle: bool, base: PerGroup, most: PerGroup, fresh: bool) -> None:
        self.cycle_momentum = cycle
        if not cycle:
            return
        self.use_beta1 = "betas" in self.optimizer.defaults
        if not self.use_beta1 and "momentum" not in self.optimizer.defaults:
            raise ValueError(
                f"{type(self).__name__}: {type(self.optimizer).__name__} has no momentum to "
                "cycle. Pass cycle_momentum=False."
            )
        if fresh:
            self._set_option("max_momentum", most)
            self._set_option("base_momentum", base)

    def _set_option(self, name: str, value: Any) -> None:
        for group, x in zip(self.optimizer.param_groups, self._per_group(name, value), strict=True):
            group[name] = x

    def _set_momentums(self, values: list[float]) -> None:
        if self.use_beta1:
            pairs = zip(values, self._each("betas"), strict=True)
            self._set_option("betas", [(beta1, *betas[1:]) for beta1, betas in pairs])
        else:
            self._set_option("momentum", values)


class CyclicLR(_WithMomentum):
    """Go up from `base_lr` to `max_lr` and down again in straight lines, over and over.

    The peaks halve each cycle in mode "triangular2", and shrink by `gamma` a step in "exp_range".
    """

    _functions = ("_scale_fn_custom",)

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        modes = ("triangular", "triangular2", "exp_range")
        self._require(mode in modes or scale_fn is not None, "mode", mode, f"one of {modes}")
        if last_epoch == -1:
            self._set_option("lr", self._per_group("base_lr", base_lr))
        self.max_lrs = self._per_group("max_lr", max_lr)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self._scale_fn_custom = mode, gamma, scale_fn
        own_scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.scale_mode = own_scale_mode if scale_fn is None else scale_mode
        self._start_momentum(cycle_momentum, base_momentum, max_momentum, fresh=True)
        if cycle_momentum:
            self.base_momentums = self._each("base_momentum")
            self.max_momentums = self._each("max_momentum")
        super().__init__(optimizer, last_epoch)
        self.base_lrs = self._per_group("base_lr", base_lr)

    def scale_fn(self, x: float) -> float:
        """The height of the peak, given the number of the cycle or of the step."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return math.pow(self.gamma, x)
        return math.pow(0.5, x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[float]:
        cycle = math.floor(1 + self.last_epoch / self.total_size)
        done, peak = 1 + self.last_epoch / self.total_size - cycle, self.step_ratio
        height = done / peak if done <= peak else (1 - done) / (1 - peak)
        height *= self.scale_fn(cycle if self.scale_mode == "cycle" else self.last_epoch)

        def between(starts: list[float], ends: list[float]) -> list[float]:
            return [_along_line(*pair, height) for pair in zip(starts, ends, strict=True)]

        if self.cycle_momentum:
            self._set_momentums(between(self.max_momentums, self.base_momentums))
        return between(self.base_lrs, self.max_lrs)


class OneCycleLR(_WithMomentum):
    """Rise to `max_lr` over the fraction `pct_start` of training, then fall to almost nothing.

    Step it after every batch. `three_phase` first falls as quickly as it rose.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        total = (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        what = "total_steps, or epochs * steps_per_epoch,"
        self._require(isinstance(total, int) and total > 0, what, total, "an int above 0")
        self._require(0 <= pct_start <= 1, "pct_start", pct_start, "from 0 to 1")
        known = anneal_strategy in ("cos", "linear")
        self._require(known, "anneal_strategy", anneal_strategy, "'cos' or 'linear'")
        self.total_steps = total
        self._schedule_phases = _phases(total, pct_start, three_phase)
        self._anneal_func_type = anneal_strategy
        if last_epoch == -1:
            peaks = self._per_group("max_lr", max_lr)
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
        self._start_momentum(cycle_momentum, base_momentum, max_momentum, fresh=last_epoch == -1)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR was planned for {self.total_steps} steps, and this is step "
                f"{self.last_epoch}. Set total_steps to the number of batches in all epochs."
            )
        began = 0.0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            began = phase["end_step"]
        length = phase["end_step"] - began
        done = (self.last_epoch - began) / length if length else 1.0
        along = _along_cosine if self._anneal_func_type == "cos" else _along_line

        def current(option: str) -> list[float]:
            start, end = phase[f"start_{option}"], phase[f"end_{option}"]
            return [along(group[start], group[end], done) for group in self.optimizer.param_groups]

        if self.cycle_momentum:
            self._set_momentums(current("momentum"))
        return current("lr")


def _phases(total: int, pct_start: float, three_phase: bool) -> list[dict[str, Any]]:
    """When each phase ends, and which of a group's options it goes from and to."""
    peak, high, low = float(pct_start * total) - 1, "max_momentum", "base_momentum"
    rows = [(peak, "initial_lr", "max_lr", high, low)]
    if three_phase:
        rows.append((2 * peak, "max_lr", "initial_lr", low, high))
    rows.append((total - 1, rows[-1][2], "min_lr", rows[-1][4], high))
    names = ("end_step", "start_lr", "end_lr", "start_momentum", "end_momentum")
    return [dict(zip(names, row, strict=True)) for row in rows]
