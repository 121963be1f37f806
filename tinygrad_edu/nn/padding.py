"""Layers that add a border. `padding` is one number, or (left, right, top, bottom, front, back)."""

from ..core.tensor import Tensor
from ..ops.arguments import integers
from ..ops.windows import Ints
from . import functional as F
from .module import Module

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _Pad(Module):
    value: float | None = None
    _dims: int
    _mode: str

    def __init__(self, padding: Ints) -> None:
        super().__init__()
        amounts = integers(type(self).__name__, [padding])
        self.padding = amounts if isinstance(padding, (tuple, list)) else amounts * 2 * self._dims

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    def __init__(self, padding: Ints, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class ConstantPad1d(_ConstantPad):
    """Pads a sequence with `value`."""

    _dims, _mode = 1, "constant"


class ConstantPad2d(_ConstantPad):
    """Pads an image with `value`."""

    _dims, _mode = 2, "constant"


class ConstantPad3d(_ConstantPad):
    """Pads a volume with `value`."""

    _dims, _mode = 3, "constant"


class ZeroPad1d(_Pad):
    """Pads a sequence with zeros."""

    _dims, _mode, value = 1, "constant", 0.0


class ZeroPad2d(_Pad):
    """Pads an image with zeros."""

    _dims, _mode, value = 2, "constant", 0.0


class ZeroPad3d(_Pad):
    """Pads a volume with zeros."""

    _dims, _mode, value = 3, "constant", 0.0


class ReflectionPad1d(_Pad):
    """Pads a sequence with its mirror image."""

    _dims, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads an image with its mirror image."""

    _dims, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pads a volume with its mirror image."""

    _dims, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pads a sequence by repeating its edges."""

    _dims, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads an image by repeating its edges."""

    _dims, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pads a volume by repeating its edges."""

    _dims, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    """Pads a sequence by wrapping it round."""

    _dims, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pads an image by wrapping it round."""

    _dims, _mode = 2, "circular"


class CircularPad3d(_Pad):
    """Pads a volume by wrapping it round."""

    _dims, _mode = 3, "circular"
