"""What a trace assumes of Python's state, written down as the code that checks it.

Each place that the step reads (a global, a closure's cell, an attribute, an item) becomes a line
that fetches what is there now and compares it with what was there:

    if not (model.training is True): return miss_4

A tensor's numbers are no such fact: they are an input. All the lines run before the program, so
each must describe the state before the step. Afterwards, the same places tell what it has changed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..core.tensor import Tensor
from ..watching import Origin
from . import kinds
from .kinds import MISSING, is_plain, same, same_items
from .source import Source

MOST_PLACES = 100_000


@dataclass(frozen=True, eq=False)
class Miss:
    """What a trace returns when it does not apply: the fact that no longer holds."""

    label: str
    origin: Origin | None = None
    drawn: list[Any] | None = None  # If it was the program that failed, its random numbers so far.


@dataclass(eq=False)
class Known:
    """An object that the step can reach."""

    value: Any
    code: str  # The variable that holds it in the check.
    label: str  # The path to it, as the user would write it.
    origin: Origin | None  # The user's line that last used it.
    pinned: bool  # It must be this very object, and not just one like it.
    opened: bool = False  # The step has it in hand, and so may look at any of its items.
    aliases: list[str] = field(default_factory=list)  # Other paths to it.


@dataclass(eq=False)
class Place:
    """Somewhere that holds a value, and what it held before the step."""

    owner: Known
    kind: str  # "attribute" or "item"; or "contents", "names" or "class", of the owner as a whole
    key: Any
    label: str
    read: Callable[[], Any]
    before: Any
    origin: Origin | None
    by_user: bool
    unread: bool = False  # The step replaced the value without looking, so it is no fact.


class Facts:
    """The lines of the check, and the objects and places that they mention."""

    def __init__(self, refuse: Callable[[str], None]) -> None:
        helpers = type, len, vars, hasattr, same, same_items
        self.source = Source(**{function.__name__: function for function in helpers})
        self.source.reserve("args", "named", "replay", "Exception", "IndexError")
        self.refuse = refuse
        self.known: dict[int, Known] = {}
        self.places: dict[tuple[int, str, Any], Place] = {}
        self.origin: Origin | None = None  # The user's line that is running.
        self.by_user = True  # Whether that line is the one reading, and not a layer that it calls.
        self.compares_identity = False  # Whether the step can tell one object from two alike.
        self._required: set[str] = set()

    def require(self, condition: str, label: str) -> None:
        if condition not in self._required:
            self._required.add(condition)
            miss = self.source.name_of(Miss(label, self.origin), "miss")
            self.source.lines.append(f"if not ({condition}): return {miss}")

    def meet(self, value: Any, code: str, label: str) -> Known | None:
        """Require that `code` gives `value`, or something that would do as well.

        Gives None for a plain value, about which there is no more to know.
        """
        name_of, known = self.source.name_of, self.known.get(id(value))
        if value is None or value is MISSING or type(value) is bool:
            self.require(f"{code} is {name_of(value)}", label)
        elif is_plain(value):
            self.require(f"{code} is {name_of(value)} or same({code}, {name_of(value)})", label)
        elif kinds.is_bound_method(value):
            self.require(f"{code} == {name_of(value)}", label)
            known = self.pinned(value, label)
        elif known is None and (isinstance(value, Tensor) or kinds.goes_by_contents(value)):
            known = self._one_like(value, code, label)
        else:
            self.require(f"{code} is {known.code if known else name_of(value, label)}", label)
            known = known or self.pinned(value, label)
            known.aliases.append(label)
        return known

    def _one_like(self, value: Any, code: str, label: str) -> Known:
        known = Known(value, self.source.fresh(label), label, self.origin, pinned=False)
        self.source.lines.append(f"{known.code} = {code}")
        if not isinstance(value, Tensor):  # A tensor's class is checked with its shape.
            self.require_class(known)
        return self._add(known)

    def pinned(self, value: Any, label: str) -> Known:
        """An object that the check holds on to, because it must be that very one."""
        known = self.known.get(id(value))
        if known is None:
            code = self.source.name_of(value, label)
            return self._add(Known(value, code, label, self.origin, pinned=True))
        if not known.pinned:
            known.pinned = True
            self.require(f"{known.code} is {self.source.name_of(value)}", known.label)
        return known

    def _add(self, known: Known) -> Known:
        self.known[id(known.value)] = known
        return known

    def require_class(self, known: Known) -> None:
        cls = type(known.value)
        self.require(f"type({known.code}) is {self.source.name_of(cls, cls.__name__)}", known.label)

    def require_distinct(self, changed: set[type]) -> None:
        """Objects that were two must stay two, where the step could tell."""
        alike = defaultdict(list)
        for known in self.known.values():
            alike[type(known.value)].append(known)
        for cls, group in alike.items():
            # `==` on a user's objects compares identity, unless their class says otherwise.
            matters = kinds.is_users(cls) or self.compares_identity or cls in changed
            if matters and cls is not tuple and len(group) > 1 and not all(x.pinned for x in group):
                ids = ", ".join(f"{self.source.name_of(id, 'id')}({x.code})" for x in group)
                self.require(f"len({{{ids}}}) == {len(group)}", "which objects are the same")

    # Places

    def place(self, owner: Known, kind: str, key: Any) -> Place | None:
        return self.places.get(_identity(owner, kind, key))

    def new_place(
        self, owner: Known, kind: str, key: Any, label: str, read: Callable[[], Any]
    ) -> Place | None:
        """Note what a place holds. Gives None if that has been done before."""
        identity = _identity(owner, kind, key)
        if identity in self.places:
            return None
        if len(self.places) >= MOST_PLACES:
            self.refuse(f"it can read more than {MOST_PLACES:,} Python values")
            return None
        place = Place(owner, kind, key, label, read, read(), self.origin, self.by_user)
        self.places[identity] = place
        return place

    def changed(self) -> Iterator[tuple[Place, Any]]:
        """The places that the step has put something in, and what they hold now."""
        for place in self.places.values():
            now, compare = place.read(), same_items if place.kind == "contents" else same
            if place.unread or not compare(now, place.before):
                yield place, now


def _identity(owner: Known, kind: str, key: Any) -> tuple[int, str, Any]:
    return id(owner), kind, key if is_plain(key) else (MISSING, id(key))
