"""`check_gradients`: marking gradients that were derived by hand, and naming the slip."""

import contextlib
import dataclasses
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import kernels
from ..autograd import grad
from ..core.graph import topological_order
from ..core.modes import enable_grad, no_grad
from ..core.tensor import Tensor, raw
from ..ops import tensor
from ..random import get_rng_state, set_rng_state
from .text import number

TOLERANCE = 1e-3  # Relative to the element, plus a tenth of it relative to the largest.
MOST_NUDGES = 20_000


@dataclasses.dataclass
class Verdict:
    """On one gradient. `kind` is ok, factor, sign, transpose, missing-sum, shape, element or missing."""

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
    if not params or gradients.keys() - params.keys():
        raise ValueError(
            f"check_gradients: the gradients {list(gradients)} must be named after the parameters "
            f"{list(params)}."
        )
    arrays = {name: np.array(raw(value)) for name, value in params.items()}
    stream = get_rng_state()

    def loss(values: Mapping[str, Any]) -> Any:
        try:
            return fn(**values)
        finally:
            set_rng_state(stream)  # Each call sees the same dropout, and the user's stream stays.

    with np.errstate(all="ignore"):
        truth, shapes = _by_autograd(loss, arrays) or _by_nudging(loss, arrays)
        batch = _batch_size([*shapes, *_data_shapes(fn)], arrays)
        return GradientReport({n: _judge(gradients.get(n), truth[n], batch) for n in arrays})


@enable_grad()
def _by_autograd(loss: Callable[..., Any], arrays: dict[str, Any]) -> Any:
    """The gradients and the shapes in the graph, or None if `fn` does not stay within tensors."""
    for dtype in np.float64, np.float32:  # Its data may be either.
        leaves = {n: tensor(x.astype(dtype), requires_grad=True) for n, x in arrays.items()}
        with contextlib.suppress(Exception):  # A real fault comes up again with plain arrays.
            value = loss(leaves)
            shapes = [node.shape for node in topological_order([value._node]) if node.edges]
            found = grad(value, list(leaves.values()), materialize_grads=True)
            return {n: g.double()._array for n, g in zip(leaves, found, strict=True)}, shapes
    return None


@no_grad()
def _by_nudging(loss: Callable[..., Any], arrays: dict[str, Any]) -> Any:
    values = {name: x.astype(np.float64) for name, x in arrays.items()}
    try:
        shape = np.shape(raw(loss(values)))
    except Exception:
        loss(
            {name: tensor(x) for name, x in arrays.items()}
        )  # If it is meant for tensors, its own error.
        raise
    if np.prod(shape) != 1:
        raise ValueError(f"check_gradients: fn must return one number, not shape {shape}.")
    if sum(x.size for x in values.values()) > MOST_NUDGES:
        raise ValueError(
            f"check_gradients: a NumPy function is checked by nudging each element, and more than "
            f"{MOST_NUDGES:,} would take too long. Use smaller layers, or write fn with tensors."
        )
    truth = {name: np.zeros(x.shape) for name, x in values.items()}
    for name, x in values.items():
        for index in np.ndindex(x.shape):
            middle, sides = x[index], []
            for nudge in 1e-6, -1e-6:
                x[index] = middle + nudge
                sides.append(np.asarray(raw(loss(values))).item())
            x[index], truth[name][index] = middle, (sides[0] - sides[1]) / 2e-6
    return truth, []


def _data_shapes(fn: Callable[..., Any]) -> list[tuple[int, ...]]:
    """The shapes of the arrays that `fn` reads from around it."""
    reached = [*getattr(fn, "args", ()), *getattr(fn, "keywords", {}).values()]  # Of a partial.
    if inspect.isfunction(fn):
        around = inspect.getclosurevars(fn)
        reached += [*around.nonlocals.values(), *around.globals.values(), *(fn.__defaults__ or ())]
    return [tuple(x.shape) for x in reached if isinstance(x, (np.ndarray, Tensor))]


def _batch_size(shapes: list[tuple[int, ...]], params: dict[str, Any]) -> int | None:
    """The size that the data has and the parameters do not; or else the usual number of rows."""
    known = {1, *(size for x in params.values() for size in x.shape)}
    sizes = [size for shape in shapes for size in shape if size not in known]
    rows = [shape[0] for shape in shapes if shape and shape[0] > 1]
    return next((size for size, _ in Counter(sizes or rows).most_common(1)), None)


def _judge(given: Any, truth: Any, batch: int | None) -> Verdict:
    if given is None:
        return Verdict("missing", "no gradient was given.", truth)
    given = np.asarray(raw(given), np.float64)
    if not np.isfinite(truth).all():
        return Verdict("element", "the true gradient is NaN or infinite here. Check fn.", truth)
    readings = list(_readings(given, truth.shape))
    for exact in True, False:
        for kind, slip, values in readings:
            factor = 1.0 if _close(values, truth) else None if exact else _factor(values, truth)
            if factor == 1:
                return Verdict(kind, slip or "correct.", truth)
            if factor is not None:
                kind = kind if slip else "sign" if factor == -1 else "factor"
                return Verdict(kind, f"{slip} {_scale(factor, batch)}".strip(), truth)
    if not readings or readings[0][0] != "ok":
        return Verdict("shape", f"has shape {given.shape}, but should have {truth.shape}.", truth)
    return Verdict("element", _worst(readings[0][2], truth), truth)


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
                yield (
                    "missing-sum",
                    f"{slip} Each use of a parameter adds to its gradient.",
                    summed.reshape(shape),
                )
        with contextlib.suppress(ValueError):
            if np.broadcast_shapes(shape, given.shape) == given.shape:
                slip = f"lacks a sum, from shape {given.shape} down to {shape}."
                yield "missing-sum", slip, np.asarray(kernels.sum_to(given, shape))


def _close(values: Any, truth: Any) -> bool:
    floor = TOLERANCE / 10 * np.abs(truth).max(initial=0) + 1e-9
    return bool(np.allclose(values, truth, rtol=TOLERANCE, atol=floor))


def _factor(values: Any, truth: Any) -> float | None:
    """The constant that turns `truth` into `values`, if there is one."""
    factor = float((values * truth).sum() / (truth * truth).sum())
    if not (np.isfinite(factor) and factor and _close(values / factor, truth)):
        return None
    large = max(abs(factor), 1 / abs(factor))
    if abs(large / round(large) - 1) < TOLERANCE:
        return float(np.sign(factor)) * (round(large) if abs(factor) >= 1 else 1 / round(large))
    return (
        factor if np.count_nonzero(truth) > 1 else None
    )  # Any one number is a multiple of another.


def _scale(factor: float, batch: int | None) -> str:
    sign = "has the wrong sign" if factor < 0 else ""
    if factor == -1:
        return f"{sign}. The gradient points uphill; the update subtracts it."
    times, large = max(abs(factor), 1 / abs(factor)), abs(factor) > 1
    text = (
        f"{sign + ' and ' if sign else ''}is {number(times)}x too {'large' if large else 'small'}."
    )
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
