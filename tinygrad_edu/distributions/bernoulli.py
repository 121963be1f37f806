"""One toss of a coin."""

import math

from .. import ops
from ..core.op import labelled
from ..core.tensor import Tensor
from . import constraints
from .distribution import Shape
from .trials import Trials


class Bernoulli(Trials):
    """1 with probability `probs`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return ops.bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        value = ops.as_tensor(value, self._param.dtype)
        return labelled(self._log_chance(value, 1 - value), "NegBackward0")

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs)

    def _outcomes(self) -> Tensor:
        return ops.arange(2, dtype=self._param.dtype)
