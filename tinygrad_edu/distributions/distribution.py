"""`Distribution`: shapes, validation and printing, for all the others."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

from .. import ops
from ..core.modes import no_grad
from ..core.tensor import Tensor
from ..ops.arguments import Size
from ..ops.validation import ensure

Shape: TypeAlias = Sequence[int]


class Distribution:
    """A batch of probability distributions.

    A sample has the shape `sample_shape + batch_shape + event_shape`: how many are drawn, how many
    distributions there are, and what one outcome looks like.
    """

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: ClassVar[Any] = {}
    support: Any = None
    _validate_args = True

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, value in self._given().items():
                self._validate(name, value, self.arg_constraints[name])

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their parameters and values, which takes time."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: expected True or False, not {value!r}.")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """How many distributions there are."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one outcome."""
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The average outcome."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest outcome."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The average squared distance from the mean."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Draw samples, outside the graph."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """Draw samples as a function of the parameters and of noise, so that gradients flow."""
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Tensor:
        """`sample((n,))`"""
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the probability, or of the density, of `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample that is at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The opposite of `cdf`."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The average of `-log_prob`."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """`exp(entropy)`"""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible outcome, along dim 0."""
        outcomes = self._outcomes()
        ones = [1] * len(self.batch_shape)
        outcomes = outcomes.view(len(outcomes), *ones, *self.event_shape)
        return outcomes.expand(self._extended_shape([len(outcomes)])) if expand else outcomes

    def expand(self, batch_shape: Shape) -> Self:
        """The same distributions, broadcast to a larger batch."""
        new, count = copy.copy(self), len(self.batch_shape)
        for name, part in vars(self).items():
            if isinstance(part, (Tensor, Distribution)):
                shape = part.shape if isinstance(part, Tensor) else part.batch_shape
                vars(new)[name] = part.expand((*batch_shape, *shape[count:]))
        new._batch_shape = Size(batch_shape)
        return new

    def __repr__(self) -> str:
        parts = [f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in self._given().items()]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _given(self) -> dict[str, Tensor]:
        return {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}

    def _outcomes(self) -> Tensor:
        raise self._lacks("enumerate_support")

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}.")

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        if isinstance(sample_shape, int):
            raise TypeError(f"The sample shape must be a tuple, as in sample(({sample_shape},)).")
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _validate(self, name: str, value: Tensor, constraint: Any) -> None:
        complaint = f"{type(self).__name__}: {name} must be {constraint.words}."
        ensure.apply(constraint.check(value), complaint)

    def _validate_sample(self, value: Tensor) -> None:
        """If validation is on, raise unless `value` could be a sample."""
        if not self._validate_args:
            return
        name, whole = type(self).__name__, tuple(self._extended_shape())
        if not ops.is_tensor(value):
            raise ValueError(f"{name}: the value must be a tensor. Convert it with tensor(...).")
        shape = value._array.shape
        clash = any(1 != a != b != 1 for a, b in zip(shape[::-1], whole[::-1], strict=False))
        if clash or shape[len(shape) - len(self._event_shape) :] != self._event_shape:
            raise ValueError(
                f"{name}: a value of shape {shape} does not fit the batch shape "
                f"{tuple(self._batch_shape)} and then the event shape {tuple(self._event_shape)}."
            )
        if self.support is not None:
            self._validate("the value", value, self.support)
