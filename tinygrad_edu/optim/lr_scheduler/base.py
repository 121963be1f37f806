"""`LRScheduler`, and what its subclasses share."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

from ..optimizer import Optimizer


class LRScheduler:
    """The base class. To write your own, define `get_lr` from `last_epoch` and `base_lrs`.

    An "epoch" is one call of `step`, however often you make it. The attributes of a scheduler are
    its `state_dict`, so they have PyTorch's names.
    """

    _is_initial = False  # Whether this is the step that the constructor takes.
    _functions: tuple[str, ...] = ()  # The attributes that hold the user's functions.
    _step_count = 0
    _last_lr: list[float]

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for group in optimizer.param_groups:
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but the optimizer has no "
                    "initial_lr. Load the optimizer's state_dict first, or leave last_epoch out."
                )
        self.base_lrs: list[float] = self._each("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__} needs an optimizer, but got a {type(optimizer).__name__}."
            )
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[float]:
        """Compute each group's next rate. To read the current ones, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method.")

    def _get_closed_form_lr(self) -> list[float]:
        """The rates at `last_epoch`, without relying on those of the epoch before."""
        return self.get_lr()

    def get_last_lr(self) -> list[float]:
        """Each group's rate, as the last step set it."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch's rates. Call it after `optimizer.step()`."""
        watched = type(self.optimizer).step is Optimizer.step
        if (
            watched
            and (self._step_count, self.last_epoch) == (1, 0)
            and not self.optimizer._stepped
        ):
            warnings.warn(
                "scheduler.step() came before any optimizer.step(), so the schedule's first rate "
                "is never used. Step the optimizer first.",
                stacklevel=2,
            )
        self._step_count += 1
        self._go_to(epoch)

    def _go_to(self, epoch: Any) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr if epoch is None else self._get_closed_form_lr)

    def _set_rates(self, compute: Callable[[], list[float]]) -> None:
        self._get_lr_called_within_step = True  # Subclasses written for PyTorch look at this.
        rates = compute()
        self._get_lr_called_within_step = False
        for group, lr in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = lr
        self._last_lr = self._each("lr")

    def _each(self, option: str) -> list[Any]:
        return [group[option] for group in self.optimizer.param_groups]

    def _per_group(self, name: str, value: Any) -> list[Any]:
        """Reads an option that is given once for all groups, or as a list with one for each."""
        count = len(self.optimizer.param_groups)
        if not isinstance(value, (list, tuple)):
            return [value] * count
        if len(value) != count:
            raise ValueError(
                f"{type(self).__name__}: {name} has {len(value)} values and the optimizer has "
                f"{count} parameter groups. Give one value, or one for each group."
            )
        return list(value)

    def _require(self, holds: bool, name: str, value: object, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {wanted}, not {value!r}.")

    def state_dict(self) -> dict[str, Any]:
        """Everything but the optimizer. Of a callable object, only its attributes are saved."""
        left_out = ("optimizer", *self._functions)
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        return state | {name: _attributes(getattr(self, name)) for name in self._functions}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Carry on from a `state_dict`. The current rates are in the optimizer's: load that too."""
        for name, value in state_dict.items():
            if name in self._functions:
                _restore(getattr(self, name), value)
            else:
                vars(self)[name] = value


def _attributes(function: Any) -> Any:
    if isinstance(function, list):
        return [_attributes(f) for f in function]
    if inspect.isfunction(function) or not hasattr(function, "__dict__"):
        return None
    return dict(vars(function))


def _restore(function: Any, attributes: Any) -> None:
    if isinstance(function, list):
        for pair in zip(function, attributes, strict=True):
            _restore(*pair)
    elif attributes and function is not None:
        vars(function).update(attributes)
