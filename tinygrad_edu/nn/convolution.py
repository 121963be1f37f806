"""Layers that slide learned filters over a sequence, an image or a volume."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..core import dtypes
from ..core.tensor import Tensor
from ..ops import empty
from ..ops.windows import Ints, Shape, per_dim
from . import functional as F, init
from .functional.convolution import padding_on_each_side, transposed_size
from .functional.images import image_size
from .module import Module
from .parameter import Parameter

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "Fold",
    "Unfold",
]


class _ConvNd(Module):
    bias: Parameter
    transposed = False
    _dims: int
    _function: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = self._per_dim("kernel_size", kernel_size)
        self.stride = self._per_dim("stride", stride)
        self.padding = padding if isinstance(padding, str) else self._per_dim("padding", padding)
        self.dilation = self._per_dim("dilation", dilation)
        self.output_padding, self.padding_mode = (0,) * self._dims, padding_mode
        self._check_options()
        self.weight = Parameter(empty(self._weight_shape(), device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(self.weight.new_empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def _weight_shape(self) -> Shape:
        if self.transposed:
            return (self.in_channels, self.out_channels // self.groups, *self.kernel_size)
        return (self.out_channels, self.in_channels // self.groups, *self.kernel_size)

    def _per_dim(self, option: str, value: Ints) -> Shape:
        return per_dim(type(self).__name__, option, value, self._dims)

    def _padding_on_each_side(self) -> tuple[Shape, Shape]:
        geometry = self.kernel_size, self.stride, self.dilation
        return padding_on_each_side(type(self).__name__, self.padding, *geometry)

    def _check_options(self) -> None:
        name = type(self).__name__
        if self.groups < 1 or self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"{name}: groups ({self.groups}) must divide both in_channels "
                f"({self.in_channels}) and out_channels ({self.out_channels})."
            )
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        if self.padding_mode not in modes:
            raise ValueError(f"{name}: padding_mode is one of {modes}, not {self.padding_mode!r}.")
        if isinstance(self.padding, str):
            try:
                self._padding_on_each_side()
            except RuntimeError as error:
                raise ValueError(*error.args) from None

    def reset_parameters(self) -> None:
        """Draw new starting values for the parameters."""
        # As in `Linear`: the more inputs a filter sums, the smaller each weight.
        inputs = math.prod(self.weight.shape[1:])
        bound = 1 / math.sqrt(inputs) if inputs else 0.0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        usual = {"kernel_size": None, "stride": None, "padding": zeros, "dilation": ones}
        parts = [
            f"{name}={getattr(self, name)}"
            for name, value in {**usual, "output_padding": zeros, "groups": 1}.items()
            if getattr(self, name) != value
        ]
        parts += ["bias=False"] * (self.bias is None)
        parts += [f"padding_mode={self.padding_mode}"] * (self.padding_mode != "zeros")
        return ", ".join([str(self.in_channels), str(self.out_channels), *parts])


class _Conv(_ConvNd):
    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding: Ints | str = self.padding
        if self.padding_mode != "zeros":
            image_size(type(self).__name__, input, self._dims)
            sides = list(zip(*self._padding_on_each_side(), strict=True))
            amounts = [amount for pair in reversed(sides) for amount in pair]
            input, padding = F.pad(input, amounts, self.padding_mode), 0
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """Convolution over sequences of shape (batch, channels, length)."""

    _dims, _function = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Convolution over images of shape (batch, channels, height, width)."""

    _dims, _function = 2, staticmethod(F.conv2d)


class Conv3d(_Conv):
    """Convolution over volumes of shape (batch, channels, depth, height, width)."""

    _dims, _function = 3, staticmethod(F.conv3d)


class _ConvTranspose(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        sizes = in_channels, out_channels, kernel_size, stride, self._per_dim("padding", padding)
        super().__init__(*sizes, dilation, groups, bias, padding_mode, device, dtype)
        self.output_padding = self._per_dim("output_padding", output_padding)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._extra(input, output_size)
        options = self.stride, self.padding, extra, self.groups, self.dilation
        return self._function(input, self.weight, self.bias, *options)

    def _extra(self, x: Tensor, output_size: Sequence[int]) -> Shape:
        """The output padding that gives `output_size`: a stride shrinks several sizes to one."""
        name, wanted = type(self).__name__, tuple(output_size)[-self._dims :]
        geometry = self.kernel_size, self.stride, self.dilation, self._padding_on_each_side()[0]
        least = tuple(map(transposed_size, image_size(name, x, self._dims), *geometry))
        most = tuple(n + stride - 1 for n, stride in zip(least, self.stride, strict=True))
        if len(output_size) not in (self._dims, x.ndim) or not all(
            low <= n <= high for low, n, high in zip(least, wanted, most, strict=True)
        ):
            raise ValueError(
                f"{name}: for an input of shape {tuple(x.shape)}, output_size can go from {least} "
                f"to {most}, but it is {tuple(output_size)}."
            )
        return tuple(n - low for n, low in zip(wanted, least, strict=True))


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`, where a stride makes the sequence longer."""

    _dims, _function = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`, where a stride makes the image larger."""

    _dims, _function = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTranspose):
    """The transpose of `Conv3d`, where a stride makes the volume larger."""

    _dims, _function = 3, staticmethod(F.conv_transpose3d)


class Unfold(Module):
    """Copies each window of an image into a column."""

    def __init__(
        self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return describe(self, "kernel_size dilation padding stride")


class Fold(Module):
    """Adds each column to its window of an image."""

    def __init__(
        self,
        output_size: Ints,
        kernel_size: Ints,
        dilation: Ints = 1,
        padding: Ints = 0,
        stride: Ints = 1,
    ) -> None:
        super().__init__()
        self.output_size, self.kernel_size, self.dilation = output_size, kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        geometry = self.kernel_size, self.dilation, self.padding, self.stride
        return F.fold(input, self.output_size, *geometry)

    def extra_repr(self) -> str:
        return describe(self, "output_size kernel_size dilation padding stride")


def describe(module: Module, names: str) -> str:
    """The named attributes, as a module prints them."""
    return ", ".join(f"{name}={getattr(module, name)}" for name in names.split())
