"""Treating a batch of outcomes as one."""

from typing import Any

from ..core.tensor import Tensor
from . import constraints
from .distribution import Distribution, Shape
from .utils import sum_last


class Independent(Distribution):
    """Makes the last batch dims of a distribution part of its event, so `log_prob` sums them."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        base = base_distribution
        kept = len(base.batch_shape) - reinterpreted_batch_ndims
        if kept < 0:
            raise ValueError(
                f"Independent: cannot take {reinterpreted_batch_ndims} dims from the batch shape "
                f"{tuple(base.batch_shape)}."
            )
        self.base_dist, self.reinterpreted_batch_ndims = base, reinterpreted_batch_ndims
        self.has_rsample = base.has_rsample
        event_shape = base.batch_shape[kept:] + base.event_shape
        super().__init__(base.batch_shape[:kept], event_shape, validate_args)

    @property
    def support(self) -> Any:
        return constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return sum_last(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"
