"""`Tensor`'s methods and operators: the one place where the core and the ops are tied together.

`x.relu()` is just `tinygrad_edu.relu(x)`. These classes list the methods where editors and
type checkers can see them, and the loop below attaches them to `Tensor`.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..core.op import Op
from ..core.tensor import Tensor
from .arranging import Arranging
from .basics import Basics
from .in_place import InPlace
from .maths import Maths
from .sharing import Sharing


class TensorMethods(Basics, Sharing, Maths, InPlace, Arranging):
    """Everything that can follow `tensor.`, apart from the graph's own attributes."""


def _as_method(name: str, op: Op) -> Callable[..., Tensor]:
    """Python passes `self` only to plain functions, and an op is an object."""

    @functools.wraps(op, updated=())
    def method(self: Tensor, *args: Any, **named: Any) -> Tensor:
        return op(self, *args, **named) if args or named else op.apply(self)

    method.__module__, method.__qualname__ = Tensor.__module__, f"Tensor.{name}"  # For pickle.
    return method


for _group in TensorMethods.__bases__:
    for _name, _method in vars(_group).items():
        if _name not in ("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"):
            _method = _as_method(_name, _method) if isinstance(_method, Op) else _method
            setattr(Tensor, _name, _method)
