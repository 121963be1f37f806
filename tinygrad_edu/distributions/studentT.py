"""Student's t distribution."""

import math
from typing import Any, ClassVar

from ..core.tensor import Tensor
from ..ops.arguments import Operand
from . import constraints
from .chi2 import Chi2
from .location_scale import LocationScale
from .utils import broadcast_all


class StudentT(LocationScale):
    """A bell whose tails are the heavier the fewer degrees of freedom `df` it has."""

    arg_constraints: ClassVar[Any] = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }

    def __init__(
        self,
        df: Operand,
        loc: Operand = 0.0,
        scale: Operand = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale**2 * self.df / (self.df - 2).masked_fill(self.df <= 2, 1)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def log_prob(self, value: Tensor) -> Tensor:
        fall = (self._standardised(value) ** 2 / self.df).log1p()
        return -(self.df + 1) / 2 * fall - self._log_area()

    def entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return half * (half.digamma() - (self.df / 2).digamma()) + self._log_area()

    def _log_area(self) -> Tensor:
        log_width = self.scale.log() + (math.pi * self.df).log() / 2
        return log_width + (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()

    def _noise(self, blank: Tensor) -> Tensor:
        normal = blank.normal_()
        squares = Chi2(self.df.expand(blank.shape), validate_args=False).rsample()
        return normal * (self.df / squares).sqrt()
