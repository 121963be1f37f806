"""Convolutions in one, two and three dims, their transposes, and the unfolding behind them."""

import math
from collections.abc import Callable

from ...core.op import Op
from ...core.promotion import matching
from ...core.tensor import Tensor
from ...ops.arguments import require_tensors
from ...ops.convolution import convolve, convolve_transposed, fold_image, unfold_image
from ...ops.windows import (
    Ints,
    Shape,
    Slide,
    Windows,
    kernel_shape,
    per_dim,
    place_windows,
    steps_shape,
)
from .images import image_size, named

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "fold",
    "unfold",
]


def _conv(dims: int) -> Callable[..., Tensor]:
    name = f"conv{dims}d"

    @named(name)
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """Slide filters over the input. `weight` is (outputs, inputs / groups, *kernel)."""
        image = image_size(name, input, dims)
        _check_layer(name, input, weight, bias, dims, groups, transposed=False)
        kernel = weight._array.shape[2:]
        stride = per_dim(name, "stride", stride, dims, 1)
        dilation = per_dim(name, "dilation", dilation, dims, 1)
        before, after = padding_on_each_side(name, padding, kernel, stride, dilation)
        windows = place_windows(name, image, kernel, stride, dilation, before, after)
        return _on_batch(convolve, input, dims + 2, weight, bias, windows, groups)

    return conv


def _conv_transpose(dims: int) -> Callable[..., Tensor]:
    name = f"conv_transpose{dims}d"

    @named(name)
    def conv_transpose(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
    ) -> Tensor:
        """Each input element stamps a filter. `weight` is (inputs, outputs / groups, *kernel)."""
        image = image_size(name, input, dims)
        _check_layer(name, input, weight, bias, dims, groups, transposed=True)
        windows = []
        for steps, k, s, d, pad, extra in zip(
            image,
            weight.shape[2:],
            per_dim(name, "stride", stride, dims, 1),
            per_dim(name, "dilation", dilation, dims, 1),
            per_dim(name, "padding", padding, dims, 0),
            per_dim(name, "output_padding", output_padding, dims, 0),
            strict=True,
        ):
            if extra >= max(s, d):
                raise RuntimeError(
                    f"{name}: output_padding ({output_padding}) must be less than the stride "
                    f"({stride}) or the dilation ({dilation})."
                )
            size = transposed_size(steps, k, s, d, pad) + extra
            if size < 1:
                raise RuntimeError(
                    f"{name}: padding {padding} is cut from each side of the result, which leaves "
                    f"nothing for an input of size {image}."
                )
            windows.append(Slide(size, k, s, d, pad, steps))
        return _on_batch(convolve_transposed, input, dims + 2, weight, bias, tuple(windows), groups)

    return conv_transpose


conv1d, conv2d, conv3d = map(_conv, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_conv_transpose, (1, 2, 3))


def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Each window of an image as a column: (N, C, H, W) gives (N, C * kernel elements, windows)."""
    image = image_size("unfold", input, 2)
    windows = _image_windows("unfold", image, kernel_size, dilation, padding, stride)
    return _on_batch(unfold_image, input, 4, windows)


def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Put columns such as `unfold` makes back into an image, adding where windows overlap."""
    require_tensors("fold", input)
    image = per_dim("fold", "output_size", output_size, 2, 1)
    windows = _image_windows("fold", image, kernel_size, dilation, padding, stride)
    elements, count = math.prod(kernel_shape(windows)), math.prod(steps_shape(windows))
    if input.ndim not in (2, 3) or input.shape[-2] % elements or input.shape[-1] != count:
        raise RuntimeError(
            f"fold: an image of size {image} has {count} windows of {elements} elements, so "
            f"expected shape (N, C * {elements}, {count}), but got {tuple(input.shape)}."
        )
    return _on_batch(fold_image, input, 3, windows)


def padding_on_each_side(
    name: str, padding: Ints | str, kernel: Shape, stride: Shape, dilation: Shape
) -> tuple[Shape, Shape]:
    """How much padding goes before the image in each dim, and how much after."""
    if not isinstance(padding, str) or padding == "valid":
        amounts = per_dim(name, "padding", 0 if padding == "valid" else padding, len(kernel), 0)
        return amounts, amounts
    if padding != "same":
        raise RuntimeError(f"{name}: padding is numbers, 'same' or 'valid', but got {padding!r}.")
    if max(stride) > 1:
        raise RuntimeError(
            f"{name}: padding='same' needs a stride of 1, but it is {stride}. Give the padding as "
            "a number, such as kernel_size // 2."
        )
    lost = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
    return tuple(n // 2 for n in lost), tuple(n - n // 2 for n in lost)


def transposed_size(steps: int, kernel: int, stride: int, dilation: int, padding: int) -> int:
    """The smallest size that a convolution would shrink to `steps`."""
    return (steps - 1) * stride + (kernel - 1) * dilation + 1 - 2 * padding


def _on_batch(op: Op, x: Tensor, ndim: int, *args: object) -> Tensor:
    """Run an op that needs a batch dim, on an input that may lack one."""
    return op.apply(x, *args) if x.ndim == ndim else op.apply(x.unsqueeze(0), *args).squeeze(0)


def _image_windows(
    name: str, image: Shape, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Windows:
    kernel, stride = (
        per_dim(name, "kernel_size", kernel, 2, 1),
        per_dim(name, "stride", stride, 2, 1),
    )
    dilation = per_dim(name, "dilation", dilation, 2, 1)
    padding = per_dim(name, "padding", padding, 2, 0)
    return place_windows(name, image, kernel, stride, dilation, padding, padding)


def _check_layer(
    name: str,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    dims: int,
    groups: int,
    transposed: bool,
) -> None:
    tensors = [x, weight] if bias is None else [x, weight, bias]
    require_tensors(name, *tensors)
    matching(name, tensors)
    shape, filters = x._array.shape, weight._array.shape
    if len(filters) != dims + 2 or 0 in filters:
        layout = "inputs, outputs / groups" if transposed else "outputs, inputs / groups"
        raise RuntimeError(
            f"{name}: the weight must have {dims + 2} dims, ({layout}, *kernel), none of them "
            f"empty, but its shape is {filters}."
        )
    if groups < 1 or filters[0] % groups:
        raise RuntimeError(f"{name}: a weight of shape {filters} cannot make {groups} groups.")
    inputs, outputs = filters[1] * groups, filters[0]
    if transposed:
        inputs, outputs = outputs, inputs
    if shape[-dims - 1] != inputs:
        if len(shape) == dims + 1:
            fix = "With no batch dim, dim 0 is the channels. For a batch, use unsqueeze(1)."
        elif shape[-1] == inputs:
            fix = "If the channels are last, move them to dim 1 with movedim(-1, 1)."
        else:
            fix = "in_channels must equal the out_channels of the layer before."
        raise RuntimeError(
            f"{name}: the layer expects {inputs} input channels (its weight has shape {filters}), "
            f"but an input of shape {shape} has {shape[-dims - 1]}. {fix}"
        )
    if bias is not None and bias._array.shape != (outputs,):
        raise RuntimeError(
            f"{name}: expected a bias of shape ({outputs},), one for each output channel, but got "
            f"{tuple(bias.shape)}."
        )
