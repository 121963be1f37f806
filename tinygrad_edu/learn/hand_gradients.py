"""`check_gradients`: marking gradients that were derived by hand, and naming the slip."""

import contextlib
import dataclasses
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import kernels
from ..core.tensor import Tensor, raw
from .text import number
from .true_gradients import TOLERANCE, Loss, Truth


@dataclasses.dataclass
class Verdict:
    """On one gradient. `expected` is the true one.

    `kind` is ok, factor, sign, transpose, missing-sum, shape, element or missing.
    """

    kind: str
    message: str
    expected: Any

    @property
    def ok(self) -> bool:
        return self.kind == "ok"

    def __str__(self) -> str:
        return self.message


class GradientReport(dict[str, Verdict]):
    """A verdict for each name."""

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.values())

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {verdict}" for name, verdict in self.items())


def check_gradients(
    fn: Callable[..., Any], params: Mapping[str, Any], gradients: Mapping[str, Any]
) -> GradientReport:
    """Compare `gradients` with the true gradients of the loss `fn(**params)`.

    Both are dicts from name to array or tensor. `fn` may be written with tensors or with NumPy.
    """
    _check_arguments(params, gradients)
    with np.errstate(all="ignore"):
        loss = Loss(fn, params)
        found, shapes = loss.by_autograd()
        truths = {name: loss.truth(name, found.get(name)) for name in params}
        batch = _batch_size([*shapes, *_data_shapes(fn, depth=3)], loss.point)
        report = GradientReport()
        for name, truth in truths.items():
            given = gradients.get(name)
            rounding = _rounding(loss, truths, params[name], given)
            report[name] = _judge(given, truth, rounding, batch)
            report[name].message += _remark(report[name], truth)
        return report


def _check_arguments(params: Any, gradients: Any) -> None:
    if not (isinstance(params, Mapping) and isinstance(gradients, Mapping)):
        raise TypeError(
            'check_gradients: params and gradients must be dicts, as in {"W": W} and {"W": dW}.'
        )
    if not params or gradients.keys() - params.keys():
        raise ValueError(
            f"check_gradients: the gradients {list(gradients)} must be named after the parameters "
            f"{list(params)}."
        )


def _rounding(loss: Loss, truths: dict[str, Truth], *arrays: Any) -> float:
    """What rounding may leave of a gradient whose terms cancel."""
    dtypes = [np.asarray(raw(x)).dtype for x in arrays]
    epsilon = max([loss.epsilon, *(float(np.finfo(x).eps) for x in dtypes if x.kind == "f")])
    sizes = [np.abs(truth.gradient).max(initial=0) for truth in truths.values()]
    return 2 * epsilon * float(np.nanmax([*sizes, min(abs(loss.value), 1), 0]))


def _data_shapes(fn: Any, depth: int) -> list[tuple[int, ...]]:
    """The shapes of the arrays that `fn`, or a function that it calls, reads from around it."""
    reached = [*getattr(fn, "args", ()), *getattr(fn, "keywords", {}).values()]  # Of a partial.
    reached += [
        getattr(fn, "func", None),
        *getattr(getattr(fn, "__self__", None), "__dict__", {}).values(),
    ]
    if inspect.isfunction(fn):
        with contextlib.suppress(ValueError):  # A variable has no value yet.
            around = inspect.getclosurevars(fn)
            reached += [*around.nonlocals.values(), *around.globals.values()]
        reached += fn.__defaults__ or ()
    shapes = [tuple(x.shape) for x in reached if isinstance(x, (np.ndarray, Tensor))]
    for inner in filter(inspect.isfunction, reached if depth else ()):
        shapes += _data_shapes(inner, depth - 1)
    return shapes


def _batch_size(shapes: list[tuple[int, ...]], params: dict[str, Any]) -> int | None:
    """The size that the data has and the parameters do not; or else the usual number of rows."""
    known = {1, *(size for x in params.values() for size in x.shape)}
    sizes = [size for shape in shapes for size in shape if size not in known]
    rows = [shape[0] for shape in shapes if shape and shape[0] > 1]
    return next((size for size, _ in Counter(sizes or rows).most_common(1)), None)


def _judge(given: Any, truth: Truth, rounding: float, batch: int | None) -> Verdict:
    expected = truth.gradient
    if given is None:
        return Verdict("missing", "no gradient was given.", expected)
    if not np.isfinite(expected).all():
        return Verdict("element", "the true gradient is NaN or infinite here. Check fn.", expected)
    given = np.asarray(raw(given), np.float64)
    readings = list(_readings(given, expected.shape))
    # Strictly at first, so that a tiny gradient's slip is not put down to rounding.
    for doubt in truth.doubt, truth.doubt + rounding:
        if found := _slip(readings, expected, doubt, batch):
            return Verdict(*found, expected)
    if readings and readings[0][0] == "ok":
        return Verdict("element", _worst(readings[0][2], expected), expected)
    if readings:
        kind, slip, values = readings[0]
        return Verdict(kind, f"{slip} Even then it {_worst(values, expected)}", expected)
    return Verdict("shape", f"has shape {given.shape}, but should have {expected.shape}.", expected)


def _slip(readings: list[Any], truth: Any, doubt: Any, batch: int | None) -> tuple[str, str] | None:
    """The kind and the message of the simplest reading that fits."""
    for kind, slip, values in readings:
        if _close(values, truth, doubt):
            return kind, slip or "correct."
    for kind, slip, values in readings:
        if factor := _factor(values, truth, doubt):
            if slip:
                return kind, f"{slip} It also {_scale(factor, batch)}"
            return "sign" if factor == -1 else "factor", _scale(factor, batch)
    return None


def _remark(verdict: Verdict, truth: Truth) -> str:
    if truth.detached:
        return " (Autograd gets something else: fn detaches a part, or has a wrong backward.)"
    doubt = np.max(truth.doubt, initial=0)
    if verdict.ok and doubt > np.abs(truth.gradient).max(initial=0) / 10:
        return f" (Nudging can tell it only to within {doubt:.1g}.)"
    if verdict.kind == "element" and not truth.gradient.any():
        return " Here the loss does not depend on it at all. Does fn use its argument?"
    return ""


def _readings(given: Any, shape: tuple[int, ...]) -> Iterator[tuple[str, str, Any]]:
    """Each slip that could explain the given shape, with the values after putting it right."""
    if given.shape == shape or (given.size == np.prod(shape) and min(given.ndim, len(shape)) < 2):
        yield "ok", "", given.reshape(shape)
    if given.ndim > 1 and given.mT.shape == shape:
        yield "transpose", "is transposed. Swap the order of the product that gives it.", given.mT
    if given.size > np.prod(shape):
        for dim in range(given.ndim):
            summed = given.sum(dim)
            if summed.squeeze().shape == tuple(n for n in shape if n != 1):
                slip = f"lacks a sum over dim {dim}: it has shape {given.shape}, not {shape}."
                why = "Each use of a parameter adds to its gradient."
                yield "missing-sum", f"{slip} {why}", summed.reshape(shape)
        with contextlib.suppress(ValueError):
            if np.broadcast_shapes(shape, given.shape) == given.shape:
                slip = f"lacks a sum, from shape {given.shape} down to {shape}."
                yield "missing-sum", slip, np.asarray(kernels.sum_to(given, shape))


def _close(values: Any, truth: Any, doubt: Any) -> bool:
    allowed = TOLERANCE * (np.abs(truth) + np.abs(truth).max(initial=0) / 10) + doubt
    return bool((np.abs(values - truth) <= allowed).all())


def _factor(values: Any, truth: Any, doubt: Any) -> float | None:
    """The constant that turns `truth` into `values`, if there is one."""
    sure = np.abs(truth) > 10 * doubt  # Zeros and kinks say nothing about a factor.
    if not sure.any():
        return None
    unit = truth[sure] / np.abs(truth[sure]).max()  # Squares of tiny numbers would underflow.
    factor = float((values[sure] * unit).sum() / (truth[sure] * unit).sum())
    if not (np.isfinite(factor) and factor):
        return None
    whole = round(factor) if abs(factor) >= 1 else 1 / round(1 / factor)
    if 1e-5 < abs(whole) < 1e5 and _close(values / whole, truth, doubt):
        return whole
    # Any one number is a multiple of another.
    return factor if sure.sum() > 1 and _close(values / factor, truth, doubt) else None


def _scale(factor: float, batch: int | None) -> str:
    if factor == -1:
        return "has the wrong sign. The gradient points uphill; the update subtracts it."
    times, large = max(abs(factor), 1 / abs(factor)), abs(factor) > 1
    sign = "has the wrong sign and " if factor < 0 else ""
    text = f"{sign}is {number(times)}x too {'large' if large else 'small'}."
    if batch is not None and round(times, 6) == batch:
        why = "The loss is a mean, so divide by it." if large else "Do not divide by it here."
        return f"{text} {batch} is the batch size. {why}"
    return f"{text} Look for a constant, such as the 2 from a square or a mean's 1/N."


def _worst(values: Any, truth: Any) -> str:
    gaps = np.nan_to_num(np.abs(values - truth), nan=np.inf)
    index = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return (
        f"is wrong. The worst element is {list(index)}: it is {number(values[index])}, and should "
        f"be {number(truth[index])}."
    )
