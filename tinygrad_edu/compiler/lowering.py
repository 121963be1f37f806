"""From an op to the plain operations that it is made of.

Mostly that is just its forward function, run on symbols. The tricks that make NumPy quick are in
the way, so each is replaced here by the one-liner that its docstring gives. An op that still
cannot run on symbols stays a call.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import kernels
from ..core import primitives
from ..core.graph import Array
from ..core.op import Op
from ..ops import (
    clamping,
    compare,
    joining,
    rounding,
    shapes,
)
from . import plain_forms, plain_images
from .building import Builder, as_array
from .plain_forms import masked, sum_to, take
from .program import Value
from .rebinding import CONVERSIONS, Rebinder
from .symbols import Symbol, Unsupported


def lower(builder: Builder, op: Op, args: Sequence[Any], result: Array, spelled_out: bool) -> Value:
    """The value of `op(*args)`, which gave `result`. Arrays among the args are values by now.

    Unless `spelled_out`, ops whose forward NumPy runs faster than their plain form stay calls.
    """
    rebind = _WITH_IMAGES if builder.spells_out_images else _SPELLED_OUT
    forward = (rebind if spelled_out else _FOR_NUMPY)(op.forward)
    essentials = len(builder.essentials)
    try:
        value: Value = (
            kernels.QUIET.copy().run(forward, *[_operand(builder, x) for x in args]).value
        )
        if (value.shape, value.dtype) == (result.shape, result.dtype):
            return value
    except Exception:  # Whatever a symbol lacks, the real forward function has.
        pass
    builder.forget_essentials_after(essentials)
    return builder.call(op, args, result)


def _operand(builder: Builder, x: Any) -> Any:
    if type(x) is not Value:
        return x
    array = as_array(x)
    return Symbol(builder, x) if array is None else array


def _stack(dim: int, *parts: Array) -> Array:
    return np.concatenate([x.reshape(*x.shape[:dim], 1, *x.shape[dim:]) for x in parts], dim)


_PLAIN: dict[Any, Any] = {
    **CONVERSIONS,
    kernels.affine: lambda x, weight, bias: x @ weight.T + bias,
    kernels.broadcast_to: np.broadcast_to,
    kernels.copied: lambda x, order: x.copy(order),
    kernels.inner: lambda a, b: (a * b).sum(),
    kernels.layout: lambda x: "C",
    kernels.masked: masked,
    kernels.masked_by_positive: lambda x, gate: masked(x, gate != 0),
    kernels.positive_part: lambda x: np.maximum(x, 0),
    kernels.product: np.matmul,
    kernels.reduce: lambda ufunc, x, dims, keepdim: ufunc.reduce(x, dims, keepdims=keepdim),
    kernels.sum_rows: lambda x: x.sum(0),
    kernels.sum_to: sum_to,
    compare._either: np.where,
    clamping._clipped: lambda x, low, high: x.clip(low, high),
    clamping._limited: lambda extreme, x, limit: extreme(x, limit),
    joining._stack.forward: _stack,
    primitives.take.forward: take,
    rounding._modulo: lambda x, y: x % y,
    shapes._view.forward: lambda x, size: x.reshape(size),
}


def _left_to_numpy(*args: Any) -> None:
    raise Unsupported


_SLOW_WHEN_PLAIN = {rounding._modulo: _left_to_numpy}  # On either back end.

_SPELLED_OUT = Rebinder(_PLAIN | plain_forms.FORMS)
_WITH_IMAGES = Rebinder(_PLAIN | plain_forms.FORMS | plain_images.FORMS | _SLOW_WHEN_PLAIN)
_FOR_NUMPY = Rebinder(_PLAIN | dict.fromkeys(plain_forms.FORMS, _left_to_numpy) | _SLOW_WHEN_PLAIN)
