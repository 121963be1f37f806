"""Correlated normal numbers."""

import math
from typing import Any, ClassVar

from .. import linalg, ops
from ..core.tensor import Tensor
from . import constraints
from .distribution import Distribution, Shape
from .utils import lazy_property, one_of


class MultivariateNormal(Distribution):
    """Vectors around `loc`. Give the covariance, its inverse, or its Cholesky factor."""

    arg_constraints: ClassVar[Any] = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = one_of(
            "MultivariateNormal",
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        if loc.ndim < 1 or matrix.ndim < 2 or loc.shape[-1] not in (1, matrix.shape[-1]):
            raise ValueError(
                f"MultivariateNormal: loc must end in a dim of size n and {name} in two, but the "
                f"shapes are {tuple(loc.shape)} and {tuple(matrix.shape)}."
            )
        batch_shape = ops.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch_shape, matrix.shape[-1])
        vars(self)[name] = matrix.expand(*batch_shape, -1, -1)
        super().__init__(batch_shape, matrix.shape[-1:], validate_args)
        if name == "precision_matrix":
            matrix = linalg.inv(matrix)
        # Not broadcast, so that a matrix that the whole batch shares is worked on only once.
        self._factor: Tensor = matrix if name == "scale_tril" else linalg.cholesky(matrix)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._factor.expand(*self.batch_shape, -1, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return (self._factor @ self._factor.mT).expand(*self.batch_shape, -1, -1)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        whitening = self._whitening()
        return (whitening.mT @ whitening).expand(*self.batch_shape, -1, -1)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self._factor**2).sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = ops.randn(self._extended_shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + _times(self._factor, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -0.5 * self._squared_distance(value) - self._log_area()

    def entropy(self) -> Tensor:
        return (self._log_area() + self.loc.size(-1) / 2).expand(self.batch_shape)

    def expand(self, batch_shape: Shape) -> "MultivariateNormal":
        loc = self.loc.expand(*batch_shape, -1)
        return MultivariateNormal(loc, scale_tril=self._factor, validate_args=self._validate_args)

    def _whitening(self) -> Tensor:
        """The inverse of the factor, which turns deviations back into standard noise."""
        identity = ops.eye(self.event_shape[0], dtype=self._factor.dtype)
        return linalg.solve_triangular(self._factor, identity, upper=False)

    def _squared_distance(self, value: Tensor) -> Tensor:
        return (_times(self._whitening(), value - self.loc) ** 2).sum(-1)

    def _log_area(self) -> Tensor:
        log_volume = self._factor.diagonal(0, -2, -1).log().sum(-1)
        return log_volume + self.loc.size(-1) * math.log(2 * math.pi) / 2


def _times(matrix: Tensor, vectors: Tensor) -> Tensor:
    if matrix.ndim == 2:
        return vectors @ matrix.T
    return (matrix @ vectors.unsqueeze(-1)).squeeze(-1)
