"""Unrolled versions of the engine's two inner loops. Skip this file: it only saves time.

On small tensors, looping over an op's arguments costs more than its arithmetic. So once an op has
been called often with the same kinds of arguments, `Op.run` is written out for that case from the
op's `Plan`, and so is `Plan.derivatives`. For `x * 2.0` that gives, in essence:

    if isinstance(a0, Tensor) and a0._array.dtype is float32 and a0._node and type(a1) is float:
        result = wrap(forward(a0._array, a1))
        result._node = OpNode("MulBackward0", result._array, (a0._node,), (plan, (a1,), ()))

Every other call, and every call while there is an observer, goes to `Op.run`.
"""

import functools
import inspect
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from .core.modes import mode
from .core.op import Op, observers
from .core.record import OpNode, Plan, roles
from .core.storage import Storage, now
from .core.tensor import Tensor
from .core.views import View
from .kernels import QUIET
from .watching import origins_wanted, user_origin

CALLS_BEFORE_UNROLLING = 16  # Writing a case out takes about as long as this many calls save.
_MOST_CASES, _MOST_ARGUMENTS = 16, 8

Case = tuple[str, ...]  # The conditions that a call must meet, and then the code to run.


class Unroller:
    """Counts an op's calls by kind, and writes out the frequent ones."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.calls: Counter[tuple[Any, ...]] = Counter()
        self.cases: dict[Case, None] = {}  # As an ordered set.
        self.names = {**_NAMES, "op": op, "forward": op.forward}
        self.names["otherwise"] = op.apply = self.count_and_run
        takes_more = op.forward.__code__.co_flags & inspect.CO_VARARGS
        self.varies = bool(takes_more or op.forward.__defaults__)  # In its number of arguments.

    def count_and_run(self, *args: Any) -> Tensor:
        result = self.op.run(*args)
        if len(args) <= _MOST_ARGUMENTS and len(self.cases) < _MOST_CASES and not observers:
            given = roles(args)
            given = given if result._node is not None else given.replace("g", "t")
            kind = given, *[x._array.dtype if isinstance(x, Tensor) else type(x) for x in args]
            self.calls[kind] += 1
            if self.calls[kind] == CALLS_BEFORE_UNROLLING and self._needs_no_promotion(args):
                self.cases[self._case(args, given)] = None
                self.op.apply = self._written_out(len(args))
        return result

    def _written_out(self, count: int) -> Callable[..., Any]:
        args = "*args" if self.varies else ", ".join(f"a{i}" for i in range(count))
        cases = textwrap.indent(_nested(list(self.cases)), 8 * " ")
        unrolled = _define(_APPLY.format(args=args, cases=cases), self.names)
        if not self.varies:  # Python's error for a missing argument should use the op's names.
            code, unrolled.__qualname__ = unrolled.__code__, self.op.name
            names = (*self.op.parameters, *code.co_varnames[count:])
            unrolled.__code__ = code.replace(co_varnames=names)
        return unrolled

    def _needs_no_promotion(self, args: tuple[Any, ...]) -> bool:
        operands = list(args[: self.op.operands])
        if self.op.promote is None:
            return True
        if not all(type(x) in (int, float) or isinstance(x, Tensor) for x in operands):
            return False
        return all(
            (new is old and old._array.dtype != np.float16)
            if isinstance(old, Tensor)
            else not isinstance(new, Tensor)
            for old, new in zip(operands, self.op.promote(self.op.name, operands), strict=True)
        )

    def _name(self, value: object) -> str:
        name = f"constant{id(value)}"
        self.names[name] = value
        return name

    def _case(self, args: tuple[Any, ...], given: str) -> Case:
        op, names = self.op, [f"a{i}" for i in range(len(args))]
        tensors = [name for name, role in zip(names, given, strict=True) if role != "-"]
        guards = [f"if len(args) == {len(args)}:\n    {_tuple(names)} = args"] * self.varies
        conditions = [c for i, arg in enumerate(args) for c in self._conditions(i, arg)]
        steps = [] if op.undo is None else [_VIEW.format(options=_tuple(names[1:]))]
        if "g" in given:
            wanted = {"g": "is not None", "t": "is None"}
            conditions += [f"a{i}._node {wanted[r]}" for i, r in enumerate(given) if r != "-"]
            conditions.append("mode.recording")
            steps.append(self._node(op.plan(given), names))
        elif op.rules and tensors:
            untracked = " and ".join(f"{x}._node is None" for x in tensors)
            conditions.append(f"{untracked} or not mode.recording")
        code = _CASE.format(
            names=", ".join(names),
            # A view does no arithmetic, so it has no warnings to silence.
            call="quiet().run(forward, " if op.undo is None else "forward(",
            storage="Storage()" if op.undo is None else "a0._storage",
            values=", ".join(f"{x}._array" if x in tensors else x for x in names),
            steps="\n".join(steps),
        )
        return (*guards, *[f"if {condition}:" for condition in conditions], code)

    def _conditions(self, i: int, arg: Any) -> list[str]:
        """What makes another call's argument `i` one of the same kind."""
        x = f"a{i}"
        if not isinstance(arg, Tensor):
            return [f"type({x}) is {self._name(type(arg))}"]
        conditions = [f"isinstance({x}, Tensor)", f"{x}._view is None or {x}._view.is_fresh({x})"]
        if self.op.promote is not None and i < self.op.operands:
            conditions.append(f"{x}._array.dtype is {self._name(arg._array.dtype)}")
        return conditions

    def _node(self, plan: Plan, names: list[str]) -> str:
        plan.on_arrays = _unrolled_derivatives(plan)
        sources = [*names, "result", "a0._array.shape"]
        tensors = [sources[at] for at in plan.tensors]
        saved = [_KEEP.format(x=x) for x in tensors]
        saved += [sources[at] for at in plan.others]
        storages = [f"{x}._storage" for x in tensors]
        edges = _tuple([f"{names[at]}._node" for at in plan.tracked])
        memory = f"{self._name(plan)}, {_tuple(saved)}, {_tuple(storages)}"
        marks = "".join(f"{storage}.saved = " for storage in storages) + "True"
        return _NODE.format(label=self.op.label, edges=edges, memory=memory, marks=marks)


def _nested(cases: list[Case]) -> str:
    """The cases as nested `if`s, so that a condition that several share is tested once."""
    branches: dict[str, list[Case]] = defaultdict(list)
    for first, *rest in cases:
        branches[first] += [tuple(rest)] if rest else []
    return "".join(
        f"{first}\n{textwrap.indent(_nested(rest), 4 * ' ')}" for first, rest in branches.items()
    )


_APPLY = """
def unrolled({args}):
    if not observers:
{cases}
    return otherwise({args})
"""

_CASE = """
try:
    array = {call}{values})
except (ValueError, TypeError):
    return op.run({names})  # It fails too, and explains why.
if type(array) is not ndarray:
    array = asarray(array)
result = new(Tensor)
result._array, result._storage = array, {storage}
result._node = result._grad = result._view = None
{steps}
return result"""

_VIEW = """
result._view = view = new(View)
view.op, view.options, view.rewired_at = op, {options}, a0._storage.rewired_at
view._parent, view._parent_array = a0, a0._array
view.cut = (a0._view is not None and a0._view.cut) or (a0._node is not None and not mode.recording)
"""

_KEEP = "({x}._storage.keep({x}._array) if {x}._storage.exposed_at else {x}._array)"

_NODE = """
result._node = node = new(OpNode)
{marks}
node.label, node.edges, node.memory = {label!r}, {edges}, ({memory})
node.shape, node.dtype, node.time = array.shape, array.dtype, now()
node.hooks = node.owner = None
node.origin = user_origin() if origins_wanted else None"""

_NAMES: dict[str, Any] = {
    x.__name__: x for x in (Tensor, OpNode, View, Storage, np.ndarray, np.asarray)
}
_NAMES |= {"mode": mode, "observers": observers, "quiet": QUIET.copy}
_NAMES |= {"origins_wanted": origins_wanted, "user_origin": user_origin}
_NAMES |= {"new": object.__new__, "now": now}


def _unrolled_derivatives(plan: Plan) -> Callable[..., Any]:
    pairs = [
        f"(edges[{i}], rule{i}(grad, {', '.join(f'saved[{at}]' for at in reads)}))"
        for i, (_, reads) in enumerate(plan.rules)
    ]
    rules = {f"rule{i}": _for_arrays(rule) for i, (rule, _) in enumerate(plan.rules)}
    return _define(f"def unrolled(grad, saved, edges): return {_tuple(pairs)}", rules)


def _for_arrays(rule: Callable[..., Any]) -> Callable[..., Any]:
    """The same rule, but calling each op's forward function without first looking for tensors."""
    if isinstance(rule, functools.partial):
        return rule
    names = {name: x.forward if isinstance(x, Op) else x for name, x in rule.__globals__.items()}
    return FunctionType(rule.__code__, names, closure=rule.__closure__)


def _tuple(items: list[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _define(source: str, names: dict[str, Any]) -> Callable[..., Any]:
    defined: dict[str, Callable[..., Any]] = {}
    exec(compile(source, "<tinygrad_edu.shortcuts>", "exec"), names, defined)
    return defined["unrolled"]


def _first_call(op: Op, *args: Any) -> Tensor:
    return Unroller(op).count_and_run(*args)


Op.apply = _first_call
