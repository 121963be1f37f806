"""Sorting the Python objects that a step meets by how their state can be followed."""

import collections
import dataclasses
import datetime
import decimal
import functools
import operator
import re
import threading
import types
from typing import Any

import numpy as np

PACKAGE_NAME = __name__.partition(".")[0]

_UNCHANGING: tuple[type, ...] = (
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    type(None),
    type(...),
)
_UNCHANGING += (decimal.Decimal, datetime.date, datetime.datetime, datetime.timedelta)

# These have no state, or none that a step could see change.
_INERT: tuple[type, ...] = (np.ufunc, np.dtype, type(np.sum), re.Pattern, operator.itemgetter)
_INERT += (property, staticmethod, classmethod, types.CodeType, types.GenericAlias, types.UnionType)
_INERT += (types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType)
_INERT += (types.MemberDescriptorType, types.MethodWrapperType, functools.cached_property)

_PURE_MODULES = """builtins math cmath operator itertools functools collections numpy abc bisect
    heapq struct types typing decimal sre"""
_IMPURE_MODULES = "random numpy.random time datetime secrets uuid"
_IMPURE_NAMES = """input open breakpoint globals eval exec load loadtxt genfromtxt fromfile memmap
    save savez savez_compressed savetxt"""

CONTAINERS = (list, tuple, dict, collections.deque, set, frozenset)


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"


MISSING = _Missing()  # What is in a place that does not exist.


def is_plain(value: Any) -> bool:
    """Whether it is a value, like a number, with no identity that matters and nothing to change."""
    if type(value) is tuple or type(value).__name__ == "Size":
        return all(map(is_plain, value))
    if type(value) is slice:
        return is_plain((value.start, value.stop, value.step))
    return type(value) in _UNCHANGING or isinstance(value, np.generic) or value is MISSING


def same(new: Any, old: Any) -> bool:
    """Whether `new` could stand in for `old`. Equality is too lax: 1 == True, and 0.0 == -0.0."""
    if new is old:
        return True
    if type(new) is not type(old) or not is_plain(old):
        return False
    if isinstance(old, tuple):
        return same_items(new, old)
    return bool(repr(new) == repr(old) if not old or old != old else new == old)


def same_items(new: Any, old: Any) -> bool:
    return len(new) == len(old) and (all(map(operator.is_, new, old)) or all(map(same, new, old)))


def goes_by_contents(value: Any) -> bool:
    """Whether an equal copy would do as well as the object itself, as with a batch in a list."""
    if isinstance(value, type):
        return False
    kinds = *CONTAINERS, np.ndarray, types.SimpleNamespace
    return isinstance(value, kinds) or dataclasses.is_dataclass(value)


def is_transparent(cls: type) -> bool:
    """Whether all the state of its instances is in their attributes and items."""
    open_books = object, types.SimpleNamespace, threading.local, collections.OrderedDict
    open_books += collections.defaultdict, *CONTAINERS, int, float, str  # type: ignore[assignment]
    return all(base in open_books or is_written_in_python(base) for base in cls.__mro__)


def is_written_in_python(cls: type) -> bool:
    on_the_heap, immutable = 1 << 9, 1 << 8
    made_in_c = isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)
    return cls.__flags__ & (on_the_heap | immutable) == on_the_heap and not made_in_c


def is_inert(value: Any) -> bool:
    return isinstance(value, _INERT)


def is_from_library(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] == PACKAGE_NAME


def impurity(value: Any) -> str | None:
    """Why using a module, class or function would make a step differ from run to run, if it would."""
    is_module = isinstance(value, types.ModuleType)
    name, owner = getattr(value, "__name__", ""), getattr(value, "__self__", None)
    home = value.__name__ if is_module else value.__module__ or getattr(owner, "__module__", "")
    root = str(home).lstrip("_").partition(".")[0]
    if value is print:
        return "it prints"
    for module in _IMPURE_MODULES.split():
        if f"{home}.".lstrip("_").startswith(f"{module}."):
            return f"it uses {module}, whose results a program cannot repeat"
    in_c = isinstance(value, types.BuiltinFunctionType) or (
        isinstance(value, type) and not is_written_in_python(value)
    )
    if (in_c and home and root not in _PURE_MODULES.split()) or (
        root in ("builtins", "numpy") and name in _IMPURE_NAMES.split() and not is_module
    ):
        return f"it calls {name}, which reaches outside the step"
    return None
