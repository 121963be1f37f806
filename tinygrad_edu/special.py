"""Special functions, under the names that SciPy and PyTorch give them."""

import math

from .core.op import labelled
from .core.promotion import result_type
from .core.tensor import Tensor
from .ops import (
    as_tensor,
    digamma,
    digamma as psi,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    lgamma as gammaln,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    mvlgamma as multigammaln,
    polygamma,
    round,
    sigmoid as expit,
    sinc,
    softmax,
    xlogy,
)
from .ops.arguments import Operand, public
from .ops.special_functions import entr, ndtri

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
def ndtr(input: Tensor) -> Tensor:
    """The probability that a standard normal variable is below each element."""
    return erfc(input * -math.sqrt(0.5)) * 0.5


def xlog1py(input: Operand, other: Operand) -> Tensor:
    """`input * log1p(other)`, where 0 * log(0) counts as 0."""
    dtype = result_type(input, other)
    x, y = as_tensor(input, dtype=dtype), as_tensor(other, dtype=dtype)
    ignored = (x == 0) & ((y <= -1) | y.isinf())
    return labelled(x * log1p(y.where(~ignored, 0)), "SpecialXlog1PyBackward0")
