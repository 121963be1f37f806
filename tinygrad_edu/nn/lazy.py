"""Layers that take their number of channels from their first input, and then become ordinary."""

from typing import Any

from ..core.tensor import Tensor
from . import convolution, normalization
from .functional.images import image_size
from .module import Module
from .uninitialized import UninitializedParameter

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]


class _LazyConv(convolution._ConvNd):
    def __init__(self, out_channels: int, *args: Any, **options: Any) -> None:
        super().__init__(0, out_channels, *args, **options)

    def reset_parameters(self) -> None:
        """Draw new starting values, once the shape is known."""
        _postpone_parameters(self)

    def forward(self, input: Tensor, *args: Any, **options: Any) -> Any:
        image_size(type(self).__name__, input, self._dims)
        self.in_channels = input.shape[-1 - self._dims]
        self._check_options()
        _become_ordinary(self, self._weight_shape(), self.out_channels)
        return self.forward(input, *args, **options)


class _LazyNorm(normalization._ChannelNorm):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *args: Any,
        **options: Any,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, *args, **options)

    def reset_parameters(self) -> None:
        """Return to the starting values, once the shape is known."""
        _postpone_parameters(self)

    def forward(self, input: Tensor) -> Any:
        self._check_input_dim(input)
        unbatched = input.ndim < len(self._layouts[0])
        self.num_features = channels = input.shape[0 if unbatched else 1]
        if self.track_running_stats and not self.running_mean.numel():
            self.running_mean = self.running_mean.new_zeros(channels)
            self.running_var = self.running_var.new_ones(channels)
        _become_ordinary(self, (channels,), channels)
        return self.forward(input)


def _postpone_parameters(layer: Module) -> None:
    for name, parameter in list(layer.named_parameters(recurse=False)):
        if not isinstance(parameter, UninitializedParameter):
            layer.register_parameter(name, UninitializedParameter(dtype=parameter.dtype))


def _become_ordinary(layer: Any, weight_shape: tuple[int, ...], biases: int) -> None:
    """Give the parameters their shapes and first values, and drop the lazy class."""
    layer.__class__ = next(
        c for c in type(layer).__mro__ if not issubclass(c, (_LazyConv, _LazyNorm))
    )
    if isinstance(layer.weight, UninitializedParameter):
        layer.weight.materialize(weight_shape)
        if layer.bias is not None:
            layer.bias.materialize([biases])
        layer.reset_parameters()


class LazyConv1d(_LazyConv, convolution.Conv1d):
    """`Conv1d` without `in_channels`."""


class LazyConv2d(_LazyConv, convolution.Conv2d):
    """`Conv2d` without `in_channels`."""


class LazyConv3d(_LazyConv, convolution.Conv3d):
    """`Conv3d` without `in_channels`."""


class LazyConvTranspose1d(_LazyConv, convolution.ConvTranspose1d):
    """`ConvTranspose1d` without `in_channels`."""


class LazyConvTranspose2d(_LazyConv, convolution.ConvTranspose2d):
    """`ConvTranspose2d` without `in_channels`."""


class LazyConvTranspose3d(_LazyConv, convolution.ConvTranspose3d):
    """`ConvTranspose3d` without `in_channels`."""


class LazyBatchNorm1d(_LazyNorm, normalization.BatchNorm1d):
    """`BatchNorm1d` without `num_features`."""


class LazyBatchNorm2d(_LazyNorm, normalization.BatchNorm2d):
    """`BatchNorm2d` without `num_features`."""


class LazyBatchNorm3d(_LazyNorm, normalization.BatchNorm3d):
    """`BatchNorm3d` without `num_features`."""


class LazyInstanceNorm1d(_LazyNorm, normalization.InstanceNorm1d):
    """`InstanceNorm1d` without `num_features`."""


class LazyInstanceNorm2d(_LazyNorm, normalization.InstanceNorm2d):
    """`InstanceNorm2d` without `num_features`."""


class LazyInstanceNorm3d(_LazyNorm, normalization.InstanceNorm3d):
    """`InstanceNorm3d` without `num_features`."""
