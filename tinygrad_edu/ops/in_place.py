"""The methods that end in an underscore. `core.writes` does the writing."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.graph import Leaf
from ..core.modes import enable_grad, mode
from ..core.op import labelled, observers
from ..core.primitives import add_at, put
from ..core.promotion import as_operand
from ..core.storage import now
from ..core.tensor import Tensor, wrap
from ..core.writes import assign, check_writable, update
from ..kernels import QUIET, Array
from .arguments import Operand
from .compare import MANY, masked_fill
from .creation import filled
from .shapes import clone
from .strides import shortened


def written_directly(write: Callable[..., Any], target: Tensor, source: Any, *key: Any) -> bool:
    """Try NumPy's own `write(target, *key, source)`, which is enough if nothing records it.

    What NumPy refuses is left to the engine, which converts the source or explains the mistake.
    """
    if isinstance(source, Tensor):
        tracked, source = source.node, source._array
    elif type(source) in (float, int):
        tracked = None
    else:
        return False
    view = target._view
    if observers or (mode.recording and (tracked or target.node or (view and view.cut))):
        return False
    try:
        QUIET.copy().run(write, target._array, *key, source)
    except (IndexError, OverflowError, TypeError, ValueError):
        return False
    target._storage.written_at = now()
    return True


def in_place(function: Callable[..., Tensor], in_numpy: Any = None) -> Callable[..., Tensor]:
    """From `add`, make `add_`. `in_numpy` does the same to an array, given a number or its like."""
    name = f"{function.__name__}_"

    def method(input: Tensor, *args: Any, **options: Any) -> Tensor:
        if in_numpy and len(args) == 1 and not options:
            other, dtype = args[0], input._array.dtype
            alike = other._array.dtype is dtype if isinstance(other, Tensor) else dtype.char != "e"
            if alike and written_directly(in_numpy, input, other):
                return input
        return update(name, function, shortened(input), *args, **options)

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
    assign(name, shortened(place), values, *key, how=add_at if accumulate else put)
    return target if target._node is before else labelled(target, label)


def overwrite(name: str, target: Tensor, values: Tensor, label: str) -> Tensor:
    """Replace all the values, and give the write PyTorch's name for it."""
    if written_directly(operator.setitem, target, values, ...):
        return target
    before = target._node
    assign(name, shortened(target), values, ...)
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
    if other._array.ndim > input._array.ndim:
        other = other.expand_as(input)  # Raises; NumPy would drop leading 1s.
    return overwrite("copy_", input, other, "CopyBackwards")


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`."""
    return _fill("fill_", input, value, "FillBackward2")


def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    return _fill("zero_", input, 0, "ZeroBackward0")


def _fill(name: str, target: Tensor, value: Operand, label: str) -> Tensor:
    if not isinstance(value, Tensor) and written_directly(np.ndarray.fill, target, value):
        return target
    return overwrite(name, target, one_value(name, target, value), label)


def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`masked_fill`, in place."""
    few = input._array.size < MANY and isinstance(mask, Tensor) and type(value) in (int, float)
    if few and written_directly(_fill_where, input, value, mask._array):
        return input
    return update("masked_fill_", masked_fill, shortened(input), mask, value)


def _fill_where(target: Array, mask: Array, value: float) -> None:
    np.copyto(target, value, where=mask)


def detach_(input: Tensor) -> Tensor:
    """Cut the tensor off from the graph that made it."""
    input._node = input._view = None
    return input
