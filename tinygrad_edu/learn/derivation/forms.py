"""Ops as a student would write them, where that is not how the library computes them.

A value of the kind "formula" has a template, such as "{0}.mean()", and then its operands.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.building import Builder, as_array
from ...compiler.program import Shape, Value
from ...core.op import Op
from ...core.tensor import raw
from .image_forms import IMAGE_FORMS, Form

_IGNORED = -100  # The losses' default ignore_index.


class Student(Builder):
    """A builder that prefers what reads well to what runs fast."""

    spells_out_images = False

    def __init__(self, ignores_labels: bool) -> None:
        super().__init__()
        self.ignores_labels = ignores_labels  # Whether any label has been seen to be -100.
        self.assumes_labels = False  # Whether a formula relies on there being none.
        self._picks: dict[Value, tuple[Value, Value]] = {}

    def formula(self, like: Any, template: str, *operands: Value) -> Value:
        return self._make("formula", [template, *operands], like.shape, like.dtype)

    def elementwise(self, kind: str, operands: Sequence[Value], dtype: Any) -> Value:
        x, y = operands[0], operands[-1]
        if kind == "multiply" and (x.is_filled_with(0) or y.is_filled_with(0)):
            return self._zeros(np.broadcast_shapes(x.shape, y.shape), dtype)
        if kind == "multiply" and x.is_filled_with(-1):
            x, y = y, x
        if kind in ("multiply", "divide") and y.is_filled_with(-1):
            shape = np.broadcast_shapes(x.shape, y.shape)
            return self.broadcast(self.elementwise("negative", [x], dtype), shape)
        if kind == "multiply" and (product := self._one_factor(x, y) or self._one_factor(y, x)):
            return product
        if kind == "divide" and x.kind == "sum" and not y.shape and x.size:
            whole, dims, keepdims = x.args
            if y.is_filled_with(whole.size // x.size):
                return self.formula(x, f"{{0}}.mean({_axes(whole, dims, keepdims)})", whole)
        if kind == "subtract" and x in self._picks and y.kind == "multiply":
            # The rule of log_softmax, given that of nll_loss. Each row of one_hot adds up to 1.
            (probabilities, total), (one_hot, share) = y.args, self._picks[x]
            if total.kind == "sum" and total.args == (x, (1,), True):
                error = self.formula(x, "{0} - {1}", probabilities, one_hot)
                return self.elementwise("multiply", [error, share], dtype)
        return super().elementwise(kind, operands, dtype)

    def _one_factor(self, x: Value, y: Value) -> Value | None:
        """`(a * 2) * 3` as `6 * a`."""
        if x.kind == "multiply" and y.base.kind == "constant" and not y.base.shape:
            for a, factor in x.args, x.args[::-1]:
                if factor.kind == "constant" and not factor.shape:
                    both = self.constant(factor.args[0] * y.base.args[0])
                    product = self.elementwise("multiply", [both, a], x.dtype)
                    return self.broadcast(product, np.broadcast_shapes(x.shape, y.shape))
        return None

    def matmul(self, a: Value, b: Value) -> Value:
        product = super().matmul(a, b)
        if a.is_filled_with(0) or b.is_filled_with(0):  # A recurrent layer's first state.
            return self._zeros(product.shape, a.dtype)
        return product

    def _zeros(self, shape: Shape, dtype: Any) -> Value:
        return self.broadcast(self.constant(np.zeros((), dtype)), shape)

    def write(self, kind: str, target: Value, value: Value, key: tuple[Any, ...]) -> Value:
        adds_nothing = kind == "add_at" and value.is_filled_with(0)
        return target if adds_nothing else super().write(kind, target, value, key)

    def transpose(self, x: Value, dims: Shape) -> Value:
        if x.kind == "broadcast" and not x.args[0].shape:
            return self.broadcast(x.args[0], tuple(x.shape[d] for d in dims))
        return super().transpose(x, dims)

    def reduce(self, kind: str, x: Value, dims: Shape, keepdims: bool) -> Value:
        if kind == "sum" == x.kind and not (keepdims or x.args[2]):  # Two sums are one.
            whole, first, _ = x.args
            left = [d for d in range(whole.ndim) if d not in first]
            x, dims = whole, (*first, *(left[d] for d in dims))
        return super().reduce(kind, x, dims, keepdims)

    def form_of(self, op: Op, args: list[Any], given: Sequence[Any], result: Any) -> Value | None:
        """The value of `op(*given)`, if it has a form here. In `args`, arrays are values."""
        if op.name in ("nll_loss", "nll_spread"):
            return self._picking(op.name, args, raw(given[1]), result)
        if op.name == "copy":  # A value never changes, so it needs none.
            return args[0]  # type: ignore[no-any-return]
        if op.name == "resample":
            matrix = self.constant(args[1].dense.astype(result.dtype))
            matrix.base.name = "mixing"
            return self.formula(result, f"mix_along({{0}}, {{1}}, axis={args[2]})", args[0], matrix)
        form = _FORMS[op.name](*args) if op.name in _FORMS else None
        if form is None:
            return None
        template, *operands = form
        values = [x if type(x) is Value else self.constant(result.dtype.type(x)) for x in operands]
        return self.formula(result, template, *values)

    def _picking(self, name: str, args: list[Any], numbers: Any, result: Any) -> Value | None:
        """The usual case of nll_loss and its gradient: one label for each row, and all count."""
        x, labels, weight, ignored, reduction = args[:5]
        self.ignores_labels |= bool((numbers == _IGNORED).any())
        if self.ignores_labels or ignored != _IGNORED or weight is not None or labels.ndim != 1:
            return None
        self.assumes_labels, count = True, labels.size
        if name == "nll_loss":
            ending = "" if reduction == "none" else f".{reduction}()"
            return self.formula(result, f"-{{0}}[np.arange({count}), {{1}}]{ending}", x, labels)
        dtype, mask = result.dtype, np.broadcast_to(False, result.shape)
        one_hot = self.formula(mask, f"{{0}}[:, None] == np.arange({result.shape[1]})", labels)
        one_hot.name = "one_hot"
        share = self.reshape(x, (count, 1)) if x.shape else x
        if reduction == "mean" and (known := as_array(share)) is not None:
            share = self.constant(known / count)
        elif reduction == "mean":
            share = self.elementwise("divide", [share, self.constant(dtype.type(count))], dtype)
        spread = self.formula(result, f"-{{0}}.astype(np.{dtype.name}) * {{1}}", one_hot, share)
        self._picks[spread] = one_hot, share
        return spread


def _axes(x: Value, dims: Shape, keepdims: bool = False) -> str:
    options = [f"axis={dims[0] if len(dims) == 1 else dims}"] * (len(dims) < x.ndim)
    return ", ".join(options + ["keepdims=True"] * keepdims)


def _pad(x: Value, margins: tuple[Shape, ...], value: float) -> Form:
    cuts = [f"{-a if a < 0 else ''}:{b if b < 0 else ''}" for a, b in margins]
    kept = "{0}" if set(cuts) == {":"} else f"{{0}}[{', '.join(cuts)}]"
    added = tuple((max(a, 0), max(b, 0)) for a, b in margins)
    if not any(map(any, added)):
        return kept, x
    if not value:
        return f"np.pad({kept}, {added})", x
    return f"np.pad({kept}, {added}, constant_values={{1}})", x, value


def _var(x: Value, dims: Shape, keepdim: bool, freedom: float) -> Form:
    ddof = math.prod(x.shape[d] for d in dims) - freedom
    options = [_axes(x, dims, keepdim), f"ddof={ddof}" * bool(ddof)]
    return f"{{0}}.var({', '.join(filter(None, options))})", x


def _power(x: Value, exponent: float) -> Form:
    return None if exponent in (0, 1, 2, 0.5, -1) else ("{0} ** {1}", x, exponent)


def _method(name: str) -> Callable[..., Form]:
    def form(x: Value, dims: Any, keepdim: bool) -> Form:
        dims = tuple(range(x.ndim)) if dims is None else (dims,) if type(dims) is int else dims
        return f"{{0}}.{name}({_axes(x, dims, keepdim)})", x

    return form


def _along(name: str) -> Callable[..., Form]:
    return lambda x, dims: (f"{name}({{0}}, axis={dims[0] if len(dims) == 1 else dims})", x)


def _plain(template: str) -> Callable[..., Form]:
    return lambda *operands: (template, *operands)


_FORMS: dict[str, Callable[..., Form]] = {
    "sigmoid": _plain("1 / (1 + np.exp(-{0}))"),
    "where_positive": _plain("{0} * ({1} > 0)"),
    "leaky": _plain("np.where({2}, {0}, {1} * {0})"),
    "hardtanh": _plain("np.clip({0}, {1}, {2})"),
    "softplus": _plain("np.logaddexp(0, {0})"),
    "erf": _plain("erf({0})"),
    "erfc": _plain("1 - erf({0})"),
    "gelu_gate": _plain("(1 + erf({0} / 2 ** 0.5)) / 2"),
    "lstm_gates": _plain("lstm_gates({0})"),
    "softmax": _along("softmax"),
    "log_softmax": _along("log_softmax"),
    "argmax": _method("argmax"),
    "argmin": _method("argmin"),
    "power": _power,
    "var": _var,
    "pad": _pad,
    **IMAGE_FORMS,
}
