"""The distribution of the largest of many draws."""

import math

from ..core.tensor import Tensor
from ..dtype_info import finfo
from .location_scale import LocationScale

EULER = 0.5772156649015329


class Gumbel(LocationScale):
    """Add its samples to logits, and the largest is a draw from their softmax."""

    @property
    def mean(self) -> Tensor:
        return self.loc + EULER * self.scale

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale) ** 2 / 6

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standardised(value)).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + EULER)

    def _noise(self, blank: Tensor) -> Tensor:
        limits = finfo(blank.dtype)
        return -(-(limits.tiny + blank.uniform_() * (1 - limits.eps)).log()).log()
