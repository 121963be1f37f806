"""Reading a derivative's formula off the ops that its rule really runs."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..compiler.spelling import key_text
from ..core.graph import Patch
from ..core.op import Op, observers
from ..core.storage import checksum
from ..core.tensor import Tensor, raw
from .text import brief, number

_SUM, _PRODUCT, _SIGN, _ATOM = 4, 5, 6, 9  # How tightly things bind.
_INFIX = {"add": ("+", _SUM), "sub": ("-", _SUM), "pow": ("**", 7), "power": ("**", 7)}
_INFIX |= {"mul": ("*", _PRODUCT), "rescale": ("*", _PRODUCT), "div": ("/", _PRODUCT)}
_INFIX |= {"matmul": ("@", _PRODUCT), "bitwise_and": ("&", 3), "bitwise_or": ("|", 2)}
_INFIX |= {"eq": ("==", 1), "ne": ("!=", 1), "lt": ("<", 1), "le": ("<=", 1), "gt": (">", 1)}
_INFIX |= {"ge": (">=", 1)}

# Ops that a learner knows by another name, or whose options would only be in the way.
_CALLS = {
    "only_where": "where({1}, {0}, 0)",
    "where_positive": "where({1} > 0, {0}, 0)",
    "choose": "where({2}, {0}, {1})",
    "sum_rows": "sum({0}, dim=0)",
    "view": "reshape({0}, {1})",
    "broadcast": "expand({0}, {1})",
    "hardtanh": "clamp({0}, {1}, {2})",
    "convolve": "conv({0}, {1})",
    "convolve_transposed": "conv_transpose({0}, {1})",
    "correlate": "correlate({0}, {1})",
    "window_argmax": "window_argmax({0})",
    "spread": "spread({0}, {1})",
    "add_rows": "add_rows({0}, {1})",
    "nll_spread": "nll_spread({0}, {1})",
}
MEANINGS = {
    "centre": "centre(x) is x minus its mean",
    "inverse_spread": "inverse_spread(x) is 1 / sqrt(mean(x ** 2) + eps)",
    "lstm_gates": "lstm_gates(x) is the sigmoid of each gate's columns, and the tanh of the "
    "candidate's",
    "convolve_transposed": "conv_transpose(g, w) adds w, times each element of g, onto that "
    "element's window",
    "correlate": "correlate(x, g) adds up the windows of x, each times its element of g",
    "window_argmax": "window_argmax(x) is the position of the largest element of each window",
    "spread": "spread(g, positions) is zeros, with each element of g added at its position",
    "add_rows": "add_rows(g, index) is zeros, with each row of g added to the row that index names",
    "nll_spread": "nll_spread(g, target) is zeros, with -g times each target's share of the loss "
    "at its class",
}
_LONGEST = 70  # A longer part gets a name of its own, so that reusing it cannot blow the text up.
_MOST_PARTS = 12


class _Term(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Formulas:
    """Follows ops on named arrays, and can spell out any result."""

    def __init__(self, named: dict[str, Any]) -> None:
        self.meanings: list[str] = []  # Of the unfamiliar ops that ran.
        self._thread = threading.get_ident()
        self._known: dict[int, tuple[_Term, Any, int]] = {}  # With the array, and its checksum.
        self._parts: dict[str, str] = {}
        for name, array in named.items():
            if isinstance(array, np.ndarray):
                self._note(array, _Term(name))

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        observers.append(self._follow)
        try:
            yield
        finally:
            observers.remove(self._follow)

    def spell(self, result: Any) -> str:
        if type(result) is Patch:
            text = f"{self._term(result.values).text} at [{self._key(result.key)}], and 0 elsewhere"
        else:
            text = self._term(result).text
        used, wanted = [], set(re.findall(r"\w+", text))
        for name, part in reversed(self._parts.items()):
            if name == text:
                text = part
            elif name in wanted:
                used.append(f"{name} = {part}")
            wanted.update(re.findall(r"\w+", part) if name in wanted else ())
        used = ["...", *used[:_MOST_PARTS][::-1]] if len(used) > _MOST_PARTS else used[::-1]
        return f"{text}, where {'; '.join(used)}" if used else text

    def _note(self, array: Any, term: _Term) -> None:
        self._known[id(array)] = term, array, checksum(array)

    def _follow(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        if threading.get_ident() != self._thread:
            return
        term = self._write(op, args) if op.in_place else self._combined(op, args, result)
        if len(term.text) > _LONGEST:
            name = f"t{len(self._parts) + 1}"
            self._parts[name], term = term.text, _Term(name)
        self._note(result._array, term)

    def _write(self, op: Op, args: tuple[Any, ...]) -> _Term:
        value, target, *key = args
        whole = all(k is Ellipsis for k in key) and np.shape(raw(value)) == raw(target).shape
        if op.name == "put" and whole:
            return self._term(value)
        before = self._term(target, since_changed=True).text
        verb = "set to" if op.name == "put" else "increased by"
        return _Term(f"({before} with [{self._key(key)}] {verb} {self._term(value).text})")

    def _combined(self, op: Op, args: tuple[Any, ...], result: Tensor) -> _Term:
        name, terms = op.name, [self._term(arg) for arg in args]
        if name in _INFIX:
            return _infix(name, *terms)
        if name in ("neg", "bitwise_not"):
            return _Term(("-" if name == "neg" else "~") + terms[0].within(_SIGN), _SIGN)
        if name in ("copy", "cast") and result.is_floating_point():
            return terms[0]
        if name in ("view", "broadcast") and result.shape == np.shape(raw(args[0])):
            return terms[0]
        if name == "permute" and _swaps_last(args[1]):
            return _Term(terms[0].within(_ATOM) + (".T" if result.ndim == 2 else ".mT"))
        if name in ("pick", "take"):
            return _Term(f"{terms[0].within(_ATOM)}[{self._key(args[1:])}]")
        return _spelled_out(name, args, terms) or self._call(op, [term.text for term in terms])

    def _call(self, op: Op, texts: list[str]) -> _Term:
        meaning = _meaning(op)
        if meaning and meaning not in self.meanings:
            self.meanings.append(meaning)
        if op.name in _CALLS:
            return _Term(_CALLS[op.name].format(*texts))
        return _Term(f"{op.name}({', '.join(texts)})")

    def _term(self, x: Any, since_changed: bool = False) -> _Term:
        x = raw(x)
        if id(x) in self._known:
            term, _, total = self._known[id(x)]
            if since_changed or checksum(x) == total:  # A write through NumPy goes unseen.
                return term
        if isinstance(x, (np.ndarray, np.generic)):
            return _Term(_unknown(x))
        if isinstance(x, (int, float)):
            return _Term(number(x) if isinstance(x, float) else str(x), _SIGN if x < 0 else _ATOM)
        if isinstance(x, slice):
            return _Term(key_text((x,), str))
        text = repr(tuple(x) if isinstance(x, tuple) else x)
        return _Term("..." if x is Ellipsis or len(text) > 40 else text)

    def _key(self, key: Any) -> str:
        key = key[:-1] if len(key) > 1 and key[-1] is Ellipsis else key
        return ", ".join(self._term(k).text for k in key)


def _infix(name: str, left: _Term, right: _Term) -> _Term:
    symbol, binding = _INFIX[name]
    sides = left.within(binding + (symbol == "**")), right.within(binding + 1)
    return _Term(f" {symbol} ".join(sides), binding)


def _swaps_last(dims: tuple[int, ...]) -> bool:
    count = len(dims)
    return tuple(dims) == (*range(count - 2), count - 1, count - 2)


def _unknown(array: Any) -> str:
    """An array that no op made."""
    if array.size and (array == array.flat[0]).all():
        return number(array.flat[0])
    return brief(array) if array.size <= 4 else f"<values of shape {array.shape}>"


def _spelled_out(name: str, args: tuple[Any, ...], terms: list[_Term]) -> _Term | None:
    """The plain equivalent of an op that exists for speed."""
    if name == "sum_to":
        return _over("sum", terms[0], args[0].shape, args[1])
    if name == "dot_to":
        return _over("sum", _infix("mul", *terms[:2]), args[0].shape, args[2])
    if name == "leaky":
        x, slope, kept = terms
        return _Term(f"where({kept.text}, {x.text}, {_infix('mul', slope, x).text})")
    if name in ("cat", "stack"):
        parts = terms[2:] if name == "cat" else terms[1:]  # `cat` is also told where each ends.
        return _Term(f"{name}([{', '.join(x.text for x in parts)}], dim={args[0]})")
    if name == "centre":
        return _infix("sub", terms[0], _over("mean", terms[0], args[0].shape, args[1]))
    if name == "nll_spread":
        _, target, weight, ignored, reduction, size = map(raw, args)
        if weight is None and reduction != "none" and len(size) == 2 and ignored not in target:
            mean = f" / {size[0]}" if reduction == "mean" else ""
            return _Term(f"-one_hot({terms[1].text}) * {terms[0].within(_SIGN)}{mean}", _PRODUCT)
    return None


def _over(reduction: str, term: _Term, shape: tuple[int, ...], size: tuple[int, ...]) -> _Term:
    """A reduction from `shape` to `size`, written with dims."""
    added = len(shape) - len(size)
    dims = tuple(d for d, n in enumerate(shape) if d < added or size[d - added] != n)
    if not dims:
        return term
    keep = "" if dims == tuple(range(added)) else ", keepdim=True"
    return _Term(f"{reduction}({term.text}, dim={dims[0] if len(dims) == 1 else dims}{keep})")


def _meaning(op: Op) -> str:
    """What an op does, unless it is one of PyTorch's names."""
    if op.name in MEANINGS or op.name in _CALLS:
        return MEANINGS.get(op.name, "")
    package = vars(sys.modules[__name__.partition(".")[0]])
    if op.name in package or not op.__doc__:
        return ""
    return f"{op.name}({', '.join(op.parameters)}): {op.__doc__.splitlines()[0]}"
