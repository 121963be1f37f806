"""Smooth stand-ins for discrete choices, through whose samples gradients flow."""

import math
from typing import Any

from .. import ops
from ..core.tensor import Tensor
from ..dtype_info import finfo
from ..ops.arguments import Operand
from . import constraints
from .bernoulli import Bernoulli
from .categorical import Categorical
from .distribution import Distribution, Shape
from .utils import clamp_probs, probs_to_logits, softplus


class _Relaxed(Distribution):
    """As `temperature` falls to zero, the samples approach those of the discrete distribution."""

    has_rsample = True

    def __init__(
        self, temperature: Operand, discrete: Bernoulli | Categorical, event: Shape, check: Any
    ) -> None:
        self._temperature, self._discrete = (temperature,), discrete  # `expand` skips a tuple.
        super().__init__(discrete.batch_shape, event, check)

    @property
    def temperature(self) -> Operand:
        """How smooth the samples are: near 0 they are nearly discrete."""
        return self._temperature[0]

    @property
    def probs(self) -> Tensor:
        """The probabilities."""
        return self._discrete.probs

    @property
    def logits(self) -> Tensor:
        """The probabilities, as logits."""
        return self._discrete.logits

    def _uniform(self, sample_shape: Shape) -> Tensor:
        return clamp_probs(ops.rand(self._extended_shape(sample_shape), dtype=self.logits.dtype))

    def _log_temperature(self) -> Tensor:
        return ops.as_tensor(self.temperature, self.logits.dtype).log()


class RelaxedBernoulli(_Relaxed):
    """The sigmoid of noisy log odds."""

    support = constraints.unit_interval

    def __init__(
        self,
        temperature: Operand,
        probs: Operand | None = None,
        logits: Operand | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(temperature, Bernoulli(probs, logits, validate_args), (), validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noisy = self._uniform(sample_shape).logit() + probs_to_logits(self.probs, is_binary=True)
        limits = finfo(noisy.dtype)
        return (noisy / self.temperature).sigmoid().clamp(limits.tiny, 1 - limits.eps)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        limits = finfo(value.dtype)
        x = value.clamp(limits.tiny, 1 - limits.eps).logit()
        gap = self.logits - x * self.temperature
        return self._log_temperature() + gap - 2 * softplus(gap) + softplus(x) + softplus(-x)


class RelaxedOneHotCategorical(_Relaxed):
    """The softmax of logits plus Gumbel noise."""

    support = constraints.simplex

    def __init__(
        self,
        temperature: Operand,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        discrete = Categorical(probs, logits, validate_args)
        super().__init__(temperature, discrete, discrete.param_shape[-1:], validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noisy = self.logits - (-self._uniform(sample_shape).log()).log()
        return (noisy / self.temperature).softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        count, logs = self.event_shape[0], value.log()
        scores: Tensor = self.logits - logs * self.temperature
        scale: Tensor = self._log_temperature() * (count - 1) + math.lgamma(count)
        return (scores.log_softmax(-1) - logs).sum(-1) + scale
