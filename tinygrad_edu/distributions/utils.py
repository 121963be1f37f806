"""What several distributions share."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, TypeVar

from .. import ops
from ..core import dtypes
from ..core.modes import enable_grad
from ..core.tensor import Tensor
from ..dtype_info import finfo
from ..ops.arguments import Operand

Value = TypeVar("Value")


def lazy_property(compute: Callable[[Any], Value]) -> "functools.cached_property[Value]":
    """Computed on first use. It is recorded even under no_grad, as later uses may need that."""
    return functools.cached_property(enable_grad()(compute))


def broadcast_all(*values: Operand) -> tuple[Tensor, ...]:
    """Numbers and tensors, as tensors of one shape."""
    for x in values:
        if not isinstance(x, (Tensor, numbers.Real)):
            raise ValueError(
                f"A distribution takes numbers and tensors, not {type(x).__name__}. "
                "Convert it with tensor(...)."
            )
    dtype = next((x.dtype for x in values if isinstance(x, Tensor)), dtypes.get_default_dtype())
    dtype = dtype if dtype.is_floating_point else dtypes.get_default_dtype()
    tensors = [x if isinstance(x, Tensor) else ops.full((), x, dtype=dtype) for x in values]
    return ops.broadcast_tensors(*tensors)


def one_of(name: str, **given: Any) -> tuple[str, Any]:
    """The name and value of the only option that is not None."""
    found = [(option, value) for option, value in given.items() if value is not None]
    if len(found) != 1:
        raise ValueError(f"{name}: give exactly one of {', '.join(given)}.")
    return found[0]


def sum_last(x: Tensor, count: int) -> Tensor:
    """The sum over the last `count` dims, which may be none."""
    return x.sum(tuple(range(-count, 0))) if count else x


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities kept just inside 0 and 1, so that their logarithms are finite."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Log probabilities, or log odds if each one is of a yes against a no."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """The opposite of `probs_to_logits`."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def softplus(x: Tensor) -> Tensor:
    """`log(1 + exp(x))`, without overflow."""
    return ops.logaddexp(x, x.new_zeros(()))


def times_log(weight: Tensor, log: Tensor) -> Tensor:
    """`weight * log`, where what never happens counts for nothing: 0 * -inf is 0."""
    return weight * log.masked_fill((weight == 0) & log.isinf(), 0)
