"""Tracing an optimizer's update, by running its own code on symbols.

Its options and step counts become `Number`s, which are worked out afresh on every call. So a new
learning rate needs no new trace, while a number that the code branches on leaves a fact to check.
"""

import math
import operator
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from ..core.tensor import Tensor, wrap
from ..optim import Optimizer
from ..optim.adaptive import Adaptive
from .facts import Facts, Known
from .program import Value
from .rebinding import CONVERSIONS, Rebinder
from .recording import Recorder
from .symbols import Symbol


class Numbers:
    """The plain arithmetic that runs before the program, and the inputs that it fills."""

    def __init__(self, facts: Facts, recorder: Recorder) -> None:
        self.facts, self.builder = facts, recorder.builder
        self.inputs: dict[tuple[str, Any], Value] = {}
        self.held: dict[Value, Number] = {}
        self._made: dict[str, Number] = {}

    def number(self, code: str, value: Any, hint: str = "number") -> "Number":
        if code not in self._made:
            self._made[code] = Number(self, self.facts.source.fresh(hint), value)
            self.facts.source.lines.append(f"{self._made[code].code} = {code}")
        return self._made[code]

    def code_of(self, x: Any) -> str:
        return x.code if isinstance(x, Number) else f"({x!r})"


def _arithmetic(symbol: str, function: Callable[..., Any], reflected: bool = False) -> Any:
    def method(self: "Number", other: Any) -> Any:
        if not isinstance(other, (Number, int, float)):
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        code = f" {symbol} ".join(map(self.numbers.code_of, pair))
        return self.numbers.number(code, function(*[getattr(x, "value", x) for x in pair]))

    return method


class Number:
    """A Python number, and the variable that will hold its counterpart when the trace is used."""

    def __init__(self, numbers: Numbers, code: str, value: Any) -> None:
        self.numbers, self.code, self.value = numbers, code, value
        self._branched = False

    def __bool__(self) -> bool:
        if not self._branched:
            self._branched = True
            condition = self.code if self.value else f"not {self.code}"
            self.numbers.facts.require(condition, "an optimizer's option")
        return bool(self.value)

    def as_symbol(self, dtype: Any) -> Symbol:
        numbers, dtype = self.numbers, np.dtype(dtype or float)
        if (self.code, dtype) not in numbers.inputs:
            value = numbers.inputs[self.code, dtype] = Value("input", (), (), dtype, self.code)
            numbers.held[value] = self
        return _Scalar(self, numbers.inputs[self.code, dtype])

    def sqrt(self) -> "Number":
        name = self.numbers.facts.source.name_of(math.sqrt, "sqrt")
        return self.numbers.number(f"{name}({self.code})", math.sqrt(self.value))


for _symbol, _name in {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "**": "pow"}.items():
    setattr(Number, f"__{_name}__", _arithmetic(_symbol, getattr(operator, _name)))
    setattr(Number, f"__r{_name}__", _arithmetic(_symbol, getattr(operator, _name), True))
for _symbol, _name in {"<": "lt", ">": "gt", "==": "eq"}.items():
    setattr(Number, f"__{_name}__", _arithmetic(_symbol, getattr(operator, _name)))


class _Scalar(Symbol):
    def __init__(self, number: Number, value: Value) -> None:
        super().__init__(number.numbers.builder, value)
        self._number = number

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self._number)


class _State(Symbol):
    """A parameter, a gradient or a buffer. `item` reads a step count."""

    def __init__(self, numbers: Numbers, value: Value, known: Known | None, real: Any) -> None:
        super().__init__(numbers.builder, value)
        self._numbers, self._known, self._real = numbers, known, real

    def item(self) -> Number:
        if self.value in self._numbers.held:  # This is the step's second update.
            return self._numbers.held[self.value]
        if self._known is None or self.value.kind != "input":
            raise NotImplementedError
        return self._numbers.number(f"{self._known.code}._array.item()", self._real.item(), "step")


class _Options(dict[str, Any]):
    """A parameter group, whose options are noted as the update asks for them."""

    def __init__(self, numbers: Numbers, group: Known, params: list[Tensor]) -> None:
        super().__init__(params=params)
        self._numbers, self._group = numbers, group

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._group.value:
            self._numbers.facts.item(self._group, name)
            return default
        return self[name]

    def __missing__(self, name: str) -> Any:
        value, code = self._group.value[name], f"{self._group.code}[{name!r}]"
        if isinstance(value, (tuple, list)):
            return [self._number(f"{code}[{i}]", x, name) for i, x in enumerate(value)]
        if value is None or isinstance(value, bool):
            self._numbers.facts.item(self._group, name)
            return value
        return self._number(code, value, name)

    def _number(self, code: str, value: Any, name: str) -> Number:
        convert = self._numbers.facts.source.name_of(float, "to_float")
        return self._numbers.number(f"{convert}({code})", float(value), name)


def _same_number(x: Any) -> Any:
    return x if isinstance(x, Number) else float(x)


_rebind = Rebinder(CONVERSIONS | {float: _same_number, math.sqrt: Number.sqrt})


class _StandIn:
    """An optimizer whose methods are the real one's, and whose state is symbols."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._class = type(optimizer)
        self.state: dict[Tensor, dict[str, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        return MethodType(_rebind(getattr(self._class, name)), self)


def groups_of(facts: Facts, optimizer: Known) -> list[Known]:
    """Follow an optimizer to its parameters, but not to its options."""
    listed = facts.attribute(optimizer, "param_groups")
    assert listed is not None
    facts.require(f"len({listed.code}) == {len(listed.value)}", listed.label)
    groups = [facts.entry(listed, i) for i in range(len(listed.value))]
    for group in groups:
        facts.open(facts.entry(group, "params"))
    return groups


def trace_update(optimizer: Known, numbers: Numbers, recorder: Recorder) -> bool:
    """Record what `step` is about to do. Says whether its state was all there already."""
    facts, stand_in = numbers.facts, _StandIn(optimizer.value)
    twins: list[tuple[Tensor, Tensor]] = []

    def twin(tensor: Tensor) -> Tensor:
        symbol = _State(numbers, recorder.value(tensor), facts.known.get(id(tensor)), tensor._array)
        twins.append((tensor, wrap(symbol)))
        return twins[-1][1]

    complete = True
    for group in groups_of(facts, optimizer):
        params = []
        for param in group.value["params"]:
            if param._grad is not None:
                params.append(twin(param))
                params[-1]._grad = wrap(Symbol(recorder.builder, recorder.value(param._grad)))
                state = _state_of(facts, optimizer, group, param)
                stand_in.state[params[-1]] = {
                    name: twin(x) if isinstance(x, Tensor) else x for name, x in state.items()
                }
        stand_in._update(_Options(numbers, group, params))
        made = [x for param in params for x in stand_in.state[param].values() if x is not None]
        complete &= {id(x) for x in made} <= {id(x) for _, x in twins}
    for tensor, result in twins:
        recorder.write(tensor, result._array.value)  # type: ignore[attr-defined]
    return complete


def _state_of(facts: Facts, optimizer: Known, group: Known, param: Tensor) -> dict[str, Any]:
    real = optimizer.value
    if isinstance(real, Adaptive):
        if not real.state[param]:
            real.state[param].update(real._first_state(param, group.value))
    elif not group.value.get("momentum") or param not in real.state:
        return {}
    states, known = facts.attribute(optimizer, "state"), facts.known[id(param)]
    assert states is not None
    state = facts.meet(real.state[param], f"{states.code}.get({known.code})", known.label)
    assert state is not None
    for name in state.value:
        facts.item(state, name, f"{known.label}.{name}")
    return dict(state.value)
