"""Replacing a layer's weight by one that is computed from other parameters before each forward."""

from dataclasses import dataclass
from typing import Any, TypeVar

from ...core.modes import no_grad
from ...core.tensor import Tensor
from ..functional import normalize
from ..module import Module
from ..parameter import Parameter

__all__ = ["remove_spectral_norm", "remove_weight_norm", "spectral_norm", "weight_norm"]

Layer = TypeVar("Layer", bound=Module)


@dataclass
class _Computed:
    """The hook that sets the weight called `name`, from the members with that name and a suffix."""

    name: str

    def suffixes(self) -> tuple[str, ...]:
        raise NotImplementedError

    def weight(self, *members: Tensor, learn: bool) -> Tensor:
        raise NotImplementedError

    def members(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes()]

    def __call__(self, module: Module, args: Any) -> None:
        setattr(module, self.name, self.weight(*self.members(module), learn=module.training))


@dataclass
class _WeightNorm(_Computed):
    dim: int | None

    def suffixes(self) -> tuple[str, ...]:
        return "_g", "_v"

    def lengths(self, x: Tensor) -> Tensor:
        if self.dim is None or self.dim == -1:  # As in PyTorch, -1 means no dim, not the last.
            return x.norm()
        others = [d for d in range(x.ndim) if d != self.dim % x.ndim]
        return x.norm(2, others, keepdim=True) if others else x.abs()

    def weight(self, *members: Tensor, learn: bool) -> Tensor:
        length, direction = members
        return direction * (length / self.lengths(direction))


@dataclass
class _SpectralNorm(_Computed):
    dim: int
    iterations: int
    eps: float

    def suffixes(self) -> tuple[str, ...]:
        return "_orig", "_u", "_v"

    def matrix(self, x: Tensor) -> Tensor:
        return x.movedim(self.dim, 0).reshape(x.shape[self.dim], -1)

    def unit(self, x: Tensor) -> Tensor:
        return normalize(x, dim=0, eps=self.eps)

    def weight(self, *members: Tensor, learn: bool) -> Tensor:
        original, u, v = members
        matrix = self.matrix(original)
        with no_grad():  # Power iteration turns u and v towards the first singular vectors.
            for _ in range(self.iterations if learn else 0):
                v.copy_(self.unit(u @ matrix))
                u.copy_(self.unit(matrix @ v))
        # Copies, because a GAN runs the layer twice before backward.
        return original / u.clone().dot(matrix @ v.clone())


def _take_parameter(caller: str, module: Module, name: str) -> Parameter:
    parameter = module._parameters.get(name)
    if parameter is None:
        raise RuntimeError(
            f"{caller}: {type(module).__name__} has no parameter {name!r}. Apply it once, to a "
            "single layer such as nn.Linear."
        )
    delattr(module, name)
    return parameter


def weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Learn the length (`weight_g`) and direction (`weight_v`) of each slice along `dim` apart."""
    hook, weight = _WeightNorm(name, dim), _take_parameter("weight_norm", module, name).detach()
    module.register_parameter(name + "_g", Parameter(hook.lengths(weight)))
    module.register_parameter(name + "_v", Parameter(weight))
    with no_grad():  # A weight that is part of a graph could not be deep-copied.
        hook(module, ())
    module.register_forward_pre_hook(hook)
    return module


def _spectral_rule(
    module: Module, name: str, iterations: int, eps: float, dim: int | None
) -> _SpectralNorm:
    if iterations < 1:
        raise ValueError("spectral_norm: n_power_iterations must be 1 or more.")
    if dim is None:  # The dim of the outputs.
        dim = 1 if getattr(module, "transposed", False) else 0
    return _SpectralNorm(name, dim, iterations, eps)


def spectral_norm(
    module: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Divide the weight by its largest singular value, so that the layer stretches nothing."""
    hook = _spectral_rule(module, name, n_power_iterations, eps, dim)
    weight = _take_parameter("spectral_norm", module, name)
    module.register_parameter(name + "_orig", weight)
    for suffix, size in zip(("_u", "_v"), hook.matrix(weight).shape, strict=True):
        module.register_buffer(name + suffix, hook.unit(weight.new_empty(size).normal_()))
    setattr(module, name, weight.detach())
    module.register_forward_pre_hook(hook)
    return module


def _remove(kind: type[_Computed], caller: str, module: Layer, name: str) -> Layer:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, kind) and hook.name == name:
            weight = hook.weight(*hook.members(module), learn=False).detach()
            for suffix in "", *hook.suffixes():
                delattr(module, name + suffix)
            module.register_parameter(name, Parameter(weight))
            del module._forward_pre_hooks[key]
            return module
    raise ValueError(f"{caller}: it was not applied to {name!r} of this {type(module).__name__}.")


def remove_weight_norm(module: Layer, name: str = "weight") -> Layer:
    """Make the weight an ordinary parameter again, with the value that it has now."""
    return _remove(_WeightNorm, "remove_weight_norm", module, name)


def remove_spectral_norm(module: Layer, name: str = "weight") -> Layer:
    """Make the weight an ordinary parameter again, with the value that it has now."""
    return _remove(_SpectralNorm, "remove_spectral_norm", module, name)
