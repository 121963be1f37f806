"""`Tensor`'s methods and operators: the one place where the core and the ops are tied together.

`x.relu` is the very function `tinygrad_edu.relu`. The class below lists them where editors and type
checkers can see them, and the last lines of the file attach them to `Tensor`.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack, overload

import numpy as np

from . import ops, printing
from .core import dtypes
from .core.op import Op, labelled
from .core.start import backward
from .core.tensor import Tensor
from .devices import CPU
from .ops import arithmetic, conversion, creation, indexing, sampling, shapes
from .ops import in_place as writes
from .ops.arguments import Operand, Size, Sizes, one_dim
from .ops.creation import Options
from .ops.in_place import in_place, reshaping_in_place

_OPERANDS = (Tensor, float, int, np.ndarray, np.generic)

Operator = Callable[[Tensor, Any], Tensor]


def _operator(op: Op) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        return op.apply(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(op: Op, label: str | None = None) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        result = op.apply(other, self)
        return result if label is None else labelled(result, label)

    return method


def _operand(other: Any) -> Any:
    return ops.from_numpy(other) if isinstance(other, np.ndarray) else other


class TensorMethods:
    """Everything that can follow `tensor.`, apart from the graph's own attributes."""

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
    is_cuda = False

    @property
    def shape(self: Any) -> Size:
        return Size(self._array.shape)

    @property
    def ndim(self: Any) -> builtins.int:
        return self._array.ndim  # type: ignore[no-any-return]

    def dim(self) -> builtins.int:
        return self.ndim

    @overload
    def size(self) -> Size: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self: Any, dim: builtins.int | None = None) -> Any:
        if dim is not None and not self._array.ndim:
            raise IndexError(f"size: a 0-d tensor has no dim {dim}.")
        return self.shape if dim is None else self._array.shape[one_dim("size", self, dim)]

    def numel(self: Any) -> builtins.int:
        return self._array.size  # type: ignore[no-any-return]

    def is_contiguous(self: Any) -> builtins.bool:
        return self._array.flags.c_contiguous  # type: ignore[no-any-return]

    def is_floating_point(self: Any) -> builtins.bool:
        return self.dtype.is_floating_point  # type: ignore[no-any-return]

    def data_ptr(self: Any) -> builtins.int:
        """The address of the first element."""
        return self._array.ctypes.data  # type: ignore[no-any-return]

    @property
    def retains_grad(self: Any) -> builtins.bool:
        return self.grad_fn is not None and self.grad_fn.owner is not None

    def __len__(self: Any) -> builtins.int:
        if not self._array.ndim:
            raise TypeError("A 0-d tensor has no len(). Use item() for its value.")
        return len(self._array)

    def __iter__(self: Any) -> Iterator[Tensor]:
        if not self._array.ndim:
            raise TypeError("A 0-d tensor cannot be looped over. Use item() for its value.")
        return (labelled(self[i], "UnbindBackward0") for i in range(len(self._array)))

    def __contains__(self: Any, value: Operand) -> builtins.bool:
        return builtins.bool(ops.eq(self, value).any())

    __hash__ = object.__hash__

    # New tensors of the same dtype

    def new_tensor(self: Any, data: Any, **options: Unpack[Options]) -> Tensor:
        return ops.tensor(data, **creation.like(self, options))

    def new_full(
        self: Any, size: Sequence[builtins.int], fill_value: Operand, **options: Unpack[Options]
    ) -> Tensor:
        return ops.full(size, fill_value, **creation.like(self, options))

    def new_zeros(self: Any, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        return ops.zeros(*size, **creation.like(self, options))

    def new_ones(self: Any, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        return ops.ones(*size, **creation.like(self, options))

    new_empty = new_zeros

    # Taking another tensor's shape or dtype

    def view_as(self: Any, other: Tensor) -> Tensor:
        return shapes.view(self, other.shape)

    def reshape_as(self: Any, other: Tensor) -> Tensor:
        return shapes.reshape(self, other.shape)

    def expand_as(self: Any, other: Tensor) -> Tensor:
        return shapes.expand(self, other.shape)

    def type_as(self: Any, other: Tensor) -> Tensor:
        return conversion.to(self, other.dtype)

    def cpu(self: Any) -> Tensor:
        return conversion.to(self, CPU)

    def cuda(self: Any, *args: Any, **options: Any) -> Tensor:
        return conversion.to(self, "cuda")

    def where(self: Any, condition: Tensor, other: Operand) -> Tensor:
        return ops.where(condition, self, other)

    # Operators

    __add__ = _operator(arithmetic._add)
    __sub__ = _operator(arithmetic._sub)
    __mul__ = _operator(arithmetic._mul)
    __truediv__ = _operator(arithmetic._div)
    __and__ = _operator(ops.bitwise_and)
    __or__ = _operator(ops.bitwise_or)
    __xor__ = _operator(ops.bitwise_xor)
    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__
    __rsub__ = _reflected(arithmetic._sub, "RsubBackward1")
    __rtruediv__ = _reflected(arithmetic._div, "MulBackward0")
    __eq__ = _operator(ops.eq)  # type: ignore[assignment]
    __ne__ = _operator(ops.ne)  # type: ignore[assignment]
    __lt__ = _operator(ops.lt)
    __le__ = _operator(ops.le)
    __gt__ = _operator(ops.gt)
    __ge__ = _operator(ops.ge)
    __pow__ = ops.pow
    __neg__ = ops.neg
    __abs__ = ops.abs
    __invert__ = ops.bitwise_not
    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem

    def __pos__(self: Any) -> Tensor:
        return self  # type: ignore[no-any-return]

    def __rpow__(self: Any, base: Operand) -> Tensor:
        return ops.pow(base, self)

    def __matmul__(self: Any, other: Tensor) -> Tensor:
        return ops.matmul(self, _operand(other))

    def __rmatmul__(self: Any, other: Tensor) -> Tensor:
        return ops.matmul(_operand(other), self)

    # Python, NumPy and copies

    __array_priority__ = 1000  # So that `array * tensor` comes here, and stays in the graph.
    __array__ = conversion.to_array
    __array_wrap__ = conversion.from_ufunc
    __bool__ = conversion.to_bool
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
    detach_ = writes.detach_

    # Ops

    T = property(shapes.reverse_dims)
    mT = property(shapes.transpose_matrices)
    contiguous = shapes.contiguous
    expand = shapes.expand
    view = shapes.view
    abs = ops.abs
    add = ops.add
    all = ops.all
    allclose = ops.allclose
    amax = ops.amax
    amin = ops.amin
    any = ops.any
    argmax = ops.argmax
    argmin = ops.argmin
    bitwise_and = ops.bitwise_and
    bitwise_not = ops.bitwise_not
    bitwise_or = ops.bitwise_or
    bitwise_xor = ops.bitwise_xor
    bmm = ops.bmm
    broadcast_to = ops.broadcast_to
    clamp = clip = ops.clamp
    clone = ops.clone
    cos = ops.cos
    div = ops.div
    dot = ops.dot
    eq = ops.eq
    equal = ops.equal
    exp = ops.exp
    flatten = ops.flatten
    ge = ops.ge
    gt = ops.gt
    isclose = ops.isclose
    isfinite = ops.isfinite
    isinf = ops.isinf
    isnan = ops.isnan
    le = ops.le
    log = ops.log
    lt = ops.lt
    masked_fill = ops.masked_fill
    matmul = ops.matmul
    max = ops.max
    maximum = ops.maximum
    mean = ops.mean
    min = ops.min
    minimum = ops.minimum
    mm = ops.mm
    mul = ops.mul
    mv = ops.mv
    ne = ops.ne
    neg = ops.neg
    permute = ops.permute
    pow = ops.pow
    ravel = ops.ravel
    relu = ops.relu
    reshape = ops.reshape
    sigmoid = ops.sigmoid
    sign = ops.sign
    sin = ops.sin
    sqrt = ops.sqrt
    square = ops.square
    squeeze = ops.squeeze
    sub = ops.sub
    sum = ops.sum
    t = ops.t
    tanh = ops.tanh
    transpose = ops.transpose
    unbind = ops.unbind
    unsqueeze = ops.unsqueeze

    # In place

    copy_ = writes.copy_
    fill_ = writes.fill_
    zero_ = writes.zero_
    normal_ = sampling.normal_
    uniform_ = sampling.uniform_
    abs_ = in_place(ops.abs)
    add_ = __iadd__ = in_place(ops.add)
    bitwise_and_ = __iand__ = in_place(ops.bitwise_and)
    bitwise_or_ = __ior__ = in_place(ops.bitwise_or)
    bitwise_xor_ = __ixor__ = in_place(ops.bitwise_xor)
    clamp_ = clip_ = in_place(ops.clamp)
    cos_ = in_place(ops.cos)
    div_ = __itruediv__ = in_place(ops.div)
    exp_ = in_place(ops.exp)
    log_ = in_place(ops.log)
    masked_fill_ = in_place(ops.masked_fill)
    mul_ = __imul__ = in_place(ops.mul)
    neg_ = in_place(ops.neg)
    pow_ = __ipow__ = in_place(ops.pow)
    relu_ = in_place(ops.relu)
    sigmoid_ = in_place(ops.sigmoid)
    sin_ = in_place(ops.sin)
    sqrt_ = in_place(ops.sqrt)
    square_ = in_place(ops.square)
    sub_ = __isub__ = in_place(ops.sub)
    tanh_ = in_place(ops.tanh)
    squeeze_ = reshaping_in_place(ops.squeeze, "SqueezeBackward3")
    t_ = reshaping_in_place(ops.t, "TBackward1")
    transpose_ = reshaping_in_place(ops.transpose, "TransposeBackward1")
    unsqueeze_ = reshaping_in_place(ops.unsqueeze, "UnsqueezeBackward1")


for _name, _method in vars(TensorMethods).items():
    if _name not in ("__module__", "__doc__", "__dict__", "__weakref__"):
        setattr(Tensor, _name, _method)
