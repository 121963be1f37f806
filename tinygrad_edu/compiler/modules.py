"""Compiling a module: as a twin that stands in for it, or in place."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from ..nn.module import Module

AnyModule = TypeVar("AnyModule", bound=Module)


def twin_of(module: AnyModule, compile: Callable[[Any], Any]) -> AnyModule:
    """A twin that shares the module's attributes and class, so that a change reaches both."""
    if "_twin" in vars(type(module)):
        module = module._orig_mod
    compiled = compile(module)
    members: dict[str, Any] = {
        "__call__": staticmethod(compiled),
        "__class__": property(lambda _: type(module), _change_class),
        "__getattribute__": _attribute,
        "__reduce_ex__": lambda _, protocol: (twin_of, (module, compile)),
        "__repr__": lambda _: repr(module),
        "_orig_mod": property(lambda _: module),
        # Containers go straight to `forward` where this is true.
        "_plain_call": property(lambda _: False, lambda _, x: setattr(module, "_plain_call", x)),
    }
    for name in "source", "ir", "assembly", "traces_made", "replays":
        if not hasattr(module, name):
            members[name] = property(functools.partial(_passed_on, compiled, name))
    twin: AnyModule = object.__new__(_twin_class(module, members))
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


def _twin_class(module: Module, members: dict[str, Any]) -> type:
    cls = type(module)
    own = {**members, "__module__": cls.__module__, "_twin": (module, cls, members)}
    if "parametrizations" in vars(module):  # `parametrize` takes the first base for the plain one.
        return type(cls.__name__, cls.__bases__, {**vars(cls), **own})
    return type(cls.__name__, (cls,), own)


def _attribute(twin: Any, name: str) -> Any:
    """Lazy layers and `parametrize` give a module another class. Its twin follows here."""
    module, cls, members = type(twin)._twin
    if type(module) is not cls:
        vars(object)["__class__"].__set__(twin, _twin_class(module, members))
    return object.__getattribute__(twin, name)


def _change_class(twin: Any, new: type) -> None:
    module = twin._orig_mod
    if type(twin) in new.__bases__:  # It was derived from the twin's class, not the module's.
        bases = tuple(type(module) if base is type(twin) else base for base in new.__bases__)
        new = type(new.__name__, bases, dict(vars(new)))
    module.__class__ = new


def _passed_on(compiled: Any, name: str, twin: Module) -> Any:
    return getattr(compiled, name)


def in_place(module: Module, compile: Callable[[Any], Any]) -> None:
    """Give a module a `forward` of its own, which is its class's, compiled."""
    module.forward = compile(functools.partial(forward, module))


def forward(module: Module, /, *args: Any, **named: Any) -> Any:
    cls: Any = type(module)
    return cls.forward(module, *args, **named)
