"""Several throws of a die."""

import math
from typing import Any

from ..core.tensor import Tensor
from ..ops.arguments import Size
from . import constraints
from .binomial import Binomial
from .categorical import Categorical
from .distribution import Distribution, Shape
from .utils import times_log


class Multinomial(Distribution):
    """How often each category comes up in `total_count` draws."""

    arg_constraints = Categorical.arg_constraints

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("Multinomial: total_count must be a single Python int.")
        self.total_count, self._categorical = total_count, Categorical(probs, logits, validate_args)
        super().__init__(self.param_shape[:-1], self.param_shape[-1:], validate_args)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` or `logits`."""
        return self._categorical.param_shape

    @property
    def support(self) -> Any:
        return constraints.multinomial(self.total_count)

    @property
    def probs(self) -> Tensor:
        """The probabilities."""
        return self._categorical.probs

    @property
    def logits(self) -> Tensor:
        """The probabilities, as logits."""
        return self._categorical.logits

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        counts = self.probs.new_zeros(self._extended_shape(sample_shape))
        draws = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        return counts.scatter_add_(-1, draws, counts.new_ones(draws.shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        value = value.to(self.logits.dtype)
        log_ways = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return log_ways + times_log(value, self.logits).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        log_factorials = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        in_order = self.total_count * self._categorical.entropy()
        return in_order - math.lgamma(self.total_count + 1) + log_factorials
