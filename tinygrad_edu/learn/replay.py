"""A backward pass that changes nothing, and takes notes."""

import contextlib
import copy
import dataclasses
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import kernels
from ..autograd.function import CallNode, OutputNode
from ..autograd.saved_names import by_name, name_at
from ..core.errors import changed_error
from ..core.graph import Leaf, Node, Patch, topological_order
from ..core.modes import no_grad
from ..core.primitives import owned
from ..core.storage import Storage, begin_pass
from ..core.tensor import Tensor, raw, wrap
from ..watching import Watcher, watchers
from . import recurrent
from .formulas import Formulas
from .graphs import MOST_INPUTS, Graph, call_of
from .streams import streams_kept


@dataclasses.dataclass
class Flow:
    """The gradient that one node sends to one of its inputs."""

    to: Node
    argument: str  # What the op calls that input.
    formula: str
    shape: tuple[int, ...]  # Of the formula's result, which is larger if the input was broadcast.
    gradient: Any  # In the input's shape.
    paths: int  # How many gradients have now arrived at the input,
    total: Any  # and their sum.


@dataclasses.dataclass
class Visit:
    """One node's turn. Its arrays are good until the next node's."""

    node: Node
    arriving: dict[str, Any]  # One gradient, or for a Function one per output.
    saved: dict[str, Any] = dataclasses.field(default_factory=dict)
    flows: list[Flow] = dataclasses.field(default_factory=list)
    meanings: list[str] = dataclasses.field(default_factory=list)  # Of names in the formulas.


def replay(graph: Graph, detailed: int) -> Iterator[Visit]:
    """Visit the nodes as backward would. The first `detailed` ops get formulas and flows."""
    begin_pass()
    sums = _Sums(graph.root)
    for i, node in enumerate(graph.nodes):
        if node not in sums.pending:
            continue
        grad = sums.pending.pop(node)
        if type(node) is Leaf:
            yield Visit(node, {"grad": grad})
        elif call := call_of(node):
            grads = grad if call is node else {0: grad}
            yield _visit_function(node, call, grads, sums)
        elif isinstance(node, OutputNode):
            sums.pending.setdefault(node.edges[0], {})[node.number] = grad
            yield Visit(node, {"grad": grad})
        elif recurrent.is_recurrent(node):
            yield _visit_recurrent(node, grad, sums)
        elif i < detailed and not recurrent.is_result(node):
            yield _visit_op(node, grad, sums)
        else:
            yield Visit(node, {"grad": grad})
            _pass_through(node, grad, sums)


class _Sums:
    """The gradients that have arrived so far. As in the engine, a view is only borrowed."""

    def __init__(self, root: Node) -> None:
        self.pending: dict[Node, Any] = {root: np.ones(root.shape, root.dtype)}
        self.paths: Counter[Node] = Counter()

    def add(self, node: Node, part: Any) -> None:
        total = self.pending.get(node)
        self.pending[node] = _added(total, part, node)
        self.paths[node] += 1

    def flow(self, node: Node, argument: str, formula: str, part: Any) -> Flow:
        """Add a gradient, and tell its story."""
        gradient = _added(None, part, node)
        self.add(node, gradient[...])
        shape = node.shape if type(part) is Patch else tuple(part.shape)
        return Flow(node, argument, formula, shape, gradient, self.paths[node], self.pending[node])


def _added(total: Any, part: Any, node: Node) -> Any:
    """`total + part` in the node's shape and dtype. `total` may be None."""
    if type(part) is Patch:
        total = np.zeros(node.shape, node.dtype) if total is None else owned(total)
        kernels.add_at(total, tuple(map(raw, part.key)), raw(part.values))
        return total
    part = np.asarray(raw(part))
    if part.shape != node.shape:
        part = kernels.sum_to(part, node.shape)
    return np.asarray(part if total is None else total + part, node.dtype)


@np.errstate(all="ignore")
def _pass_through(node: Node, grad: Any, sums: _Sums) -> None:
    for edge, part in node.backward(grad, None, True, False):
        sums.add(edge, part)


@np.errstate(all="ignore")
def _visit_op(node: Node, grad: Any, sums: _Sums) -> Visit:
    plan, saved, storages = node.memory
    twin = copy.copy(node)
    # Formulas know arrays by identity, and in `x * x` one array has two names.
    saved = [x[...] if isinstance(x, np.ndarray) else x for x in saved]
    twin.memory, named = (plan, saved, storages), by_name(plan, saved)
    formulas = Formulas({"grad": grad, **named})
    with no_grad(), formulas.following():
        sent = twin.backward(wrap(grad), None, True, True)  # On tensors, so that each op is seen.
    flows = [
        sums.flow(edge, name_at(plan, at), formulas.spell(part), part)
        for at, (edge, part) in zip(plan.tracked[:MOST_INPUTS], sent, strict=False)
    ]
    for edge, part in sent[MOST_INPUTS:]:
        sums.add(edge, part if type(part) is Patch else raw(part)[...])
    arrays = {name: x for name, x in named.items() if isinstance(x, np.ndarray)}
    return Visit(node, {"grad": grad}, arrays, flows, formulas.meanings)


@np.errstate(all="ignore")
def _visit_recurrent(node: Node, grad: Any, sums: _Sums) -> Visit:
    """The steps and the packing of their inputs, as one op."""
    ((packing, packed),) = node.backward(grad, None, True, False)
    sent = packing.backward(packed, None, True, False)
    flows = [
        sums.flow(edge, *recurrent.input_at(node, at - 1), part)  # Argument 0 is the layout.
        for at, (edge, part) in zip(packing.memory[0].tracked, sent, strict=True)
    ]
    return Visit(node, recurrent.gradients_in(node, grad), {}, flows, recurrent.meaning(node))


@np.errstate(all="ignore")
def _visit_function(node: Node, call: CallNode, grads: dict[int, Any], sums: _Sums) -> Visit:
    arriving = {"grad" if call is not node else f"grad{i}": grads[i] for i in sorted(grads)}
    twin = _twin(call)
    saved, formulas = _saved_by(call), Formulas(arriving | _saved_by(twin))
    with no_grad(), streams_kept(), _grads_kept(), formulas.following():
        sent = twin.backward({i: wrap(grad) for i, grad in grads.items()}, None, True, True)
    numbers = [i for i, tracked in enumerate(call.inputs) if tracked]
    places = dict(zip(twin.edges, zip(call.edges, numbers, strict=True), strict=True))
    flows = [
        sums.flow(places[edge][0], f"input {places[edge][1]}", formulas.spell(part), part)
        for edge, part in sent
    ]
    return Visit(node, arriving, saved, flows[:MOST_INPUTS], formulas.meanings)


def _twin(call: CallNode) -> CallNode:
    """A call with copies of what was saved, since a Function's backward may use that up."""
    twin = copy.copy(call)
    twin.edges = [copy.copy(edge) for edge in call.edges]  # So that a repeated input is two.
    twin.memory = copy.copy(call.memory)
    vars(twin.memory).update(_copied(vars(call.memory)))
    for array, storage, _ in filter(None, call.saved):
        if storage.changed_since(call.saved_at, array):
            raise changed_error(call.function.__name__, array.shape)
    twin.saved = [entry and (entry[0].copy(), Storage(), entry[2]) for entry in call.saved]
    return twin


def _copied(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(_copied, x))
    if type(x) is dict:
        return {key: _copied(value) for key, value in x.items()}
    if isinstance(x, Tensor) and x._node is None:
        return wrap(x._array.copy())
    return x.copy() if isinstance(x, np.ndarray) else x


def _saved_by(call: CallNode) -> dict[str, Any]:
    saved = {f"saved[{i}]": entry[0] for i, entry in enumerate(call.saved) if entry}
    kept = {f"ctx.{name}": raw(x) for name, x in vars(call.memory).items()}
    return saved | {
        k: x for k, x in kept.items() if isinstance(x, np.ndarray) and x.dtype.kind in "biuf"
    }


class _GradKeeper(Watcher):
    """Sets aside the `.grad`s that a backward pass inside a Function's backward would add to."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.aside: dict[Tensor, Tensor | None] = {}

    def before_backward(self, outputs: Sequence[Tensor], fills_grad: bool) -> None:
        if fills_grad and threading.get_ident() == self.thread:
            for node in topological_order([x._node for x in outputs if x._node]):
                tensor = node.owner() if node.owner else None
                if tensor is not None and tensor not in self.aside:
                    self.aside[tensor], tensor._grad = tensor._grad, None


@contextlib.contextmanager
def _grads_kept() -> Iterator[None]:
    keeper = _GradKeeper()
    watchers.append(keeper)
    try:
        yield
    finally:
        watchers.remove(keeper)
        for tensor, grad in keeper.aside.items():
            tensor._grad = grad
