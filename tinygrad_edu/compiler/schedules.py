"""Calls of a scheduler's `step`. They are not traced, but made again after the program."""

from types import FrameType
from typing import Any, NamedTuple

from ..core.storage import now
from . import peeking
from .facts import Facts, Known


class Call(NamedTuple):
    scheduler: Known
    arguments: dict[str, Any]
    time: int


class Schedules:
    """The calls that a step has made so far."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.calls: list[Call] = []

    def postpone(self, frame: FrameType) -> bool:
        """Note the call that is starting, if it can simply be repeated."""
        given, code = dict(frame.f_locals), frame.f_code
        known = self.facts.known.get(id(given["self"]))
        if known is None or getattr(type(known.value).step, "__code__", None) is not code:
            return False
        names = code.co_varnames[1 : code.co_argcount]
        self.calls.append(Call(known, {x: given[x] for x in names if given[x] is not None}, now()))
        for place in self.facts.places.values():
            if place.unread:
                self.on_use(place.owner, place.kind, place.key)
        return True

    def has_stepped(self, optimizer: Any) -> bool:
        return any(call.scheduler.value.optimizer is optimizer for call in self.calls)

    def on_use(self, owner: Known, kind: str, key: Any) -> None:
        """The step must not go on to use what a call changes, as a replay changes it only later."""
        for optimizer in [call.scheduler.value.optimizer for call in self.calls]:
            if kind == "item":
                unfit = key != "params" and any(owner.value is x for x in optimizer.param_groups)
            else:
                own = peeking.own_attributes(owner.value)
                is_scheduler = own.get("optimizer") is optimizer and "_last_lr" in own
                unfit = is_scheduler and key in own and key != "optimizer"
            if unfit:
                self.facts.refuse("it steps a scheduler, and also uses the learning rate")
