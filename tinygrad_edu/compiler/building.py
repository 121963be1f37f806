"""Making values, and simplifying them as they are made.

A value that exists already is reused, and so is the operand of an operation that would change
nothing. Operations on constants alone never get here: NumPy has worked them out.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.op import Op
from ..ops.reductions import reduced
from .program import REDUCTIONS, Shape, Value

# Which number, as the second operand, leaves the first as it is.
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}


class Builder:
    spells_out_images = True  # Whether convolution and pooling may become loops over windows.

    def __init__(self) -> None:
        self.essentials: list[Value] = []
        self.in_backward = False  # There nothing fails: the forward pass has checked the indices.
        self._made: dict[Any, Value] = {}

    def _make(self, kind: str, args: Sequence[Any], shape: Shape, dtype: Any) -> Value:
        key = kind, shape, dtype, *map(_identity, args)
        if key not in self._made:
            self._made[key] = Value(kind, tuple(args), tuple(shape), np.dtype(dtype))
        return self._made[key]

    def _keep(self, value: Value) -> Value:
        if not value.essential:
            value.essential = True
            self.essentials.append(value)
        return value

    def forget_essentials_after(self, count: int) -> None:
        while len(self.essentials) > count:
            self.essentials.pop().essential = False

    def constant(self, array: Any) -> Value:
        """A copy of an array. One that holds a single number throughout takes no room."""
        array = np.asarray(array)
        bits = array.view(f"u{array.itemsize}")
        uniform = array.size and (bits == bits.flat[0]).all()
        kept = np.array(array.flat[0] if uniform else array, order="C")
        key = kept.shape, kept.dtype, kept.tobytes()
        if key not in self._made:
            kept.flags.writeable = False
            self._made[key] = Value("constant", (kept,), kept.shape, kept.dtype)
        return self.broadcast(self._made[key], array.shape)

    # Element by element

    def elementwise(self, kind: str, operands: Sequence[Value], dtype: Any) -> Value:
        """Operands broadcast by themselves, so the work is done before it is repeated."""
        shape = np.broadcast_shapes(*[x.shape for x in operands])
        operands = [x.args[0] if x.kind == "broadcast" else x for x in operands]
        result = self._shortened(kind, *operands)
        if result is None:
            result = self._make(
                kind, operands, np.broadcast_shapes(*[x.shape for x in operands]), dtype
            )
        return self.broadcast(result, shape)

    def _shortened(self, kind: str, x: Value, *others: Value) -> Value | None:
        if kind == "negative" == x.kind:
            return x.operands[0]
        if kind not in _NEUTRAL:
            return None
        (y,) = others
        if y.is_filled_with(_NEUTRAL[kind]):
            return x
        if kind in ("add", "multiply") and x.is_filled_with(_NEUTRAL[kind]):
            return y
        if kind in ("add", "subtract") and y.kind == "negative":
            opposite = "subtract" if kind == "add" else "add"
            return self.elementwise(opposite, [x, y.operands[0]], x.dtype)
        return None

    def cast(self, x: Value, dtype: Any) -> Value:
        if x.dtype == dtype:
            return x
        if (array := as_array(x)) is not None:
            return self.constant(array.astype(dtype))
        return self.elementwise("cast", [x], dtype)

    # Views

    def broadcast(self, x: Value, shape: Shape) -> Value:
        if x.shape == shape:
            return x
        if x.size == math.prod(shape) and x.kind != "constant":
            return self.reshape(x, shape)
        return self._make("broadcast", [x.args[0] if x.kind == "broadcast" else x], shape, x.dtype)

    def reshape(self, x: Value, shape: Shape) -> Value:
        if x.kind == "reshape":
            x = x.args[0]
        if x.shape == shape:
            return x
        if x.kind == "broadcast" and not x.args[0].shape:
            return self.broadcast(x.args[0], shape)
        if x.kind in REDUCTIONS:
            for keepdims in False, True:
                if reduced(x.args[0].shape, x.args[1], keepdims) == shape:
                    return self._make(x.kind, [*x.args[:2], keepdims], shape, x.dtype)
        return self._make("reshape", [x], shape, x.dtype)

    def transpose(self, x: Value, dims: Shape) -> Value:
        if x.kind == "transpose":
            x, dims = x.args[0], tuple(x.args[1][d] for d in dims)
        shape = tuple(x.shape[d] for d in dims)
        if list(dims) == sorted(dims):
            return x
        if x.kind == "matmul" and x.ndim == 2 and self.in_backward:  # A weight's gradient.
            return self.matmul(self.transpose(x.args[1], dims), self.transpose(x.args[0], dims))
        return self._make("transpose", [x, tuple(dims)], shape, x.dtype)

    def windows(self, x: Value, sizes: Shape) -> Value:
        """Each window of these sizes on the last dims. Its elements run along new dims."""
        kept, image = x.shape[: -len(sizes)], x.shape[-len(sizes) :]
        places = [n - size + 1 for n, size in zip(image, sizes, strict=True)]
        return self._make("windows", [x, sizes], (*kept, *places, *sizes), x.dtype)

    def index(self, x: Value, key: tuple[Any, ...]) -> Value:
        """`x[key]`: a view, unless the key holds arrays."""
        shape = _indexed(x.shape, key)
        if any(type(k) is Value for k in key):
            return self._indexing(self._make("take", [x, *key], shape, x.dtype), key)
        if _is_everything(x.shape, key):
            return self.reshape(x, shape)
        if x.kind == "put" and x.args[2:] == key and x.args[1].ndim <= len(shape):
            return self.broadcast(x.args[1], shape)
        return self._make("slice", [x, key], shape, x.dtype)

    # The rest

    def write(self, kind: str, target: Value, value: Value, key: tuple[Any, ...]) -> Value:
        """`target` after `target[key] = value` ("put") or `target[key] += value` ("add_at")."""
        value, masks = self.cast(value, target.dtype), [k for k in key if _is_mask(k)]
        if _is_everything(target.shape, key):
            shape = _indexed(target.shape, key)
            value = self.reshape(value, value.shape[max(value.ndim - len(shape), 0) :])
            value = self.reshape(self.broadcast(value, shape), target.shape)
            return value if kind == "put" else self.elementwise("add", [target, value], value.dtype)
        if kind == "put" and len(key) == 1 == len(masks) and value.size == 1:
            mask = self.reshape(key[0], key[0].shape + (1,) * (target.ndim - key[0].ndim))
            return self.elementwise("where", [mask, self.reshape(value, ()), target], target.dtype)
        result = self._make(kind, [target, value, *key], target.shape, target.dtype)
        return self._indexing(result, key)

    def _indexing(self, value: Value, key: tuple[Any, ...]) -> Value:
        unknown = any(type(k) is Value and as_array(k) is None for k in key)
        return self._keep(value) if unknown and not self.in_backward else value

    def reduce(self, kind: str, x: Value, dims: Shape, keepdims: bool) -> Value:
        shape, dims = reduced(x.shape, dims, keepdims), tuple(sorted(dims))
        if all(x.shape[d] == 1 for d in dims):
            return self.reshape(x, shape)
        return self._make(kind, [x, dims, keepdims], shape, x.dtype)

    def matmul(self, a: Value, b: Value) -> Value:
        shape = *np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
        return self._make("matmul", [a, b], shape, a.dtype)

    def contract(self, a: Value, b: Value, dims: Shape) -> Value:
        """`(a * b).sum(dims)` for operands with equally many dims, without keeping the products."""
        shape = reduced(np.broadcast_shapes(a.shape, b.shape), dims, False)
        return self._make("contract", [a, b, dims], shape, a.dtype)

    def concatenate(self, parts: Sequence[Value], dim: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        shape = list(parts[0].shape)
        shape[dim] = sum(part.shape[dim] for part in parts)
        return self._make("concatenate", [dim, *parts], tuple(shape), parts[0].dtype)

    def check(self, condition: Value) -> None:
        """Have the program fail unless every element is true."""
        if not self.in_backward:
            self._keep(self._make("check", [condition], (), np.bool_))

    def call(self, op: Op, args: Sequence[Any], result: Any, random: bool = False) -> Value:
        """An op that runs through its own forward function."""
        if random:
            return self._keep(Value("call", (op, *args), result.shape, result.dtype))
        value = self._make("call", [op, *args], result.shape, result.dtype)
        return value if self.in_backward else self._keep(value)


def as_array(value: Value) -> Any:
    """The numbers, if they are known before the program runs; otherwise None."""
    source = value.args[0] if value.kind == "broadcast" else value
    return np.broadcast_to(source.args[0], value.shape) if source.kind == "constant" else None


def _identity(arg: Any) -> Any:
    """What makes two arguments the same. Equality would not do: 1 == 1.0, and 0.0 == -0.0."""
    if isinstance(arg, tuple):
        return tuple(map(_identity, arg))
    if isinstance(arg, (int, float, str, slice, np.generic, np.dtype)):
        return repr(arg)
    return arg if type(arg) is Value else id(arg)


def _is_mask(k: Any) -> bool:
    return type(k) is Value and k.dtype == bool


def _indexed(shape: Shape, key: tuple[Any, ...]) -> Shape:
    """The shape of `x[key]`, from arrays that take no room."""

    def stand_in(k: Any) -> Any:
        if type(k) is not Value:
            return k
        return as_array(k) if _is_mask(k) else np.broadcast_to(np.intp(0), k.shape)

    return tuple(np.shape(np.broadcast_to(False, shape)[tuple(map(stand_in, key))]))


def _is_everything(shape: Shape, key: tuple[Any, ...]) -> bool:
    if any(type(k) is Value or (type(k) is slice and (k.step or 1) < 0) for k in key):
        return False
    return math.prod(_indexed(shape, key)) == math.prod(shape)
