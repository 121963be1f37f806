"""Special functions, under the names that SciPy and PyTorch give them."""

import math

from .core.op import labelled
from .core.promotion import result_type
from .core.tensor import Tensor
from .ops import (
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    polygamma,
    round,
    sinc,
    softmax,
    xlogy,
)
from .ops import digamma as psi
from .ops import lgamma as gammaln
from .ops import mvlgamma as multigammaln
from .ops import sigmoid as expit
from .ops.arguments import public
from .ops.special_functions import ndtri

__all__ = [
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfinv",
    "exp2",
    "expit",
    "expm1",
    "gammaln",
    "log1p",
    "log_softmax",
    "logit",
    "logsumexp",
    "multigammaln",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "round",
    "sinc",
    "softmax",
    "xlog1py",
    "xlogy",
]


@public
def entr(input: Tensor) -> Tensor:
    """`-x * log(x)`, each probability's share of the entropy. It is -inf below zero."""
    return labelled(
        (0 - xlogy(input, input)).masked_fill(input < 0, -math.inf), "SpecialEntrBackward0"
    )


@public
def ndtr(input: Tensor) -> Tensor:
    """The probability that a standard normal variable is below each element."""
    return erfc(input * -math.sqrt(0.5)) * 0.5


@public
def xlog1py(input: Tensor, other: Tensor) -> Tensor:
    """`input * log1p(other)`, where 0 * log(0) counts as 0."""
    other = other if isinstance(other, Tensor) else (input * 1.0).new_tensor(other)
    other = other.to(result_type(input, other))
    ignored = (input == 0) & ((other <= -1) | other.isinf())
    return labelled(input * log1p(other.where(~ignored, 0)), "SpecialXlog1PyBackward0")
