"""Reading a derivative's formula off the ops that its rule really runs."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Patch
from ..core.op import Op, observers
from ..core.tensor import Tensor
from .text import brief, number

_ATOM = 9
# Each operator's spelling, and how tightly it binds.
_INFIX = {"add": ("+", 4), "sub": ("-", 4), "mul": ("*", 5), "div": ("/", 5), "matmul": ("@", 5)}
_INFIX |= {"pow": ("**", 7), "power": ("**", 7), "bitwise_and": ("&", 3), "bitwise_or": ("|", 2)}
_INFIX |= {"eq": ("==", 1), "ne": ("!=", 1), "lt": ("<", 1), "le": ("<=", 1), "gt": (">", 1)}
_INFIX |= {"ge": (">=", 1)}
_CALLS = {
    "only_where": "where({1}, {0}, 0)",
    "where_positive": "where({1} > 0, {0}, 0)",
    "choose": "where({2}, {0}, {1})",
    "sum_rows": "sum({0}, dim=0)",
    "view": "reshape({0}, {1})",
    "broadcast": "expand({0}, {1})",
}
_LONGEST = 70  # A longer part gets a name of its own, so that reusing it cannot blow the text up.


class _Term(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Formulas:
    """Follows ops on named arrays, and can spell out any result."""

    def __init__(self, named: dict[str, Any]) -> None:
        self.thread = threading.get_ident()
        self.terms = {id(array): _Term(name) for name, array in named.items()}
        self.alive = list(named.values())  # So that no id is used again.
        self.parts: dict[str, str] = {}

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        observers.append(self._follow)
        try:
            yield
        finally:
            observers.remove(self._follow)

    def _follow(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        if threading.get_ident() != self.thread:
            return
        term = self._combined(op.name, args)
        if len(term.text) > _LONGEST:
            name = f"t{len(self.parts) + 1}"
            self.parts[name], term = term.text, _Term(name)
        self.terms[id(result._array)] = term
        self.alive.append(result._array)

    def _combined(self, name: str, args: tuple[Any, ...]) -> _Term:
        terms = [self._term(arg) for arg in args]
        if name in _INFIX:
            symbol, binding = _INFIX[name]
            left, right = terms[0].within(binding + (symbol == "**")), terms[1].within(binding + 1)
            return _Term(f"{left} {symbol} {right}", binding)
        if name in ("neg", "bitwise_not"):
            return _Term(("-" if name == "neg" else "~") + terms[0].within(6), 6)
        if name in ("copy", "cast"):
            return terms[0]
        if name == "permute" and args[1] == (1, 0):
            return _Term(f"{terms[0].within(_ATOM)}.T")
        if name in ("pick", "take"):
            return _Term(f"{terms[0].within(_ATOM)}[{self._key(args[1:])}]")
        if name == "put":
            return _Term(f"({terms[1].text} with [{self._key(args[2:])}] set to {terms[0].text})")
        texts = [term.text for term in terms]
        return _Term(
            _CALLS[name].format(*texts) if name in _CALLS else f"{name}({', '.join(texts)})"
        )

    def _term(self, x: Any) -> _Term:
        if isinstance(x, Tensor):
            x = x._array
        if id(x) in self.terms:
            return self.terms[id(x)]
        if isinstance(x, np.ndarray):
            return _Term(brief(x) if x.size == 1 else f"<values of shape {x.shape}>")
        if isinstance(x, (int, float)):
            return _Term(number(x), 6 if x < 0 else _ATOM)
        if isinstance(x, slice):
            ends = ["" if n is None else str(n) for n in (x.start, x.stop, x.step)]
            return _Term(":".join(ends).removesuffix(":"))
        return _Term("..." if x is Ellipsis else f"{x!r:.60}")

    def _key(self, key: tuple[Any, ...]) -> str:
        key = key[:-1] if len(key) > 1 and key[-1] is Ellipsis else key
        return ", ".join(self._term(k).text for k in key)

    def spell(self, result: Any) -> str:
        if type(result) is Patch:
            text = f"{self._term(result.values).text} at [{self._key(result.key)}], and 0 elsewhere"
        else:
            text = self._term(result).text
        used = []
        for name, part in reversed(self.parts.items()):
            if any(name in _words(x) for x in (text, *used)):
                used.append(f"{name} = {part}")
        return f"{text}, where {'; '.join(reversed(used))}" if used else text


def _words(text: str) -> list[str]:
    return "".join(c if c.isalnum() else " " for c in text).split()
