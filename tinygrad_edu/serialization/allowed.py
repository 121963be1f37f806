"""The only names that a checkpoint may mention, and what each stands for here.

Nothing is imported on a file's say-so. Each function here checks its arguments and builds data.
"""

import collections
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor
from ..devices import device
from ..dtype_info import bfloat16
from ..nn.parameter import Parameter
from ..ops.arguments import Size
from ..version import Version
from .blocks import STORAGE_NAMES, UNTYPED, Block, are_counts
from .errors import STATE_DICT_WAY, Refused, require

FACTORIES = (list, dict, set, int, float, str, bool, tuple)  # What a defaultdict may start with.
NUMPY_CODE = re.compile(r"[biufcSU][1-9]\d{0,6}")  # Numbers and text, but never objects.


def hashable(key: Any) -> Any:
    """Refuse a key made of so many nested tuples that hashing it would hang or crash Python."""
    parts = [key]
    for part in parts:
        if isinstance(part, (tuple, frozenset)):
            require(len(parts) + len(part) <= 256, "a dict's key or a set's member is too large")
            parts += part
    return key


def _only(kind: Any, value: Any) -> Any:
    require(isinstance(value, kind), f"a {type(value).__name__} is out of place")
    return value


# Tensors


def _tensor(
    block: Any,
    offset: Any,
    shape: Any,
    strides: Any,
    requires_grad: Any = False,
    hooks: Any = None,
    flags: Any = None,
    *,
    dtype: Any = None,
) -> Tensor:
    if flags and any(_only(dict, flags).values()):
        raise Refused("a tensor is marked as negated or conjugated. Save a clone() of it.")
    tensor: Tensor = _only(Block, block).tensor(offset, shape, strides, dtype)
    return tensor.requires_grad_(_only(int, requires_grad))


def _untyped_tensor(*args: Any) -> Tensor:
    return _tensor(*args[:6], *args[7:], dtype=_only(dtypes.dtype, args[6]))


def _parameter(data: Any, requires_grad: Any, hooks: Any, attributes: Any = None) -> Tensor:
    return _with(Parameter(_only(Tensor, data), _only(int, requires_grad)), attributes)


def _tensor_with_attributes(rebuild: Any, kind: Any, args: Any, attributes: Any) -> Tensor:
    require(rebuild is _tensor or rebuild is _untyped_tensor, "a tensor is made in an unknown way")
    return _with(rebuild(*_only(tuple, args)), attributes)


def _with(tensor: Tensor, attributes: Any) -> Tensor:
    for name, value in _only(dict, attributes or {}).items():
        require(not hasattr(Tensor, _only(str, name)), "an attribute would hide one of Tensor's")
        vars(tensor)[name] = value
    return tensor


def _size(sizes: Any) -> Size:
    return Size(_only(int, size) for size in _only((tuple, list), sizes))


def _device(kind: Any, index: Any = None) -> device:
    return device(_only(str, kind), _only(int | None, index))


# Python's own types


def _set(members: Any = ()) -> set[Any]:
    return set(map(hashable, _only((list, tuple), members)))


def _ordered_dict(pairs: Any = ()) -> Any:
    return collections.OrderedDict(
        (hashable(key), value) for key, value in _only(list, pairs or [])
    )


def _default_dict(factory: Any = None) -> Any:
    require(factory is None or any(factory is f for f in FACTORIES), "a defaultdict is unsafe")
    return collections.defaultdict(factory)


def _encode(text: Any, encoding: Any) -> bytes:
    require(_only(str, encoding) == "latin1", "bytes are in an unknown encoding")
    return bytes(_only(str, text), "latin1")


# NumPy


def _numpy_dtype(code: Any, *flags: Any) -> np.dtype[Any]:
    if not NUMPY_CODE.fullmatch(_only(str, code)):
        raise Refused(f"it holds NumPy values of type {code[:20]!r}, not numbers or text.")
    return np.dtype(str(code))


def _numpy_array(data: Any, dtype: Any, shape: Any, order: Any = "C") -> Any:
    require(len(shape) <= 64 and are_counts(*shape), "a NumPy array's shape is not valid")
    data = data.encode("latin1") if isinstance(data, str) else _only((bytes, bytearray), data)
    size = math.prod(shape) * _only(np.dtype, dtype).itemsize
    require(len(data) == size, "a NumPy array's shape does not match its data")
    array = np.frombuffer(data, dtype).reshape(shape, order=_only(str, order)).copy("K")
    if dtype.kind == "U":
        require(np.all(np.frombuffer(data, "u4") < 0x110000), "a NumPy array's text is not valid")
    return array


def _numpy_scalar(dtype: Any, data: Any) -> Any:
    return _numpy_array(data, dtype, ())[()]


def set_state(target: Any, state: Any) -> None:
    """Pickle's second step in making an object, for the three types that need one."""
    if type(target) is collections.OrderedDict:  # A state_dict notes its modules' versions.
        require(_only(dict, state).keys() <= {"_metadata"}, "an OrderedDict has attributes")
        vars(target).update(state)
    elif isinstance(target, np.dtype):
        require(_only(str, state[1]) == target.str[0], "NumPy values are in another byte order")
    else:
        _, shape, dtype, fortran, data = state
        checked = _numpy_array(data, dtype, shape, "F" if _only(int, fortran) else "C")
        _only(np.ndarray, target).__setstate__(checked.__reduce__()[2])


_NUMPY: dict[str, Callable[..., Any]] = {
    "multiarray._reconstruct": lambda kind, shape, code: np.empty(0),  # `set_state` fills it.
    "multiarray.scalar": _numpy_scalar,
    "numeric._frombuffer": _numpy_array,
}

# Names that a file may call.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _untyped_tensor,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch._tensor._rebuild_from_type_v2": _tensor_with_attributes,
    "torch.Size": _size,
    "torch.device": _device,
    "torch.torch_version.TorchVersion": lambda text: Version(_only(str, text)),
    "collections.Counter": lambda counts: collections.Counter(_only(dict, counts)),
    "collections.OrderedDict": _ordered_dict,
    "collections.defaultdict": _default_dict,
    "collections.deque": lambda items=(), most=None: collections.deque(_only(tuple, items), most),
    "builtins.bytearray": lambda data=b"": bytearray(_only(bytes, data)),
    "builtins.bytes": lambda: b"",
    "builtins.complex": lambda real, imag: complex(_only(float, real), _only(float, imag)),
    "builtins.frozenset": lambda members=(): frozenset(_set(members)),
    "builtins.range": lambda *limits: range(*limits),
    "builtins.set": _set,
    "_codecs.encode": _encode,
    "numpy.dtype": _numpy_dtype,
    **{f"numpy.{core}.{name}": f for core in ("core", "_core") for name, f in _NUMPY.items()},
}

# Names that a file may only pass around.
_VALUES: dict[str, Any] = {
    **{str(dtype): dtype for dtype in (*dtypes.DTYPES.values(), bfloat16)},
    **{name: dtype for dtype, name in STORAGE_NAMES.items()},
    **{f"builtins.{factory.__name__}": factory for factory in FACTORIES},
    UNTYPED: dtypes.uint8,
    "numpy.ndarray": np.ndarray,
    "torch.Tensor": Tensor,
}

# Pickle's protocol 2 spells some names as Python 2 did.
_OLD_NAMES = {"long": "int", "unicode": "str", "xrange": "range"}


def look_up(module: str, name: str) -> Any:
    """What stands for `module.name`."""
    if module == "__builtin__":
        module, name = "builtins", _OLD_NAMES.get(name, name)
    path = f"{module}.{name}".replace("torch.cuda.", "torch.")
    if path in _VALUES:
        return _VALUES[path]
    if path in FUNCTIONS:
        return FUNCTIONS[path]
    if re.match(r"torch\.(_utils\.|serialization\.|\w+$)", path):
        raise Refused(f"it needs {path[:100]}. Only dense tensors of real numbers can be loaded.")
    raise Refused(
        f"it refers to {path[:100]}, and loading that could run code. Only tensors and plain data "
        f"are loaded, even with weights_only=False or safe_globals. {STATE_DICT_WAY}"
    )


def call(function: Any, args: Any) -> Any:
    """`function(*args)`, if the function is one of those above."""
    function = _set if function is set else function
    require(id(function) in _CALLABLE, "it calls something that is not a known function")
    return function(*_only(tuple, args))


_CALLABLE = set(map(id, FUNCTIONS.values()))
