"""Several tosses of a coin."""

from typing import Any, ClassVar

from .. import ops
from ..core.tensor import Tensor
from ..ops.arguments import Operand
from . import constraints
from .distribution import Shape
from .trials import Trials
from .utils import broadcast_all, one_of, times_log


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    arg_constraints: ClassVar[Any] = {
        "total_count": constraints.nonnegative_integer,
        **Trials.arg_constraints,
    }
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Operand = 1,
        probs: Operand | None = None,
        logits: Operand | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, chance = one_of("Binomial", probs=probs, logits=logits)
        count, chance = broadcast_all(total_count, chance)
        self.total_count = count.to(chance.dtype)
        super().__init__(**{name: chance}, validate_args=validate_args)

    @property
    def support(self) -> Any:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ops.minimum(((self.total_count + 1) * self.probs).floor(), self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return ops.binomial(self.total_count.expand(self._extended_shape(sample_shape)), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        count, failures = self.total_count, self.total_count - value
        log_ways = (count + 1).lgamma() - (count - failures + 1).lgamma() - (failures + 1).lgamma()
        return log_ways + self._log_chance(value, failures)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(expand=False))
        return -times_log(log_probs.exp(), log_probs).sum(0)

    def _outcomes(self) -> Tensor:
        most = int(self.total_count.max())
        if (self.total_count != most).any():
            raise NotImplementedError("Binomial: to list the outcomes, use a single total_count.")
        return ops.arange(most + 1, dtype=self._param.dtype)
