"""Recording an op: saving what its rules will read, and running them when backward arrives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING, Any

from numpy import ndarray

from .errors import changed_error, spent_error
from .graph import Array, Node
from .storage import Storage
from .tensor import Tensor, wrap

if TYPE_CHECKING:
    from .op import Op


def roles(args: Sequence[Any]) -> str:
    """A letter for each argument: "g" needs a gradient, "t" is any other tensor, "-" is none."""
    return "".join(["-" if not isinstance(x, Tensor) else "g" if x.node else "t" for x in args])


@functools.cache
def parameter_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


class Plan:
    """What backward takes when an op's arguments have the given roles.

    For `x * y` with roles "gt", it is the rule for x alone, so only y is saved.
    """

    def __init__(self, op: Op, given: str) -> None:
        # Whatever a rule can read has a position in the list [*args, out, shape].
        self.op, self.given, self.out = op, given, len(given)
        self.tracked = [at for at, role in enumerate(given) if role == "g"]
        rules = [self._rule_for(at) for at in self.tracked]
        reads = sorted({at for _, positions in rules for at in positions})

        # A node saves the tensors that are read, and then the other things.
        tensors = {self.out, *(at for at, role in enumerate(given) if role != "-")}
        self.tensors = [at for at in reads if at in tensors]
        self.others = [at for at in reads if at not in tensors]
        saved = self.tensors + self.others
        self.rules = [(rule, [saved.index(at) for at in positions]) for rule, positions in rules]

        self.single_use = bool(self.tensors) or any(at < op.operands for at in reads)
        self.shares_grad = len(rules) > 1 and not op.in_place
        self.on_arrays = self.derivatives  # `tinygrad_edu.shortcuts` puts an unrolled one here.

    def _rule_for(self, at: int) -> tuple[Callable[..., Array], list[int]]:
        """The rule for one argument, and the positions of what it reads."""
        *fixed, last = self.op.parameters  # The last may be `*args`, with one rule for them all.
        places: dict[str, Sequence[int]] = {name: [i] for i, name in enumerate(fixed)}
        places |= {last: range(len(fixed), self.out), "out": [self.out], "shape": [self.out + 1]}
        rule = self.op.rules[fixed[at] if at < len(fixed) else last]
        names = parameter_names(rule)
        if "position" in names:  # It asks which of `*args` it is for.
            rule = functools.partial(rule, position=at - len(fixed))
        return rule, [i for name in names for i in places.get(name, [])]

    def nodes_around(self, node: Node) -> dict[int, Node]:
        """By position, the nodes of a call's tracked inputs and of its result."""
        return {**dict(zip(self.tracked, node.edges, strict=True)), self.out: node}

    def derivatives(
        self,
        grad: Array,
        saved: Sequence[Any],
        edges: Sequence[Node],
        needed: Container[Node] | None = None,
    ) -> Sequence[tuple[Node, Array]]:
        """Each edge, with its gradient."""
        return [
            (edge, rule(grad, *[saved[i] for i in reads]))
            for edge, (rule, reads) in zip(edges, self.rules, strict=True)
            if needed is None or edge in needed
        ]


def record(plan: Plan, args: tuple[Any, ...], result: Tensor) -> OpNode:
    sources: tuple[Any, ...] = (*args, result, getattr(args[0], "_array", result._array).shape)
    tensors = [sources[at] for at in plan.tensors]
    saved = [x._storage.keep(x._array) for x in tensors] + [sources[at] for at in plan.others]
    edges = [args[at]._node for at in plan.tracked]
    return OpNode(plan.op.label, result._array, edges, (plan, saved, [x._storage for x in tensors]))


class OpNode(Node):
    """One call of an op."""

    __slots__ = ()

    memory: tuple[Plan, Sequence[Any], Sequence[Storage]] | None

    def backward(
        self, grad: Array, needed: Container[Node] | None, retain_graph: bool, on_tensors: bool
    ) -> Sequence[tuple[Node, Array]]:
        if self.memory is None:
            raise spent_error(self.label)
        plan, saved, storages = self.memory
        for storage in storages:
            if storage.written_at > self.time or storage.exposed_at > self.time:
                check_unchanged(plan.op.name, self.time, saved, storages)
        if plan.single_use and not retain_graph:
            self.memory = None

        if on_tensors:  # Put the saved arrays back in the graph, so that the rules are recorded.
            nodes = plan.nodes_around(self)
            tensors = map(wrap, saved, map(nodes.get, plan.tensors), storages)
            return plan.derivatives(grad, [*tensors, *saved[len(storages) :]], self.edges, needed)
        if plan.shares_grad and type(grad) is ndarray:
            grad = grad[...]  # Two rules may pass it on as it is, so it is only lent to them.
        if needed is not None:
            return plan.derivatives(grad, saved, self.edges, needed)
        return plan.on_arrays(grad, saved, self.edges)


def check_unchanged(
    name: str, time: int, arrays: Sequence[Any], storages: Sequence[Storage]
) -> None:
    for array, storage in zip(arrays, storages, strict=False):
        if storage.changed_since(time, array):
            raise changed_error(name, array.shape)
