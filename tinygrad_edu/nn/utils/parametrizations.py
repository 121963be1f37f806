"""`weight_norm` and `spectral_norm` in their newer form, as parametrizations."""

from typing import TypeVar

from ...core.modes import no_grad
from ...core.tensor import Tensor
from ..module import Module
from . import weight_norms
from .parametrize import register_parametrization

Layer = TypeVar("Layer", bound=Module)


class _WeightNorm(Module):
    def __init__(self, rule: weight_norms._WeightNorm) -> None:
        super().__init__()
        self.rule = rule

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return self.rule.weight(length, direction, learn=False)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return self.rule.lengths(weight), weight.detach()


class _SpectralNorm(Module):
    def __init__(self, rule: weight_norms._SpectralNorm, weight: Tensor) -> None:
        super().__init__()
        self.rule = rule
        if weight.ndim > 1:
            for name, size in zip(("_u", "_v"), rule.matrix(weight).shape, strict=True):
                self.register_buffer(name, rule.unit(weight.new_empty(size).normal_()))
            self._iterate(weight, 15)

    @no_grad()
    def _iterate(self, weight: Tensor, times: int) -> None:
        matrix = self.rule.matrix(weight)
        for _ in range(times):
            self._u.copy_(self.rule.unit(matrix @ self._v))
            self._v.copy_(self.rule.unit(self._u @ matrix))

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return self.rule.unit(weight)
        self._iterate(weight, self.rule.iterations if self.training else 0)
        return self.rule.weight(weight, self._u, self._v, learn=False)


def weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Learn the length and the direction of each slice along `dim` apart."""
    step = _WeightNorm(weight_norms._WeightNorm(name, dim))
    return register_parametrization(module, name, step, unsafe=True)


def spectral_norm(
    module: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Divide the weight by its largest singular value, so that the layer stretches nothing."""
    rule = weight_norms._spectral_rule(module, name, n_power_iterations, eps, dim)
    return register_parametrization(module, name, _SpectralNorm(rule, getattr(module, name)))
