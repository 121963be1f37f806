"""A distribution seen through invertible functions."""

import math
from typing import Any

from .. import ops
from ..core.modes import no_grad
from ..core.tensor import Tensor
from ..ops.arguments import Operand
from . import constraints
from .distribution import Distribution, Shape
from .transforms import AffineTransform, ComposeTransform, Transform
from .utils import sum_last


class TransformedDistribution(Distribution):
    """Samples of a base distribution, put through each of the transforms in turn."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        base = base_distribution
        listed = [transforms] if isinstance(transforms, Transform) else transforms
        self.transforms = ComposeTransform(listed).parts
        affine = [t for t in self.transforms if isinstance(t, AffineTransform)]
        shapes = [getattr(x, "shape", ()) for t in affine for x in (t.loc, t.scale)]
        shape = ops.broadcast_shapes(base._extended_shape(), *shapes)
        if shape != base._extended_shape():  # Each element needs noise of its own.
            base = base.expand(shape[: len(shape) - len(base.event_shape)])
        self.base_dist, self.has_rsample = base, base.has_rsample
        cut = len(shape) - max([len(base.event_shape), *[t.event_dim for t in self.transforms]])
        super().__init__(shape[:cut], shape[cut:], validate_args)

    @property
    def support(self) -> Any:
        last = self.transforms[-1].codomain if self.transforms else self.base_dist.support
        more = len(self.event_shape) - last.event_dim
        return constraints.independent(last, more) if more else last

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        dims, y = len(self.event_shape), value
        stretch: Operand = 0
        for transform in reversed(self.transforms):
            x = transform.inv(y)
            each = transform.log_abs_det_jacobian(x, y)
            stretch, y = sum_last(each, dims - transform.event_dim) + stretch, x
        base = self.base_dist
        return sum_last(base.log_prob(y), dims - len(base.event_shape)) + -stretch

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        return self._oriented(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._oriented(value)))

    def _forward(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def _oriented(self, share: Tensor) -> Tensor:
        """A falling transform turns the share below a value into the share above it."""
        sign = math.prod([transform.sign for transform in self.transforms])
        return share * sign + (1 - sign) / 2
