"""The layer that multiplies two inputs together."""

from ...core.op import labelled
from ...core.promotion import matching
from ...core.tensor import Tensor
from ...ops.arguments import require_tensors
from ...ops.products import linear

__all__ = ["bilinear"]


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]`, for each sample and each output k."""
    require_tensors("bilinear", input1, input2, weight)
    matching("bilinear", [input1, input2, weight])
    shape1, shape2 = tuple(input1.shape), tuple(input2.shape)
    if (
        weight.ndim != 3
        or shape1[:-1] != shape2[:-1]
        or shape1[-1:] + shape2[-1:] != weight.shape[1:]
    ):
        raise RuntimeError(
            f"bilinear: inputs of shapes {shape1} and {shape2} do not fit a weight of shape "
            f"{tuple(weight.shape)}. They must be (..., in1), (..., in2) and (out, in1, in2)."
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(
            f"bilinear: the bias must have shape ({len(weight)},), not {tuple(bias.shape)}."
        )
    halfway = linear(input2, weight.flatten(0, 1)).reshape(*shape1[:-1], *weight.shape[:2])
    result = (halfway * input1.unsqueeze(-2)).sum(-1)
    return labelled(result, "ViewBackward0") if bias is None else result + bias
