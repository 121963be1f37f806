"""Writing a Python function line by line."""

import itertools
import keyword
import linecache
import re
import weakref
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

_files = itertools.count()
_NAMED = (type, FunctionType, BuiltinFunctionType)


class Source:
    """Lines of code, and the objects that they name.

    Users' values and text get in as named objects, never as code.
    """

    def __init__(self, **objects: Any) -> None:
        self.lines: list[str] = []
        self.objects = objects
        self._names = {id(value): name for name, value in objects.items()}
        self._taken: dict[str, int] = dict.fromkeys(objects, 0)
        self._caches: dict[str, Any] = {}

    def reserve(self, *names: str) -> None:
        """Keep `fresh` from giving these names, or those of any objects."""
        self._taken |= {name: 0 for name in (*names, *self.objects) if name not in self._taken}

    def fresh(self, hint: str) -> str:
        """A name like `hint` that is not in use."""
        stem = re.sub(r"\W+", "_", hint, flags=re.ASCII).strip("_")[-40:] or "value"
        name = stem = f"_{stem}" if stem[0].isdigit() or keyword.iskeyword(stem) else stem
        while name in self._taken:
            self._taken[stem] += 1
            name = f"{stem}_{self._taken[stem]}"
        self._taken[name] = 0
        return name

    def name_of(self, value: Any, hint: str = "") -> str:
        """The global that stands for an object."""
        if value is None or type(value) is bool:
            return repr(value)
        if id(value) not in self._names:
            own_name = value.__name__ if isinstance(value, _NAMED) else "known"
            self._names[id(value)] = self.variable(value, hint or own_name)
        return self._names[id(value)]

    def literal(self, value: Any) -> str:
        """Like `name_of`, but a small int or a word is spelled out. That is no use with `is`."""
        word = type(value) is str and value.isidentifier() and value.isascii()
        small = type(value) is int and abs(value) < 2**30
        return repr(value) if word or small else self.name_of(value)

    def variable(self, value: Any, hint: str) -> str:
        """A global of its own, which may be given another value later."""
        name = self.fresh(hint)
        self.objects[name] = value
        return name

    def cache(self, empty: Any, hint: str) -> str:
        """A variable that holds on to something only to save time, until `clear_caches`."""
        name = self.variable(empty, hint)
        self._caches[name] = empty
        return name

    def clear_caches(self) -> None:
        self.objects.update(self._caches)

    def define(self, name: str, text: str) -> Callable[..., Any]:
        """Run `text`, and return the function called `name`. Tracebacks can show its lines."""
        file = f"<tinygrad_edu.compile {next(_files)}>"
        linecache.cache[file] = len(text), None, text.splitlines(True), file
        exec(compile(text, file, "exec"), self.objects)
        function: Callable[..., Any] = self.objects.pop(name)  # Left in, it would make a cycle.
        weakref.finalize(function, linecache.cache.pop, file, None).atexit = False
        return function


def indented(lines: list[str], depth: int = 1) -> str:
    return "".join(f"{'    ' * depth}{line}\n" for line in lines or ["pass"])
