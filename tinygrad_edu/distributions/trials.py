"""What the distributions of yes-or-no trials share."""

from typing import Any, ClassVar

from ..core.tensor import Tensor
from ..ops.arguments import Operand, Size
from . import constraints
from .distribution import Distribution
from .utils import (
    broadcast_all,
    lazy_property,
    logits_to_probs,
    one_of,
    probs_to_logits,
    softplus,
    times_log,
)


class Trials(Distribution):
    """The chance of a yes is given as `probs` or as log odds, `logits`. The other follows."""

    arg_constraints: ClassVar[Any] = {
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }

    def __init__(
        self,
        probs: Operand | None = None,
        logits: Operand | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._given_as, chance = one_of(type(self).__name__, probs=probs, logits=logits)
        (vars(self)[self._given_as],) = broadcast_all(chance)
        super().__init__(self._param.shape, (), validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, is_binary=True)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, is_binary=True)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` or `logits`."""
        return self._param.shape

    @property
    def _param(self) -> Tensor:
        return self.probs if self._given_as == "probs" else self.logits

    def _log_chance(self, yes: Operand, no: Operand) -> Tensor:
        """The log probability of one particular run with so many of each outcome."""
        yes, no, logits = broadcast_all(yes, no, self.logits)
        return -times_log(yes, softplus(-logits)) - times_log(no, softplus(logits))
