"""Running the library's own NumPy code on symbols, so that the compiler need not repeat it."""

import builtins
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..core.op import Op
from ..watching import is_ours
from .symbols import Symbol


class Rebinder:
    """Makes twins of functions, in which the names of some things stand for other things."""

    def __init__(self, replacements: dict[Any, Any]) -> None:
        self._twins = {id(old): (old, new) for old, new in replacements.items()}

    def __call__(self, thing: Any) -> Any:
        """The twin of a function, an op or a module. Anything else stays as it is."""
        if id(thing) not in self._twins:
            if isinstance(thing, FunctionType):
                return self._function(thing)
            if isinstance(thing, Op):
                return _OpTwin(self(thing.forward))
            return _ModuleTwin(thing, self) if isinstance(thing, ModuleType) else thing
        return self._twins[id(thing)][1]

    def _function(self, function: FunctionType) -> Callable[..., Any]:
        if not is_ours(function.__code__):
            return function
        names: dict[str, Any] = {}
        twin = FunctionType(
            function.__code__, names, None, function.__defaults__, function.__closure__
        )
        twin.__kwdefaults__ = function.__kwdefaults__
        self._twins[id(function)] = function, twin
        known = vars(builtins) | function.__globals__
        names.update({name: self(known[name]) for name in _names(twin.__code__) if name in known})
        return twin


class _OpTwin:
    def __init__(self, forward: Callable[..., Any]) -> None:
        self.forward = forward

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.forward(*args, **named)


class _ModuleTwin:
    def __init__(self, module: ModuleType, rebind: Rebinder) -> None:
        self._module, self._rebind = module, rebind

    def __getattr__(self, name: str) -> Any:
        return self._rebind(getattr(self._module, name))


def _names(code: Any) -> list[str]:
    inner = [name for x in code.co_consts if hasattr(x, "co_names") for name in _names(x)]
    return [*code.co_names, *inner]


def _unless_symbolic(convert: Callable[..., Any]) -> Callable[..., Any]:
    def converted(x: Any, dtype: Any = None, **options: Any) -> Any:
        if hasattr(x, "as_symbol"):
            return x.as_symbol(dtype)
        if isinstance(x, Symbol):
            return x.astype(dtype or x.dtype)
        return convert(x, *[dtype] * (dtype is not None), **options)

    return converted


# NumPy lets no other class take part in these.
CONVERSIONS = {f: _unless_symbolic(f) for f in (np.array, np.asarray, np.ascontiguousarray)}
