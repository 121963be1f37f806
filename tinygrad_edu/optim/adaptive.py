"""What Adam and its kin share: they count their steps, and keep numbers for each element."""

from collections.abc import Sequence

import numpy as np

from ..core.graph import Array
from ..core.tensor import Tensor, wrap
from .optimizer import (
    Group,
    Optimizer,
    State,
    for_writing,
    require_not_negative,
    require_ordinary_step,
)

_NOT_NEGATIVE = ("lr", "eps", "weight_decay", "momentum", "alpha", "lr_decay", "momentum_decay")


class Adaptive(Optimizer):
    """Counts each parameter's steps, and applies `maximize` and weight decay.

    A subclass says what it remembers (`_new_state`), which plain numbers a step needs (`_factors`)
    and how one parameter moves (`_move`).
    """

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {name: filled(param, 0) for name in self._buffers}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        raise NotImplementedError

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        raise NotImplementedError

    def _first_state(self, param: Tensor, group: Group) -> State:
        return {"step": scalar(0), **self._new_state(param, group)}

    def _update(self, group: Group) -> None:
        maximize, decay = group["maximize"], float(group.get("weight_decay", 0))
        factors_are_for, factors = None, []
        for param in group["params"]:
            if param._grad is None:
                continue
            value, grad, state = for_writing(param), param._grad._array, self.state[param]
            if not state:
                state.update(self._first_state(param, group))
            counter = state["step"]._array
            counter[()] = step = counter.item() + 1
            if maximize:
                grad = -grad
            if decay and group.get("decoupled_weight_decay"):
                value *= 1 - float(group["lr"]) * decay
            elif decay:
                grad = grad + decay * value
            if factors_are_for != (step, value.dtype):
                # NumPy is slow to convert a float, so do it once for all the parameters.
                factors_are_for = step, value.dtype
                dtype = np.promote_types(value.dtype, np.float32)
                factors = [np.array(float(x), dtype) for x in self._factors(group, step)]
            self._move(value, grad, state, group, factors)

    def _check(self, group: Group) -> None:
        require_ordinary_step(group)
        require_not_negative(group, *(name for name in _NOT_NEGATIVE if name in self.defaults))
        betas = group.get("betas", (0, 0))
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be two numbers from 0 to just under 1, not {betas}.")

    def _check_saved(self, state: State, param: Tensor, group: Group) -> None:
        super()._check_saved(state, param, group)
        if missing := self._first_state(param, group).keys() - state.keys():
            raise self._other_kind_error(missing)
        if not isinstance(state["step"], Tensor):  # Old checkpoints hold a plain number.
            state["step"] = scalar(state["step"])


def scalar(value: float) -> Tensor:
    return wrap(np.array(value, np.float32))


def filled(param: Tensor, value: float) -> Tensor:
    return wrap(np.full(param._array.shape, value, param._array.dtype))


def running_mean(mean: Tensor, sample: Array, rate: Array) -> Array:
    """Move `mean` the fraction `rate` of the way to `sample`, and return its array."""
    array = for_writing(mean)
    change = sample - array
    change *= rate
    array += change
    return array


def running_square(mean: Tensor, sample: Array, keep: Array, rate: Array) -> Array:
    """`mean = keep * mean + rate * sample**2`, where the two factors add up to 1."""
    array, square = for_writing(mean), rate * sample
    square *= sample
    array *= keep
    array += square
    return array


def over_root(x: Array, square: Array, eps: Array, scale: Array) -> Array:
    """`scale * x / (sqrt(square) + eps)`, with one temporary array."""
    result = np.asarray(np.sqrt(square))
    result += eps
    np.divide(x, result, result)
    result *= scale
    return result
