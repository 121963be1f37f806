"""Turning a tensor into another dtype, a Python value, or a copy."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.primitives import cast
from ..core.tensor import Tensor, from_numpy, wrap
from ..devices import device as Device, require_cpu
from ..watching import numbers_of
from .creation import construct
from .memory import keeps_order


def requested_dtype(*args: Any, dtype: Any = None, device: Any = None) -> dtypes.dtype | None:
    """Read the arguments of `to`: a device, a dtype, both, or a tensor to take them from."""
    for arg in args:
        if type(arg) in (str, Device):
            device = arg
        elif isinstance(arg, Tensor):
            dtype = arg.dtype
        elif isinstance(arg, (dtypes.dtype, type, np.dtype)):
            dtype = arg
        elif not isinstance(arg, bool):  # A bool is `non_blocking`.
            device = arg
    require_cpu(device)
    return None if dtype is None else dtypes.as_dtype("to", dtype)


def to(
    input: Tensor,
    *args: Any,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
    **named: Any,
) -> Tensor:
    """The tensor in another dtype, or itself if it has that dtype already."""
    plain = len(args) == 1 and type(args[0]) is dtypes.dtype and not named
    dtype = args[0] if plain else requested_dtype(*args, **named)
    if memory_format is not None and not keeps_order("to", memory_format):
        input = input.contiguous()
    if dtype is None or dtype.numpy == input._array.dtype:
        return input.clone() if copy else input
    return cast.apply(input if dtype.is_floating_point else input.detach(), dtype.numpy)


def converter(dtype: dtypes.dtype) -> Callable[..., Tensor]:
    def convert(input: Tensor, *, memory_format: Any = None) -> Tensor:
        if input._array.dtype is dtype.numpy and memory_format is None:
            return input
        return to(input, dtype, memory_format=memory_format)

    convert.__doc__ = f"The tensor as {dtype.name}."
    return convert


class TensorType(type):
    """`FloatTensor` and its kind: a constructor, and a type for `isinstance` and `Tensor.type`."""

    dtype: dtypes.dtype

    def __call__(cls, *args: Any, device: Any = None) -> Tensor:
        require_cpu(device)
        return construct(cls.__name__, cls.dtype, args)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.dtype is cls.dtype


_TYPES: dict[str, TensorType] = {}


def _tensor_type(name: str, dtype: dtypes.dtype) -> TensorType:
    doc = f"Makes a tensor of {dtype.name}, from sizes or from data."
    members = {"dtype": dtype, "__module__": "tinygrad_edu", "__doc__": doc}
    _TYPES[f"torch.{name}"] = TensorType(name, (), members)
    return _TYPES[f"torch.{name}"]


HalfTensor = _tensor_type("HalfTensor", dtypes.float16)
FloatTensor = _tensor_type("FloatTensor", dtypes.float32)
DoubleTensor = _tensor_type("DoubleTensor", dtypes.float64)
ByteTensor = _tensor_type("ByteTensor", dtypes.uint8)
CharTensor = _tensor_type("CharTensor", dtypes.int8)
ShortTensor = _tensor_type("ShortTensor", dtypes.int16)
IntTensor = _tensor_type("IntTensor", dtypes.int32)
LongTensor = _tensor_type("LongTensor", dtypes.int64)
BoolTensor = _tensor_type("BoolTensor", dtypes.bool_)

__all__ = [
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "is_complex",
    "is_floating_point",
    "is_tensor",
]


def type_(input: Tensor, dtype: Any = None) -> Any:
    """With no argument, the name of the tensor's type; with one, the tensor converted to it."""
    if dtype is None:
        names = {kind.dtype: name for name, kind in _TYPES.items()}
        return names.get(input.dtype, str(input.dtype))
    if dtype is Tensor:
        return to(input, dtypes.get_default_dtype())
    if isinstance(dtype, str) and ".cuda." in dtype:
        require_cpu("cuda")
    kind = _TYPES.get(dtype, dtype)
    return to(input, dtype=kind.dtype if isinstance(kind, TensorType) else kind)


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def is_floating_point(input: Tensor) -> bool:
    """Whether the tensor holds floats."""
    return input.is_floating_point()


def is_complex(input: Tensor) -> bool:
    """False: there are no complex tensors here."""
    return input.is_complex()


def item(input: Tensor) -> Any:
    """The only element, as a Python number."""
    if input._array.size != 1:
        raise RuntimeError(_not_one_element("item", input, "mean() or sum(), or use tolist()"))
    return numbers_of(input).item()


def tolist(input: Tensor) -> Any:
    """The elements as nested Python lists."""
    return numbers_of(input).tolist()


def to_float(input: Tensor) -> float:
    return float(_scalar("float", input))


def to_int(input: Tensor) -> int:
    return int(_scalar("int", input))


def _scalar(name: str, input: Tensor) -> Any:
    if input._array.size != 1:
        raise ValueError(_not_one_element(name, input, f"sum(), or convert it with .{name}()"))
    return item(input)


def to_bool(input: Tensor) -> bool:
    """Whether the only element is not zero."""
    if input._array.size != 1:
        raise RuntimeError(_not_one_element("A condition", input, "any() or all()"))
    return bool(item(input))


def to_index(input: Tensor) -> int:
    if input._array.size != 1 or input.dtype.is_floating_point:
        raise TypeError("Only an integer tensor with one element can be used as an index.")
    return int(item(input))


def _not_one_element(name: str, input: Tensor, fix: str) -> str:
    return f"{name} needs one element, but the shape is {input._array.shape}. Reduce it with {fix}."


def to_array(input: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    if copy and not input.requires_grad:
        return np.array(numbers_of(input), dtype)
    return np.array(input.numpy(), dtype, copy=copy)


def from_ufunc(input: Tensor, array: Any, *context: Any) -> Tensor:
    """Makes `np.exp(tensor)` a tensor, as in PyTorch."""
    return from_numpy(np.asarray(array))


def reduce_for_pickle(input: Tensor) -> tuple[Any, ...]:
    attributes = {name: value for name, value in vars(input).items() if name != "_leaf"}
    return _rebuild, (type(input), numbers_of(input), input.requires_grad, attributes)


def _rebuild(cls: type[Tensor], array: Any, requires_grad: bool, attributes: Any) -> Tensor:
    tensor = wrap(array.astype(dtypes.of_numpy(array.dtype).numpy))
    tensor.__class__ = cls
    vars(tensor).update(attributes)
    return tensor.requires_grad_(requires_grad)


def shallow_copy(input: Tensor) -> Tensor:
    twin = input.detach()
    twin.__class__ = type(input)
    return twin.requires_grad_(input.requires_grad)


def deep_copy(input: Tensor, memo: dict[int, Any]) -> Tensor:
    if not input.is_leaf:
        raise RuntimeError(
            "deepcopy: this tensor is part of a graph, and only leaves can be copied. "
            "Use tensor.detach().clone()."
        )
    rebuild, (*parts, attributes) = reduce_for_pickle(input)
    twin: Tensor = memo.setdefault(id(input), rebuild(*parts, {}))
    vars(twin).update(copy.deepcopy(attributes, memo))
    if type(input) is Tensor and input._grad is not None:  # PyTorch drops a Parameter's.
        twin.grad = input._grad.detach().clone()
    return twin
