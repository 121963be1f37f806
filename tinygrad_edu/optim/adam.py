"""Adam and its variants: momentum, divided by the recent size of the gradient."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.tensor import Tensor
from .adaptive import Adaptive, filled, over_root, running_mean, running_square, scalar
from .optimizer import Group, Params, State, for_writing


class Adam(Adaptive):
    """`param -= lr * mean / (sqrt(square) + eps)`, from running means of grad and of grad**2.

    `betas` say how much of each mean a step keeps. `amsgrad` divides by the largest square so far.
    """

    _buffers = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        options = dict(
            lr=lr, betas=tuple(betas), eps=eps, weight_decay=weight_decay, amsgrad=amsgrad
        )
        options |= dict(maximize=maximize, foreach=foreach, capturable=capturable)
        options |= dict(differentiable=differentiable, fused=fused)
        options |= dict(decoupled_weight_decay=decoupled_weight_decay)
        super().__init__(params, options)

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {name: filled(param, 0) for name in self._buffers[: 3 if group["amsgrad"] else 2]}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        beta1, beta2 = map(float, group["betas"])
        # Both means start at zero, so they are too small by these factors. Correcting lr and eps
        # comes to the same as correcting the means, and saves two passes over them.
        mean_bias, root_bias = 1 - beta1**step, math.sqrt(1 - beta2**step)
        lr, eps = group["lr"] * root_bias / mean_bias, group["eps"] * root_bias
        return 1 - beta1, beta2, 1 - beta2, eps, lr

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        rate1, beta2, rate2, eps, lr = factors
        mean = running_mean(state["exp_avg"], grad, rate1)
        square = running_square(state["exp_avg_sq"], grad, beta2, rate2)
        if group["amsgrad"]:
            largest = for_writing(state["max_exp_avg_sq"])
            square = np.maximum(largest, square, out=largest)
        value -= over_root(mean, square, eps, lr)


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, not by way of the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        options = dict(maximize=maximize, capturable=capturable, differentiable=differentiable)
        options |= dict(decoupled_weight_decay=True)
        super().__init__(
            params, lr, betas, eps, weight_decay, amsgrad, foreach=foreach, fused=fused, **options
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # It stays AdamW when it carries on from Adam's state.
            group["decoupled_weight_decay"] = True


class Adamax(Adaptive):
    """Adam that divides by the largest recent gradient instead of the root mean square."""

    _buffers = ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        options = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, foreach=foreach)
        options |= dict(maximize=maximize, differentiable=differentiable, capturable=capturable)
        super().__init__(params, options)

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        beta1, beta2 = group["betas"]
        return 1 - beta1, beta2, group["eps"], group["lr"] / (1 - beta1**step)

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        rate1, beta2, eps, lr = factors
        mean, largest = running_mean(state["exp_avg"], grad, rate1), for_writing(state["exp_inf"])
        np.maximum(beta2 * largest, abs(grad) + eps, out=largest)
        value -= lr * mean / largest


class NAdam(Adaptive):
    """Adam with Nesterov's look-ahead, and a momentum that grows at the pace `momentum_decay`."""

    _buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: Group = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        options |= dict(momentum_decay=momentum_decay)
        options |= dict(decoupled_weight_decay=decoupled_weight_decay, maximize=maximize)
        options |= dict(foreach=foreach, capturable=capturable, differentiable=differentiable)
        super().__init__(params, options)

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"mu_product": scalar(1), **super()._new_state(param, group)}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        beta1, beta2 = group["betas"]
        mu, next_mu = (
            beta1 * (1 - 0.5 * 0.96 ** (t * group["momentum_decay"])) for t in (step, step + 1)
        )
        root_bias = math.sqrt(1 - beta2**step)
        eps, lr = group["eps"] * root_bias, group["lr"] * root_bias
        return 1 - beta1, beta2, 1 - beta2, eps, lr, mu, next_mu

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        rate1, beta2, rate2, eps, lr, mu, next_mu = factors
        mean = running_mean(state["exp_avg"], grad, rate1)
        square = running_square(state["exp_avg_sq"], grad, beta2, rate2)
        product = for_writing(state["mu_product"])
        product *= mu
        ahead = (1 - mu) / (1 - product) * grad + next_mu / (1 - product * next_mu) * mean
        value -= over_root(ahead, square, eps, lr)


class RAdam(Adaptive):
    """Adam that trusts the mean square only as far as the number of steps so far allows."""

    _buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        options = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize)
        options |= dict(foreach=foreach, capturable=capturable)
        options |= dict(decoupled_weight_decay=decoupled_weight_decay)
        options |= dict(differentiable=differentiable)
        super().__init__(params, options)

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        beta1, beta2 = group["betas"]
        lr, square_bias = group["lr"] / (1 - beta1**step), 1 - beta2**step
        # How many samples the mean square is worth: in the long run, and now.
        limit = 2 / (1 - beta2) - 1
        now = limit - 2 * step * beta2**step / square_bias
        if now > 5:
            trust = (now - 4) * (now - 2) * limit / ((limit - 4) * (limit - 2) * now)
            lr = lr * math.sqrt(trust * square_bias)
        return 1 - beta1, beta2, 1 - beta2, group["eps"], lr, now > 5

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        rate1, beta2, rate2, eps, lr, trusted = factors
        mean = running_mean(state["exp_avg"], grad, rate1)
        square = running_square(state["exp_avg_sq"], grad, beta2, rate2)
        value -= over_root(mean, square, eps, lr) if trusted else lr * mean
