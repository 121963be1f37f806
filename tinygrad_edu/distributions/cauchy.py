"""A bell with tails so heavy that it has no mean."""

import math

from .. import ops
from ..core.tensor import Tensor
from .location_scale import LocationScale


class Cauchy(LocationScale):
    """Half of its samples are within `scale` of `loc`."""

    @property
    def mean(self) -> Tensor:
        return ops.full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return ops.full_like(self.loc, math.inf)

    def log_prob(self, value: Tensor) -> Tensor:
        return -(self._standardised(value) ** 2).log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standardised(value).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    def _noise(self, blank: Tensor) -> Tensor:
        return blank.cauchy_()
