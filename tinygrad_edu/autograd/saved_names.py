"""The names by which an op's rules know its arguments, for the tools that show a graph."""

from collections.abc import Sequence
from typing import Any

from ..core.record import Plan


def name_at(plan: Plan, at: int) -> str:
    """The name of a position in [*args, out, shape]."""
    *fixed, last = plan.op.parameters
    extra = [last] if plan.out == len(fixed) + 1 else [f"{last}{i}" for i in range(plan.out)]
    return [*fixed, *extra][at] if at < plan.out else ("out", "shape")[at - plan.out]


def by_name(plan: Plan, saved: Sequence[Any]) -> dict[str, Any]:
    """What a node saved."""
    return {name_at(plan, at): x for at, x in zip(plan.tensors + plan.others, saved, strict=True)}
