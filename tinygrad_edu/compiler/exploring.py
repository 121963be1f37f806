"""Following the step from object to object, and noting a fact for each place that it could read.

Where the path is known, that is one place for each link. Where it is not, we assume too much, which
can cost a trace but never gives a stale result:

- An object that goes to code we cannot see into is *opened*: all its items count as read.
- `something().name` may be that attribute of any object that has been opened.
"""

import abc
import functools
import keyword
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.tensor import Tensor
from ..watching import is_ours
from . import kinds, peeking
from .contents import item_label, require_contents, require_numbers
from .facts import Facts, Known
from .kinds import MISSING, is_plain

_WHOLE_OBJECT = (MISSING, "__dict__", "__getattribute__", "__getstate__", "__reduce_ex__")


class Explorer(Facts):
    """Each method that follows a link gives what is there now, if that is an object we know."""

    def __init__(self, refuse: Callable[[str], None], on_tensor: Callable[[Known], None]) -> None:
        super().__init__(refuse)
        self.functions: set[int] = set()  # The ids of the code of each function that is known.
        self._on_tensor = on_tensor
        self._cells: dict[str, list[types.CellType]] = defaultdict(list)  # Not yet read, by name.
        self._opened: list[Known] = []
        self._any_name = False  # Whether the step has `getattr` or the like in its hands.
        self._searched: dict[tuple[Any, bool, bool], int] = {}  # How many of those, for each name.

    def _add(self, known: Known) -> Known:
        super()._add(known)
        if isinstance(known.value, Tensor):
            self._on_tensor(known)
        elif isinstance(known.value, types.FunctionType):
            self._function(known)
        return known

    # Functions

    def _function(self, known: Known) -> None:
        function, code = known.value, known.value.__code__
        self.functions.add(id(code))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if not is_ours(code):
                self._cells[name].append(cell)
            elif not is_plain(inside := peeking.attribute_of(cell, "cell_contents")):
                self.open(self.pinned(inside, name))  # Our wrappers never change what they wrap.
        for name in () if is_ours(code) else ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, name) is not None:
                self.open(self.attribute(known, name))

    def free_variable(self, name: str) -> None:
        """A frame does not show its cells, so this may be any known function's of that name."""
        while self._cells[name]:
            self.attribute(self.pinned(self._cells[name].pop(), "cell"), "cell_contents", name)

    # Attributes

    def attribute(self, owner: Known, name: Any, label: str = "") -> Known | None:
        """`owner.name`. If the name is MISSING, it may be any."""
        thing, label = owner.value, label or f"{owner.label}.{name}"
        if name in _WHOLE_OBJECT:
            self._all_attributes(owner)
            if name in kinds.READERS and isinstance(thing, type):  # Its argument is what is read.
                self.allow_any_name()
            return None
        if isinstance(thing, Tensor) and name not in vars(thing) and hasattr(type(thing), name):
            self.method_of(type(thing), name)
            return None
        if not isinstance(thing, peeking.NAMESPACES):
            self._same_class(owner)
            if not peeking.is_stored_on(thing, name):
                return self._inherited(owner, name, label)
        read = functools.partial(peeking.attribute_of, thing, name)
        if place := self.new_place(owner, "attribute", name, label, read):
            if place.before is not MISSING:
                return self.meet(place.before, self._dotted(owner, name), label)
            self.require(f"not hasattr({owner.code}, {self.source.literal(name)})", label)
        if kinds.is_bound_method(value := read()):
            return self.pinned(value, label)
        return self.known.get(id(value))

    def _dotted(self, owner: Known, name: str) -> str:
        if name.isidentifier() and name.isascii() and not keyword.iskeyword(name):
            return f"{owner.code}.{name}"
        return f"{self.source.name_of(getattr)}({owner.code}, {self.source.literal(name)})"

    def _same_class(self, owner: Known) -> None:
        read = functools.partial(type, owner.value)
        label = f"the class of {owner.label}"
        if kinds.is_written_in_python(read()) and self.new_place(owner, "class", None, label, read):
            self.require_class(owner)

    def _inherited(self, owner: Known, name: str, label: str) -> Known | None:
        """An attribute that the object gets from its class, or lacks: a method, say."""
        thing, cls = owner.value, type(owner.value)
        member, found = peeking.class_member(cls, name), None
        if not kinds.is_registry(cls):
            if type(own := peeking.own_attributes(thing)) is dict and hasattr(thing, "__dict__"):
                self._behind_member(owner, own, name, label)
            if kinds.is_written_in_python(cls):
                found = self.attribute(self.pinned(cls, cls.__name__), name)
        if hasattr(type(member), "__get__") or (member is MISSING and hasattr(cls, "__getattr__")):
            self.open(owner)  # Some code is about to be given the object itself.
            self.open(found)
            return None
        return found

    def _behind_member(self, owner: Known, own: dict[str, Any], name: str, label: str) -> None:
        """The object's own dict must go on lacking the name, unless a property hides it there."""
        read, code = functools.partial(own.get, name, MISSING), f"{owner.code}.__dict__"
        if name not in own and self.new_place(owner, "attribute", name, label, read):
            self.require(f"{self.source.literal(name)} not in {code}", label)
        elif name in own and (known := self.meet(own, code, owner.label)):
            self.open(self.item(known, name, label))

    def method_of(self, cls: type, name: str) -> None:
        """What an instance gets from its class, which may be given another member later."""
        private = issubclass(cls, Tensor) and name.startswith("_") and hasattr(Tensor, name)
        if not private and (self.by_user or (kinds.is_followed(cls) and hasattr(cls, name))):
            self.open(self.attribute(self.pinned(cls, cls.__name__), name))

    def _all_attributes(self, known: Known) -> None:
        thing = known.value
        self.open(known)
        if not (self.by_user or kinds.is_followed(type(thing))):
            return
        count = functools.partial(peeking.attribute_count, thing)
        if place := self.new_place(known, "names", None, known.label, count):
            code = f"{self.source.name_of(peeking.attribute_count)}({known.code})"
            self.require(f"{code} == {place.before}", known.label)
            own = dir(thing) if isinstance(thing, type) else peeking.own_attributes(thing)
            for name in [*own, *peeking.users_members(type(thing))]:
                if not name.startswith("__") and name != "_leaf":
                    found = self.attribute(known, name)
                    # A module is full of functions, and some are bound to be unfit.
                    is_code = found and isinstance(found.value, kinds.CODE)
                    if not (is_code and isinstance(thing, types.ModuleType)):
                        self.open(found)

    def attribute_of_any(self, name: Any, may_lack: bool = False) -> None:
        """`something.name`, where that could be a new tensor or any object in the step's hands."""
        if name not in _WHOLE_OBJECT and hasattr(Tensor, name):
            self.method_of(Tensor, name)
        search = name, self.by_user, may_lack
        start, self._searched[search] = self._searched.get(search, 0), len(self._opened)
        for known in self._opened[start:]:
            thing = known.value
            if not (self.by_user or kinds.extends_library(peeking.class_of(thing))):
                continue  # The library does not look into the user's own objects.
            if name == "__name__" and kinds.is_users(cls := type(thing)):
                self.attribute(self.pinned(cls, cls.__name__), name)
            whole = name in _WHOLE_OBJECT
            could_have = (may_lack or whole) and peeking.takes_attributes(thing, self._any_name)
            if could_have or (not whole and peeking.has_changeable(thing, name, self.by_user)):
                self.open(self.attribute(known, name))

    # Items

    def item(self, owner: Known, key: Any, label: str = "") -> Known | None:
        """`owner[key]`. If the key is MISSING, it may be any."""
        thing = owner.value
        if owner.opened or key is MISSING or not peeking.is_plain_lookup(thing, key):
            self.open(owner)
            return None
        label = label or item_label(owner, key)
        read = functools.partial(peeking.item_of, thing, key)
        if place := self.new_place(owner, "item", key, label, read):
            code = self.source.literal(key)
            if place.before is MISSING:
                self.require(f"{code} not in {owner.code}", label)
            else:
                if hasattr(type(thing), "__missing__"):  # Looking must not create it.
                    self.require(f"{code} in {owner.code}", label)
                return self.meet(place.before, f"{owner.code}[{code}]", label)
        if read() is MISSING and hasattr(type(thing), "__missing__"):
            self.open(owner)
        return self.known.get(id(read()))

    def entry(self, owner: Known, key: Any) -> Known:
        """An item that is sure to exist, and to be an object that we follow."""
        return self.item(owner, key) or self.known[id(owner.value[key])]

    def replace(self, owner: Known, kind: str, key: Any, label: str = "") -> None:
        """`owner.key = ...` or `owner[key] = ...`. What was there need not be a fact."""
        thing = owner.value
        of_tensor = isinstance(thing, Tensor) and kind == "attribute" and hasattr(Tensor, key)
        if kind == "item" and (key is MISSING or not isinstance(thing, dict)):
            self.open(owner)
        elif of_tensor or not peeking.is_plain_store(thing, kind, key):
            self.open(owner)  # A setter is about to be given it.
            (self.attribute if kind == "attribute" else self.item)(owner, key)
        elif kind == "item":
            read = functools.partial(peeking.item_of, thing, key)
            self._unread(owner, kind, key, label or item_label(owner, key), read)
        else:
            read = functools.partial(peeking.plain_attribute_of, thing, key)
            self._unread(owner, kind, key, f"{owner.label}.{key}", read)

    def _unread(self, owner: Known, *details: Any) -> None:
        self._same_class(owner)
        if place := self.new_place(owner, *details):
            place.unread = True

    # Objects that the step has in hand

    def open(self, known: Known | None) -> None:
        """The step may now pass the object to anything: what is in it counts as read."""
        if known is None:
            return
        thing, place = known.value, self.place(known, "contents", None)
        resized = place and isinstance(thing, kinds.CONTAINERS) and len(thing) != place.before[0]
        if not resized:  # Otherwise the line that used it last is the one to blame.
            known.origin = self.origin or known.origin
        if known.opened:
            return
        known.opened = True
        self.compares_identity |= thing is id
        self._opened.append(known)
        if cause := kinds.objection(thing, known.label):
            return self.refuse(cause)
        inside = require_contents(self, known) if isinstance(thing, kinds.CONTAINERS) else []
        for part in [x for x in kinds.parts(thing) if not is_plain(x)]:
            inside.append(self.pinned(part, "input" if isinstance(part, Tensor) else known.label))
        for part in inside:
            self.open(part)
        if isinstance(thing, np.ndarray):
            require_numbers(self, known)
        if self.by_user:
            self._same_protocols(known)
        if isinstance(thing, types.SimpleNamespace):
            self._all_attributes(known)
        if kinds.reads_any_name(thing) or self._any_name:
            self.allow_any_name()

    def _same_protocols(self, known: Known) -> None:
        """`bool(x)` and `x == y` depend on methods that the class lacks, and may be given later."""
        thing, name_of = known.value, self.source.name_of
        if isinstance(thing, abc.ABCMeta):
            token = abc.get_cache_token
            self.require(f"{name_of(token)}() == {token()}", f"the subclasses of {known.label}")
        if kinds.is_users(type(thing)) and not isinstance(thing, type):
            self._same_class(known)
            for base in filter(kinds.is_written_in_python, type(thing).__mro__):
                members = name_of(vars(base), base.__name__)
                self.require(f"len({members}) == {len(vars(base))}", f"the class of {known.label}")

    def allow_any_name(self) -> None:
        """From now on, to have an object in hand is to read all its attributes."""
        if not self._any_name:
            self._any_name, self._searched = True, {}
        if self.by_user:
            self.attribute_of_any(MISSING)

    def hand_to_numpy(self, known: Known) -> None:
        """NumPy's code is not followed, and asks what it is given for `shape`, `dtype` and more."""
        self.open(known)
        thing = known.value
        if peeking.takes_attributes(thing, False) and not isinstance(thing, (Tensor, type)):
            self._all_attributes(known)
