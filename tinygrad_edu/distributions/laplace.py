"""Two exponential distributions, back to back."""

from .. import ops
from ..core.tensor import Tensor
from ..dtype_info import finfo
from .location_scale import LocationScale


class Laplace(LocationScale):
    """A density that falls off as `exp(-abs(x - loc) / scale)`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale**2

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        tail = 0.5 * ops.where(z < 0, z, -z).exp()
        return ops.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * _quantile(2 * value - 1)

    def entropy(self) -> Tensor:
        return (2 * self.scale).log() + 1

    def _noise(self, blank: Tensor) -> Tensor:
        return _quantile(blank.uniform_(finfo(blank.dtype).eps - 1, 1))


def _quantile(u: Tensor) -> Tensor:
    """The standard value that has a share `abs(u)` of its half between itself and 0."""
    return -u.sign() * (-u.abs()).log1p()
