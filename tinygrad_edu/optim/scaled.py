"""Adam's forerunners, which scale each element's step by the history of its gradient."""

from collections.abc import Sequence

import numpy as np

from ..core.graph import Array
from ..core.tensor import Tensor
from .adaptive import Adaptive, filled, over_root, running_mean, running_square
from .optimizer import Group, Params, State, for_writing, require_not_negative


class Adagrad(Adaptive):
    """Divide each step by the root of the sum of all squared gradients so far."""

    _buffers = ("sum",)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        options: Group = dict(lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay)
        options |= dict(initial_accumulator_value=initial_accumulator_value, foreach=foreach)
        options |= dict(maximize=maximize, differentiable=differentiable, fused=fused)
        super().__init__(params, options)
        for group in self.param_groups:
            self.state.update((p, self._first_state(p, group)) for p in group["params"])

    def _check(self, group: Group) -> None:
        super()._check(group)
        require_not_negative(group, "initial_accumulator_value")

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"sum": filled(param, group["initial_accumulator_value"])}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        return group["eps"], group["lr"] / (1 + (step - 1) * group["lr_decay"])

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        eps, lr = factors
        total = for_writing(state["sum"])
        total += grad * grad
        value -= over_root(grad, total, eps, lr)


class RMSprop(Adaptive):
    """Divide each step by the root of a running mean of squared gradients, which keeps `alpha`.

    `centered` uses their variance instead, and `momentum` sums the steps as SGD's does.
    """

    _buffers = ("square_avg", "momentum_buffer", "grad_avg")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: Group = dict(lr=lr, momentum=momentum, alpha=alpha, eps=eps, centered=centered)
        options |= dict(weight_decay=weight_decay, capturable=capturable, foreach=foreach)
        options |= dict(maximize=maximize, differentiable=differentiable)
        super().__init__(params, options)

    def _new_state(self, param: Tensor, group: Group) -> State:
        wanted = zip(self._buffers, (True, group["momentum"], group["centered"]), strict=True)
        return {name: filled(param, 0) for name, needed in wanted if needed}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        return group["alpha"], 1 - group["alpha"], group["eps"], group["momentum"], group["lr"]

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        alpha, rate, eps, momentum, lr = factors
        square = running_square(state["square_avg"], grad, alpha, rate)
        if group["centered"]:
            mean = running_mean(state["grad_avg"], grad, rate)
            square = square - mean * mean
        if group["momentum"]:
            velocity = for_writing(state["momentum_buffer"])
            velocity *= momentum
            velocity += grad / (np.sqrt(square) + eps)
            value -= lr * velocity
        else:
            value -= over_root(grad, square, eps, lr)


class Adadelta(Adaptive):
    """RMSprop that also multiplies by the size of recent steps, so that `lr` can stay at 1."""

    _buffers = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: Group = dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)
        options |= dict(maximize=maximize, capturable=capturable, foreach=foreach)
        options |= dict(differentiable=differentiable)
        super().__init__(params, options)

    def _check(self, group: Group) -> None:
        super()._check(group)
        if not 0 <= group["rho"] <= 1:
            raise ValueError(f"rho must be from 0 to 1, but it is {group['rho']}.")

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        return group["rho"], 1 - group["rho"], group["eps"], group["lr"]

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        rho, rate, eps, lr = factors
        square = running_square(state["square_avg"], grad, rho, rate)
        delta = np.sqrt((state["acc_delta"]._array + eps) / (square + eps))
        delta *= grad
        running_square(state["acc_delta"], delta, rho, rate)
        value -= lr * delta


class Rprop(Adaptive):
    """Follow the gradient's sign alone, in steps that grow until it flips, and then shrink."""

    _buffers = ("prev", "step_size")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        options = dict(lr=lr, etas=etas, step_sizes=step_sizes, foreach=foreach, maximize=maximize)
        options |= dict(differentiable=differentiable, capturable=capturable)
        super().__init__(params, options)

    def _check(self, group: Group) -> None:
        super()._check(group)
        if not 0 < group["etas"][0] < 1 < group["etas"][1]:
            raise ValueError(f"etas must be a factor below 1 and one above, not {group['etas']}.")

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"prev": filled(param, 0), "step_size": filled(param, float(group["lr"]))}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        return *group["etas"], *group["step_sizes"]

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        shrink, grow, smallest, largest = factors
        previous, size = for_writing(state["prev"]), for_writing(state["step_size"])
        agreement = grad * previous
        size *= np.where(agreement > 0, grow, np.where(agreement < 0, shrink, 1))
        size.clip(smallest, largest, out=size)
        previous[...] = np.where(agreement < 0, 0, grad)  # After overshooting, rest for a step.
        value -= np.sign(previous) * size
