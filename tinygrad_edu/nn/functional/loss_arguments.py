"""What the losses share: checking the target's shape, weighting, and reducing."""

import math
import warnings

import numpy as np

from ...core.tensor import Tensor
from ...ops.arguments import require_tensors

REDUCTIONS = ("mean", "sum", "none")


class ShapeError(RuntimeError, ValueError):
    """The target does not fit the prediction. PyTorch's losses raise either base class."""


def chosen_reduction(
    name: str, reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> str:
    """Check `reduction`. The two flags that old programs pass instead overrule it."""
    if size_average is not None or reduce is not None:
        return old_reduction(name, size_average, reduce, stacklevel=4)
    if reduction in REDUCTIONS:
        return reduction
    if reduction == "elementwise_mean":
        warnings.warn(f"{name}: {reduction!r} is deprecated. Use 'mean'.", stacklevel=3)
        return "mean"
    raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")


def old_reduction(
    name: str, size_average: bool | None, reduce: bool | None, stacklevel: int
) -> str:
    """What the two deprecated flags mean. One that is left out counts as true."""
    averaged, combined = (flag is None or flag for flag in (size_average, reduce))
    reduction = "none" if not combined else "mean" if averaged else "sum"
    warnings.warn(
        f"{name}: size_average={size_average!r} and reduce={reduce!r} are deprecated, and "
        f"together mean reduction={reduction!r}. Pass reduction by name instead.",
        stacklevel=stacklevel,
    )
    return reduction


def reduced(values: Tensor, reduction: str) -> Tensor:
    """The losses as they are, or their mean, or their sum."""
    return values if reduction == "none" else values.mean() if reduction == "mean" else values.sum()


def paired(name: str, input: Tensor, target: Tensor, exact: bool = False) -> tuple[Tensor, Tensor]:
    """Give the prediction and the target one shape, unless that would enlarge the prediction."""
    if not (isinstance(input, Tensor) and isinstance(target, Tensor)):
        require_tensors(name, input, target)
    have, want = input._array.shape, target._array.shape
    if have == want:
        return input, target
    problem = f"{name}: the prediction has shape {have} and the target {want}"
    try:
        both = np.broadcast_shapes(have, want)
    except ValueError:
        raise ShapeError(f"{problem}, which do not match. {_shape_fix(have, want)}") from None
    if math.prod(both) != math.prod(have):
        raise ShapeError(f"{problem}, which would broadcast to {both}. {_shape_fix(have, want)}")
    if exact:
        raise ShapeError(f"{problem}, and they must be equal. {_shape_fix(have, want)}")
    if math.prod(want) != math.prod(have):
        warnings.warn(
            f"{problem}, so the target is repeated. {_shape_fix(have, want)}", stacklevel=3
        )
    return input.reshape(both), target.expand(both)


def _shape_fix(have: tuple[int, ...], want: tuple[int, ...]) -> str:
    if have == (*want, 1):
        return f"Use target.unsqueeze({len(want)}) or prediction.squeeze({len(want)})."
    if want == (*have, 1):
        return f"Use target.squeeze({len(have)}) or prediction.unsqueeze({len(have)})."
    if math.prod(have) == math.prod(want):
        return "Reshape or transpose one of them to match the other."
    return "Give the last layer one output per target column; to repeat one side, use expand_as."


def weighted(name: str, values: Tensor, weight: Tensor | None) -> Tensor:
    """`values * weight`, unless that would enlarge `values`."""
    if weight is None:
        return values
    require_tensors(name, weight)
    result = values * weight
    if result.shape != values.shape:
        raise ShapeError(
            f"{name}: weights of shape {weight._array.shape} would broadcast the prediction from "
            f"{values._array.shape} to {result._array.shape}. "
            + _shape_fix(values._array.shape, weight._array.shape).replace("target", "weight")
        )
    return result
