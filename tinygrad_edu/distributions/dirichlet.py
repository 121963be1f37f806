"""Random probability vectors."""

from typing import Any, ClassVar

from .. import ops
from ..core.tensor import Tensor
from ..dtype_info import finfo
from . import constraints
from .distribution import Distribution, Shape
from .gamma import standard_gamma


class Dirichlet(Distribution):
    """Shares that add up to 1, on average in proportion to `concentration`."""

    arg_constraints: ClassVar[Any] = {
        "concentration": constraints.independent(constraints.positive, 1)
    }
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError(
                "Dirichlet: concentration needs a last dim, with one number per share."
            )
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, True) + 1)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        corner = ops.eye(excess.shape[-1], dtype=excess.dtype)[excess.argmax(-1)]
        spiky = (self.concentration < 1).all(-1).unsqueeze(-1)
        return ops.where(spiky, corner, excess / excess.sum(-1, True))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        draws = standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        shares = (draws / draws.sum(-1, True)).to(self.concentration.dtype)
        limits = finfo(shares.dtype)
        return shares.clamp(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_area()

    def entropy(self) -> Tensor:
        return self._log_area() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    def _log_area(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        """The average logarithm of each share."""
        return self.concentration.digamma() - self.concentration.sum(-1, True).digamma()
