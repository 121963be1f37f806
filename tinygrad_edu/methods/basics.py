"""What a tensor says about itself, and how it gets on with Python and NumPy."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload

from .. import ops, printing
from ..core import dtypes
from ..core.op import labelled
from ..core.start import backward
from ..core.tensor import Tensor
from ..devices import CPU
from ..dtype_info import bfloat16, strided
from ..ops import conversion, creation, in_place as writes, shapes, strides
from ..ops.arguments import Operand, Size, one_dim
from ..ops.indexing import pick
from .grad_fn import grad_fn

Subclass = TypeVar("Subclass", bound=Tensor)


class Basics:
    def __init__(self: Any, *args: Any) -> None:
        """`Tensor(2, 3)` takes sizes and `Tensor([2, 3])` takes data. `tensor` is clearer."""
        dtype = dtypes.get_default_dtype()
        made = (
            args[0]
            if args and isinstance(args[0], Tensor)
            else creation.construct("Tensor", dtype, args)
        )
        self._array, self._storage, self._node = made._array, made._storage, None
        self._grad = self._view = None
        if made.requires_grad:
            alias = made[...]
            self._node, self._view = alias._node, alias._view

    # Facts about the tensor

    device = CPU
    is_cpu = True
    is_cuda = is_mps = is_meta = is_sparse = is_quantized = is_nested = False
    layout = strided

    @property
    def shape(self: Any) -> Size:
        """The size of each dim."""
        return Size(self._array.shape)

    @property
    def ndim(self: Any) -> builtins.int:
        """The number of dims."""
        return self._array.ndim  # type: ignore[no-any-return]

    def dim(self) -> builtins.int:
        """The number of dims."""
        return self.ndim

    @overload
    def size(self) -> Size: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self: Any, dim: builtins.int | None = None) -> Any:
        """The shape, or the size of one dim."""
        if dim is not None and not self._array.ndim:
            raise IndexError(f"size: a 0-d tensor has no dim {dim}.")
        return self.shape if dim is None else self._array.shape[one_dim("size", self, dim)]

    def numel(self: Any) -> builtins.int:
        """The number of elements."""
        return self._array.size  # type: ignore[no-any-return]

    nelement = numel
    ndimension = dim

    def element_size(self: Any) -> builtins.int:
        """The bytes in one element."""
        return self._array.itemsize  # type: ignore[no-any-return]

    itemsize = property(element_size)

    @property
    def nbytes(self) -> builtins.int:
        """The bytes in all the elements."""
        return self.numel() * self.element_size()

    def stride(self: Any, dim: builtins.int | None = None) -> Any:
        """How many elements apart in memory the neighbours along each dim are."""
        array = self._array
        steps = [step // array.itemsize for step in array.strides]
        if array.flags.c_contiguous:  # NumPy leaves the step of a dim of size 1 arbitrary.
            steps = [math.prod(max(n, 1) for n in array.shape[d + 1 :]) for d in range(array.ndim)]
        return tuple(steps) if dim is None else steps[one_dim("stride", self, dim)]

    def is_complex(self) -> builtins.bool:
        """False: there are no complex tensors here."""
        return False

    def is_signed(self: Any) -> builtins.bool:
        """Whether the dtype has negative numbers."""
        return self._array.dtype.kind in "if"

    def get_device(self) -> builtins.int:
        """-1, which stands for the CPU."""
        return -1

    def is_contiguous(self: Any) -> builtins.bool:
        """Whether the elements are in order in memory, with no gaps."""
        return self._array.flags.c_contiguous  # type: ignore[no-any-return]

    def is_floating_point(self: Any) -> builtins.bool:
        """Whether the tensor holds floats."""
        return self._array.dtype.kind == "f"  # type: ignore[no-any-return]

    def data_ptr(self: Any) -> builtins.int:
        """The address of the first element."""
        return self._array.ctypes.data  # type: ignore[no-any-return]

    def storage(self: Any) -> strides.TypedStorage:
        """The flat run of numbers that the tensor and its views share."""
        return strides.TypedStorage(self)

    def untyped_storage(self: Any) -> strides.UntypedStorage:
        """The same memory as `storage`, as bytes."""
        return strides.UntypedStorage(self)

    storage_offset = strides.storage_offset
    as_strided = strides.as_strided
    _base = property(strides.base)

    def is_shared(self) -> builtins.bool:
        """False: memory is never shared between processes, or pinned for a GPU."""
        return False

    is_pinned = is_shared

    def as_subclass(self: Any, cls: builtins.type[Subclass]) -> Subclass:
        """The same memory and history, as an instance of `cls`. Ops on it give plain tensors."""
        twin = self[...] if self.requires_grad else self.detach()
        twin.__class__ = cls
        return twin  # type: ignore[no-any-return]

    def apply_(self: Any, function: Callable[[Any], Any]) -> Tensor:
        """Replace each element with `function` of it, in a Python loop."""
        if self.requires_grad:
            raise RuntimeError("apply_: backward cannot follow a Python function. Use detach().")
        values = [function(x) for x in self.flatten().tolist()]
        return writes.copy_(self, self.new_tensor(values).view(self.shape))

    @property
    def retains_grad(self: Any) -> builtins.bool:
        """Whether `retain_grad` was called on this tensor, which is not a leaf."""
        return self.grad_fn is not None and self.grad_fn.owner is not None

    def __len__(self: Any) -> builtins.int:
        if not self._array.ndim:
            raise TypeError("A 0-d tensor has no len(). Use item() for its value.")
        return len(self._array)

    def __iter__(self: Any) -> Iterator[Tensor]:
        if not self._array.ndim:
            raise TypeError("A 0-d tensor cannot be looped over. Use item() for its value.")
        return (labelled(pick.apply(self, i, ...), "UnbindBackward0") for i in range(len(self)))

    def __contains__(self: Any, value: Operand) -> builtins.bool:
        return builtins.bool(ops.eq(self, value).any())

    def type_as(self: Any, other: Tensor) -> Tensor:
        """The tensor in the dtype of `other`."""
        return conversion.to(self, other.dtype)

    def cpu(self: Any) -> Tensor:
        """The tensor itself, which is always real, dense and on the CPU."""
        return self  # type: ignore[no-any-return]

    pin_memory = cpu  # Pinning only speeds up copies to a GPU.
    conj = to_dense = cpu  # Every tensor is real and dense.
    real = property(cpu)
    mH = property(shapes.transpose_matrices)

    @property
    def H(self: Any) -> Tensor:
        """The transpose of a matrix."""
        return labelled(ops.t(self), "TransposeBackward0")

    def bfloat16(self: Any, *, memory_format: Any = None) -> Tensor:
        """An error, because NumPy has no bfloat16. Use `float` or `half`."""
        return conversion.to(self, bfloat16, memory_format=memory_format)

    def cuda(self: Any, *args: Any, **options: Any) -> Tensor:
        """An error, because there is only the CPU."""
        return conversion.to(self, "cuda")

    # Python, NumPy and copies

    def __dlpack__(self: Any, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self: Any) -> Any:
        return self._array.__dlpack_device__()

    __array_priority__ = 1000  # So that `array * tensor` comes here, and stays in the graph.
    __array__ = conversion.to_array
    __array_wrap__ = conversion.from_ufunc
    __bool__ = is_nonzero = conversion.to_bool
    __float__ = conversion.to_float
    __int__ = conversion.to_int
    __index__ = conversion.to_index
    __copy__ = conversion.shallow_copy
    __deepcopy__ = conversion.deep_copy
    __reduce__ = conversion.reduce_for_pickle
    __repr__ = printing.to_text
    __format__ = printing.formatted
    item = conversion.item
    tolist = conversion.tolist
    to = conversion.to
    type = conversion.type_
    half = conversion.converter(dtypes.float16)
    float = conversion.converter(dtypes.float32)
    double = conversion.converter(dtypes.float64)
    byte = conversion.converter(dtypes.uint8)
    char = conversion.converter(dtypes.int8)
    short = conversion.converter(dtypes.int16)
    int = conversion.converter(dtypes.int32)
    long = conversion.converter(dtypes.int64)
    bool = conversion.converter(dtypes.bool_)

    # Autograd

    backward = backward
    grad_fn = property(grad_fn)
    detach_ = writes.detach_
