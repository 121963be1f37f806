"""The positive half of the bell curve."""

import math
from typing import Any, ClassVar

from .. import ops
from ..core.tensor import Tensor
from ..ops.arguments import Operand
from . import constraints
from .distribution import Distribution, Shape
from .normal import Normal


class HalfNormal(Distribution):
    """The absolute value of `Normal(0, scale)`."""

    arg_constraints: ClassVar[Any] = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, scale: Operand, validate_args: bool | None = None) -> None:
        self.base_dist = Normal(0, scale, validate_args)
        super().__init__(self.base_dist.batch_shape, (), validate_args)

    @property
    def scale(self) -> Tensor:
        """The scale of the whole distribution that this is half of."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.scale)

    @property
    def variance(self) -> Tensor:
        return self.scale**2 * (1 - 2 / math.pi)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape).abs()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return ops.where(value < 0, -math.inf, self.base_dist.log_prob(value) + math.log(2))

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return 2 * self.base_dist.cdf(value) - 1

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf((value + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)
