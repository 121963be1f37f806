"""Noticing dropout and batch norm that run in training mode when nothing is being trained."""

import dataclasses
import sys
import weakref
from typing import Any

from ...core.modes import is_grad_enabled
from ...core.tensor import Tensor
from ...nn import Module
from ...watching import Origin, is_ours, user_origin
from .naming import model_name, nearby_variables
from .tracking import Tracked, Tracker

_MOST_CALLS = 1024  # Bounds the memory.


@dataclasses.dataclass(eq=False)
class TrainingCall:
    """The times that one line of the user's code ran one such layer in training mode."""

    kind: str
    layer: str
    origin: Origin | None
    module: "weakref.ref[Module] | None"
    weights: list[Tracked]  # Of the nearest module around it that has any.
    with_graph: bool
    ignores_eval: bool = False  # Its module was in eval mode, and did not pass that on.
    trains: bool = False  # A backward pass has gone through it, so this line is for training.
    unsettled: int = 0  # Calls since the last pass.
    between_steps: int = 0  # Calls between two passes of its own model.
    before_others: int = 0  # Calls that another model's pass followed,
    first_other: int = 0  # and the first such pass.

    def evaluations(self, passes: int) -> int:
        """How many of the calls were made to evaluate, as far as one can tell."""
        # A graph with no backward pass yet may just be a first step that was cut short.
        began = any(x.passes for x in self.weights) if self.weights else passes
        if self.trains or (self.with_graph and not (began or self.ignores_eval)):
            return 0
        # A generator or a target network runs in training mode while another model learns. But a
        # model whose own training is over is being evaluated.
        finished = 0 < max((x.last_pass for x in self.weights), default=0) < self.first_other
        if self.before_others and not (finished or self.between_steps or self.ignores_eval):
            return 0
        return self.between_steps + self.before_others + self.unsettled


class TrainingCalls:
    def __init__(self) -> None:
        self.all: dict[tuple[Any, ...], TrainingCall] = {}
        self.pending: set[TrainingCall] = set()
        self.awaited: dict[int, TrainingCall] = {}  # By the time of the result's node.
        self.retired: list[TrainingCall] = []

    def note(self, kind: str, result: Tensor, tracker: Tracker) -> None:
        node = result._node
        if node is None and is_grad_enabled():
            return  # It acts on the input, or is in a frozen part of a model that is training.
        modules, line = _calling_modules()
        if modules and modules[0].training and not modules[-1].training:
            return  # Switched back on inside a model in eval mode: Monte Carlo dropout.
        module, line = modules[0] if modules else None, line or user_origin()
        key = line, kind, id(module), node is None
        call = self.all.get(key)
        if call is None or (call.module and call.module() is not module):
            if len(self.all) + len(self.retired) >= _MOST_CALLS:
                return
            self.retired += [call] if call else []
            call = self.all[key] = _new_call(kind, line, modules, node is not None, tracker)
        if not call.trains:
            call.unsettled += 1
            call.ignores_eval |= module is not None and not module.training
            self.pending.add(call)
            if node is not None:
                self.awaited[node.time] = call
                if len(self.awaited) > _MOST_CALLS:
                    del self.awaited[next(iter(self.awaited))]

    def settle(self, number: int) -> None:
        """Sort the latest calls by whose backward pass this one was."""
        pending, self.pending = self.pending, set()
        for call in pending:
            own = [x.passes for x in call.weights if x.last_pass == number]
            if call.weights and not own:
                call.before_others += call.unsettled
                call.first_other = call.first_other or number
            elif max(own, default=number) > 1:  # A trial before any training is harmless.
                call.between_steps += call.unsettled
            call.unsettled = 0


def _new_call(
    kind: str, line: Origin | None, modules: list[Module], with_graph: bool, tracker: Tracker
) -> TrainingCall:
    if not modules:
        return TrainingCall(kind, kind, line, None, [], with_graph)
    params = next(filter(None, (list(module.parameters()) for module in modules)), [])
    tracker.track(params)
    weights = list(filter(None, map(tracker.get, params)))
    name = model_name(modules[-1], nearby_variables())
    paths = (path for path, x in modules[-1].named_modules(prefix=name) if x is modules[0])
    layer = f"{next(paths, name)} ({kind})"
    return TrainingCall(kind, layer, line, weakref.ref(modules[0]), weights, with_graph)


def _calling_modules() -> tuple[list[Module], Origin | None]:
    """The modules being run, innermost first, and the user's line that called the outermost."""
    modules: list[Module] = []
    line: Origin | None = None
    frame: Any = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if code.co_name == "forward" and isinstance(owner := frame.f_locals.get("self"), Module):
            modules.append(owner)
            line = None
        elif modules and line is None and not is_ours(code):
            line = code, frame.f_lasti
        frame = frame.f_back
    return modules, line
