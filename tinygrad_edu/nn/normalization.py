"""Layers that keep activations at a steady scale."""

from collections.abc import Sequence
from typing import Any

from ..core import dtypes
from ..core.tensor import Tensor
from ..ops import empty, zeros
from ..ops.arguments import integers, require_tensors
from . import functional as F, init
from .module import Module
from .parameter import Parameter

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "LocalResponseNorm",
    "RMSNorm",
]


class _Norm(Module):
    """A layer that ends with a learned scale and shift, which start by changing nothing."""

    weight: Parameter
    bias: Parameter

    def __init__(self, shape: Sequence[int], wanted: dict[str, bool], **options: Any) -> None:
        super().__init__()
        for name, present in wanted.items():
            self.register_parameter(name, Parameter(empty(shape, **options)) if present else None)

    def reset_parameters(self) -> None:
        """Set the weight to ones and the bias to zeros."""
        if self.weight is not None:
            init.ones_(self.weight)
        if getattr(self, "bias", None) is not None:
            init.zeros_(self.bias)


class LayerNorm(_Norm):
    """Normalises each sample over its last dims, which have the shape `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = integers("LayerNorm", [normalized_shape])
        wanted = {"weight": elementwise_affine, "bias": elementwise_affine and bias}
        super().__init__(shape, wanted, device=device, dtype=dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class RMSNorm(_Norm):
    """`LayerNorm` without the centring and the shift."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = integers("RMSNorm", [normalized_shape])
        super().__init__(shape, {"weight": elementwise_affine}, device=device, dtype=dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class GroupNorm(_Norm):
    """Normalises each sample over each of `num_groups` groups of channels."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: {num_channels} channels do not split into {num_groups} equal groups. "
                "The number of groups comes first."
            )
        wanted = {"weight": affine, "bias": affine and bias}
        super().__init__([num_channels], wanted, device=device, dtype=dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, {affine}"


class LocalResponseNorm(Module):
    """Damps each channel by the mean square of the `size` channels round it."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"


class _ChannelNorm(_Norm):
    """Normalises each channel, and can keep running averages to use after training."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    _layouts: tuple[str, ...]  # The shapes that it accepts, with a letter for each dim.

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        wanted = {"weight": affine, "bias": affine and bias}
        super().__init__([num_features], wanted, device=device, dtype=dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        buffers = {
            "running_mean": zeros(num_features, device=device, dtype=dtype),
            "running_var": zeros(num_features, device=device, dtype=dtype),
            "num_batches_tracked": zeros((), dtype=dtypes.int64),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the running averages."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Forget the running averages, and set the weight to ones and the bias to zeros."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        require_tensors(type(self).__name__, input)
        if input.ndim not in map(len, self._layouts):
            expected = " or ".join(f"({', '.join(layout)})" for layout in self._layouts)
            raise ValueError(
                f"{type(self).__name__}: expected an input of shape {expected}, with N samples and "
                f"C = {self.num_features} channels, but got {tuple(input.shape)}."
            )

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_ChannelNorm):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        momentum: float | Tensor = self.momentum or 0.0
        if self.training and self.track_running_stats and self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if self.momentum is None:  # Every batch so far counts the same.
                momentum = 1 / self.num_batches_tracked.double()
        frozen = self.training and not self.track_running_stats
        mean, var = (None, None) if frozen else (self.running_mean, self.running_var)
        from_batch = self.training or mean is None
        return F.batch_norm(
            input, mean, var, self.weight, self.bias, from_batch, momentum, self.eps
        )


class BatchNorm1d(_BatchNorm):
    """Normalises each feature over a batch of vectors or sequences."""

    _layouts = ("NC", "NCL")


class BatchNorm2d(_BatchNorm):
    """Normalises each channel over a batch of images."""

    _layouts = ("NCHW",)


class BatchNorm3d(_BatchNorm):
    """Normalises each channel over a batch of volumes."""

    _layouts = ("NCDHW",)


class _InstanceNorm(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        batched = input.ndim == len(self._layouts[0])
        x = input if batched else input.unsqueeze(0)
        if self.affine and x.shape[1] != self.num_features:
            raise ValueError(
                f"{type(self).__name__}: expected {self.num_features} channels, but an input of "
                f"shape {tuple(input.shape)} has {x.shape[1]}."
            )
        state = self.running_mean, self.running_var, self.weight, self.bias
        from_input = self.training or not self.track_running_stats
        result = F.instance_norm(x, *state, from_input, self.momentum or 0.0, self.eps)
        return result if batched else result.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each sequence by itself."""

    _layouts = ("NCL", "CL")


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each image by itself."""

    _layouts = ("NCHW", "CHW")


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each volume by itself."""

    _layouts = ("NCDHW", "CDHW")
