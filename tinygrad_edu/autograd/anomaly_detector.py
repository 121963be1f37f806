"""Telling which NaN or infinity matters, and where it came from.

One that is masked away, as an attention mask's -inf is, does not matter. So a value that might yet
be masked is followed from op to op, and its birth is blamed only if it spreads.
"""

import threading
from types import CodeType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.graph import Leaf, Node, Patch
from ..core.op import Op
from ..core.storage import Storage
from ..core.tensor import Tensor, raw
from ..watching import Origin, Watcher, user_origin
from . import anomaly_reports as reports
from .anomaly_guards import in_backward, may_be_masked
from .anomaly_reports import has_nan, is_finite
from .function import CallNode, OutputNode
from .saved_names import by_name

_MOST_UNMASKED = 16


class _Birth(NamedTuple):
    """Where a bad value began.

    Its kind is "given" if the user wrote it, "log" for log(0), which makes a good mask, or "fault".
    """

    message: str
    kind: str


class Detector(Watcher):
    """Sees each op as an observer, and the backward pass and the optimizers as a watcher."""

    def __init__(self, outermost: CodeType) -> None:
        self.thread, self.outermost = threading.get_ident(), outermost
        self.births: WeakKeyDictionary[Storage, _Birth] = WeakKeyDictionary()
        self.unmasked: list[_Birth] = []
        self.inputs: WeakKeyDictionary[Node, tuple[str, dict[str, Any]]] = WeakKeyDictionary()
        self.blame: WeakKeyDictionary[Node, str] = WeakKeyDictionary()  # For bad gradients.
        self.stepping: tuple[Any, Origin | None, set[int]] | None = None

    def __call__(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        if threading.get_ident() != self.thread:
            return
        if op.in_place:  # The rest of the target is not this op's doing.
            self.stepping = None
            return self._after_write(args[0], args[1])
        self._check_step()
        if op.undo and isinstance(args[0]._node, OutputNode) and (birth := self._birth_of(args[0])):
            self.births[result._storage] = birth  # A view no longer shows which Function made it.
        if op.undo or not result.is_floating_point():
            return
        inputs = _named(op, args)
        if result._node is not None and result._node.memory[0].single_use:
            # Rules save little: sqrt's keeps only the result.
            self.inputs[result._node] = op.name, {name: raw(x) for name, x in inputs.items()}
        if is_finite(result):
            self._masked(*args)
        elif not in_backward():  # There, `after_node` does the judging.
            self.births[result._storage] = birth = self._birth(op.name, inputs, result)
            self._judge(birth, args, result)

    def _after_write(self, value: Any, target: Tensor) -> None:
        if is_finite(value):
            if target._storage in self.births and is_finite(target):
                self._masked(target)
        elif birth := self._birth_of(value):
            self.births[target._storage] = birth

    def _masked(self, *args: Any) -> None:
        if self.unmasked:
            gone = [self.births.get(x._storage) for x in args if isinstance(x, Tensor)]
            self.unmasked = [birth for birth in self.unmasked if birth not in gone]

    def _birth_of(self, x: Any) -> _Birth | None:
        if not isinstance(x, Tensor) or is_finite(x):
            return None
        if x._storage not in self.births and isinstance(x._node, OutputNode):
            call: Any = x._node.edges[0]  # A Function made it without ops.
            kind = "fault" if has_nan(x) or np.isposinf(x._array).any() else "log"
            return _Birth(reports.function_report(call, x._array), kind)
        return self.births.get(x._storage)

    def _birth(self, name: str, inputs: dict[str, Any], result: Tensor) -> _Birth:
        """Whom to blame for a bad result: an earlier op, or this one."""
        nan = has_nan(result)
        carriers = [x for x in inputs.values() if (has_nan(x) if nan else not is_finite(x))]
        earlier = sorted(filter(None, map(self._birth_of, inputs.values())), key=_innocence)
        if earlier and (earlier[0].kind == "fault" or (carriers and not nan)):
            return earlier[0]
        message = reports.forward_report(name, result._array, inputs, user_origin())
        if earlier and earlier[0].kind == "log":
            return _Birth(f"{earlier[0].message}\nThen {message}", "fault")
        if earlier:
            return _Birth(f"{message}\nBefore that, {earlier[0].message}", "fault")
        if carriers and not nan:
            return _Birth(message, "given")
        is_log = name.startswith("log") and not nan and not np.isposinf(result._array).any()
        return _Birth(message, "log" if is_log else "fault")

    def _judge(self, birth: _Birth, args: tuple[Any, ...], result: Tensor) -> None:
        """Raise if nothing can mask the result any more."""
        if birth.kind == "given":
            return
        array = result._array
        if array.size == 1 and any(isinstance(x, Tensor) and x.numel() > 1 for x in args):
            raise _error(birth.message)  # It has got into a total.
        partly = bool(np.isfinite(array).any())
        if birth.kind == "fault" and not may_be_masked(self.outermost, has_nan(array), partly):
            raise _error(birth.message)
        if birth not in self.unmasked and (birth.kind == "fault" or result.requires_grad):
            self.unmasked = [*self.unmasked[: _MOST_UNMASKED - 1], birth]

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        if threading.get_ident() != self.thread or in_backward():
            return
        self._check_step()
        self.blame.clear()
        for output in outputs:
            birth = self._birth_of(output)
            if birth and birth.kind != "given":
                raise _error(birth.message)
            if has_nan(output) or (output.numel() == 1 and not is_finite(output)):
                raise _error(reports.loss_report(output, birth.message if birth else None))

    def after_node(self, node: Node, memory: Any, grad: Any, sent: Any) -> None:
        if threading.get_ident() != self.thread:
            return
        why = self.blame.pop(node, None)
        if isinstance(node, OutputNode):
            return self._before_function(node.edges[0], why)
        for edge, part in sent:
            values = raw(part.values if type(part) is Patch else part)
            if not is_finite(values):
                why = why or self._backward_report(node, memory, grad, values)
                if type(edge) is Leaf:
                    raise _error(why)
                self.blame.setdefault(edge, why)  # An op further back may yet mask it.
        if node.spent or isinstance(node, CallNode):
            self.inputs.pop(node, None)

    def _before_function(self, call: Any, why: str | None) -> None:
        self.inputs[call] = call.function.__name__, reports.function_inputs(call)
        if why:
            self.blame.setdefault(call, why)

    def _backward_report(self, node: Node, memory: Any, grad: Any, result: Any) -> str:
        if node in self.inputs:
            name, inputs = self.inputs[node]
        else:  # The forward pass was not watched, or the op saves nothing.
            name, inputs = memory[0].op.name, by_name(*memory[:2])
        return reports.backward_report(name, node, grad, result, inputs)

    def after_backward(self) -> None:
        if threading.get_ident() == self.thread and not in_backward():
            self.unmasked.clear()
            for why in self.blame.values():  # It ended up in a gradient that was asked for.
                raise _error(why)

    def on_optimizer(self, optimizer: Any) -> None:
        if threading.get_ident() == self.thread:
            self._check_step()
            params = (param for group in optimizer.param_groups for param in group["params"])
            self.stepping = optimizer, user_origin(), {id(x) for x in params if is_finite(x)}

    def _check_step(self) -> None:
        """Optimizers work on plain arrays, so their work is checked at the next event."""
        if self.stepping is None:
            return
        (optimizer, origin, healthy), self.stepping = self.stepping, None
        params = [(x, group) for group in optimizer.param_groups for x in group["params"]]
        for i, (param, group) in enumerate(params):
            if id(param) in healthy and not is_finite(param):
                name = type(optimizer).__name__
                raise _error(reports.step_report(name, origin, i, param, group.get("lr")))

    def finish(self) -> None:
        """The block has ended, so what is not masked by now never will be."""
        self._check_step()
        if self.unmasked:
            raise _error(self.unmasked[0].message)


def _named(op: Op, args: tuple[Any, ...]) -> dict[str, Any]:
    """The arguments by name. Of very many, as `cat` may have, only the first and the bad ones."""
    *fixed, last = op.parameters
    rest = args[len(fixed) :]
    if len(rest) == 1:
        return dict(zip(op.parameters, args, strict=True))
    many = {f"{last}[{i}]": x for i, x in enumerate(rest) if i < 4 or not is_finite(x)}
    return dict(zip(fixed, args, strict=False)) | many


def _innocence(birth: _Birth) -> int:
    return ["fault", "log", "given"].index(birth.kind)


def _error(message: str) -> RuntimeError:
    return RuntimeError(f"detect_anomaly: {message}")
