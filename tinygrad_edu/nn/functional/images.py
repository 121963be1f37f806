"""What the functions on sequences (1d), images (2d) and volumes (3d) have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...core.tensor import Tensor
from ...ops.arguments import require_tensors
from ...ops.windows import Shape

Function = TypeVar("Function", bound=Callable[..., Any])

_DIM_NAMES = {1: "length", 2: "height, width", 3: "depth, height, width"}


def named(name: str) -> Callable[[Function], Function]:
    """Names a function that is written once and made for each number of dims."""

    def rename(function: Function) -> Function:
        function.__name__ = function.__qualname__ = name
        return function

    return rename


def image_size(name: str, x: Tensor, dims: int) -> Shape:
    """The size of the last `dims` dims, once it is sure that channels come before them."""
    require_tensors(name, x)
    shape: Shape = x._array.shape
    if len(shape) not in (dims + 1, dims + 2):
        fix = " Add the missing dims with unsqueeze or view." if len(shape) <= dims else ""
        raise RuntimeError(
            f"{name}: expected shape (batch, channels, {_DIM_NAMES[dims]}), with or without the "
            f"batch, but got {shape}.{fix}"
        )
    if 0 in shape[-dims:]:
        raise RuntimeError(f"{name}: only the batch may be empty, but the shape is {shape}.")
    return shape[-dims:]
