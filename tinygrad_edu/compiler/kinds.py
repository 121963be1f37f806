"""Sorting the Python objects that a step meets by how their state can be followed."""

import collections
import datetime
import enum
import functools
import operator
import re
import sys
import threading
import types
import weakref
from typing import Any

import numpy as np

from ..core.op import Op
from ..nn.module import Module
from ..watching import is_ours

CONTAINERS = (list, tuple, dict, collections.deque, set, frozenset)
# Comparing or printing one of these reads all that is in it, without running any Python.
READ_IN_FULL = (*CONTAINERS, types.SimpleNamespace)
# These methods read attributes by names that the bytecode does not show: `"{0.rate}".format(x)`.
READERS = ("format", "format_map", "__getattribute__", "__getstate__", "__reduce_ex__")
CODE = (types.ModuleType, type, types.FunctionType, types.BuiltinMethodType, type(np.sum))

_PACKAGE_NAME = __name__.partition(".")[0]
_PLAIN: set[type] = {bool, int, float, complex, str, bytes, range, type(None), type(...)}
_PLAIN |= {datetime.date, datetime.datetime, datetime.timedelta}

# Classes written in C that keep nothing but their attributes and items.
_OPEN_BOOKS = {object, types.SimpleNamespace, threading.local, int, float, str, *CONTAINERS}
_OPEN_BOOKS |= {collections.OrderedDict, collections.defaultdict}

# These have no state, or none that a step could see change.
_INERT: tuple[type, ...] = (np.ufunc, np.dtype, np.finfo, np.iinfo, re.Pattern, operator.itemgetter)
_INERT += (property, staticmethod, classmethod, types.CodeType, types.GenericAlias, types.UnionType)
_INERT += (types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType)
_INERT += (types.MemberDescriptorType, types.MethodWrapperType, operator.attrgetter)

_BY_NAME = (
    getattr,
    hasattr,
    setattr,
    delattr,
    vars,
    dir,
    operator.attrgetter,
    operator.methodcaller,
)
_C_METHODS = (types.BuiltinMethodType, types.MethodDescriptorType, types.WrapperDescriptorType)

_PURE_MODULES = {"abc", "bisect", "builtins", "cmath", "collections", "functools"}
_PURE_MODULES |= {"heapq", "itertools", "math", "numpy", "operator", "sre", "struct", "types"}
_PURE_MODULES |= {"typing", "re"}
_IMPURE_MODULES = ("random", "numpy.random", "time", "datetime", "secrets", "uuid")
_IMPURE_NAMES = {"input", "open", "breakpoint", "globals", "locals", "eval", "exec", "__import__"}
_IMPURE_NAMES |= {"load", "loadtxt", "genfromtxt", "fromfile", "memmap"}
_IMPURE_NAMES |= {"save", "savez", "savez_compressed", "savetxt"}


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"


MISSING = _Missing()  # What is in a place that does not exist.


# Values


def is_plain(value: Any) -> bool:
    """Whether it is a value, like a number, with no identity that matters and nothing to change."""
    cls = type(value)
    if cls in _PLAIN or value is MISSING or issubclass(cls, np.generic):
        return True
    if cls is slice:
        return is_plain((value.start, value.stop, value.step))
    is_tuple = cls is tuple or (cls.__name__ == "Size" and is_from_library(cls))
    return is_tuple and all(map(is_plain, value))


def same(new: Any, old: Any) -> bool:
    """Whether `new` could stand in for `old`. Equality is too lax: 1 == True, and 0.0 == -0.0."""
    if new is old:
        return True
    if type(new) is not type(old):
        return False
    if not is_plain(old):
        return is_bound_method(old) and bool(new == old)  # It is made anew each time.
    if isinstance(old, tuple):
        return same_items(new, old)
    return bool(repr(new) == repr(old) if not old or old != old else new == old)


def same_items(new: Any, old: Any) -> bool:
    return len(new) == len(old) and (all(map(operator.is_, new, old)) or all(map(same, new, old)))


def is_bound_method(value: Any) -> bool:
    is_method = isinstance(value, (types.MethodType, types.BuiltinMethodType))
    return is_method and not isinstance(value.__self__, (types.ModuleType, type(None)))


# Classes


def is_written_in_python(cls: type) -> bool:
    on_the_heap, immutable = 1 << 9, 1 << 8
    made_in_c = isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)
    return cls.__flags__ & (on_the_heap | immutable) == on_the_heap and not made_in_c


def is_from_library(cls: type) -> bool:
    """Under `alias_as_torch` our classes say that they are PyTorch's, so the name will not do."""
    package = sys.modules.get(str(cls.__module__).partition(".")[0])
    return getattr(package, "__name__", "") == _PACKAGE_NAME


def is_registry(cls: type) -> bool:
    """Whether it is the kind of dict in which a module keeps its members."""
    return issubclass(cls, dict) and is_from_library(cls)


def extends_library(cls: type) -> bool:
    return any(map(is_from_library, cls.__mro__))


def is_users(cls: type) -> bool:
    return is_written_in_python(cls) and not extends_library(cls)


def is_transparent(cls: type) -> bool:
    """Whether all the state of its instances is in their attributes and items."""
    return all(base in _OPEN_BOOKS or is_written_in_python(base) for base in cls.__mro__)


def is_followed(cls: type) -> bool:
    """Of the library's own objects, only modules keep state that a step may read by any name."""
    return issubclass(cls, Module) or not is_from_library(cls)


def goes_by_contents(value: Any) -> bool:
    """Whether another object with the same contents would do as well, as with a batch in a list."""
    cls = type(value)
    if issubclass(cls, (*READ_IN_FULL, np.ndarray)):
        return True
    if issubclass(cls, (enum.Enum, int, float, str)) or extends_library(cls):
        return False
    return is_written_in_python(cls) and is_transparent(cls)


# What an object in the step's hands can do


def parts(thing: Any) -> list[Any]:
    """What an object passes its calls on to."""
    if isinstance(thing, types.MethodType):
        return [thing.__self__, thing.__func__]
    if is_bound_method(thing):
        return [thing.__self__]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, thing.keywords]
    if isinstance(thing, weakref.ref):
        return [thing()]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, functools.cached_property):
        return [thing.func]
    if isinstance(thing, Op):
        return [] if is_ours(thing.forward.__code__) else [thing.forward, thing.rules]
    if isinstance(thing, collections.defaultdict):
        return [thing.default_factory]
    if "_twin" in vars(type(thing)):  # A compiled module.
        return [thing._orig_mod]
    wraps = is_from_library(type(thing)) and "__wrapped__" in getattr(thing, "__dict__", ())
    return [thing.__wrapped__] if wraps else []


def reads_any_name(thing: Any) -> bool:
    """Whether it is C code that can reach attributes by names that the bytecode does not show."""
    if isinstance(thing, _C_METHODS) and thing.__name__ in READERS:
        return thing is not format
    return type(thing) is operator.attrgetter or any(thing is x for x in _BY_NAME)


def objection(thing: Any, label: str) -> str | None:
    """Why using an object would make a step differ from run to run, if it would."""
    cls = type(thing)
    if issubclass(cls, CODE):
        return _objection_to_code(thing)
    if is_transparent(cls) or issubclass(cls, (*_INERT, np.ndarray)) or parts(thing):
        return None
    if "random" in str(cls.__module__) or "random" in str(getattr(thing, "__module__", "")):
        return f"it draws random numbers from {label}. Use rand, randn or randint instead"
    if hasattr(cls, "__next__") and not hasattr(cls, "write"):
        return f"it uses the iterator {label}. Pass in the next item instead"
    if hasattr(cls, "cache_info"):
        return f"it calls {label}, whose cache cannot be looked into"
    return f"it uses {label}, a {cls.__name__} object whose state cannot be followed"


def _objection_to_code(thing: Any) -> str | None:
    if thing is print:
        return "it prints"
    is_module, name = isinstance(thing, types.ModuleType), getattr(thing, "__name__", "")
    owner = getattr(thing, "__self__", None)
    home = name if is_module else thing.__module__ or getattr(owner, "__module__", "")
    home = str(home).lstrip("_")
    for module in _IMPURE_MODULES:
        if f"{home}.".startswith(f"{module}."):
            advice = ". Use rand, randn or randint instead" * module.endswith("random")
            return f"it uses {module}, which gives something new each time{advice}"
    root = home.partition(".")[0]
    is_c_class = isinstance(thing, type) and not is_written_in_python(thing)
    in_c = is_c_class or isinstance(thing, types.BuiltinFunctionType)
    listed = root in ("builtins", "numpy") and name in _IMPURE_NAMES and not is_module
    if listed or (in_c and root and root not in _PURE_MODULES):
        return f"it calls {name}, which reaches outside the step"
    return None
