"""Reading what a built-in op's node has saved for backward."""

from typing import Any

from ..autograd.saved_names import by_name
from ..core.graph import Node
from ..core.record import OpNode, Plan


def plan_of(node: Node) -> Plan | None:
    """A built-in op's plan, unless backward has freed it."""
    return node.memory[0] if isinstance(node, OpNode) and node.memory else None


def parameter_at(plan: Plan, at: int) -> str:
    """The parameter that takes an argument. The last may take many."""
    return plan.op.parameters[min(at, len(plan.op.parameters) - 1)]


def saved_by_name(node: Node) -> dict[str, Any]:
    """What the op saved, under the names that its rules use."""
    plan = plan_of(node)
    return by_name(plan, node.memory[1]) if plan else {}


def saved_by_position(node: Node) -> dict[int, Any]:
    """What the op saved and still holds unchanged, by position in [*args, out, shape]."""
    if plan_of(node) is None:
        return {}
    plan, saved, storages = node.memory
    found = dict(zip(plan.tensors + plan.others, saved, strict=True))
    for at, storage in zip(plan.tensors, storages, strict=True):
        if storage.changed_since(node.time, found[at]):
            del found[at]
    return found
