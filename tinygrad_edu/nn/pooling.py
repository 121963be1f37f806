"""Layers that shrink a sequence, an image or a volume by summarising each window of it."""

from collections.abc import Callable, Sequence
from typing import Any

from ..core.tensor import Tensor
from ..ops.windows import Ints, per_dim
from . import functional as F
from .convolution import describe
from .functional.pooling import OutputSize
from .module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class _Pool(Module):
    """Calls a function with the attributes that `_options` names."""

    _function: Callable[..., Any]
    _options: str
    _shown = ""  # The attributes to print, if not all of those.

    def forward(self, input: Tensor) -> Any:
        return self._function(input, *[getattr(self, name) for name in self._options.split()])

    def extra_repr(self) -> str:
        return describe(self, self._shown or self._options)


class _MaxPool(_Pool):
    _shown = "kernel_size stride padding dilation ceil_mode"
    _options = f"{_shown} return_indices"

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode


class MaxPool1d(_MaxPool):
    """The largest element of each window of a sequence."""

    _function = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPool):
    """The largest element of each window of an image."""

    _function = staticmethod(F.max_pool2d)


class MaxPool3d(_MaxPool):
    """The largest element of each window of a volume."""

    _function = staticmethod(F.max_pool3d)


class _AvgPool(_Pool):
    _shown = "kernel_size stride padding"
    _options = f"{_shown} ceil_mode count_include_pad divisor_override"

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override


class AvgPool1d(_AvgPool):
    """The average of each window of a sequence."""

    _function = staticmethod(F.avg_pool1d)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in self._shown.split():  # PyTorch keeps these as tuples, in this layer alone.
            setattr(self, name, per_dim("AvgPool1d", name, getattr(self, name), 1))


class AvgPool2d(_AvgPool):
    """The average of each window of an image."""

    _function = staticmethod(F.avg_pool2d)


class AvgPool3d(_AvgPool):
    """The average of each window of a volume."""

    _function = staticmethod(F.avg_pool3d)


class _AdaptiveMaxPool(_Pool):
    _options, _shown = "output_size return_indices", "output_size"

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Max pooling that takes a sequence of any size to `output_size`."""

    _function = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Max pooling that takes an image of any size to `output_size`."""

    _function = staticmethod(F.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Max pooling that takes a volume of any size to `output_size`."""

    _function = staticmethod(F.adaptive_max_pool3d)


class _AdaptiveAvgPool(_Pool):
    _options = "output_size"

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Average pooling that takes a sequence of any size to `output_size`."""

    _function = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Average pooling that takes an image of any size to `output_size`."""

    _function = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Average pooling that takes a volume of any size to `output_size`."""

    _function = staticmethod(F.adaptive_avg_pool3d)


class _LPPool(_Pool):
    _options = "norm_type kernel_size stride ceil_mode"

    def __init__(
        self,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode


class LPPool1d(_LPPool):
    """The p-norm of each window of a sequence."""

    _function = staticmethod(F.lp_pool1d)


class LPPool2d(_LPPool):
    """The p-norm of each window of an image."""

    _function = staticmethod(F.lp_pool2d)


class LPPool3d(_LPPool):
    """The p-norm of each window of a volume."""

    _function = staticmethod(F.lp_pool3d)


class _MaxUnpool(Module):
    _dims: int
    _function: Callable[..., Tensor]

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        super().__init__()
        name, dims = type(self).__name__, self._dims
        self.kernel_size = per_dim(name, "kernel_size", kernel_size, dims)
        self.stride = self.kernel_size if stride is None else per_dim(name, "stride", stride, dims)
        self.padding = per_dim(name, "padding", padding, dims)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        geometry = self.kernel_size, self.stride, self.padding
        return self._function(input, indices, *geometry, output_size)

    def extra_repr(self) -> str:
        return describe(self, "kernel_size stride padding")


class MaxUnpool1d(_MaxUnpool):
    """Puts the maxima of a sequence back where pooling found them."""

    _dims, _function = 1, staticmethod(F.max_unpool1d)


class MaxUnpool2d(_MaxUnpool):
    """Puts the maxima of an image back where pooling found them."""

    _dims, _function = 2, staticmethod(F.max_unpool2d)


class MaxUnpool3d(_MaxUnpool):
    """Puts the maxima of a volume back where pooling found them."""

    _dims, _function = 3, staticmethod(F.max_unpool3d)
