"""An optimizer's options and step counts, as numbers that are worked out afresh on every call.

Arithmetic on a `Number` becomes a line that runs before the program. So a new learning rate needs
no new trace, while a number that the optimizer branches on leaves a fact to check.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .building import Builder
from .facts import Facts
from .program import Value
from .symbols import Symbol


class Numbers:
    """All of a trace's numbers, and the inputs of the program that they fill."""

    def __init__(self, facts: Facts, builder: Builder) -> None:
        self.facts, self.builder = facts, builder
        self.held: dict[Value, Number] = {}
        self._inputs: dict[tuple[str, Any], Value] = {}
        self._made: dict[str, Number] = {}

    def number(self, expression: str, value: Any, hint: str = "number") -> "Number":
        if expression not in self._made:
            self._made[expression] = Number(self, expression, value, hint)
        return self._made[expression]

    def option(self, path: str, value: Any, hint: str) -> "Number":
        number = self.number(f"{self.facts.source.name_of(float, 'to_float')}({path})", value, hint)
        number.truth = path  # Converting it would not change whether it is zero.
        return number

    def input(self, number: "Number", dtype: Any) -> Value:
        key = number.expression, dtype
        if key not in self._inputs:
            self._inputs[key] = Value("input", (), (), dtype, number.hint)
            self.held[self._inputs[key]] = number
        return self._inputs[key]

    def fill(self, value: Value) -> str:
        """Add the line that gives one of the inputs its number, and name the array for it."""
        source, cell, code = self.facts.source, np.zeros((), value.dtype), self.held[value].code
        # A memoryview is the quickest way in, but it has no float16.
        door = cell.reshape(1).data if value.dtype.char in "fd" else cell.reshape(1)
        source.lines.append(f"{source.variable(door, 'door')}[0] = {code}")
        return source.variable(cell, f"{value.name}_array")


def _arithmetic(symbol: str, function: Callable[..., Any], reflected: bool = False) -> Any:
    def method(self: "Number", other: Any) -> Any:
        if not isinstance(other, (Number, int, float)):
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        name_of = self.numbers.facts.source.name_of
        codes = [x.code if isinstance(x, Number) else name_of(float(x), "constant") for x in pair]
        value = function(*[getattr(x, "value", x) for x in pair])
        return self.numbers.number(f" {symbol} ".join(codes), value)

    return method


def _both_ways(symbol: str, function: Callable[..., Any]) -> tuple[Any, Any]:
    return _arithmetic(symbol, function), _arithmetic(symbol, function, reflected=True)


class Number:
    """A Python number, and the expression that will give its counterpart when the trace is used."""

    def __init__(self, numbers: Numbers, expression: str, value: Any, hint: str) -> None:
        self.numbers, self.value, self.hint = numbers, value, hint
        self.expression = self.truth = expression

    @functools.cached_property
    def code(self) -> str:
        """A variable that holds it. One that is never asked for costs nothing."""
        source = self.numbers.facts.source
        variable = source.fresh(self.hint)
        source.lines.append(f"{variable} = {self.expression}")
        return variable

    def __bool__(self) -> bool:
        condition = self.truth if self.value else f"not ({self.truth})"
        self.numbers.facts.require(condition, "an optimizer's option")
        return bool(self.value)

    def as_symbol(self, dtype: Any) -> Symbol:
        return _Scalar(self, self.numbers.input(self, np.dtype(dtype or float)))

    def sqrt(self) -> "Number":
        name = self.numbers.facts.source.name_of(math.sqrt, "sqrt")
        return self.numbers.number(f"{name}({self.code})", math.sqrt(self.value))

    def __neg__(self) -> "Number":
        return self.numbers.number(f"-{self.code}", -self.value)

    __add__, __radd__ = _both_ways("+", operator.add)
    __sub__, __rsub__ = _both_ways("-", operator.sub)
    __mul__, __rmul__ = _both_ways("*", operator.mul)
    __truediv__, __rtruediv__ = _both_ways("/", operator.truediv)
    __pow__, __rpow__ = _both_ways("**", operator.pow)
    __lt__, __gt__ = _both_ways("<", operator.lt)
    __le__, __ge__ = _both_ways("<=", operator.le)
    __eq__ = _arithmetic("==", operator.eq)


class _Scalar(Symbol):
    """A number as a 0-d array, which the optimizer may still branch on."""

    def __init__(self, number: Number, value: Value) -> None:
        super().__init__(number.numbers.builder, value)
        self._number = number

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self._number)
