"""The flat block of memory behind a tensor, for lessons on offsets and strides."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.op import labelled
from ..core.storage import _whole
from ..core.tensor import Tensor, wrap
from ..core.views import lineage
from ..watching import numbers_of
from .arguments import integers, public

__all__ = ["as_strided", "is_storage"]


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
        return self._flat.tolist()

    def nbytes(self) -> int:
        return self._flat.nbytes

    def data_ptr(self) -> int:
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
    places = np.asarray(start - root.storage_offset())
    for count, step in zip(size, stride, strict=True):
        places = places[..., None] + step * np.arange(count)
    memory = root.permute(sorted(range(root.ndim), key=root.stride, reverse=True))
    inside = ((places >= 0) & (places < root.numel())).all()
    if not (inside and memory.is_contiguous()):
        raise RuntimeError(
            f"as_strided: sizes {size} and strides {stride} from offset {start} reach outside "
            f"the {root.numel()} elements of this tensor's memory."
        )
    result: Tensor = memory.reshape(-1).take(wrap(places))
    result._array.flags.writeable = False  # A write could not reach the original.
    return labelled(result, "AsStridedBackward0")
