"""Finding the values of the forward pass. The graph keeps only those that backward needs."""

import math
from typing import Any

import numpy as np

from ..core.graph import Node
from ..core.storage import begin_pass
from .graphs import Graph, call_of
from .saved import parameter_at, plan_of, saved_by_position
from .text import number

_MOST_OPS, _MOST_ELEMENTS = 1000, 10_000  # Beyond these, nothing is computed again.


def values_of(graph: Graph) -> dict[Node, Any]:
    """The values that tensors still hold or ops have saved, and those that follow from them."""
    begin_pass()  # So that changes made through NumPy are looked for afresh.
    known = {node: x._array for node, x in graph.tensors.items()}
    for node in graph.ops[:_MOST_OPS]:
        known |= _saved_values(node)
    if len(graph.ops) > _MOST_OPS or graph.spent:
        return known
    values = dict(known)
    for node in reversed(graph.ops):
        value = _computed_again(graph, node, values)
        if value is None:
            continue
        if not np.allclose(values.setdefault(node, value), value, rtol=1e-3, equal_nan=True):
            return known  # Something was changed behind the graph's back.
    return values


def added_number(node: Node, values: dict[Node, Any]) -> str | None:
    """The 5 in `x - 5`. No rule needs it, so it is not saved, but the two values give it away."""
    plan = plan_of(node)
    if plan is None or plan.op.name not in ("add", "sub") or plan.given not in ("g-", "-g"):
        return None
    x, out = values.get(node.edges[0]), values.get(node)
    if x is None or out is None or not x.size:
        return None
    at = np.abs(x).argmin()  # Where rounding has done least.
    x, out = x.flat[at], out.flat[at]
    with np.errstate(all="ignore"):
        found = out - x if plan.op.name == "add" else x - out if plan.given == "g-" else out + x
        return number(found) if abs(found) > 1e4 * abs(np.spacing(x)) else None


def _saved_values(node: Node) -> dict[Node, Any]:
    if call := call_of(node):
        return {
            place: array
            for array, storage, place in filter(None, call.saved)
            if isinstance(place, Node) and not storage.changed_since(call.saved_at, array)
        }
    if plan := plan_of(node):
        places = plan.nodes_around(node)
        return {places[at]: x for at, x in saved_by_position(node).items() if at in places}
    return {}


def _computed_again(graph: Graph, node: Node, values: dict[Node, Any]) -> Any:
    """The node's value, or None unless all its arguments are known."""
    plan = plan_of(node)
    if plan is None or plan.op.in_place or math.prod(node.shape) > _MOST_ELEMENTS:
        return None
    known = saved_by_position(node)
    for at, edge in zip(plan.tracked, node.edges, strict=True):
        holder = graph.tensors.get(edge)
        if edge in values and (holder is None or holder._storage.written_at < node.time):
            known.setdefault(at, values[edge])
    # No rule reads these options, but the result's shape and dtype give them away.
    evident = {"keepdim": False, "dtype": node.dtype, "order": "C"}
    evident |= {"size": node.shape} if plan.op.undo else {}
    try:
        args = [known[i] if i in known else evident[parameter_at(plan, i)] for i in range(plan.out)]
        with np.errstate(all="ignore"):
            return np.asarray(plan.op.forward(*args), node.dtype).reshape(node.shape)
    except (KeyError, ValueError):
        return None
