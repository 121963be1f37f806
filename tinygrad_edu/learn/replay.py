"""A backward pass that changes nothing, and takes notes."""

import dataclasses
from typing import Any

import numpy as np

from ..autograd.function import _Call, _Output
from ..core.backward import _fit
from ..core.graph import Leaf, Node, Patch
from ..core.modes import no_grad
from ..core.tensor import Tensor, raw, wrap
from ..random import get_rng_state, set_rng_state
from .formulas import Formulas
from .graphs import Graph, plan_of


@dataclasses.dataclass
class Flow:
    """The gradient that one node sends to one of its inputs."""

    to: Node
    argument: str  # What the op calls that input.
    formula: str
    gradient: Any  # In the input's shape.
    summed_from: tuple[int, ...] | None  # Its shape before, if the input was broadcast.
    paths: int = 1  # How many gradients have now arrived at the input,
    total: Any = None  # and their sum.


@dataclasses.dataclass
class Visit:
    """One node's turn."""

    node: Node
    arriving: dict[str, Any]  # One gradient, or for a Function one per output.
    saved: dict[str, Any]
    flows: list[Flow]


def replay(graph: Graph) -> list[Visit]:
    """Visit the graph's nodes as backward would, starting from a gradient of ones."""
    stream = get_rng_state()  # A Function's backward may draw random numbers.
    try:
        with no_grad(), np.errstate(all="ignore"):
            return _visit_all(graph)
    finally:
        set_rng_state(stream)


def _visit_all(graph: Graph) -> list[Visit]:
    pending: dict[Node, Any] = {graph.root: np.ones(graph.root.shape, graph.root.dtype)}
    paths: dict[Node, int] = {}
    visits = []
    for node in graph.nodes:
        if node not in pending:
            continue
        grad = pending.pop(node)
        if isinstance(node, _Output):
            pending.setdefault(node.edges[0], {})[node.number] = grad
            visits.append(Visit(node, {"grad": grad}, {}, []))
            continue
        visits.append(
            Visit(node, {"grad": grad}, {}, []) if type(node) is Leaf else _visit(node, grad)
        )
        for flow in visits[-1].flows:
            paths[flow.to] = flow.paths = paths.get(flow.to, 0) + 1
            pending[flow.to] = flow.total = np.asarray(pending.get(flow.to, 0) + flow.gradient)
    return visits


def _visit(node: Node, grad: Any) -> Visit:
    given: Any
    if isinstance(node, _Call):
        arriving = {"grad" if len(node.outputs) == 1 else f"grad{i}": g for i, g in grad.items()}
        given, saved = {i: wrap(g) for i, g in grad.items()}, _function_saved(node)
        arguments = [f"input {i}" for i, tracked in enumerate(node.inputs) if tracked]
    else:
        plan = plan_of(node)
        arriving, given = {"grad": grad}, wrap(grad)
        saved = plan.named(node.memory[1]) if plan else {}
        arguments = list(map(plan.name_at, plan.tracked)) if plan else []
    saved = {name: x for name, x in saved.items() if isinstance(x, np.ndarray)}
    formulas = Formulas(arriving | saved)
    with formulas.following():
        sent = node.backward(given, None, True, True)  # On tensors, so that each op is seen.
    flows, edges = [], list(zip(node.edges, arguments, strict=True))
    for edge, part in sent:  # A Function may skip some of its inputs.
        _, argument = edges.pop([candidate for candidate, _ in edges].index(edge))
        broadcast = type(part) is not Patch and part.shape != edge.shape
        gradient = np.asarray(raw(_fit(part, edge)))
        flows.append(
            Flow(
                edge,
                argument,
                formulas.spell(part),
                gradient,
                tuple(part.shape) if broadcast else None,
            )
        )
    return Visit(node, arriving, saved, flows)


def _function_saved(call: _Call) -> dict[str, Any]:
    saved = {f"saved[{i}]": entry[0] for i, entry in enumerate(call.saved) if entry}
    kept = vars(call.memory).items() if call.memory else ()
    return saved | {f"ctx.{name}": x._array for name, x in kept if isinstance(x, Tensor)}
