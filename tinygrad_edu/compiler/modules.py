"""Compiling a module: as a twin that stands in for it, or in place."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from ..nn.module import Module

AnyModule = TypeVar("AnyModule", bound=Module)


def twin_of(module: AnyModule, compile: Callable[[Any], Any]) -> AnyModule:
    """A twin that shares all the module's attributes, so that a change to either reaches both."""
    compiled = compile(module)
    members: dict[str, Any] = {
        "__call__": staticmethod(compiled),
        "__module__": type(module).__module__,
        "__reduce_ex__": lambda _, protocol: (twin_of, (module, compile)),
        "_orig_mod": property(lambda _: module),
        # Containers go straight to `forward` where this is true.
        "_plain_call": property(lambda _: False, lambda _, x: setattr(module, "_plain_call", x)),
    }
    for name in "source", "ir", "assembly", "traces_made", "replays":
        if not hasattr(module, name):
            members[name] = property(functools.partial(_passed_on, compiled, name))
    twin: AnyModule = object.__new__(type(type(module).__name__, (type(module),), members))
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


def _passed_on(compiled: Any, name: str, twin: Module) -> Any:
    return getattr(compiled, name)


def in_place(module: Module, compile: Callable[[Any], Any]) -> None:
    """Give a module a `forward` of its own, which is its class's, compiled."""
    module.forward = compile(functools.partial(forward, module))


def forward(module: Module, /, *args: Any, **named: Any) -> Any:
    cls: Any = type(module)
    return cls.forward(module, *args, **named)
