"""One throw of a die."""

import math
from typing import Any, ClassVar

from .. import ops
from ..core.op import labelled
from ..core.tensor import Tensor
from ..dtype_info import finfo
from ..ops.arguments import Size
from . import constraints
from .distribution import Distribution, Shape
from .utils import lazy_property, logits_to_probs, one_of, probs_to_logits


class Categorical(Distribution):
    """A position along the last dim, chosen by `probs` or by the softmax of `logits`."""

    arg_constraints: ClassVar[Any] = {
        "probs": constraints.simplex,
        "logits": constraints.real_vector,
    }
    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = one_of("Categorical", probs=probs, logits=logits)
        if not isinstance(given, Tensor) or given.ndim < 1:
            raise ValueError(f"Categorical: {name} must be a tensor with the categories last.")
        if name == "probs":
            self._param = self.probs = given / given.sum(-1, keepdim=True)
        else:
            self._param = self.logits = labelled(given.log_softmax(-1), "SubBackward0")
        super().__init__(given.shape[:-1], (), validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` or `logits`."""
        return self._param.shape

    @property
    def support(self) -> Any:
        return constraints.integer_interval(0, self.param_shape[-1] - 1)

    @property
    def mean(self) -> Tensor:
        return ops.full(self.batch_shape, math.nan, dtype=self._param.dtype)

    @property
    def mode(self) -> Tensor:
        return self._param.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape, rows = self._extended_shape(sample_shape), self.probs.detach()
        rows = rows.reshape(-1, rows.shape[-1])
        return ops.multinomial(rows, math.prod(sample_shape), replacement=True).T.reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        index, logits = value.long().unsqueeze(-1), self.logits
        if value.shape != self.batch_shape:
            index, logits = ops.broadcast_tensors(index, logits)
            index = index[..., :1]
        return logits.gather(-1, index).squeeze(-1)

    def entropy(self) -> Tensor:
        # A category that is masked with -inf has probability 0, and must add 0 rather than NaN.
        logits = self.logits.clamp(min=finfo(self.logits.dtype).min)
        return -(logits * self.probs).sum(-1)

    def _outcomes(self) -> Tensor:
        return ops.arange(self.param_shape[-1])
