"""Layers that silence random activations in training, and do nothing after `eval()`."""

from collections.abc import Callable

from ..core.tensor import Tensor
from . import functional as F
from .functional.dropping import check_probability
from .module import Module

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _Dropout(Module):
    _function: Callable[..., Tensor]

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        check_probability(p)
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_Dropout):
    """Zeroes each element with probability `p`, and scales up the rest to keep the mean."""

    _function = staticmethod(F.dropout)


class Dropout1d(_Dropout):
    """Drops whole channels of sequences."""

    _function = staticmethod(F.dropout1d)


class Dropout2d(_Dropout):
    """Drops whole channels of images, where a lone pixel could be guessed from its neighbours."""

    _function = staticmethod(F.dropout2d)


class Dropout3d(_Dropout):
    """Drops whole channels of volumes."""

    _function = staticmethod(F.dropout3d)


class AlphaDropout(_Dropout):
    """Dropout for SELU networks, which keeps the mean at 0 and the variance at 1."""

    _function = staticmethod(F.alpha_dropout)


class FeatureAlphaDropout(_Dropout):
    """`AlphaDropout` of whole channels."""

    _function = staticmethod(F.feature_alpha_dropout)
