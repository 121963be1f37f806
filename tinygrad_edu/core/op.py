"""`Op`: a forward function and one derivative rule per input.

    @op(promote=floating)
    def tanh(x: Array) -> Array:
        return np.tanh(x)

    @tanh.derivative("x")
    def _(grad: Array, out: Array) -> Array:
        return grad * (1 - out * out)

A rule gets the gradient of the result, then whatever else it names: any of the forward function's
parameters, `out` for the result, or `shape` for the shape of the first input. Rules use only
operators and other ops, so they work on arrays (fast) and on tensors (recorded, which gives
derivatives of any order).
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..kernels import QUIET
from ..watching import user_origin, watchers
from . import dtypes
from .errors import broadcast_error
from .graph import Array
from .modes import mode
from .promotion import Policy, as_operand
from .record import Plan, parameter_names, record, roles
from .tensor import Tensor, raw, wrap
from .views import View

Function = TypeVar("Function", bound=Callable[..., Any])

OPS: dict[str, "Op"] = {}  # Every op, by name. The tests check each against finite differences.

# Each is called as observer(op, args, result) after every op on tensors, in any thread.
observers: list[Callable[["Op", tuple[Any, ...], Tensor], None]] = []


class Op:
    """A differentiable function. On tensors it is recorded; on plain arrays it just runs."""

    def __init__(self, forward: Callable[..., Array], promote: Policy | None, label: str) -> None:
        functools.update_wrapper(self, forward)
        self.forward, self.promote = forward, promote
        self.name = forward.__name__.strip("_")
        self.label = label or self.name.title().replace("_", "") + "Backward0"
        self.parameters = parameter_names(forward)
        # The data comes first and is annotated `Array`. Options, such as dims, follow it.
        self.operands = sum(forward.__annotations__[name] is Array for name in self.parameters)
        self.rules: dict[str, Callable[..., Array]] = {}
        self.undo: Callable[..., Tensor] | None = None
        self.diagnose: Callable[..., Exception | None] = functools.partial(
            broadcast_error, self.name
        )
        self.in_place = False
        self.plan = functools.lru_cache(maxsize=32)(functools.partial(Plan, self))
        OPS[self.name] = self

    def derivative(self, name: str) -> Callable[[Function], Function]:
        """Decorates the rule for the input called `name`."""

        def register(rule: Function) -> Function:
            self.rules[name] = rule
            return rule

        return register

    def write_back(self, undo: Callable[..., Tensor]) -> None:
        """Makes this op a view. `undo(parent, changed_view, *options)` gives the changed parent."""
        self.undo = undo

    def on_error(self, diagnose: Function) -> Function:
        """Decorates a function that, when NumPy refuses the inputs, says what is wrong."""
        self.diagnose = diagnose
        return diagnose

    def __call__(self, *args: Any, **named: Any) -> Tensor:
        if named:  # PyTorch calls the first argument `input`, and lets `out` take the result.
            if (out := named.pop("out", None)) is not None:
                return Tensor._receive(out, self.name, self(*args, **named))
            args = (named.pop("input"), *args) if "input" in named else args
            args = inspect.signature(self.forward).bind(*args, **named).args
        for arg in args:
            if isinstance(arg, Tensor):
                return self.apply(*args)
        for arg in args:
            if isinstance(arg, (np.ndarray, np.generic)):
                return self.forward(*args)  # type: ignore[no-any-return]
        raise TypeError(f"{self.name}: expected a tensor. Make one with tensor(...).")

    def run(self, *args: Any) -> Tensor:
        """Run the op on tensors, after converting them to one dtype."""
        if self.promote is None:
            return self._run(args)
        given = [as_operand(self.name, x) for x in args[: self.operands]]
        operands, options = self.promote(self.name, given), args[self.operands :]
        if self.rules and any(getattr(x, "dtype", None) is dtypes.float16 for x in operands):
            # float16 overflows early and NumPy is slow at it: work in float32 and round once.
            operands = [x.float() if isinstance(x, Tensor) else x for x in given]
            return labelled(self._run((*operands, *options)).half(), self.label)
        return self._run((*operands, *options))

    # What callers use. `tinygrad_edu.shortcuts` replaces it with an unrolled `run`.
    apply: Callable[..., Tensor] = run

    def _run(self, args: tuple[Any, ...]) -> Tensor:
        """Compute the result, and add it to the graph."""
        values = [raw(x) for x in args]
        for watcher in watchers if self.in_place else ():
            watcher.before_write(args)
        try:
            result = wrap(np.asarray(QUIET.copy().run(self.forward, *values)))
        except (ValueError, TypeError) as error:
            inspect.signature(self.forward).bind(*args)  # A wrong number of arguments raises here.
            raise self.diagnose(*values) or RuntimeError(f"{self.name}: {error}") from None
        given = roles(args)
        if self.undo is not None:
            result._storage, result._view = args[0]._storage, View(self, args)
        if self.rules and mode.recording and "g" in given:
            result._node = record(self.plan(given), args, result)
            result._node.origin = user_origin()
        for observer in observers:
            observer(self, args, result)
        return result

    def __get__(self, instance: object, owner: type) -> Callable[..., Tensor]:
        """Makes `help` treat it as a function. `tinygrad_edu.methods` makes `x.tanh()` from it."""
        return self

    def __reduce__(self) -> str:
        return self.forward.__name__


def op(promote: Policy | None = None, label: str = "") -> Callable[[Callable[..., Array]], Op]:
    """Decorates a forward function. `label` names its nodes, if not after the function."""
    return lambda forward: Op(forward, promote, label)


def labelled(tensor: Tensor, label: str) -> Tensor:
    """Rename a new tensor's node, where one op of ours stands for several of PyTorch's."""
    if tensor._node is not None:
        tensor._node.label = label
    return tensor
