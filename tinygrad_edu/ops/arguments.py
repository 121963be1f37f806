"""Checking and tidying the arguments that many ops share: tensors, dims and sizes."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, SupportsIndex, TypeAlias, TypeVar

from ..core.tensor import Tensor

Number: TypeAlias = int | float
Operand: TypeAlias = Tensor | Number
Dims: TypeAlias = int | Sequence[int] | None
Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_NUMPY_SPELLING = {"axis": "dim", "keepdims": "keepdim"}


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return functools.reduce(operator.mul, self, 1)

    def __getitem__(self, key: Any) -> Any:
        part = tuple.__getitem__(self, key)
        return Size(part) if type(key) is slice else part

    def __add__(self, other: Any) -> "Size":
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: Any) -> "Size":
        return Size(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: SupportsIndex) -> "Size":
        return Size(tuple.__mul__(self, times))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function of a tensor: checks that it gets one, and accepts `axis` and `keepdims`."""

    @functools.wraps(function)
    def checked(*args: Any, **options: Any) -> Result:
        if args and not isinstance(args[0], Tensor):
            require_tensors(function.__name__, args[0])
        if not options:
            return function(*args)  # type: ignore[call-arg]
        if "axis" in options or "keepdims" in options:
            options = {_NUMPY_SPELLING.get(name, name): value for name, value in options.items()}
        return function(*args, **options)

    return checked


def require_tensors(name: str, *values: object) -> None:
    for value in values:
        if not isinstance(value, Tensor):
            raise TypeError(
                f"{name}: expected a tensor, but got {type(value).__name__}. Convert it with "
                "tensor(values, dtype=float32)."
            )


def one_dim(name: str, x: Tensor, dim: int, extra: int = 0) -> int:
    """`dim` counted from the left. `extra=1` is for ops that add a dimension."""
    count = x._array.ndim + extra or 1  # A 0-d tensor accepts 0 and -1.
    at = dim if type(dim) is int else operator.index(dim)
    if not -count <= at < count:
        raise IndexError(
            f"{name}: dim {dim} is out of range for shape {x._array.shape}. "
            f"Use a dim from {-count} to {count - 1}."
        )
    return at % count


@functools.cache
def every_dim(count: int) -> tuple[int, ...]:
    return tuple(range(count))


def many_dims(name: str, x: Tensor, dim: Dims) -> tuple[int, ...]:
    """The dims to reduce, in order. None and () both mean all of them."""
    if type(dim) is int and x._array.ndim:
        return (one_dim(name, x, dim),)
    if dim is None or (isinstance(dim, (tuple, list)) and not dim):
        return every_dim(x._array.ndim)
    listed: Any = dim if isinstance(dim, (tuple, list)) else [dim]
    dims = [one_dim(name, x, d) for d in listed]
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"{name}: {dim} names the same dim twice.")
    return tuple(sorted(dims)) if x._array.ndim else ()


def integers(name: str, values: Sequence[Any]) -> tuple[int, ...]:
    """Reads both `f(2, 3)` and `f((2, 3))`."""
    if len(values) == 1 and isinstance(values[0], (tuple, list)):
        values = values[0]
    for value in values:
        if type(value) is not int:
            break
    else:
        return tuple(values)
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(
            f"{name}: expected whole numbers, but got {tuple(values)}. If one is a quotient, "
            "divide with // instead of /."
        ) from None
