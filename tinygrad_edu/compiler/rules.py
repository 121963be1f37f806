"""Giving the rules of a user's ops arrays, as an eager backward pass does.

A traced pass hands tensors to the rules, so that their ops are recorded. Ours work on both, but a
user's may have been tried only on arrays. So each of those runs inside an op of its own.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.modes import mode
from ..core.op import OPS, op
from ..core.record import Plan
from ..core.tensor import raw
from ..watching import is_ours


@op()
def _users_rule(rule: Callable[..., Array], *given: Any) -> Array:
    return np.array(rule(*given), order="C")


del OPS[_users_rule.name]  # It is no part of the API.


def _on_arrays(rule: Callable[..., Array], *given: Any) -> Array:
    with contextlib.suppress(RuntimeError):
        return _users_rule.apply(rule, *given)
    return rule(*map(raw, given))  # An op rewords errors. This raises the rule's own.


@contextlib.contextmanager
def users_rules_on_arrays() -> Iterator[None]:
    derivatives = Plan.derivatives

    def traced(plan: Plan, *args: Any) -> Any:
        if mode.tracing and not mode.recording and not is_ours(plan.op.forward.__code__):
            plan = copy.copy(plan)
            plan.rules = [(functools.partial(_on_arrays, rule), at) for rule, at in plan.rules]
        return derivatives(plan, *args)

    Plan.derivatives = traced  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Plan.derivatives = derivatives  # type: ignore[method-assign]
