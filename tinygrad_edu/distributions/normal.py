"""The bell curve."""

import math

from .. import ops
from ..core.tensor import Tensor
from .location_scale import LocationScale

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(LocationScale):
    """The Gaussian distribution, with mean `loc` and standard deviation `scale`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * self._standardised(value) ** 2 - self.scale.log() - _LOG_ROOT_TWO_PI

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (1 + (self._standardised(value) / math.sqrt(2)).erf())

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * ops.erfinv(2 * value - 1)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TWO_PI)

    def _noise(self, blank: Tensor) -> Tensor:
        return blank.normal_()
