"""Sums of squared normal numbers."""

from ..core.tensor import Tensor
from ..ops.arguments import Operand
from .gamma import Gamma


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal numbers."""

    def __init__(self, df: Operand, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    def __repr__(self) -> str:
        return "Chi2()"

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return self.concentration * 2
