"""`Symbol`: an array without numbers. NumPy code that is given one builds a program instead."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from .building import Builder
from .program import Shape, Value

_REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min"}


class Unsupported(Exception):
    """The code needs the numbers themselves, or a part of NumPy that programs lack."""


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value
        self._shared = False  # Whether it is a view or has one. A write would not reach the other.

    shape = property(lambda self: self.value.shape)
    dtype = property(lambda self: self.value.dtype)
    ndim = property(lambda self: self.value.ndim)
    size = property(lambda self: self.value.size)
    T = property(lambda self: self.transpose(range(self.ndim)[::-1]))
    mT = property(lambda self: self.transpose([*range(self.ndim - 2), -1, -2]))

    def __len__(self) -> int:
        return int(self.shape[0])

    def _needs_numbers(self, *args: Any, **options: Any) -> NoReturn:
        raise Unsupported

    __array__ = __bool__ = __float__ = __int__ = __index__ = __iter__ = _needs_numbers

    def _new(self, value: Value) -> "Symbol":
        return Symbol(self.builder, value)

    def _view(self, value: Value) -> "Symbol":
        view = self._new(value)
        view._shared = self._shared = True
        return view

    def value_of(self, x: Any, dtype: Any = None) -> Value:
        """Another operand as a value of the same program."""
        if hasattr(x, "as_symbol"):  # A number that is known only when the program runs.
            x = x.as_symbol(dtype)
        if isinstance(x, Symbol):
            return x.value if dtype is None else self.builder.cast(x.value, dtype)
        return self.builder.constant(np.asarray(x, dtype))

    # What NumPy calls

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        options.pop("order", None)
        if method == "reduce" and ufunc.__name__ in _REDUCTIONS:
            result = self._reduce(_REDUCTIONS[ufunc.__name__], **{"axis": 0, **options})
        elif method != "__call__" or options or ufunc.nout != 1:
            raise Unsupported
        elif ufunc is np.matmul and min(x.ndim for x in inputs) >= 2:
            result = self._new(self.builder.matmul(*map(self.value_of, inputs)))
        elif ufunc.signature:
            raise Unsupported
        else:
            result = self._apply(ufunc, inputs)
        return result if out is None else _written(out, result)

    def _apply(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> "Symbol":
        if ufunc is np.power and type(inputs[1]) in (int, float) and inputs[1] in _POWERS:
            return _POWERS[inputs[1]](self)
        *wanted, dtype = ufunc.resolve_dtypes((*map(_type_of, inputs), None))
        operands = list(map(self.value_of, inputs, wanted))
        return self._new(self.builder.elementwise(ufunc.__name__, operands, dtype))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            raise Unsupported
        return _FUNCTIONS[function](self, *args, **options)

    def _where(self, condition: Any, x: Any, y: Any) -> "Symbol":
        dtype = np.result_type(*[getattr(z, "dtype", z) for z in (x, y)])
        operands = self.value_of(condition, bool), self.value_of(x, dtype), self.value_of(y, dtype)
        return self._new(self.builder.elementwise("where", operands, dtype))

    def _concatenate(self, parts: Sequence[Any], axis: int = 0) -> "Symbol":
        dtype = np.result_type(*[part.dtype for part in parts])
        values = [self.value_of(part, dtype) for part in parts]
        return self._new(self.builder.concatenate(values, axis % self.ndim))

    # An array's methods

    def copy(self, order: str = "C") -> "Symbol":
        return self._new(self.value)

    def astype(self, dtype: Any, order: str = "K", copy: bool = True) -> "Symbol":
        return self._new(self.builder.cast(self.value, dtype))

    def clip(self, low: Any, high: Any, out: Any = None) -> Any:
        return np.minimum(np.maximum(self, low), high, out=out)

    def reshape(self, *sizes: Any) -> "Symbol":
        shape = np.broadcast_to(0, self.shape).reshape(*sizes).shape
        return self._view(self.builder.reshape(self.value, shape))

    def ravel(self) -> "Symbol":
        return self.reshape(self.size)

    def transpose(self, dims: Any) -> "Symbol":
        return self._view(self.builder.transpose(self.value, normalize_axis_tuple(dims, self.ndim)))

    def broadcast_to(self, shape: Shape) -> "Symbol":
        return self._view(self.builder.broadcast(self.value, tuple(shape)))

    def windows(self, sizes: Shape) -> "Symbol":
        return self._view(self.builder.windows(self.value, sizes))

    def contract(self, other: Any, dims: Shape) -> "Symbol":
        if self.dtype.kind != "f":
            raise Unsupported
        return self._new(self.builder.contract(self.value, self.value_of(other), dims))

    def _reduce(self, kind: str, axis: Any, dtype: Any = None, keepdims: bool = False) -> "Symbol":
        dims = normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        if dtype is not None or not math.prod(self.shape):
            raise Unsupported
        return self._new(self.builder.reduce(kind, self.value, dims, keepdims))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Symbol":
        if self.dtype.kind != "f" and self.dtype != np.int64:
            raise Unsupported
        return self._reduce("sum", axis, None, keepdims)

    def max(self, axis: Any = None, keepdims: bool = False) -> "Symbol":
        return self._reduce("max", axis, None, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> "Symbol":
        return self._reduce("min", axis, None, keepdims)

    def all(self, axis: Any = None, keepdims: bool = False) -> "Symbol":
        return self.astype(bool).min(axis, keepdims)

    def any(self, axis: Any = None, keepdims: bool = False) -> "Symbol":
        return self.astype(bool).max(axis, keepdims)

    def key(self, key: Any) -> tuple[Any, ...]:
        arrays = Symbol, np.ndarray
        return tuple(self.value_of(k) if isinstance(k, arrays) else k for k in _parts(key))

    def __getitem__(self, key: Any) -> "Symbol":
        if key is ...:
            return self
        if any(isinstance(k, Symbol) and k.dtype == bool for k in _parts(key)):
            raise Unsupported  # The result's shape would depend on the mask's numbers.
        value = self.builder.index(self.value, self.key(key))
        return self._new(value) if value.kind == "take" else self._view(value)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.write("put", key, value)

    def write(self, kind: str, key: Any, value: Any) -> None:
        if self._shared:
            raise Unsupported
        written = self.value_of(value, self.dtype)
        self.value = self.builder.write(kind, self.value, written, self.key(key))


def _parts(key: Any) -> tuple[Any, ...]:
    return key if type(key) is tuple else (key,)


def _written(out: Any, result: Symbol) -> Symbol:
    if not isinstance(out, Symbol):
        raise Unsupported
    out[...] = result
    return out


def _type_of(x: Any) -> Any:
    """A dtype, or `int` or `float` for a Python number, which adapts to the array beside it."""
    if hasattr(x, "dtype"):
        return x.dtype
    return np.dtype(bool) if type(x) is bool else int if isinstance(x, int) else float


_POWERS: dict[float, Callable[[Any], Symbol]] = {
    1: lambda x: x.copy(),
    2: lambda x: x * x,
    0.5: lambda x: np.sqrt(x),
    -1: lambda x: 1 / x,
}

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: Symbol._where,
    np.concatenate: Symbol._concatenate,
    np.broadcast_to: lambda _, x, shape: x.broadcast_to(shape),
    np.shape: lambda _, x: x.shape,
    np.flip: lambda _, x, dims: x[
        tuple(slice(None, None, -1 if d in dims else None) for d in range(x.ndim))
    ],
}
