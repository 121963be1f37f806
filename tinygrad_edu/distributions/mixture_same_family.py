"""Choosing a distribution at random, and then drawing from it."""

from .. import ops
from ..core.tensor import Tensor
from .categorical import Categorical
from .distribution import Distribution, Shape


class MixtureSameFamily(Distribution):
    """A weighted mix of the distributions along the last batch dim of the components."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        mix, parts = mixture_distribution, component_distribution
        if not isinstance(mix, Categorical) or mix.param_shape[-1:] != parts.batch_shape[-1:]:
            raise ValueError(
                "MixtureSameFamily: needs a Categorical with one category for each component, "
                f"which are the last dim of the batch shape {tuple(parts.batch_shape)}."
            )
        batch_shape = ops.broadcast_shapes(mix.batch_shape, parts.batch_shape[:-1])
        self.mixture_distribution = (
            mix if mix.batch_shape == batch_shape else mix.expand(batch_shape)
        )
        self.component_distribution = parts.expand(batch_shape + parts.batch_shape[-1:])
        self._dim = -1 - len(parts.event_shape)  # Where the components are, in their samples.
        super().__init__(batch_shape, parts.event_shape, validate_args)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._average(parts.variance + (parts.mean - self.mean.unsqueeze(self._dim)) ** 2)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        chosen = self._lined_up(self.mixture_distribution.sample(sample_shape).unsqueeze(-1))
        draws = self.component_distribution.sample(sample_shape)
        return draws.take_along_dim(chosen, self._dim).squeeze(self._dim)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        each = self.component_distribution.log_prob(value.unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._average(self.component_distribution.cdf(value.unsqueeze(self._dim)))

    def _lined_up(self, x: Tensor) -> Tensor:
        return x.reshape(*x.shape, *[1] * len(self.event_shape))

    def _average(self, x: Tensor) -> Tensor:
        return (self._lined_up(self.mixture_distribution.probs) * x).sum(self._dim)

    def __repr__(self) -> str:
        return (
            f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
        )
