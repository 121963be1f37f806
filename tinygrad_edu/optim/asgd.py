"""Averaged stochastic gradient descent."""

from collections.abc import Sequence

from ..core.graph import Array
from ..core.tensor import Tensor
from .adaptive import Adaptive, filled, running_mean, scalar
from .optimizer import Group, Params, State, for_writing


class ASGD(Adaptive):
    """SGD with a falling rate. The state's "ax" is the parameter's average since step `t0`."""

    _buffers = ("ax",)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        options: Group = dict(lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay)
        options |= dict(foreach=foreach, maximize=maximize, differentiable=differentiable)
        super().__init__(params, options | dict(capturable=capturable))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"eta": scalar(float(group["lr"])), "mu": scalar(1), "ax": filled(param, 0)}

    def _factors(self, group: Group, step: float) -> Sequence[float]:
        lr, lambd = group["lr"], group["lambd"]
        return lambd, lr / (1 + lambd * lr * step) ** group["alpha"], 1 / max(1, step - group["t0"])

    def _move(self, value: Array, grad: Array, state: State, group: Group, factors: Array) -> None:
        lambd, next_eta, next_mu = factors
        eta, mu = for_writing(state["eta"]), for_writing(state["mu"])
        value -= eta * (grad + lambd * value)
        running_mean(state["ax"], value, mu)
        eta[()], mu[()] = next_eta, next_mu
