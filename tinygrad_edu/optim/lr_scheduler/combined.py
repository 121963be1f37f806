"""Schedules made of other schedules."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from ..optimizer import Optimizer
from .base import LRScheduler
from .plateau import ReduceLROnPlateau

__all__ = ["ChainedScheduler", "SequentialLR"]


class _Combined(LRScheduler):
    def _adopt(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} needs at least one scheduler.")
        self._attach(optimizer or schedulers[0].optimizer)
        for scheduler in schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name} has no metric for ReduceLROnPlateau. Step it yourself.")
            if scheduler.optimizer is not self.optimizer:
                raise ValueError(f"{name}: the schedulers must all be built on the same optimizer.")
        self._schedulers = list(schedulers)

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        state["_schedulers"] = [scheduler.state_dict() for scheduler in state.pop("_schedulers")]
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, state in list(zip(self._schedulers, state_dict["_schedulers"], strict=True)):
            scheduler.load_state_dict(state)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


class ChainedScheduler(_Combined):
    """Step all the schedulers, so that their factors multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        self._adopt(schedulers, optimizer)
        self._last_lr = self._each("lr")

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._each("lr")


class SequentialLR(_Combined):
    """Follow one scheduler at a time, and start the next at each epoch in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._adopt(schedulers, optimizer)
        fits = len(milestones) == len(schedulers) - 1
        self._require(fits, "milestones", milestones, "one fewer than the schedulers")
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler took its first step when it was built. Only the first should have.
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"]
        _take_back_step(self)
        schedulers[0]._initial_step()
        self._last_lr = self._each("lr")

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._go_to(0)
        else:
            scheduler.step()
        self._last_lr = self._each("lr")


def _take_back_step(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combined):
        for part in scheduler._schedulers:
            _take_back_step(part)
    else:
        scheduler.last_epoch -= 1
