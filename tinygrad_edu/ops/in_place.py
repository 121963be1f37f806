"""The methods that end in an underscore. `core.writes` does the writing."""

from collections.abc import Callable
from typing import Any

from ..core.graph import Leaf
from ..core.modes import enable_grad
from ..core.op import labelled
from ..core.primitives import add_at, put
from ..core.promotion import as_operand
from ..core.tensor import Tensor, wrap
from ..core.writes import assign, check_writable, update
from .arguments import Operand
from .creation import filled
from .shapes import clone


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
        with enable_grad():  # Under no_grad too, the tensor keeps its history.
            view = function(former, *args, **options)
        input._array, input._view = view._array, view._view
        input._move_to(labelled(view, label)._node)
        return input

    method.__doc__ = f"`{function.__name__}`, in place."
    return method


def copying(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """From `scatter_`, make `scatter`."""

    def on_a_copy(input: Tensor, *args: Any, **options: Any) -> Tensor:
        return function(clone(input), *args, **options)

    on_a_copy.__name__ = on_a_copy.__qualname__ = function.__name__[:-1]
    on_a_copy.__doc__ = f"`{function.__name__}`, on a copy."
    return on_a_copy


def write(
    name: str, target: Tensor, values: Tensor, key: Any, label: str, accumulate: bool = False
) -> Tensor:
    """`target[key] = values`, with PyTorch's name for the write. A 0-d target counts as 1-d."""
    before, place = target._node, target if target._array.ndim else target.view(1)
    assign(name, place, values, *key, how=add_at if accumulate else put)
    return target if target._node is before else labelled(target, label)


def overwrite(name: str, target: Tensor, values: Tensor, label: str) -> Tensor:
    """Replace all the values, and give the write PyTorch's name for it."""
    before = target._node
    assign(name, target, values, ...)
    return target if target._node is before else labelled(target, label)


def one_value(name: str, like: Tensor, value: Any) -> Tensor:
    """A number or a 0-d tensor, as a 0-d tensor to write into `like`."""
    if type(value) not in (int, float):
        value = as_operand(name, value)
    if not isinstance(value, Tensor):
        return wrap(filled((), value, like._array.dtype))
    if value._array.ndim:
        raise RuntimeError(f"{name}: needs one value, but got shape {value._array.shape}.")
    return value


def copy_(input: Tensor, other: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite the values with those of `other`, which may broadcast."""
    if not isinstance(other, Tensor):
        return fill_(input, other)
    if other.ndim > input.ndim:
        other = other.expand_as(input)  # Raises; NumPy would drop leading 1s.
    return overwrite("copy_", input, other, "CopyBackwards")


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`."""
    return overwrite("fill_", input, one_value("fill_", input, value), "FillBackward2")


def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    return overwrite("zero_", input, one_value("zero_", input, 0), "ZeroBackward0")


def detach_(input: Tensor) -> Tensor:
    """Cut the tensor off from the graph that made it."""
    input._node = input._view = None
    return input
