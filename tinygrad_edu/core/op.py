"""`Op`: a forward function and one derivative rule per input.

    @op(promote=floating)
    def tanh(x: Array) -> Array:
        return np.tanh(x)

    @tanh.derivative("x")
    def _(grad: Array, out: Array) -> Array:
        return grad * (1 - out * out)

A rule gets the gradient of the result, then whatever else it names: any of the forward function's
parameters, `out` for the result, or `shape` for the shape of the first input. Only what is named
gets saved. Rules use only operators and other ops, so they work on arrays (fast) and on tensors
(recorded, which gives derivatives of any order).
"""

import functools
import inspect
from collections.abc import Callable, Container
from operator import itemgetter
from types import MethodType
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from ..kernels import QUIET
from . import dtypes
from .graph import Array, Node
from .modes import mode
from .promotion import Policy, as_operand
from .storage import Storage
from .tensor import Tensor, wrap
from .views import View

Rule = TypeVar("Rule", bound=Callable[..., Array])
Diagnosis = TypeVar("Diagnosis", bound=Callable[..., Exception | None])

# Each is called as observer(op, args, result) after every op on tensors, in any thread.
observers: list[Callable[["Op", tuple[Any, ...], Tensor], None]] = []

_FLOAT32, _FLOAT64 = dtypes.float32.numpy, dtypes.float64.numpy
_NUMBERS = {float, int}


class Plan(NamedTuple):
    """What backward takes for one choice of inputs that need gradients.

    Positions refer to the list [*inputs, out, shape, grad].
    """

    op: "Op"
    tracked: list[int]  # The inputs that need gradients: one per edge.
    rules: list[tuple[Callable[..., Array], Callable[..., Any]]]  # Each with its argument picker.
    reads: list[int]  # What those rules need saved.
    reads_shape: bool
    single_use: bool  # Whether they read data, which backward then releases.


class Op:
    """A differentiable function. On tensors it is recorded; on plain arrays it just runs."""

    def __init__(
        self, forward: Callable[..., Array], promote: Policy | None, label: str | None
    ) -> None:
        functools.update_wrapper(self, forward)
        self.forward, self.promote = forward, promote
        self.name = forward.__name__.strip("_")
        self.label = label or self.name.title().replace("_", "") + "Backward0"
        self.parameters = _parameter_names(forward)
        # The data comes first and is annotated `Array`. Options, such as dims, follow it.
        self.operands = sum(forward.__annotations__[name] is Array for name in self.parameters)
        self.rules: dict[str, Callable[..., Array]] = {}
        self.undo: Callable[..., Tensor] | None = None
        self.diagnose: Callable[..., Exception | None] = self._diagnose_broadcast
        self.in_place = False
        self.plan = functools.lru_cache(maxsize=32)(self._plan)

    def derivative(self, name: str) -> Callable[[Rule], Rule]:
        """Decorates the rule for the input called `name`."""

        def register(rule: Rule) -> Rule:
            self.rules[name] = rule
            return rule

        return register

    def write_back(self, undo: Callable[..., Tensor]) -> None:
        """Makes this op a view. `undo(parent, changed_view, *options)` gives the changed parent."""
        self.undo = undo

    def on_error(self, diagnose: Diagnosis) -> Diagnosis:
        """Decorates a function that, when NumPy refuses the inputs, says what is wrong."""
        self.diagnose = diagnose
        return diagnose

    def __call__(self, *args: Any, **named: Any) -> Tensor:
        if named:  # PyTorch calls the first argument `input`.
            args = (named.pop("input"), *args) if "input" in named else args
            args = inspect.signature(self.forward).bind(*args, **named).args
        for arg in args:
            if isinstance(arg, Tensor):
                return self.apply(args)
        for arg in args:
            if isinstance(arg, (np.ndarray, np.generic)):
                return self.forward(*args)  # type: ignore[no-any-return]
        raise TypeError(f"{self.name}: expected a tensor. Make one with tensor(...).")

    def apply(self, args: tuple[Any, ...], promoted: bool = False) -> Tensor:
        """Run the op on tensors, and record it. Every op passes through here."""
        values, edges = [], []
        tracked, bit = 0, 1  # Bit i of `tracked` says that input i needs a gradient.
        dtype, kinds = None, 0
        for arg in args:
            if isinstance(arg, Tensor):
                if arg._view is not None:
                    arg._view.refresh(arg)
                if arg._node is not None:
                    edges.append(arg._node)
                    tracked += bit
                arg = arg._array
                if arg.dtype is not dtype:
                    dtype, kinds = arg.dtype, kinds + 1
            elif len(values) < self.operands and type(arg) not in _NUMBERS:
                kinds = 2
            values.append(arg)
            bit += bit
        if (kinds != 1 or (dtype is not _FLOAT32 and dtype is not _FLOAT64)) and not promoted:
            if self.promote is not None:
                return self._apply_promoted(self.promote, args)

        try:
            array = QUIET.copy().run(self.forward, *values)
        except (ValueError, TypeError) as error:
            raise self.diagnose(*values) or RuntimeError(f"{self.name}: {error}") from None
        if type(array) is not np.ndarray:
            array = np.asarray(array)  # NumPy gives a scalar where we want a 0-d array.

        result = wrap(array)
        if self.undo is not None:
            result._storage, result._view = args[0]._storage, View(self, args)
        if edges and mode.recording and self.rules:
            values.append(array)
            result._node = OpNode(self.plan(tracked + bit), edges, (*args, result), values)
        if observers:
            for observer in observers:
                observer(self, args, result)
        return result

    def _apply_promoted(self, promote: Policy, args: tuple[Any, ...]) -> Tensor:
        operands = promote(self.name, [as_operand(self.name, x) for x in args[: self.operands]])
        options = args[self.operands :]
        if not (self.rules and any(getattr(x, "dtype", None) is dtypes.float16 for x in operands)):
            return self.apply((*operands, *options), promoted=True)
        # float16 overflows early and NumPy is slow at it: compute in float32 and round once.
        operands = [x.float() if isinstance(x, Tensor) else x for x in operands]
        return labelled(self.apply((*operands, *options), promoted=True).half(), self.label)

    def _plan(self, bits: int) -> Plan:
        count = bits.bit_length() - 1  # The top bit marks the end of the inputs.
        tracked = [i for i in range(count) if bits >> i & 1]
        places = {name: [i][: i < count] for i, name in enumerate(self.parameters)}
        places[self.parameters[-1]] = list(range(len(self.parameters) - 1, count))  # For `*args`.
        places |= {"out": [count], "shape": [count + 1], "grad": [-1]}
        rules, reads = [], set()
        for i in tracked:
            rule = self.rules[self.parameters[min(i, len(self.parameters) - 1)]]
            picks = [at for name in _parameter_names(rule) for at in places.get(name, [])]
            if "position" in _parameter_names(rule):  # One rule that serves all of `*args`.
                rule = functools.partial(rule, position=i - len(self.parameters) + 1)
            rules.append((rule, itemgetter(*picks) if picks[1:] else itemgetter(slice(-1, None))))
            reads.update(picks)
        saved = sorted(reads - {-1, count + 1})
        single_use = any(i < self.operands or i == count for i in saved)
        return Plan(self, tracked, rules, saved, count + 1 in reads, single_use)

    def _diagnose_broadcast(self, *values: Any) -> Exception | None:
        return broadcast_error(self.name, *(x.shape for x in values if isinstance(x, np.ndarray)))

    @overload
    def __get__(self, tensor: None, owner: type) -> "Op": ...
    @overload
    def __get__(self, tensor: object, owner: type) -> Callable[..., Tensor]: ...
    def __get__(self, tensor: object, owner: type) -> Callable[..., Tensor]:
        """Lets the one definition serve `tanh(x)` and `x.tanh()`."""
        return self if tensor is None else MethodType(self, tensor)

    def __reduce__(self) -> str:
        return self.forward.__name__


class OpNode(Node):
    """The record of one call of an op."""

    __slots__ = ("plan", "saved", "storages")

    def __init__(
        self, plan: Plan, edges: list[Node], sources: tuple[Any, ...], values: list[Any]
    ) -> None:
        saved: list[Any] = [None] * len(values)
        storages: dict[int, Storage] = {}
        for i in plan.reads:
            source = sources[i]
            if isinstance(source, Tensor):
                storages[i] = source._storage
                saved[i] = source._storage.keep(values[i])
            else:
                saved[i] = source
        if plan.reads_shape:
            saved.append(values[0].shape)
        self.plan, self.storages = plan, storages
        self.saved: list[Any] | None = saved
        Node.__init__(self, plan.op.label, values[-1], edges)

    @property
    def spent(self) -> bool:
        return self.saved is None

    def backward(
        self, grad: Array, needed: Container[Node] | None, retain_graph: bool, create_graph: bool
    ) -> list[tuple[Node, Array]]:
        if self.saved is None:
            raise self.spent_error()
        plan, values = self.plan, [*self.saved, grad]
        for i, storage in self.storages.items():
            if storage.changed_since(self.time, values[i]):
                raise changed_error(plan.op.name, values[i].shape)
            if create_graph:
                nodes = dict(zip(plan.tracked, self.edges, strict=True))
                is_out = i == len(self.saved) - 1 - plan.reads_shape
                values[i] = wrap(values[i], self if is_out else nodes.get(i), storage)

        results = []
        for edge, (rule, pick) in zip(self.edges, plan.rules):  # noqa: B905
            if needed is None or edge in needed:
                result = rule(*pick(values))
                if result is grad and not (create_graph or plan.op.in_place):
                    result = grad[...]  # A view, which tells the engine not to write into it.
                results.append((edge, result))
        if not retain_graph and (plan.single_use or self.storages):
            self.saved, self.storages = None, _NOTHING
        return results


_NOTHING: dict[int, Storage] = {}

OPS: dict[str, Op] = {}  # Every op, by name. The tests check each one against finite differences.


def op(promote: Policy | None = None, label: str | None = None) -> Callable[[Any], Op]:
    """Decorates a forward function. `label` names its nodes, if not after the function."""

    def define(forward: Callable[..., Array]) -> Op:
        new = Op(forward, promote, label)
        OPS[new.name] = new
        return new

    return define


def labelled(tensor: Tensor, label: str) -> Tensor:
    """Rename a new tensor's node, where one op of ours stands for several of PyTorch's."""
    if tensor._node is not None:
        tensor._node.label = label
    return tensor


def changed_error(name: str, shape: tuple[int, ...]) -> RuntimeError:
    return RuntimeError(
        f"{name}: backward needs a tensor of shape {shape} that was modified in place after the "
        "forward pass (by +=, a method ending in _, item assignment, an optimizer step, .data or "
        "NumPy). Write x = x + y instead of x += y, change a clone(), or call backward first."
    )


def broadcast_error(name: str, *shapes: tuple[int, ...]) -> RuntimeError | None:
    """The error for shapes that do not broadcast, or None if they do."""
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        return RuntimeError(
            f"{name}: the shapes {' and '.join(map(str, shapes))} do not broadcast. Compared from "
            "the right, sizes must be equal or 1. Line them up with unsqueeze, reshape or .T."
        )
    return None


@functools.cache
def _parameter_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)
