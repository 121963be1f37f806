"""One throw of a die, as a vector."""

from .. import ops
from ..core.tensor import Tensor
from . import constraints
from .distribution import Shape
from .multinomial import Multinomial


class OneHotCategorical(Multinomial):
    """`Categorical`, where a sample is a row of zeros with a single 1."""

    support = constraints.one_hot
    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(1, probs, logits, validate_args)

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.probs).scatter_(-1, self._categorical.mode.unsqueeze(-1), 1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def _outcomes(self) -> Tensor:
        return ops.eye(self.event_shape[0], dtype=self._categorical._param.dtype)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """Its `rsample` has the values of a sample and the gradient of the probabilities."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
