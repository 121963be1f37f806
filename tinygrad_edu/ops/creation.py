"""Making tensors: from data, filled with one value, or counting."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from ..core import dtypes
from ..core.primitives import cast, copy
from ..core.promotion import as_operand, promote_types, result_type
from ..core.tensor import Tensor, from_numpy, wrap
from ..devices import require_cpu
from ..dtype_info import layout, strided
from ..kernels import QUIET, Array
from .arguments import Operand, Sizes, integers, public
from .memory import keeps_order, memory_format

__all__ = [
    "arange",
    "as_tensor",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "from_numpy",
    "full",
    "full_like",
    "linspace",
    "logspace",
    "ones",
    "ones_like",
    "scalar_tensor",
    "tensor",
    "zeros",
    "zeros_like",
]

_NUMBERS = {bool, int, float}


class Options(TypedDict, total=False):
    """The keywords that every function that makes a tensor accepts."""

    dtype: dtypes.dtype | None
    device: Any
    layout: layout | None
    memory_format: memory_format | None
    requires_grad: bool
    pin_memory: bool  # It only speeds up copies to a GPU, so here it changes nothing.


def chosen_dtype(name: str, options: Options, otherwise: dtypes.dtype | None = None) -> Any:
    """Check the options, and give the NumPy dtype to make."""
    if options:
        if not Options.__optional_keys__.issuperset(options):
            unknown = options.keys() - Options.__optional_keys__
            raise TypeError(f"{name}: there is no option {', '.join(sorted(unknown))}.")
        require_cpu(options.get("device"))
        if "layout" in options or "memory_format" in options:
            keeps_order(name, options.get("memory_format"))
            if options.get("layout") not in (None, strided):
                raise NotImplementedError(f"{name}: the only layout is strided.")
        if (given := options.get("dtype")) is not None:
            return (given if type(given) is dtypes.dtype else dtypes.as_dtype(name, given)).numpy
    return (otherwise or dtypes.get_default_dtype()).numpy


def finish(array: Any, options: Options) -> Tensor:
    result = wrap(array)
    return result.requires_grad_() if options.get("requires_grad") else result


def chosen_shape(name: str, sizes: Sequence[Sizes], size: Sequence[int] | None = None) -> Any:
    if not sizes and size is None:
        raise TypeError(f"{name}: the size is missing, as in {name}(2, 3).")
    shape = integers(name, sizes if size is None else size)
    if shape and min(shape) < 0:
        raise RuntimeError(f"{name}: the size {shape} has a negative number in it.")
    return shape


def like(input: Tensor, options: Options) -> Options:
    return options | {"dtype": options.get("dtype") or input.dtype}


def _full_like(name: str, input: Tensor, number: float, options: Options) -> Tensor:
    """A constant tensor with the memory order of `input`, which random fills follow."""
    array, dtype = input._array, chosen_dtype(name, options, input.dtype)
    made = filled(array.shape, number, dtype)
    wanted = options.get("memory_format")
    if not array.flags.c_contiguous and 0 not in array.strides and keeps_order(name, wanted):
        values, made = made, np.empty_like(array, dtype)
        made[...] = values
    return finish(made, options)


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor with a copy of `data`: a number, nested lists of numbers, or an array."""
    if isinstance(data, Tensor):
        dtype, made = chosen_dtype("tensor", options, data.dtype), copy.apply(data.detach(), "C")
        return finish((made if dtype == made._array.dtype else cast(made, dtype))._array, options)
    found: set[Any] = set()
    data = _numbers(data, found)
    kinds = [result_type(kind()) if type(kind) is type else kind for kind in found]
    widest = functools.reduce(promote_types, kinds) if kinds else None
    dtype = chosen_dtype("tensor", options, widest)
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


def _numbers(data: Any, found: set[Any], nested: bool = False) -> Any:
    """`data` in a form that NumPy reads. Its parts' dtypes or types are added to `found`."""
    if isinstance(data, (list, tuple, range)):
        kinds = set(map(type, data))
        if not kinds <= _NUMBERS:
            return [_numbers(part, found, nested=True) for part in data]
        found |= kinds
    elif isinstance(data, Tensor):
        found.add(data.dtype)
        if data.numel() != 1:
            raise ValueError("tensor: to join a list of tensors into one, use stack or cat.")
        return data.item()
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


def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`as_tensor`, where `copy` can insist on a copy, or on sharing."""
    require_cpu(device)
    shared = as_tensor(obj) if isinstance(obj, (Tensor, np.ndarray)) else None
    result = as_tensor(obj if shared is None else shared, dtype)
    if copy is False and result is not shared:
        raise ValueError("asarray: only a tensor or an array of the same dtype can be shared.")
    result = result.clone() if copy and result is shared else result
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_() if requires_grad else result.detach()


def scalar_tensor(s: Operand, **options: Unpack[Options]) -> Tensor:
    """A 0-d tensor, of the default dtype unless another is given."""
    return finish(filled((), _number("scalar_tensor", s), chosen_dtype("full", options)), options)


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
    return finish(filled(chosen_shape("full", [size]), number, dtype), options)


def filled(shape: tuple[int, ...], number: float, dtype: np.dtype[Any]) -> Array:
    """`np.full`, with our error for a number that does not fit."""
    if type(number) is int and number == 0:
        return np.zeros(shape, dtype)  # The system gives these pages only once they are used.
    array = np.empty(shape, dtype)
    try:
        QUIET.copy().run(array.fill, number)
    except (OverflowError, ValueError):
        raise RuntimeError(f"The value {number} does not fit in {dtypes.DTYPES[dtype]}.") from None
    return array


def zeros(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros."""
    shape = chosen_shape("zeros", sizes, size)
    return finish(np.zeros(shape, chosen_dtype("zeros", options)), options)


def ones(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones."""
    shape = chosen_shape("ones", sizes, size)
    return finish(filled(shape, 1, chosen_dtype("ones", options)), options)


def empty(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor to be filled later. It holds zeros, so that a run is repeatable if it is not."""
    shape = chosen_shape("empty", sizes, size)
    return finish(np.zeros(shape, chosen_dtype("empty", options)), options)


@public
def full_like(input: Tensor, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """`full`, with the shape and dtype of `input`."""
    return _full_like("full_like", input, _number("full_like", fill_value), options)


@public
def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros`, with the shape and dtype of `input`."""
    return _full_like("zeros_like", input, 0, options)


@public
def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`ones`, with the shape and dtype of `input`."""
    return _full_like("ones_like", input, 1, options)


@public
def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`empty`, with the shape and dtype of `input`."""
    return _full_like("empty_like", input, 0, options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    rows, columns = chosen_shape("eye", [n, n if m is None else m])
    return finish(np.eye(rows, columns, dtype=chosen_dtype("eye", options)), options)


def _number(name: str, x: Operand) -> Any:
    x = x if type(x) in _NUMBERS else as_operand(name, x)
    return x.item() if isinstance(x, Tensor) else x


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, **options: Unpack[Options]
) -> Tensor:
    """`start`, `start + step`, and so on, stopping before `end`. `arange(n)` counts from 0."""
    bounds = (0, start, step) if end is None else (start, end, step)
    first, last, stride = [_number("arange", x) for x in bounds]
    if stride == 0 or not 0 <= (last - first) / stride < math.inf:
        raise RuntimeError(f"arange: steps of {stride} never lead from {first} to {last}.")
    whole = isinstance(first + last + stride, int)
    dtype = chosen_dtype("arange", options, dtypes.int64 if whole else None)
    if dtype == np.int64 and stride % 1 == 0:  # Here PyTorch drops the fractions first.
        return finish(np.arange(int(first), int(last), int(stride), dtype=dtype), options)
    values = first + stride * np.arange(math.ceil((last - first) / stride), dtype=np.int64)
    return finish(QUIET.copy().run(values.astype, dtype, copy=False), options)


def linspace(start: Operand, end: Operand, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    dtype, (count,) = chosen_dtype("linspace", options), chosen_shape("linspace", [steps])
    # Rounded as PyTorch rounds: the step is in the result's precision, and each half counts from
    # its own end.
    can_count = dtype.kind == "f" and count <= 2 << np.finfo(dtype).nmant
    real = dtype.type if can_count else np.float64
    with np.errstate(all="ignore"):
        first, last = (real(dtype.type(_number("linspace", x))) for x in (start, end))
        step, half = (last - first) / max(count - 1, 1), max(count // 2, 1)
        # In float16, each product is rounded too.
        distances = step * np.arange((count + 1) // 2, dtype=dtype if real is np.float16 else float)
        halves = first + distances[:half], last - distances[: count - half][::-1]
        return finish(np.concatenate(halves, dtype=dtype, casting="unsafe"), options)


def logspace(
    start: Operand, end: Operand, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """`base` to the power of each value of `linspace(start, end, steps)`."""
    dtype, (count,) = chosen_dtype("logspace", options), chosen_shape("logspace", [steps])
    first, last = (_number("logspace", x) for x in (start, end))
    if dtype.kind != "f":
        first, last = int(first), int(last)
    with np.errstate(all="ignore"):
        return finish((float(base) ** np.linspace(first, last, count)).astype(dtype), options)
