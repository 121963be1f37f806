"""What `detect_anomaly` says: the op, the user's line, the inputs, and the likely fix."""

from typing import Any

import numpy as np

from ..core.graph import Leaf, Node
from ..core.tensor import Tensor, raw
from ..watching import Origin, describe
from .function import CallNode

_WHERE_TRAP = (
    "The gradient arriving there is 0, as when where or a mask discards the result. That does not "
    "help: backward still multiplies the 0 by this op's slope, and 0 * inf and 0 * NaN are NaN. "
    "Make the input safe instead: where(ok, {0}(where(ok, x, 1)), 0), or clamp it first."
)
_ROW = "Every score in a row is -inf, or one is +inf. Leave each row one unmasked position."
_ADVICE = {
    "log": "log needs a positive input. Clamp it, or use log_softmax or a loss that takes logits.",
    "sqrt": "sqrt needs an input of at least 0, and its slope at 0 is infinite. Add a little.",
    "div": "The divisor is zero or tiny, or a side is infinite. Add a little to the divisor.",
    "exp": "exp overflows above 88 in float32. Subtract the maximum first, or use softmax, "
    "logsumexp or sigmoid.",
    "pow": "A fractional power needs a positive base, and a large one can overflow.",
    "softmax": _ROW,
    "log_softmax": _ROW,
}
_FAMILIAR = {"choose": "where", "only_where": "where", "power": "pow", "take": "indexing"}
_FAMILIAR |= {"put": "assignment", "convolve": "convolution"}
_FAMILIAR |= {"at_least": "clamp", "at_most": "clamp"}


def is_finite(x: Any) -> bool:
    """False only for a number, array or tensor that holds a NaN or an infinity."""
    x = raw(x)
    is_float = isinstance(x, (np.ndarray, np.generic, float)) and np.asarray(x).dtype.kind == "f"
    return not is_float or bool(np.isfinite(x).all())


def has_nan(x: Any) -> bool:
    return not is_finite(x) and bool(np.isnan(raw(x)).any())


def forward_report(name: str, result: Any, inputs: dict[str, Any], origin: Origin | None) -> str:
    name = _FAMILIAR.get(name, name)
    lines = _evidence(f"{name} produced", result, inputs, origin)
    spoiled = [key for key, x in inputs.items() if has_nan(x)]
    if spoiled:
        lines.append(
            f"The NaN was already in its input {spoiled[0]}. {_source(inputs[spoiled[0]])}"
        )
    elif name in _ADVICE or all(map(is_finite, inputs.values())):
        lines.append(_ADVICE.get(name, "Check the range of these inputs, and the learning rate."))
    else:
        lines.append("An input is infinite, and 0 * inf and inf - inf are NaN." * has_nan(result))
    return "\n".join(filter(None, lines))


def _source(x: Any) -> str:
    if isinstance(x, Tensor) and type(x._node) is Leaf:
        return "That is a parameter or other leaf: check its initial values and its last update."
    return "Check the data for missing values, and whatever ran before detect_anomaly was on."


def function_report(call: CallNode, result: Any) -> str:
    what = f"{call.function.__name__}.forward produced"
    return "\n".join(_evidence(what, result, function_inputs(call), call.origin))


def function_inputs(call: CallNode) -> dict[str, Any]:
    """The inputs that are still known: leaves, and whatever was saved."""
    numbers = [i for i, tracked in enumerate(call.inputs) if tracked]
    names = {edge: f"input {i}" for edge, i in zip(call.edges, numbers, strict=False)}
    inputs = {name: edge.variable for edge, name in names.items() if isinstance(edge, Leaf)}
    for i, entry in enumerate(call.saved):
        if entry:
            place = entry[2] if isinstance(entry[2], Node) else call
            inputs[names.get(place, f"saved tensor {i}")] = entry[0]
    return inputs


def backward_report(name: str, node: Node, grad: Any, result: Any, inputs: dict[str, Any]) -> str:
    """`grad` is the gradient that arrived, or for a Function a dict of them."""
    name = _FAMILIAR.get(name, name)
    grads = list(grad.values()) if isinstance(grad, dict) else [grad]
    arriving = {
        f"the gradient arriving{f' ({i})' * (len(grads) > 1)}": g for i, g in enumerate(grads)
    }
    is_function = isinstance(node, CallNode)
    what = f"{name}.backward" if is_function else f"in backward, the derivative of {name}"
    lines = _evidence(f"{what} produced", result, inputs | arriving, node.origin)
    first = np.asarray(raw(grads[0]))
    if not all(map(is_finite, grads)):
        lines.append("It arrived that way: from a hook, backward's argument, or a sum of paths.")
    elif _was_discarded(first, result):
        lines.append(_WHERE_TRAP.format(name if len(inputs) == 1 else "f"))
    elif name in _ADVICE:
        lines.append(_ADVICE[name])
    return "\n".join(lines)


def _was_discarded(grad: Any, result: Any) -> bool:
    nan = np.isnan(result)
    if grad.shape == nan.shape:
        return bool(((grad == 0) & nan).any())
    return bool(nan.any() and not grad.any())


def step_report(optimizer: str, origin: Origin | None, number: int, param: Tensor, lr: Any) -> str:
    what = f"{optimizer}.step gave parameter {number}, of shape {tuple(param.shape)},"
    lines = _evidence(what, param._array, {"its gradient": param._grad}, origin)
    if is_finite(param._grad):
        lines.append(f"The learning rate is {lr}. Lower it, or check the other options.")
    else:
        lines.append("The gradient was already bad. Run backward under detect_anomaly too.")
    return "\n".join(lines)


def loss_report(loss: Tensor, cause: str | None) -> str:
    origin = loss._node.origin if loss._node else None
    lines = _evidence("backward was started from", loss._array, {}, origin)
    if cause is None:
        return "\n".join([*lines, "It was computed before detect_anomaly was on."])
    advice = "Check the data, and that no masked position counts in the loss."
    return "\n".join([cause, f"Then {lines[0]}", *lines[1:], advice])


def _evidence(what: str, result: Any, inputs: dict[str, Any], origin: Origin | None) -> list[str]:
    """Names the first bad element of `result`, and what each input held there."""
    result = np.asarray(result)
    bad = np.isnan(result) if has_nan(result) else ~np.isfinite(result)
    index = tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))
    where = f" in {bad.sum()} of {bad.size} elements, the first at {list(index)}" * (bad.size > 1)
    lines = [f"{what} {_number(result[index])}{where}."]
    lines += [f"  at {describe(origin)}"] if origin else []
    for name, x in inputs.items():
        if isinstance(raw(x), (np.ndarray, np.generic, float)) and np.size(raw(x)):
            lines.append(f"  {name} {_holding(np.asarray(raw(x)), bad.shape, index)}")
    return lines


def _holding(x: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> str:
    if x.size == 1:
        return f"is {_number(x.item())}"
    nan, extent = np.isnan(x), f"has shape {x.shape}"
    if not nan.all():
        extent += f" and goes from {_number(np.nanmin(x))} to {_number(np.nanmax(x))}"
    if nan.any():
        extent += f", with NaN at {np.argwhere(nan)[0].tolist()}"
    if x.shape != shape or (nan.any() and not nan[index]):  # The op mixes its elements.
        return extent
    return f"is {_number(x[index])} there; it {extent}"


def _number(x: Any) -> str:
    return "NaN" if x != x else f"{x:g}"
