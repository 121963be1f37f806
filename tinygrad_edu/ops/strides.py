"""The flat block of memory behind a tensor, for lessons on offsets and strides."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Array, Patch
from ..core.modes import mode
from ..core.op import labelled, op
from ..core.primitives import put
from ..core.storage import _whole
from ..core.tensor import Tensor, wrap
from ..core.views import View, lineage
from ..kernels import Shape
from ..watching import numbers_of
from .arguments import integers, public

__all__ = ["as_strided", "is_storage"]

_LONGEST_LINEAGE = 5


class UntypedStorage:
    """The bytes that a tensor and all its views share."""

    def __init__(self, tensor: Tensor) -> None:
        self._flat = wrap(
            _whole(numbers_of(tensor)).ravel("K").view(np.uint8), None, tensor._storage
        )

    def __len__(self) -> int:
        return len(self._flat)

    size = __len__

    def __getitem__(self, index: int) -> Any:
        return self._flat[index].item()

    def __setitem__(self, index: int, value: Any) -> None:
        self._flat[index] = value

    def tolist(self) -> Any:
        """The contents as a list."""
        return self._flat.tolist()

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._flat.nbytes

    def data_ptr(self) -> int:
        """The address of the first byte."""
        return self._flat.data_ptr()

    def _details(self) -> str:
        return "device=cpu"

    def __repr__(self) -> str:
        kind = f"torch.storage.{type(self).__name__}({self._details()})"
        return "".join(f" {x}\n" for x in self.tolist()) + f"[{kind} of size {len(self)}]"


class TypedStorage(UntypedStorage):
    """The same memory, as numbers of the tensor's dtype."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor)
        self._flat, self.dtype = self._flat.view(tensor.dtype), tensor.dtype

    def _details(self) -> str:
        return f"dtype={self.dtype}, device=cpu"


def is_storage(obj: object) -> bool:
    """Whether `obj` came from a tensor's `storage()` or `untyped_storage()`."""
    return isinstance(obj, UntypedStorage)


def storage_offset(input: Tensor) -> int:
    """How many elements into its memory the tensor begins."""
    start: int = _whole(input._array).ctypes.data
    return (input.data_ptr() - start) // input.element_size()


def base(input: Tensor) -> Tensor | None:
    """The tensor that this is a view of, if any."""
    steps = lineage(input)
    return steps[-1][2] if steps else None


def _places(size: Shape, stride: Shape, offset: int) -> Array:
    """How far into the memory each element lies."""
    places = np.asarray(offset)
    for count, step in zip(size, stride, strict=True):
        places = places[..., None] + step * np.arange(count)
    return places


def _key(shape: Shape, spacing: Shape, size: Shape, stride: Shape, offset: int) -> Any:
    """The indices of those places in a tensor with this shape, whose strides are `spacing`."""
    rest = _places(size, stride, offset)
    key = [np.zeros_like(rest)] * len(shape)
    for d in sorted(range(len(shape)), key=spacing.__getitem__, reverse=True):
        if shape[d] > 1:
            key[d], rest = divmod(rest, spacing[d])
    return tuple(key)


@op(label="AsStridedBackward0")
def _strided(x: Array, spacing: Shape, size: Shape, stride: Shape, offset: int) -> Array:
    """Any view of `x`, in one step."""
    if any(n > 1 and a != b * x.itemsize for n, a, b in zip(x.shape, x.strides, spacing)):  # noqa: B905
        return x[_key(x.shape, spacing, size, stride, offset)]  # The compiler has moved it.
    first = x[(*map(int, _key(x.shape, spacing, (), (), offset)), ...)]
    return np.lib.stride_tricks.as_strided(first, size, [step * x.itemsize for step in stride])


@_strided.derivative("x")
def _(grad: Array, shape: Shape, spacing: Shape, size: Shape, stride: Shape, offset: int) -> Patch:
    return Patch(grad, _key(shape, spacing, size, stride, offset))


@_strided.write_back
def _(parent: Tensor, changed: Tensor, *layout: Any) -> Tensor:
    return put(changed, parent, *_key(parent._array.shape, *layout))


def shortened(view: Tensor) -> Tensor:
    """`view`, which if it is a view of a view of a view... now comes straight from its root.

    A recorded write is passed up through every step, so a loop that took one more view for each
    write would otherwise take quadratic time.
    """
    if view._view is None or view._view.cut or not (mode.recording and view.requires_grad):
        return view
    if len(steps := lineage(view)) > _LONGEST_LINEAGE and view._array.size:
        root = steps[-1][2] if steps[-1][2].ndim else steps[-1][2].view(1)
        if _is_nested(root):
            offset = storage_offset(view) - storage_offset(root)
            layout = root.stride(), view._array.shape, view.stride(), offset
            view._view = View(_strided, (root, *layout))
    return view


def _is_nested(x: Tensor) -> bool:
    """Whether each dim steps over all the finer ones, so that `_key` can divide them out."""
    reach = 0
    for step, count in sorted(zip(x.stride(), x.shape, strict=True)):
        if count > 1 and step <= reach:
            return False
        reach += step * (count - 1)
    return True


def _in_memory_order(x: Tensor) -> Tensor:
    """A view with at least one dim, which is contiguous unless `x` has gaps."""
    return x.permute(sorted(range(x.ndim), key=x.stride, reverse=True)) if x.ndim else x.view(1)


@public
def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A read-only copy of the elements that these steps through the tensor's memory reach."""
    size, stride = integers("as_strided", size), integers("as_strided", stride)
    if len(size) != len(stride) or min((*size, *stride), default=0) < 0:
        raise RuntimeError(
            f"as_strided: needs one stride for each size, none negative; got {size} and {stride}."
        )
    root = input if (found := base(input)) is None else found
    start = input.storage_offset() if storage_offset is None else storage_offset
    places = _places(size, stride, start - root.storage_offset())
    memory = _in_memory_order(root)
    inside = ((places >= 0) & (places < root.numel())).all()
    if not (inside and memory.is_contiguous()):
        raise RuntimeError(
            f"as_strided: sizes {size} and strides {stride} from offset {start} reach outside "
            f"the {root.numel()} elements of this tensor's memory."
        )
    result: Tensor = memory.reshape(-1).take(wrap(places))
    result._array.flags.writeable = False  # A write could not reach the original.
    return labelled(result, "AsStridedBackward0")
