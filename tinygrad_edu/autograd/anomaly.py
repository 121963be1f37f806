"""Stopping at the first NaN or infinity that matters, and saying where it came from.

One that is masked away, as an attention mask's -inf is, does not matter. So a value that might yet
be masked is followed from op to op, and blamed only if it spreads.
"""

import sys
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Leaf, Node, Patch
from ..core.op import Op, observers
from ..core.record import Plan
from ..core.storage import Storage
from ..core.tensor import Tensor, raw
from ..watching import Watcher, describe, is_ours, user_origin, watchers

# If the calling code mentions one of these, it may be about to mask a bad value.
_GUARDS = {"where", "choose", "only_where", "masked_fill", "masked_fill_", "nan_to_num", "isnan"}
_GUARDS |= {"nan_to_num_", "isinf", "isfinite", "nansum", "nanmean"}

_WHERE_TRAP = (
    "Discarding the result afterwards, with where or a mask, does not help: backward still "
    "multiplies a gradient of 0 by this slope, and 0 * inf and 0 * NaN are NaN. Make the input safe "
    "instead: where(ok, f(where(ok, x, 1)), 0), or f(x.clamp(min=1e-12))."
)
_ADVICE = {
    "log": "log needs a positive input. Clamp it, or use log_softmax or a loss that takes logits.",
    "sqrt": "sqrt needs an input of at least 0, and has an infinite slope at 0. Add a small number.",
    "div": "A divisor is zero or tiny. Add a small number to it.",
    "exp": "exp overflows above about 88. Subtract the maximum first, or use softmax or logsumexp.",
    "softmax": "Every score in a row is -inf, or one is +inf. Leave each row one unmasked position.",
}


class _Birth(NamedTuple):
    message: str
    minus_infinity: (
        bool  # It makes a good mask, so it matters only if it turns into something else.
    )


class _Detector(Watcher):
    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.births: weakref.WeakKeyDictionary[Storage, _Birth] = weakref.WeakKeyDictionary()
        self.unmasked: list[_Birth] = []
        self.blame: dict[Node, str] = {}
        self.passes = 0

    def __call__(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        if threading.get_ident() != self.thread or op.undo or not result.is_floating_point():
            return
        tensors = [x for x in args if isinstance(x, Tensor)]
        inherited = [self.births[x._storage] for x in tensors if x._storage in self.births]
        bad = ~np.isfinite(result._array)
        if not bad.any():
            self.unmasked = [birth for birth in self.unmasked if birth not in inherited]
            return
        has_nan = np.isnan(result._array).any()
        given = [raw(x) for x in args if isinstance(x, (Tensor, float))]
        passed_on = any(np.isnan(x).any() or (not has_nan and np.isinf(x).any()) for x in given)
        if passed_on and (inherited or not has_nan):
            birth = inherited[0] if inherited else None
        else:
            birth = self._birth(op, args, result, inherited)
        if birth is not None:
            self.births[args[1]._storage if op.in_place else result._storage] = birth

    def _birth(self, op: Op, args: Any, result: Tensor, inherited: list[_Birth]) -> _Birth:
        values = dict(zip(op.parameters, map(raw, args), strict=False))
        message = _report(f"{op.name} produced", result._array, values, describe(user_origin()))
        if any(np.isnan(raw(x)).any() for x in args if isinstance(x, (Tensor, float))):
            message += "\nThe NaN was already in its input: check the data and the parameters."
        else:
            message += f"\n{_ADVICE.get(op.name, 'Check the scale of these inputs.')}"
        if inherited:
            message += f"\nBefore that, {inherited[0].message}"
        if _poisons_backward(result):
            message += f"\n{_WHERE_TRAP}"
        finite = np.isfinite(result._array)
        birth = _Birth(
            message, op.name == "log" and bool(np.isneginf(result._array[~finite]).all())
        )
        if not (self.passes or birth.minus_infinity or _is_guarded()):
            raise _error(message)
        if not self.passes:  # In backward, `after_node` does the judging.
            self.unmasked = [*self.unmasked[-15:], birth]
        return birth

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        if threading.get_ident() != self.thread:
            return
        for output in outputs:
            if not np.isfinite(output._array).all():
                birth = self.births.get(output._storage)
                raise _error(birth.message if birth else _infinite_loss(output))
        self.blame.clear()
        self.passes += 1

    def after_node(self, node: Node, memory: Any, grad: Any, sent: Any) -> None:
        for edge, part in sent if threading.get_ident() == self.thread else ():
            values = raw(part.values if type(part) is Patch else part)
            # A Function's outputs hand their gradients on in a dict.
            arrays = map(raw, values.values()) if isinstance(values, dict) else [values]
            if all(np.isfinite(array).all() for array in arrays):
                continue
            why = self.blame.get(node) or _backward_report(node, memory, grad, values)
            self.blame.setdefault(edge, why)
            if type(edge) is Leaf:
                self.passes = 0
                raise _error(why)

    def after_backward(self) -> None:
        if threading.get_ident() == self.thread:
            self.passes = max(self.passes - 1, 0)
            self.unmasked.clear()
            self.blame.clear()


def _error(message: str) -> RuntimeError:
    return RuntimeError(f"detect_anomaly: {message}")


def _infinite_loss(output: Tensor) -> str:
    place = describe(output._node and output._node.origin)
    return (
        f"the loss is {output._array.ravel()[0]}, at {place}\nIt came from an infinity that was put "
        "in on purpose, or that was in the data. Check that no masked position counts in the loss."
    )


def _is_guarded() -> bool:
    frame: Any = sys._getframe(3)
    while frame is not None and _GUARDS.isdisjoint(frame.f_code.co_names):
        if not is_ours(frame.f_code):
            return False
        frame = frame.f_back
    return frame is not None


def _poisons_backward(result: Tensor) -> bool:
    """Whether this op's rules give NaN even when no gradient arrives."""
    node = result._node
    if node is None or node.memory is None:
        return False
    with np.errstate(all="ignore"):
        sent = node.backward(np.zeros_like(result._array), None, True, False)
    return any(type(part) is not Patch and np.isnan(part).any() for _, part in sent)


def _backward_report(node: Node, memory: Any, grad: Any, result: Any) -> str:
    name, values = node.label, {"grad": raw(grad)}
    if isinstance(memory, tuple) and memory and isinstance(memory[0], Plan):
        name, values = memory[0].op.name, values | memory[0].named(memory[1])
    if isinstance(result, dict):
        return f"backward was started with a NaN or infinite gradient, at {name}."
    message = _report(f"the derivative of {name} produced", result, values, describe(node.origin))
    arriving = values["grad"]
    if np.shape(arriving) == np.shape(result) and (arriving == 0)[np.isnan(result)].any():
        return f"{message}\n{_WHERE_TRAP}"
    return f"{message}\n{_ADVICE.get(name, '')}".rstrip()


def _report(what: str, result: Any, inputs: dict[str, Any], place: str) -> str:
    """Names the first bad element of `result`, and what each input held there."""
    bad = np.isnan(result) if np.isnan(result).any() else ~np.isfinite(result)
    index = tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))
    value = "NaN" if np.isnan(result[index]) else str(result[index])
    lines = [f"{what} {value} in {bad.sum()} of {bad.size} elements, the first at {list(index)}."]
    lines += [f"  at {place}"] if place else []
    for name, x in inputs.items():
        if isinstance(x, (np.ndarray, np.generic, float)) and np.size(x):
            lines.append(f"  {name} {_holding(np.asarray(x), bad.shape, index)}")
    return "\n".join(lines)


def _holding(x: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> str:
    extent = f"has shape {x.shape} and goes from {x.min():g} to {x.max():g}"
    try:
        there = np.broadcast_to(x, shape)[index]
    except ValueError:
        return extent
    return f"is {there:g} there" + (f"; it {extent}" if x.size > 1 else "")


_detectors: list[_Detector] = []


def is_anomaly_enabled() -> bool:
    """Whether `detect_anomaly` is on."""
    return bool(_detectors)


def _switch(on: bool) -> None:
    if on and not _detectors:
        for attached in _detectors, observers, watchers:
            attached.append(_detectors[0] if _detectors else _Detector())
    elif _detectors and not on:
        observers.remove(_detectors[0])
        watchers.remove(_detectors.pop())


class detect_anomaly:
    """Inside this block, the first NaN or infinity that matters raises an error.

    The error names the op, your line and the input at fault. Every op is checked, so this is slow.
    """

    _on = True

    def __init__(self, check_nan: bool = True) -> None:
        if not check_nan:
            raise ValueError("detect_anomaly: check_nan=False would leave nothing to detect.")

    def __enter__(self) -> None:
        self._before = is_anomaly_enabled()
        _switch(self._on)

    def __exit__(self, kind: object, *error: object) -> None:
        left = [b for d in _detectors for b in d.unmasked if not b.minus_infinity]
        _switch(self._before)
        if left and kind is None and not self._before:
            raise _error(left[0].message)


class set_detect_anomaly(detect_anomaly):
    """Switch `detect_anomaly` on or off: from now on, or for a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(check_nan)
        self._on = mode
        super().__enter__()

    def __enter__(self) -> None:
        """It is switched already."""
