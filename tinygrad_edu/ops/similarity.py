"""How alike two vectors are, by angle or by distance."""

from ..core.op import labelled
from ..core.promotion import common
from ..core.tensor import Tensor
from .arguments import public, require_tensors
from .broadcasting import broadcast_tensors
from .diagonals import triu_indices

__all__ = ["cosine_similarity", "pairwise_distance", "pdist"]


@public
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. No length counts as below `eps`."""
    require_tensors("cosine_similarity", x2)
    x1, x2 = common("cosine_similarity", [x1, x2])
    # Each is scaled before the two are broadcast, unless that would change its length.
    ndim = max(x1.ndim, x2.ndim)
    x1, x2 = (x.reshape((1,) * (ndim - x.ndim) + tuple(x.shape)) for x in (x1, x2))
    if ndim and x1.size(dim) != x2.size(dim):
        x1, x2 = broadcast_tensors(x1, x2)
    return (_unit(x1, dim, eps) * _unit(x2, dim, eps)).sum(dim)


def _unit(x: Tensor, dim: int, eps: float) -> Tensor:
    length = x.norm(2, dim, keepdim=True)
    shortfall = (eps - length.detach()).relu()  # Unlike `clamp`, this leaves the gradient alone.
    return x / (length + shortfall)


@public
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dim."""
    return labelled((x1 - x2 + eps).norm(p, -1, keepdim=keepdim), "NormBackward1")


@public
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The distance between each row of a matrix and each later row."""
    if input.ndim != 2:
        raise RuntimeError(f"pdist: needs a matrix, but the shape is {tuple(input.shape)}.")
    first, second = triu_indices(len(input), len(input), 1)
    return labelled((input[first] - input[second]).norm(p, 1), "PdistBackward0")
