"""Looking into objects without running any of their code, and so without changing them."""

import threading
import types
from typing import Any

import numpy as np

from ..core.op import Op
from ..core.tensor import Tensor
from ..nn.module import Module
from .kinds import (
    CONTAINERS,
    MISSING,
    is_followed,
    is_from_library,
    is_transparent,
    is_written_in_python,
)
from .territory import whose

NAMESPACES = (types.ModuleType, type, types.CellType)  # `getattr` on these is a plain look-up.
_PLAIN_SETTERS = [
    cls.__setattr__ for cls in (object, dict, Module, types.SimpleNamespace, types.ModuleType, type)
]


def class_member(cls: type, name: str) -> Any:
    """What the class or a base defines under that name: a property itself, say, not its value."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def is_stored_on(thing: Any, name: str) -> bool:
    """Whether the attribute is in the object's own dict or slots."""
    member = class_member(type(thing), name)
    if isinstance(thing, types.FunctionType) or type(member).__name__ == "_tuplegetter":
        return hasattr(thing, name)
    if isinstance(member, types.MemberDescriptorType):
        return True
    if type(thing) is np.ndarray:  # These say nothing of its numbers.
        return name in ("shape", "ndim", "size")
    return name in own_attributes(thing) and not hasattr(type(member), "__set__")


def own_attributes(thing: Any) -> Any:
    has_dict = class_member(type(thing), "__dict__") is not MISSING
    return vars(thing) if has_dict or isinstance(thing, threading.local) else {}


def class_of(thing: Any) -> type:
    return thing if isinstance(thing, type) else type(thing)


def takes_attributes(thing: Any, even_ours: bool) -> bool:
    """Whether it is the kind of object that keeps settings. Of ours, an optimizer is one."""
    cls = class_of(thing)
    if isinstance(thing, types.ModuleType):
        return whose(vars(thing).get("__file__") or "<frozen>") == "user"
    if isinstance(thing, (Tensor, types.FunctionType)) and vars(thing).keys() - {"_leaf"}:
        return True
    counts = is_followed(cls) or (even_ours and not isinstance(thing, (Tensor, Op, type)))
    return (is_written_in_python(cls) and counts) or isinstance(thing, types.SimpleNamespace)


def has_changeable(thing: Any, name: str, even_ours: bool) -> bool:
    """Whether it has that attribute, in a place where it could change."""
    cls = class_of(thing)
    if isinstance(thing, (Tensor, types.ModuleType)):
        return name in vars(thing)
    if not isinstance(thing, type) and is_stored_on(thing, name):
        return is_transparent(cls) or name in own_attributes(thing)
    patchable = is_written_in_python(cls) and (even_ours or is_followed(cls))
    return patchable and class_member(cls, name) is not MISSING


def attribute_count(thing: Any) -> int:
    return len(own_attributes(thing))


def attribute_of(thing: Any, name: str) -> Any:
    try:
        return getattr(thing, name)
    except (AttributeError, ValueError):  # An empty cell gives ValueError.
        return MISSING


def plain_attribute_of(thing: Any, name: str) -> Any:
    """The attribute, or MISSING if code would have to run to give it."""
    if isinstance(thing, NAMESPACES) or is_stored_on(thing, name):
        return attribute_of(thing, name)
    member = class_member(type(thing), name)
    return MISSING if hasattr(type(member), "__get__") else member


def function_or_attribute_of(thing: Any, name: str) -> Any:
    """Like `plain_attribute_of`, but for a method it gives the function."""
    member, found = class_member(type(thing), name), plain_attribute_of(thing, name)
    return member if found is MISSING and isinstance(member, types.FunctionType) else found


def users_members(cls: type) -> list[str]:
    """The names that a class gets from the bases that are not ours or Python's."""
    bases = [x for x in cls.__mro__ if is_written_in_python(x) and not is_from_library(x)]
    return [name for base in bases for name in vars(base) if name != "_abc_impl"]


def is_plain_lookup(thing: Any, key: Any) -> bool:
    """Whether `thing[key]` just fetches one item."""
    lookup = class_member(type(thing), "__getitem__")
    if lookup is dict.__getitem__:
        return not isinstance(key, slice)
    by_position = type(key) is int and lookup in (list.__getitem__, tuple.__getitem__)
    return by_position and -len(thing) <= key < len(thing)


def is_plain_store(thing: Any, kind: str, key: Any) -> bool:
    """Whether assigning to that attribute or item just stores the value, and cannot fail."""
    cls = type(thing)
    if kind == "item":
        return class_member(cls, "__setitem__") is dict.__setitem__
    member = class_member(cls, key)
    has_room = class_member(cls, "__dict__") is not MISSING and not hasattr(type(member), "__set__")
    in_slot = isinstance(member, types.MemberDescriptorType)
    return (has_room or in_slot) and class_member(cls, "__setattr__") in _PLAIN_SETTERS


def item_of(thing: Any, key: Any) -> Any:
    if isinstance(thing, dict):
        return dict.get(thing, key, MISSING)
    base: Any = next(kind for kind in CONTAINERS if isinstance(thing, kind))
    return base.__getitem__(thing, key) if -len(thing) <= key < len(thing) else MISSING


def items_of(thing: Any) -> list[Any]:
    """A container's items, or a dict's values."""
    return [dict.__getitem__(thing, key) for key in thing] if isinstance(thing, dict) else [*thing]


def outline(thing: Any, with_items: bool) -> list[Any]:
    """A container's length and keys, and perhaps its items."""
    keys = thing if isinstance(thing, dict) else ()
    return [len(thing), *keys, *(items_of(thing) if with_items else ())]


def snapshot(array: Any) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype.str, array.tobytes()
