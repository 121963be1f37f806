"""What a trace assumes of Python's state, written down as the code that checks it.

Each place that the step reads (a global, a closure's cell, an attribute, an item) becomes a line
that fetches what is there now and compares it with what was there. A tensor's numbers are no such
fact: they are an input. After the step, the same places tell what it has changed.
"""

import functools
import inspect
import keyword
import types
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.tensor import Tensor
from ..nn.module import Module
from ..watching import Origin, is_ours
from . import kinds
from .kinds import MISSING, is_plain, same, same_items
from .source import Source

MOST_PLACES = 50_000
LARGEST_ARRAY = 1 << 20  # Bytes. A NumPy array that the step reads is compared on every call.
_LONG = 16  # From this length on, a container of plain values is compared in one go.


@dataclass(eq=False)
class Known:
    """An object that the step can reach."""

    value: Any
    code: str  # The variable that holds it in the check.
    label: str  # The path to it, as the user would write it.
    opened: bool = False  # The step has it in hand, and so may look at any of its items.
    origin: Origin | None = None


@dataclass(eq=False)
class Place:
    """Somewhere that holds a value, and what it held before the step."""

    owner: Known
    kind: str  # "attribute", "item", or "contents" for all of the owner at once
    key: Any
    label: str
    read: Callable[[], Any]
    origin: Origin | None
    by_user: bool
    before: Any = field(init=False)

    def __post_init__(self) -> None:
        self.before = self.read()


class Facts:
    def __init__(self, on_tensor: Callable[[Known], None], refuse: Callable[[str], None]) -> None:
        self.source = Source(same=same, same_items=same_items, MISSING=MISSING, Miss=Miss)
        self.source.objects |= {f.__name__: f for f in (type, len, vars, hasattr)}
        self.source.reserve("args", "named", "Exception", "replay")
        self.places: dict[tuple[int, str, Any], Place] = {}
        self.known: dict[int, Known] = {}
        self.origin: Origin | None = None  # The user's line that is running.
        self.by_user = True  # Whether that line is the one reading, and not a layer that it calls.
        self._on_tensor, self.refuse = on_tensor, refuse
        self._opened: list[Known] = []
        self._loose_names: dict[str, None] = {}
        self._any_name = False

    # Writing the check

    def require(self, condition: str, label: str) -> None:
        miss = self.source.name_of(Miss(label, self.origin), "miss")
        self.source.lines.append(f"if not ({condition}): return {miss}")

    def meet(self, value: Any, code: str, label: str) -> Known | None:
        """Require that `code` gives `value`, or something that would do as well."""
        name_of = self.source.name_of
        if value is None or value is MISSING or type(value) is bool:
            return self.require(f"{code} is {name_of(value)}", label)  # type: ignore[func-returns-value,no-any-return]
        if is_plain(value):
            self.require(f"{code} is {name_of(value)} or same({code}, {name_of(value)})", label)
            return None
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)) and _is_bound(value):
            self.require(f"{code} == {name_of(value)}", label)  # It is made anew each time.
            return self.pinned(value, label)
        if id(value) in self.known:
            self.require(f"{code} is {self.known[id(value)].code}", label)
            return self.known[id(value)]
        if not (isinstance(value, Tensor) or kinds.goes_by_contents(value)):
            self.require(f"{code} is {name_of(value, label)}", label)
            return self.pinned(value, label)
        variable = self.source.fresh(label)
        self.source.lines.append(f"{variable} = {code}")
        known = self.known[id(value)] = Known(value, variable, label, origin=self.origin)
        if isinstance(value, Tensor):
            self._on_tensor(known)
        else:
            self.require(f"type({variable}) is {name_of(type(value))}", label)
        return known

    def pinned(self, value: Any, label: str) -> Known:
        """An object that the check holds on to, because it must be that very one."""
        if id(value) in self.known:
            return self.known[id(value)]
        known = Known(value, self.source.name_of(value, label), label, origin=self.origin)
        self.known[id(value)] = known
        if isinstance(value, Tensor):
            self._on_tensor(known)
        elif isinstance(value, types.FunctionType):
            self._function(known)
        return known

    def _function(self, known: Known) -> None:
        function, ours = known.value, is_ours(known.value.__code__)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            inside = _attribute_or_missing(cell, "cell_contents")
            if not ours:
                self.attribute(self.pinned(cell, "cell"), "cell_contents", name)
            elif not is_plain(inside):  # The library's wrappers never change what they wrap.
                self.open(self.pinned(inside, name))
        for name in () if ours else ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, name) is not None:
                self.open(self.attribute(known, name))

    def _place(
        self, owner: Known, kind: str, key: Any, label: str, read: Callable[[], Any]
    ) -> Place | None:
        """A new place, or None if it is known already."""
        identity = id(owner), kind, key if is_plain(key) else id(key)
        if identity in self.places:
            return None
        if len(self.places) >= MOST_PLACES:
            return self.refuse(f"it can read more than {MOST_PLACES} Python values")  # type: ignore[func-returns-value,no-any-return]
        place = self.places[identity] = Place(
            owner, kind, key, label, read, self.origin, self.by_user
        )
        return place

    # Following one link. Each gives what is there now, if that is an object that we follow.

    def attribute(self, owner: Known, name: str, label: str = "") -> Known | None:
        thing, label = owner.value, label or f"{owner.label}.{name}"
        if isinstance(thing, Tensor) and name not in vars(thing) and hasattr(type(thing), name):
            return None
        if not isinstance(thing, (types.ModuleType, type, types.CellType)):
            self._same_class(owner)
            if not _is_stored_on(thing, name):
                return self._class_attribute(owner, name, label)
        read = functools.partial(_attribute_or_missing, thing, name)
        if place := self._place(owner, "attribute", name, label, read):
            if place.before is MISSING:
                self.require(f"not hasattr({owner.code}, {self.source.name_of(name)})", label)
            else:
                return self.meet(place.before, self._dotted(owner, name), label)
        return self._known_as(read(), label)

    def _known_as(self, value: Any, label: str) -> Known | None:
        if isinstance(value, types.MethodType):
            return self.pinned(value, label)
        return self.known.get(id(value))

    def _dotted(self, owner: Known, name: str) -> str:
        if name.isidentifier() and name.isascii() and not keyword.iskeyword(name):
            return f"{owner.code}.{name}"
        return f"{self.source.name_of(getattr)}({owner.code}, {self.source.name_of(name)})"

    def _same_class(self, owner: Known) -> None:
        thing = owner.value
        if kinds.is_written_in_python(type(thing)) and not kinds.goes_by_contents(thing):
            read = functools.partial(type, thing)
            if self._place(owner, "class", None, f"the class of {owner.label}", read):
                self.require(f"type({owner.code}) is {self.source.name_of(read())}", owner.label)

    def _class_attribute(self, owner: Known, name: str, label: str) -> Known | None:
        """An attribute that the object gets from its class, or lacks: a method, say."""
        thing, cls = owner.value, type(owner.value)
        if isinstance(getattr(thing, "__dict__", None), dict):
            read = functools.partial(vars(thing).get, name, MISSING)
            if self._place(owner, "attribute", name, label, read):
                self.require(f"{self.source.name_of(name)} not in {owner.code}.__dict__", label)
        if name == "__dict__":
            self.expose(owner)
        found = None
        if kinds.is_written_in_python(cls):
            found = self.attribute(self.pinned(cls, cls.__name__), name)
        member = inspect.getattr_static(cls, name, MISSING)
        if hasattr(type(member), "__get__") or (member is MISSING and hasattr(cls, "__getattr__")):
            self.open(owner)  # Some code is about to be given the object itself.
            self.open(found)
            return None
        return found

    def item(self, owner: Known, key: Any, label: str = "") -> Known | None:
        thing = owner.value
        label = label or f"{owner.label}[{key!r:.30}]"
        if owner.opened or not _is_plain_lookup(thing, key):
            self.open(owner)
            return None
        read = functools.partial(_item_or_missing, thing, key)
        if place := self._place(owner, "item", key, label, read):
            name = self.source.name_of(key)
            if place.before is MISSING:
                self.require(f"{name} not in {owner.code}", label)
            else:
                exists = f"{name} in {owner.code}"
                if hasattr(thing, "__missing__"):  # Looking must not create it.
                    self.require(exists, label)
                return self.meet(place.before, f"{owner.code}[{name}]", label)
        return self.known.get(id(read()))

    def entry(self, owner: Known, key: Any) -> Known:
        """An item that is sure to exist, and to be an object that we follow."""
        return self.item(owner, key) or self.known[id(owner.value[key])]

    # Objects that the step has in hand

    def open(self, known: Known | None) -> None:
        """The step may now pass the object to anything: what is in it counts as read."""
        if known is None:
            return
        known.origin = self.origin or known.origin
        if known.opened:
            return
        known.opened, thing = True, known.value
        if isinstance(thing, (types.ModuleType, type, types.FunctionType, types.BuiltinMethodType)):
            if cause := kinds.impurity(thing):
                self.refuse(cause)
        elif isinstance(thing, kinds.CONTAINERS):
            self._contents(known)
        elif isinstance(thing, np.ndarray):
            self._numbers(known)
        elif not (kinds.is_transparent(type(thing)) or kinds.is_inert(thing) or _parts(thing)):
            kind = type(thing)
            cause = kinds.impurity(kind) if "random" in str(kind.__module__) else None
            self.refuse(cause or f"it uses {known.label}, a {kind.__name__} with hidden state")
        for part in _parts(thing):
            if not is_plain(part):
                self.open(self.pinned(part, known.label))
        self._opened.append(known)
        for name in list(self._loose_names):
            self._loose_attribute(known, name)
        if self._any_name:
            self._expose_if_users(known)

    def _contents(self, known: Known) -> None:
        thing, name_of = known.value, self.source.name_of
        is_dict = isinstance(thing, dict)
        values = f"{name_of(dict.values if type(thing) is dict else _values)}({known.code})"
        values = values if is_dict else known.code
        keys = list(thing) if is_dict else range(len(thing))
        items = list(_values(thing) if is_dict else thing)
        in_one_go = isinstance(thing, (set, frozenset)) or (
            len(items) > _LONG and all(map(is_plain, items))
        )
        outline = functools.partial(_outline, thing, in_one_go)
        self._place(known, "contents", None, known.label, outline)
        if is_dict and keys:
            equal = all(type(key) is str for key in keys)
            code = f"[*{known.code}] == {name_of(keys)}"
            self.require(
                code if equal else f"same_items({known.code}, {name_of(keys)})", known.label
            )
        else:
            self.require(f"len({known.code}) == {len(items)}", known.label)
        if in_one_go:
            self.require(f"same_items({values}, {name_of(items)})", known.label)
        for key, value in zip(keys, items, strict=True):
            if is_dict and not is_plain(key):
                self.open(self.pinned(key, f"a key of {known.label}"))
            if in_one_go:
                self.open(None if is_plain(value) else self.pinned(value, known.label))
            else:
                self.open(self._listed_item(known, key))

    def _listed_item(self, owner: Known, key: Any) -> Known | None:
        thing = owner.value
        label = _member_label(owner, key) or f"{owner.label}[{_brief(key)}]"
        read = functools.partial(_item_or_missing, thing, key)
        if place := self._place(owner, "item", key, label, read):
            code = f"{owner.code}[{self.source.name_of(key)}]"
            if not _is_plain_lookup(thing, 0):
                code = f"{self.source.name_of(_item_or_missing)}({owner.code}, {code[len(owner.code) + 1 : -1]})"
            return self.meet(place.before, code, label)
        return self.known.get(id(read()))

    def _numbers(self, known: Known) -> None:
        if known.value.nbytes > LARGEST_ARRAY or known.value.dtype.hasobject:
            return self.refuse(f"it reads the NumPy array {known.label}; make that a tensor")
        read = functools.partial(_snapshot, known.value)
        if place := self._place(known, "contents", None, known.label, read):
            code = f"{self.source.name_of(_snapshot)}({known.code})"
            self.require(f"{code} == {self.source.name_of(place.before)}", known.label)

    # Attributes whose owner, or whose name, is computed

    def loose_name(self, name: str) -> None:
        """`something.name`: it could be any object that the step has in hand."""
        if name not in self._loose_names:
            self._loose_names[name] = None
            for known in list(self._opened):
                self._loose_attribute(known, name)

    def _loose_attribute(self, known: Known, name: str) -> None:
        thing = known.value
        if isinstance(thing, Tensor):
            has_it = name in vars(thing)
        elif isinstance(thing, (types.ModuleType, type)):
            has_it = inspect.getattr_static(thing, name, MISSING) is not MISSING
        else:
            cls = type(thing)
            has_it = _is_stored_on(thing, name) or (
                kinds.is_written_in_python(cls) and hasattr(cls, name) and _is_followed(thing)
            )
        if has_it and not name.startswith("__") and (_is_followed(thing) or name in vars(thing)):
            self.open(self.attribute(known, name))

    def expose(self, known: Known) -> None:
        """`getattr(thing, name)`: it could be any of the object's attributes."""
        thing = known.value
        self.open(known)
        if isinstance(thing, (types.ModuleType, type)):
            names = list(dir(thing))
        else:
            names = [*getattr(thing, "__dict__", ()), *_users_class_members(type(thing))]
        count = functools.partial(_attribute_count, thing)
        if place := self._place(known, "names", None, known.label, count):
            code = f"{self.source.name_of(_attribute_count)}({known.code})"
            self.require(f"{code} == {place.before}", known.label)
            for name in names:
                if not name.startswith("__") and name != "_leaf":
                    found = self.attribute(known, name)
                    if not (isinstance(thing, types.ModuleType) and callable(getattr(thing, name))):
                        self.open(found)

    def any_name(self) -> None:
        """`getattr(something, name)`, with neither known."""
        if not self._any_name:
            self._any_name = True
            for known in list(self._opened):
                self._expose_if_users(known)

    def _expose_if_users(self, known: Known) -> None:
        thing = known.value
        has_attributes = hasattr(thing, "__dict__") or hasattr(thing, "__slots__")
        code = isinstance(thing, (types.FunctionType, types.ModuleType, Tensor))
        if has_attributes and not code and _is_followed(thing):
            self.expose(known)

    def changed(self) -> Iterator[tuple[Place, Any]]:
        """The places that hold something else now, and what."""
        for place in self.places.values():
            now = place.read()
            compare = {"contents": same_items, "names": same}.get(place.kind, _same_or_same_method)
            if not compare(now, place.before):
                yield place, now


@dataclass(frozen=True, eq=False)
class Miss:
    """What a trace returns when it does not apply: the fact that no longer holds."""

    label: str
    origin: Origin | None = None


def _is_followed(thing: Any) -> bool:
    """Of the library's own objects, only modules keep state that a step may read by any name."""
    cls = thing if isinstance(thing, type) else type(thing)
    return issubclass(cls, Module) or not kinds.is_from_library(cls)


def _is_bound(method: Any) -> bool:
    return not isinstance(method.__self__, (types.ModuleType, type(None)))


def _same_or_same_method(new: Any, old: Any) -> bool:
    methods = types.MethodType, types.BuiltinMethodType
    return same(new, old) or (isinstance(old, methods) and type(new) is type(old) and new == old)


def _parts(thing: Any) -> list[Any]:
    """What an object passes its calls on to."""
    if isinstance(thing, types.MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, types.BuiltinMethodType):
        return [thing.__self__] if _is_bound(thing) else []
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, weakref.ref):
        return [thing()]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    wraps = kinds.is_from_library(type(thing)) and "__wrapped__" in getattr(thing, "__dict__", ())
    return [thing.__wrapped__] if wraps and not hasattr(thing, "rules") else []


def _is_stored_on(thing: Any, name: str) -> bool:
    member = inspect.getattr_static(type(thing), name, None)
    if isinstance(thing, types.FunctionType) or type(member).__name__ == "_tuplegetter":
        return hasattr(thing, name)
    if isinstance(member, types.MemberDescriptorType):
        return True
    return name in getattr(thing, "__dict__", ()) and not hasattr(type(member), "__set__")


def _attribute_or_missing(thing: Any, name: str) -> Any:
    try:
        return getattr(thing, name)
    except (AttributeError, ValueError):  # An empty cell gives ValueError.
        return MISSING


def _is_plain_lookup(thing: Any, key: Any) -> bool:
    lookup = getattr(type(thing), "__getitem__", None)
    if lookup is dict.__getitem__:
        return not isinstance(key, slice)
    in_range = type(key) is int and lookup in (list.__getitem__, tuple.__getitem__)
    return in_range and -len(thing) <= key < len(thing)


def _item_or_missing(thing: Any, key: Any) -> Any:
    if isinstance(thing, dict):
        return dict.get(thing, key, MISSING)
    base: Any = next(kind for kind in kinds.CONTAINERS if isinstance(thing, kind))
    return base.__getitem__(thing, key) if -len(thing) <= key < len(thing) else MISSING


def _values(mapping: Any) -> list[Any]:
    return [dict.__getitem__(mapping, key) for key in mapping]


def _outline(thing: Any, with_values: bool) -> list[Any]:
    if isinstance(thing, dict):
        return [*thing, *(_values(thing) if with_values else ())]
    return list(thing) if with_values else [len(thing)]


def _snapshot(array: Any) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype.str, array.tobytes()


def _attribute_count(thing: Any) -> int:
    return len(getattr(thing, "__dict__", ()))


def _users_class_members(cls: type) -> list[str]:
    bases = [
        x for x in cls.__mro__ if kinds.is_written_in_python(x) and not kinds.is_from_library(x)
    ]
    return [name for base in bases for name in vars(base) if name != "_abc_impl"]


def _brief(key: Any) -> str:
    return f"{key!r:.30}" if is_plain(key) else "..."


def _member_label(owner: Known, key: Any) -> str:
    """`model.0` for `model._modules["0"]`."""
    path, _, last = owner.label.rpartition(".")
    return f"{path}.{key}" if last in ("_modules", "_parameters", "_buffers") else ""
