"""Sums of waiting times."""

from typing import Any, ClassVar

from .. import ops
from ..autograd.function import Function
from ..core.tensor import Tensor
from ..dtype_info import finfo
from ..ops.arguments import Operand
from ..ops.sampling import gamma_draws, gamma_slopes
from . import constraints
from .distribution import Distribution, Shape
from .utils import broadcast_all


class _Slope(Function):
    """The derivative of a gamma draw. It depends on the concentration, in a way that we lack."""

    @staticmethod
    def forward(ctx: Any, concentration: Tensor, draws: Tensor) -> Tensor:
        return gamma_slopes(concentration, draws)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        raise NotImplementedError(
            "rsample of Gamma, and of Beta, Chi2, Dirichlet and StudentT, which are made from it, "
            "has no second derivative by the concentration. Detach it, or use log_prob."
        )


class _StandardGamma(Function):
    @staticmethod
    def forward(ctx: Any, concentration: Tensor) -> Tensor:
        draws = gamma_draws(concentration)
        ctx.save_for_backward(concentration, draws)
        return draws

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        concentration, draws = ctx.saved_tensors
        return (grads[0] * _Slope.apply(concentration, draws.detach())).to(concentration.dtype)


def standard_gamma(concentration: Tensor) -> Tensor:
    """Positive float64 draws from gamma distributions of rate 1, through which gradients flow."""
    return _StandardGamma.apply(concentration)  # type: ignore[no-any-return]


class Gamma(Distribution):
    """The time until `concentration` events have happened, if they come at `rate`."""

    arg_constraints: ClassVar[Any] = {
        "concentration": constraints.positive,
        "rate": constraints.positive,
    }
    support = constraints.nonnegative
    has_rsample = True

    def __init__(
        self, concentration: Operand, rate: Operand, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.concentration.shape, (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate**2

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        draws = standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        return (draws.to(self.rate.dtype) / self.rate).clamp(min=finfo(self.rate.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value = ops.as_tensor(value, self.rate.dtype)
        self._validate_sample(value)
        a, rate = self.concentration, self.rate
        return a.xlogy(rate) + (a - 1).xlogy(value) - rate * value - a.lgamma()

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()
