"""Averaging a model's weights over training: equally (SWA), or favouring the latest (EMA)."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

from ..core.modes import no_grad
from ..core.tensor import Tensor
from ..devices import require_cpu
from ..nn import Module
from ..nn.normalization import _BatchNorm
from ..ops import tensor
from ..ops.validation import ensure
from .lr_scheduler import LRScheduler
from .optimizer import Optimizer

Rule = Callable[[Any, Any, Any], Any]  # Takes the average, the new value, and the count so far.


def get_swa_avg_fn() -> Rule:
    """The rule that counts every update equally."""
    return lambda average, new, count: average + (new - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Rule:
    """The rule that keeps `decay` of the average at each update."""
    if not 0 <= decay <= 1:
        raise ValueError(f"The decay must be from 0 to 1, but it is {decay}.")
    return lambda average, new, count: decay * average + (1 - decay) * new


def _on_lists(rule: Rule) -> Rule:
    @no_grad()
    def update(averages: list[Tensor], values: list[Tensor], count: Any) -> None:
        for average, new in zip(averages, values, strict=True):
            average.copy_(rule(average, new, count))

    return update


def get_swa_multi_avg_fn() -> Rule:
    """`get_swa_avg_fn`, for lists of tensors and in place."""
    return _on_lists(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> Rule:
    """`get_ema_avg_fn`, for lists of tensors and in place."""
    return _on_lists(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model` that holds the average of the weights that it has been shown."""

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Rule | None = None,
        multi_avg_fn: Rule | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        require_cpu(device)
        if avg_fn and multi_avg_fn:
            raise AssertionError("AveragedModel: give avg_fn or multi_avg_fn, not both.")
        self.module = copy.deepcopy(model)
        self.register_buffer("n_averaged", tensor(0))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take the model's present weights into the average."""
        replace = _on_lists(lambda average, new, count: new)
        blend = self.multi_avg_fn or _on_lists(self.avg_fn or get_swa_avg_fn())
        try:  # An op does the looking, so that a compiled step can repeat it.
            ensure(self.n_averaged > 0, "There is no average yet.")
        except ValueError:
            blend = replace
        for members, averaged in (Module.parameters, True), (Module.buffers, self.use_buffers):
            update = blend if averaged else replace
            update(list(members(self.module)), list(members(model)), self.n_averaged)
        self.n_averaged.add_(1)


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Measure the batch norm statistics afresh, since the averaged weights have never run."""
    require_cpu(device)
    momenta = {m: m.momentum for m in model.modules() if isinstance(m, _BatchNorm)}
    if not momenta:
        return
    for layer in momenta:
        layer.reset_running_stats()
        layer.momentum = None
    was_training = model.training
    model.train()
    for batch in loader:
        model(batch[0] if isinstance(batch, (list, tuple)) else batch)
    for layer, momentum in momenta.items():
        layer.momentum = momentum
    model.train(was_training)


class SWALR(LRScheduler):
    """Moves the rate to `swa_lr` over `anneal_epochs`, and keeps it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | list[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear") or anneal_epochs < 0:
            raise ValueError("SWALR: anneal by 'cos' or 'linear', over 0 epochs or more.")
        groups = optimizer.param_groups
        rates = swa_lr if isinstance(swa_lr, (list, tuple)) else [swa_lr] * len(groups)
        for group, rate in zip(groups, rates, strict=True):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def _gap(self, step: int) -> float:
        """The share of the way to `swa_lr` that is left after so many steps."""
        done = min(max(step, 0) / self.anneal_epochs, 1) if self.anneal_epochs else step >= 0
        return (1 + math.cos(math.pi * done)) / 2 if self._anneal_strategy == "cos" else 1 - done

    def get_lr(self) -> list[float]:
        now, before = self._gap(self._step_count - 1), self._gap(self._step_count - 2)
        shrink = now / before if before else 0
        pairs = zip(self._each("lr"), self._each("swa_lr"), strict=True)
        return [goal + (lr - goal) * shrink for lr, goal in pairs]
