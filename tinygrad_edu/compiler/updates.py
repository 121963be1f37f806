"""Tracing an optimizer's update, by running its own code on symbols and `Number`s."""

import math
from dataclasses import dataclass
from types import MethodType
from typing import Any

from ..core.tensor import Tensor, wrap
from .contents import require_contents
from .exploring import Explorer
from .facts import Known
from .numbers import Number, Numbers
from .program import Value
from .rebinding import CONVERSIONS, Rebinder
from .recording import Recorder
from .symbols import Symbol, Unsupported


class _State(Symbol):
    """A parameter or one of its buffers. `item` reads a step count."""

    def __init__(self, numbers: Numbers, value: Value, tensor: Tensor) -> None:
        super().__init__(numbers.builder, value)
        self._numbers, self._tensor = numbers, tensor

    def item(self) -> Number:
        if self.value in self._numbers.held:  # This is the step's second update.
            return self._numbers.held[self.value]
        if self.value.kind != "input":
            raise Unsupported("it changes an optimizer's step count")
        code = self._numbers.facts.known[id(self._tensor)].code
        return self._numbers.number(f"{code}._array.item()", self._tensor._array.item(), "step")


class _Options(dict[str, Any]):
    """A parameter group, whose options are noted as the update asks for them."""

    def __init__(self, update: "Update", group: Known, params: list[Tensor]) -> None:
        super().__init__(params=params)
        self._update, self._group = update, group

    def get(self, name: str, default: Any = None) -> Any:
        if name in self._group.value:
            return self[name]
        self._update.facts.item(self._group, name)
        return default

    def __missing__(self, name: str) -> Any:
        facts, value = self._update.facts, self._group.value[name]
        # If the step itself has used the option, it may have set it too. Then it is a constant.
        fixed = facts.place(self._group, "item", name) or value is None or isinstance(value, bool)
        path = f"{self._group.code}[{facts.source.literal(name)}]"
        if fixed and not isinstance(value, Tensor):
            facts.open(facts.item(self._group, name))
            return value
        if isinstance(value, (tuple, list)):
            return [self._number(f"{path}[{i}]", x, name) for i, x in enumerate(value)]
        return self._number(path, value, name)

    def _number(self, path: str, value: Any, name: str) -> Number:
        if isinstance(value, Tensor):  # It is read before the program, which must not change it.
            known = self._update.facts.meet(value, path, name)
            if known is None or self._update.recorder.value(value).kind != "input":
                raise Unsupported(f"it computes the optimizer's {name}")
        return self._update.numbers.option(path, float(value), name)


def _same_number(x: Any) -> Any:
    return x if isinstance(x, Number) else float(x)


def _sqrt(x: Any) -> Any:
    return x.sqrt() if isinstance(x, Number) else math.sqrt(x)


_rebind = Rebinder(CONVERSIONS | {float: _same_number, math.sqrt: _sqrt})


class _StandIn:
    """An optimizer whose methods are the real one's, and whose state is symbols."""

    def __init__(self, optimizer: Any) -> None:
        self._class = type(optimizer)
        self.state: dict[Tensor, dict[str, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        member = _rebind(getattr(self._class, name))
        return MethodType(member, self) if callable(member) else member


def groups_of(facts: Explorer, optimizer: Known) -> list[Known]:
    """Follow an optimizer to its parameters, but not to its options."""
    listed = facts.attribute(optimizer, "param_groups")
    if listed is None:
        raise Unsupported("it replaces an optimizer's groups")
    groups = [group for group in require_contents(facts, listed) if group is not None]
    for group in groups:
        facts.open(facts.entry(group, "params"))
    return groups


@dataclass
class Update:
    """One call of an optimizer's `step`."""

    optimizer: Known
    facts: Explorer
    numbers: Numbers
    recorder: Recorder
    complete: bool = True

    def trace(self) -> bool:
        """Record what it is about to do. Says whether its state was all there already."""
        for group in groups_of(self.facts, self.optimizer):
            self._group(group)
        return self.complete

    def _group(self, group: Known) -> None:
        stand_in, symbols = _StandIn(self.optimizer.value), {}

        def twin(tensor: Any) -> Any:
            if not isinstance(tensor, Tensor):
                return tensor
            symbols[tensor] = _State(self.numbers, self.recorder.value(tensor), tensor)
            return wrap(symbols[tensor])

        for param in [x for x in group.value["params"] if x._grad is not None]:
            double = twin(param)
            double._grad = wrap(Symbol(self.recorder.builder, self.recorder.value(param._grad)))
            stand_in.state[double] = {k: twin(x) for k, x in self._state(group, param).items()}
        before = _buffers(stand_in)
        stand_in._update(_Options(self, group, list(stand_in.state)))
        self.complete &= _buffers(stand_in) == before
        for tensor, symbol in symbols.items():
            self.recorder.write(tensor, symbol.value)

    def _state(self, group: Known, param: Tensor) -> dict[str, Any]:
        facts, real = self.facts, self.optimizer.value
        if hasattr(real, "_first_state"):  # Make it now, so that the first trace is of lasting use.
            if not real.state[param]:
                real.state[param].update(real._first_state(param, group.value))
        elif not group.value.get("momentum") or param not in real.state:
            return {}
        states, known = facts.attribute(self.optimizer, "state"), facts.known[id(param)]
        if states is None:
            raise Unsupported("it replaces an optimizer's state")
        # If the step has had all the state in its hands, it may have cleared it.
        self.complete &= not states.opened or id(real.state[param]) in facts.known
        state = facts.meet(real.state[param], f"{states.code}.get({known.code})", known.label)
        assert state is not None
        for name in state.value:
            facts.item(state, name, f"{known.label}.{name}")
        return dict(state.value)


def _buffers(stand_in: _StandIn) -> set[int]:
    return {id(x) for state in stand_in.state.values() for x in state.values() if x is not None}
