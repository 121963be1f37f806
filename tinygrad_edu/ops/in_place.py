"""The methods that end in an underscore. `core.writes` does the writing."""

from collections.abc import Callable
from typing import Any

from ..core.graph import Leaf
from ..core.op import labelled
from ..core.promotion import as_operand
from ..core.tensor import Tensor, wrap
from ..core.writes import assign, check_writable, update
from .arguments import Operand


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """From `add`, make `add_`."""
    name = f"{function.__name__}_"

    def method(input: Tensor, *args: Any, **options: Any) -> Tensor:
        return update(name, function, input, *args, **options)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`{function.__name__}`, in place."
    return method


def reshaping_in_place(function: Callable[..., Tensor], label: str) -> Callable[..., Tensor]:
    """From `unsqueeze`, make `unsqueeze_`: the tensor becomes a view of its former self."""

    def method(input: Tensor, *args: Any, **options: Any) -> Tensor:
        if type(input._node) is Leaf:
            check_writable(f"{function.__name__}_", input)
            input.data = function(input.detach(), *args, **options)
            return input
        former = wrap(input._array, input.node, input._storage)
        former._view = input._view
        view = function(former, *args, **options)
        input._array, input._view = view._array, view._view
        input._move_to(labelled(view, label)._node)
        return input

    method.__doc__ = f"`{function.__name__}`, in place."
    return method


def overwrite(name: str, target: Tensor, values: Tensor, label: str) -> Tensor:
    """Replace all the values, and give the write PyTorch's name for it."""
    before = target._node
    assign(name, target, values, ...)
    return target if target._node is before else labelled(target, label)


def copy_(input: Tensor, other: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite the values with those of `other`, which may broadcast."""
    if not isinstance(other, Tensor):
        return fill_(input, other)
    if other.ndim > input.ndim:
        other = other.expand_as(input)  # Raises; NumPy would drop leading 1s.
    return overwrite("copy_", input, other, "CopyBackwards")


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`."""
    value = as_operand("fill_", value)
    if not isinstance(value, Tensor):
        value = input.new_full((), value)
    elif value.ndim:
        raise RuntimeError(
            f"fill_: needs one value, but got shape {value._array.shape}. Use copy_."
        )
    return overwrite("fill_", input, value, "FillBackward2")


def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    return overwrite("zero_", input, input.new_zeros(()), "ZeroBackward0")


def detach_(input: Tensor) -> Tensor:
    """Cut the tensor off from the graph that made it."""
    input._node = input._view = None
    return input
