"""Making tensors: from data, filled with one value, or counting."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from ..core import dtypes
from ..core.promotion import as_operand, promote_types, result_type
from ..core.tensor import Tensor, from_numpy, wrap
from ..devices import require_cpu
from ..kernels import QUIET
from .arguments import Operand, Sizes, integers, public

__all__ = [
    "arange",
    "as_tensor",
    "empty",
    "empty_like",
    "eye",
    "from_numpy",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "tensor",
    "zeros",
    "zeros_like",
]


class Options(TypedDict, total=False):
    """The keywords that every function that makes a tensor accepts."""

    dtype: dtypes.dtype | None
    device: Any
    requires_grad: bool
    pin_memory: bool  # It only speeds up copies to a GPU, so here it changes nothing.


def chosen_dtype(name: str, options: Options, otherwise: dtypes.dtype | None = None) -> Any:
    """Check the options, and give the NumPy dtype to make."""
    if options:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"{name}: there is no option {', '.join(sorted(unknown))}.")
        require_cpu(options.get("device"))
        if options.get("dtype") is not None:
            return dtypes.as_dtype(name, options["dtype"]).numpy
    return (otherwise or dtypes.get_default_dtype()).numpy


def finish(array: Any, options: Options) -> Tensor:
    result = wrap(array)
    return result.requires_grad_() if options.get("requires_grad") else result


def chosen_shape(name: str, sizes: Sequence[Sizes], size: Sequence[int] | None = None) -> Any:
    if not sizes and size is None:
        raise TypeError(f"{name}: the size is missing, as in {name}(2, 3).")
    shape = integers(name, sizes if size is None else size)
    if min(shape, default=0) < 0:
        raise RuntimeError(f"{name}: the size {shape} has a negative number in it.")
    return shape


def like(input: Tensor, options: Options) -> Options:
    return options | {"dtype": options.get("dtype") or input.dtype}


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor with a copy of `data`: a number, nested lists of numbers, or an array."""
    found: set[dtypes.dtype] = set()
    data = _numbers(data, found)
    dtype = chosen_dtype(
        "tensor", options, functools.reduce(promote_types, found) if found else None
    )
    try:
        return finish(QUIET.copy().run(np.array, data, dtype, order="C"), options)
    except OverflowError as error:
        raise RuntimeError(f"tensor: {error}. Choose a larger dtype.") from None
    except ValueError as error:
        if "sequence" not in str(error):
            raise RuntimeError(f"tensor: {error}. Choose a floating-point dtype.") from None
        raise ValueError(
            "tensor: the nested lists are not all the same length. Pad the short ones."
        ) from None


def _numbers(data: Any, found: set[dtypes.dtype], nested: bool = False) -> Any:
    """`data` in a form that NumPy reads. The dtypes of its parts are added to `found`."""
    if isinstance(data, (list, tuple, range)):
        kinds = set(map(type, data))
        if not kinds <= {bool, int, float}:
            return [_numbers(part, found, nested=True) for part in data]
        found.update([result_type(kind()) for kind in kinds])
    elif isinstance(data, Tensor):
        found.add(data.dtype)
        if nested and data.numel() != 1:
            raise ValueError("tensor: to join a list of tensors into one, use stack or cat.")
        return data.item() if nested else data._array
    elif hasattr(data, "__array__"):
        data = np.asarray(data)
        found.add(dtypes.of_numpy(data.dtype.newbyteorder("=")))
    elif isinstance(data, (int, float)):
        found.add(result_type(data))
    elif isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _numbers(list(data), found)
    else:
        error = RuntimeError if not isinstance(data, str) else ValueError if nested else TypeError
        raise error(f"tensor: expected numbers, but found {type(data).__name__}: {data!r:.60}.")
    return data


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: Any = None) -> Tensor:
    """Like `tensor`, but shares the memory of an array or a tensor where it can."""
    require_cpu(device)
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return data if dtype is None else data.to(dtype)
    return tensor(data, dtype=dtype)


def construct(name: str, dtype: dtypes.dtype, args: Sequence[Any]) -> Tensor:
    """What `Tensor(...)` and `FloatTensor(...)` make: from sizes, or from data."""
    if len(args) == 1 and not np.isscalar(args[0]) and type(args[0]).__name__ != "Size":
        return as_tensor(args[0], dtype)
    if len(args) == 1 and isinstance(args[0], (float, np.floating)):
        raise TypeError(f"{name}: a lone number is read as a size. Use tensor({args[0]}).")
    return zeros(chosen_shape(name, args or [0]), dtype=dtype)


def full(size: Sequence[int], fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """A tensor with one value everywhere."""
    value = as_operand("full", fill_value)
    dtype = chosen_dtype("full", options, result_type(value))
    number = value.item() if isinstance(value, Tensor) else value
    array = np.empty(chosen_shape("full", [size]), dtype)
    try:
        QUIET.copy().run(array.fill, number)
    except (OverflowError, ValueError):
        raise RuntimeError(f"The value {number} does not fit in {dtypes.DTYPES[dtype]}.") from None
    return finish(array, options)


def zeros(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros."""
    shape = chosen_shape("zeros", sizes, size)
    return finish(np.zeros(shape, chosen_dtype("zeros", options)), options)


def ones(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones."""
    shape = chosen_shape("ones", sizes, size)
    return finish(np.ones(shape, chosen_dtype("ones", options)), options)


def empty(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor to be filled later. It holds zeros, so that a run is repeatable if it is not."""
    return zeros(chosen_shape("empty", sizes, size), **options)


@public
def full_like(input: Tensor, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """`full`, with the shape and dtype of `input`."""
    return full(input._array.shape, fill_value, **like(input, options))


@public
def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros`, with the shape and dtype of `input`."""
    return zeros(input._array.shape, **like(input, options))


@public
def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`ones`, with the shape and dtype of `input`."""
    return ones(input._array.shape, **like(input, options))


@public
def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`empty`, with the shape and dtype of `input`."""
    return empty(input._array.shape, **like(input, options))


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    rows, columns = chosen_shape("eye", [n, n if m is None else m])
    return finish(np.eye(rows, columns, dtype=chosen_dtype("eye", options)), options)


def _number(name: str, x: Operand) -> Any:
    x = as_operand(name, x)
    return x.item() if isinstance(x, Tensor) else x


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, **options: Unpack[Options]
) -> Tensor:
    """`start`, `start + step`, and so on, stopping before `end`. `arange(n)` counts from 0."""
    bounds = (0, start, step) if end is None else (start, end, step)
    first, last, stride = (_number("arange", x) for x in bounds)
    if stride == 0 or not 0 <= (last - first) / stride < math.inf:
        raise RuntimeError(f"arange: steps of {stride} never lead from {first} to {last}.")
    dtype = chosen_dtype("arange", options, result_type(0, first, last, stride))
    values = first + stride * np.arange(math.ceil((last - first) / stride), dtype=np.int64)
    return finish(values.astype(dtype, copy=False), options)


def linspace(start: Operand, end: Operand, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    dtype, (count,) = chosen_dtype("linspace", options), chosen_shape("linspace", [steps])
    # Rounded as PyTorch rounds: the step is in the result's precision, and each half counts from
    # its own end.
    real = np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64
    first, last = (real(dtype.type(_number("linspace", x))) for x in (start, end))
    step, i = float((last - first) / max(count - 1, 1)), np.arange(count)
    values = np.where(i < max(count // 2, 1), first + step * i, last - step * (count - 1 - i))
    return finish(values.astype(dtype), options)
