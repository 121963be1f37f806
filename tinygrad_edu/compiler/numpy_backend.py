"""The NumPy back end: a program as straight-line Python, one NumPy call to a line."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import kernels
from .building import as_array
from .idioms import use_kernels
from .merging import merge_products
from .program import VIEWS, Program, Value
from .source import Source, indented
from .spelling import OPERATORS, key_text, spelled

_LARGE = 1 << 14  # Elements. An array of this size is worth freeing as soon as it is dead.


class CheckFailed(Exception):
    """The step will now run eagerly, where the op that was given bad numbers says what is wrong."""


def check(condition: Any) -> None:
    if not condition.all():
        raise CheckFailed


def fresh(result: Any, value: Value) -> Any:
    """An op's result in memory of its own, if it has the shape that it had in the trace."""
    if np.shape(result) != value.shape:
        raise CheckFailed
    return np.array(result, value.dtype, order="C")


class Writer:
    """Spells out values. The native back end uses it too, for those that it leaves to NumPy."""

    def __init__(self) -> None:
        self.source = Source(np=np, kernels=kernels, check=check, fresh=fresh)
        self.source.reserve("step", "bool")
        self.names: dict[Value, str] = {}
        self.reshaped: dict[Value, list[str]] = {}  # The names of each value's other shapes.

    def text(self, value: Value) -> str:
        if value not in self.names:
            array = as_array(value)
            if array is None:
                return self._view(value)
            hint = f"const_{array.item():g}".replace("-", "minus_") if not value.shape else "const"
            self.names[value] = self.source.variable(
                value.args[0] if value.kind == "constant" else array, hint
            )
        return self.names[value]

    def _view(self, value: Value) -> str:
        code = spelled(value, self.text)
        if value.kind != "reshape":
            return code
        self.names[value] = self.source.fresh("reshaped")  # It may be a copy, so make it once.
        self.reshaped.setdefault(value.base, []).append(self.names[value])
        self.source.lines.append(f"{self.names[value]} = {code}")
        return self.names[value]

    def expression(self, value: Value) -> str:
        """Code that gives the value in memory of its own, unless it is a view or a write."""
        kind, args = value.kind, value.args
        if kind == "check":
            return f"check({self.text(args[0])})"
        if kind == "take":
            return f"np.asarray({spelled(value, self.text)})"
        if kind not in ("call", "kernel"):
            return spelled(value, self.text)
        function = args[0].forward if kind == "call" else args[0]
        name = self.source.name_of(function, function.__name__)
        code = f"{name}({', '.join(self._argument(x, kind == 'call') for x in args[1:])})"
        ours = function.__module__.startswith(kernels.__package__ + ".")
        if kind == "kernel" or (ours and args[0].undo is None):
            return code
        like = Value("input", (), value.shape, value.dtype)
        return f"fresh({code}, {self.source.name_of(like, 'expected')})"

    def _argument(self, x: Any, as_array: bool) -> str:
        if type(x) is Value:  # NumPy gives a number in place of a 0-d array.
            return f"np.asarray({self.text(x)})" if as_array and not x.shape else self.text(x)
        plain = x is None or type(x) in (int, bool) or (type(x) is float and np.isfinite(x))
        plain = plain or (type(x) is tuple and all(type(n) is int for n in x))
        return repr(x) if plain else self.source.name_of(x, x if type(x) is str else "option")

    def write(self, value: Value, target: str) -> str:
        """The statement that makes a "put" or an "add_at" happen to `target`."""
        _, written, *key = value.args
        if value.kind == "add_at" and any(type(k) is Value for k in key):
            parts = "".join(f"{self._argument(k, True)}, " for k in key)
            return f"kernels.add_at({target}, ({parts}), {self._argument(written, True)})"
        sign = "=" if value.kind == "put" else "+="
        return f"{target}[{key_text(tuple(key), self.text)}] {sign} {self.text(written)}"


class NumpyProgram(Writer):
    def __init__(self, program: Program) -> None:
        super().__init__()
        merge_products(program)
        use_kernels(program)
        self._steps = [x for x in program.steps if x.kind not in VIEWS]
        self._stores = dict(program.stores)
        self._last_use = self._last_uses()
        self._safe_from = max((i for i, x in enumerate(self._steps) if x.essential), default=-1) + 1
        self._targets = {value: target for target, value in self._stores.items()}
        self._in_inputs: set[Value] = set()
        self.names |= {x: self.source.fresh(x.name) for x in program.inputs}
        header = f"def step({', '.join(self.names[x] for x in program.inputs)}):\n"
        for at, value in enumerate(self._steps):
            self._emit(at, value)
        self.source.lines += [self._store(*pair) for pair in self._stores.items()]
        text = header + indented(self.source.lines)
        self.run: Callable[..., None] = functools.partial(
            kernels.QUIET.copy().run, self.source.define("step", text)
        )
        self.code = text

    def _store(self, target: Value, value: Value) -> str:
        if value.kind == "transpose" and value.ndim == 2 and value.size >= _LARGE:
            return f"kernels.copy_into({self.names[target]}, {self.text(value)})"
        return f"{self.names[target]}[...] = {self.text(value)}"

    def _last_uses(self) -> dict[Value, int]:
        last = {x.base: at for at, step in enumerate(self._steps) for x in step.operands}
        return last | {x.base: len(self._steps) for x in self._stores.values()}

    def _emit(self, at: int, value: Value) -> None:
        lines, place = self.source.lines, self._place_for(at, value)
        if value.kind == "check":
            return lines.append(self.expression(value))
        name = self.names[place] if place else self.source.fresh(f"t{at}")
        if value.kind in ("put", "add_at"):
            if place is None:
                lines.append(f"{name} = np.array({self.text(value.args[0])}, order='C')")
            elif place is not value.args[0]:
                lines.append(f"{name}[...] = {self.text(value.args[0])}")
            line = self.write(value, name)
        elif place is None:
            line = f"{name} = {self._quick_expression(value)}"
        else:
            line = self._into(value, place, name)
        lines.append(f"{line}  # {value.shape}")
        self.names[value] = name
        if place is not None and place.kind == "input":
            self._in_inputs.add(value)
            del self._stores[place]
        self._free(at, {x.base for x in value.operands} - {place})

    def _free(self, at: int, values: set[Any]) -> None:
        dead = [x for x in values if self._is_spare(at, x) and x.size >= _LARGE]
        names = [name for x in dead for name in [self.names[x], *self.reshaped.get(x, ())]]
        self.source.lines += [f"del {', '.join(sorted(names))}"] * bool(names)

    def _is_spare(self, at: int, value: Value) -> bool:
        temporary = value.kind not in ("input", "constant") and value not in self._in_inputs
        return temporary and self._last_use.get(value) == at

    def _place_for(self, at: int, value: Value) -> Value | None:
        """Memory to compute a value in: the input that it is meant for, or a dead operand's."""
        writes = value.kind in ("put", "add_at")
        same_place = value.args[:1] if writes else value.operands if value.is_elementwise else []
        if value.kind in ("where", "cast"):
            return None

        def can_take(place: Value) -> bool:
            return all(
                x.base is not place or (x is place and x in same_place) for x in value.operands
            )

        target = self._targets.get(value)
        if target and at >= self._safe_from and self._last_use.get(target, -1) <= at:
            fits = value.kind in ("matmul", "concatenate") and _is_in_order(target)
            if (fits or writes or value.is_elementwise) and can_take(target):
                return target
        for x in same_place if value.ndim and value.size else ():
            alike = (x.shape, x.dtype) == (value.shape, value.dtype) and x.kind not in VIEWS
            if alike and self._is_spare(at, x) and can_take(x):
                return x
        return None

    def _into(self, value: Value, place: Value, name: str) -> str:
        if value.kind == "concatenate":
            return f"{self.expression(value)[:-1]}, out={name})"
        operands = ", ".join(map(self.text, value.args))
        if value.kind == "matmul":
            if _suits_dot(*value.args):
                return f"{self.text(value.args[0])}.dot({self.text(value.args[1])}, {name})"
        elif value.args[0] is place and value.kind in ("add", "subtract", "multiply", "divide"):
            return f"{name} {OPERATORS[value.kind]}= {self.text(value.args[1])}"
        return f"np.{value.kind}({operands}, out={name})"

    def _quick_expression(self, value: Value) -> str:
        if value.kind == "matmul" and _suits_dot(*value.args):
            return f"{self.text(value.args[0])}.dot({self.text(value.args[1])})"
        return self.expression(value)


def _is_in_order(value: Value) -> bool:
    sizes = [math.prod(value.shape[d + 1 :]) for d in range(value.ndim)]
    return list(value.strides) == [size * value.dtype.itemsize for size in sizes]


def _suits_dot(a: Value, b: Value) -> bool:
    return kernels.suits_dot(a.shape, b.shape)
