"""What the distributions that shift and stretch one standard shape share."""

from typing import Any, ClassVar

from ..core.tensor import Tensor
from ..ops.arguments import Operand
from . import constraints
from .distribution import Distribution, Shape
from .utils import broadcast_all


class LocationScale(Distribution):
    """`loc + scale * noise`. A subclass describes the noise."""

    arg_constraints: ClassVar[Any] = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Operand, scale: Operand, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)

    @property
    def mode(self) -> Tensor:
        return self.loc

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self._noise(self.loc.new_empty(self._extended_shape(sample_shape)))
        return self.loc + noise * self.scale

    def _noise(self, blank: Tensor) -> Tensor:
        """Samples for `loc` 0 and `scale` 1, in the shape and dtype of `blank`."""
        raise NotImplementedError

    def _standardised(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (value - self.loc) / self.scale
