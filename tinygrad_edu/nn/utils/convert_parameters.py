"""All of a model's parameters as one vector, and back."""

from collections.abc import Iterable

from ...core.tensor import Tensor
from ...ops import cat
from ...ops.arguments import require_tensors

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters, flattened and joined end to end."""
    return cat([param.reshape(-1) for param in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Give each parameter its stretch of `vec`, whose memory it then shares."""
    require_tensors("vector_to_parameters", vec)
    parameters, start = list(parameters), 0
    needed = sum(param.numel() for param in parameters)
    if vec.numel() < needed:
        raise RuntimeError(
            f"vector_to_parameters: the parameters hold {needed} numbers, but the vector has "
            f"shape {tuple(vec.shape)}. Make it with parameters_to_vector on the same model."
        )
    for param in parameters:
        param.data = vec.detach()[start : start + param.numel()].view(param.shape)
        start += param.numel()
