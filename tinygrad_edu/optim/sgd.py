"""Stochastic gradient descent."""

import numpy as np

from ..core.graph import Array
from ..core.storage import now
from ..core.tensor import Tensor, wrap
from .optimizer import (
    Group,
    Optimizer,
    Params,
    for_writing,
    require_not_negative,
    require_ordinary_step,
)


class SGD(Optimizer):
    """Move each parameter a little against its gradient: `param -= lr * grad`.

    `momentum` moves along a running sum of gradients instead, to which `dampening` admits less of
    each new one, and `nesterov` looks one step further along it. `weight_decay` pulls towards zero.
    """

    _buffers = ("momentum_buffer",)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        options: Group = dict(lr=lr, momentum=momentum, dampening=dampening)
        options |= dict(weight_decay=weight_decay, nesterov=nesterov, maximize=maximize)
        options |= dict(foreach=foreach, differentiable=differentiable, fused=fused)
        super().__init__(params, options)

    def _check(self, group: Group) -> None:
        require_ordinary_step(group)
        require_not_negative(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening.")

    def _update(self, group: Group) -> None:
        maximize, momentum, decay = group["maximize"], group["momentum"], group["weight_decay"]
        lr, time = None, now()
        for param in group["params"]:
            if param._grad is None:
                continue
            value, grad = param._array, param._grad._array
            param._storage.written_at = time
            if maximize:
                grad = -grad
            if decay:
                grad = grad + float(decay) * value
            if momentum:
                grad = self._with_momentum(param, grad, group)
            if lr is None or lr.dtype is not grad.dtype:  # NumPy is slow to convert a float.
                lr = np.array(float(group["lr"]), grad.dtype)
            value -= lr * grad

    def _with_momentum(self, param: Tensor, grad: Array, group: Group) -> Array:
        state, momentum = self.state[param], float(group["momentum"])
        if state.get("momentum_buffer") is None:
            state["momentum_buffer"] = wrap(grad[...].copy())
            velocity = state["momentum_buffer"]._array
        else:
            velocity = for_writing(state["momentum_buffer"])
            velocity *= momentum
            velocity += (1 - float(group["dampening"])) * grad if group["dampening"] else grad
        return grad + momentum * velocity if group["nesterov"] else velocity
