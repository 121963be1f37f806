"""Limiting gradients, so that one bad batch cannot throw the weights far away."""

import math
from collections.abc import Iterable

from ...core.modes import no_grad
from ...core.tensor import Tensor
from ...ops import stack, tensor
from ...ops.activations import hardtanh
from ...ops.normalization import dot_to

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
]

Tensors = Tensor | Iterable[Tensor]


def _listed(name: str, tensors: Tensors) -> list[Tensor]:
    listed = (
        list(tensors)
        if isinstance(tensors, Iterable) and not isinstance(tensors, Tensor)
        else [tensors]
    )
    for x in listed:
        if not isinstance(x, Tensor):
            raise TypeError(
                f"{name}: expected tensors, but got a {type(x).__name__}. Pass model.parameters()."
            )
    return listed


def _grads(name: str, parameters: Tensors) -> list[Tensor]:
    return [param._grad for param in _listed(name, parameters) if param._grad is not None]


@no_grad()
def get_total_norm(
    tensors: Tensors,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the tensors' elements, taken as one vector."""
    tensors, p = _listed("get_total_norm", tensors), float(norm_type)
    if not tensors:
        total = tensor(0.0)
    elif p == 2 and all(x._array.dtype.char in "fd" for x in tensors):
        total = stack([dot_to.apply(x, x, ()) for x in tensors]).sum().sqrt()
    else:
        total = stack([x.norm(p) for x in tensors]).norm(p)
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(
            f"The gradients' norm is {total.item()}, so scaling cannot repair them. Look for the "
            "first op that gives inf or NaN, or lower the learning rate."
        )
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """The second half of `clip_grad_norm_`, for gradients whose norm is known."""
    scale = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    for grad in _grads("clip_grads_with_norm_", parameters):
        grad.mul_(scale)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink all gradients alike until their joint norm is at most `max_norm`. Returns the old."""
    parameters = _listed("clip_grad_norm_", parameters)
    total = get_total_norm(_grads("clip_grad_norm_", parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


clip_grad_norm = clip_grad_norm_  # Its older name.


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of each gradient to between `-clip_value` and `clip_value`."""
    for grad in _grads("clip_grad_value_", parameters):
        grad.copy_(hardtanh.apply(grad, -float(clip_value), float(clip_value)))
