"""Normalisation: subtract a mean and divide by a spread. The layers differ in what is averaged."""

import math
from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from ... import ops
from ...core.modes import no_grad
from ...core.op import labelled
from ...core.primitives import sum_to
from ...core.promotion import matching
from ...core.tensor import Tensor
from ...kernels import Shape
from ...ops.arguments import Dims, integers, public, require_tensors
from ...ops.normalization import centre, dot_to, inverse_spread, rescale, rescale_and_shift
from ...ops.padding import pad
from ...ops.shapes import reshaped
from ...watching import training_layer

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "rms_norm",
]

Values = TypeVar("Values", bound=Tensor | None)


@public
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give each sample mean 0 and variance 1 over its last dims, then scale and shift it."""
    size = _size_without_last_dims("layer_norm", input, normalized_shape, weight, bias)
    x = _widened("layer_norm", input, weight, bias)
    result = _affine(_unit_spread(centre.apply(x, size), size, eps), weight, bias)
    return labelled(_narrowed(result, input), "NativeLayerNormBackward0")


@public
def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide each sample by its root mean square over its last dims, then scale it."""
    size = _size_without_last_dims("rms_norm", input, normalized_shape, weight)
    x = _widened("rms_norm", input)
    eps = float(np.finfo(x.dtype.numpy).eps) if eps is None else eps
    return _narrowed(_affine(_unit_spread(x, size, eps), weight, None), input)


@public
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give each group of channels in each sample mean 0 and variance 1."""
    _check_channels("group_norm", input, weight, bias)
    samples, channels, *image = shape = input._array.shape
    if num_groups <= 0 or channels % num_groups:
        raise RuntimeError(
            f"group_norm: the {channels} channels of an input of shape {tuple(input.shape)} do "
            f"not split into {num_groups} equal groups."
        )
    _check_several_values("group_norm", input, samples * channels // num_groups * math.prod(image))
    x = _widened("group_norm", input, weight, bias)
    by_channel, size = (num_groups, channels // num_groups, 1), (samples, num_groups, 1, 1)
    x = centre.apply(reshaped(x, (samples, *by_channel[:2], math.prod(image))), size)
    scale = inverse_spread.apply(x, size, eps)
    scale = scale if weight is None else scale * reshaped(weight, by_channel)
    shift = None if bias is None else reshaped(bias, by_channel)
    result = reshaped(_affine(x, scale, shift), shape)
    result._view = None  # It is a view only of a temporary that no one else has.
    return labelled(_narrowed(result, input), "NativeGroupNormBackward0")


@public
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel over the batch in training, and otherwise by the running averages."""
    result = _channel_norm(
        "batch_norm", input, running_mean, running_var, weight, bias, training, momentum, eps
    )
    if training and running_mean is not None:
        training_layer("batch norm", result)
    return labelled(result, "NativeBatchNormBackward0")


@public
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample by itself."""
    running = running_mean, running_var
    result = _channel_norm(
        "instance_norm", input, *running, weight, bias, use_input_stats, momentum, eps
    )
    return labelled(result, "ViewBackward0")


@public
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Damp each channel by the mean square of the `size` channels round it, as AlexNet does."""
    if input.ndim < 3:
        raise ValueError(
            f"local_response_norm: expected shape (N, C, L, ...), but got {tuple(input.shape)}."
        )
    if not input.is_floating_point():
        raise RuntimeError(f"local_response_norm: needs floats, but got {input.dtype}.")
    squares = pad(input * input, [0, 0] * (input.ndim - 2) + [size // 2, (size - 1) // 2])
    total = sum(squares[:, start : start + input.shape[1]] for start in range(size))
    return input / (total / size * alpha + k) ** beta


@public
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Scale each vector along `dim` to length 1."""
    return input / ops.norm(input, p, dim, keepdim=True).clamp(min=eps)


def _channel_norm(
    name: str,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    from_input: bool,
    momentum: float | Tensor,
    eps: float,
) -> Tensor:
    """Batch and instance norm, which differ only in whether the samples share their statistics."""
    _check_channels(name, input, running_mean, running_var, weight, bias)
    x = _widened(name, input, running_mean, running_var, weight, bias)
    if (running_mean is None) != (running_var is None):
        raise ValueError(f"{name}: give both running_mean and running_var, or neither.")
    if eps < 0 or (eps == 0 and from_input and name == "batch_norm"):
        raise ValueError(f"{name}: eps must be above zero, but it is {eps}.")
    scale, shift = _per_channel(weight, x), _per_channel(bias, x)
    if from_input:
        x, inverse = _centre_and_track(name, x, running_mean, running_var, momentum, eps)
    elif running_var is None:
        raise RuntimeError(f"{name}: outside training it needs running_mean and running_var.")
    else:
        inverse = (_per_channel(running_var, x) + eps).rsqrt()
    # The division and the weight make one factor, so that the data is multiplied only once.
    scale = inverse if scale is None else inverse * scale
    if not from_input and running_mean is not None:
        # The negation is a copy, which backward can still use after more training.
        offset = _per_channel(-running_mean, x) * scale
        shift = offset if shift is None else shift + offset
    return _narrowed(_affine(x, scale, shift), input)


def _centre_and_track(
    name: str,
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float | Tensor,
    eps: float,
) -> tuple[Tensor, Tensor]:
    """`x` centred, and 1 / its spread. The running averages move towards what was found."""
    samples, channels, *image = x._array.shape
    shared = name == "batch_norm"
    size = (1 if shared else samples, channels, *[1] * len(image))
    count = math.prod(image) * (samples if shared else 1)
    _check_several_values(name, x, count)
    if not x.numel():
        return x, x.new_ones(size)
    centred = centre.apply(x, size)
    if running_mean is not None and running_var is not None:
        total, values = (1, *size[1:]), samples * math.prod(image)
        with no_grad():
            # On images, two steps are quicker than one.
            over_batch = sum_to.apply(x, (1, channels, *image)) if image else x
            _move_towards(running_mean, sum_to.apply(over_batch, total), values, momentum)
            # Values lie closer to their own mean than to the true one, so count one fewer.
            squares = dot_to.apply(centred, centred, total)
            _move_towards(running_var, squares, values // count * (count - 1), momentum)
    return centred, inverse_spread.apply(centred, size, eps)


def _move_towards(average: Tensor, total: Tensor, count: int, momentum: float | Tensor) -> None:
    """Update a running average with the mean of `count` new values for each channel."""
    average.mul_(1 - momentum).add_(reshaped(total, (-1,)) * (momentum / count))


def _unit_spread(x: Tensor, size: Shape, eps: float) -> Tensor:
    return rescale.apply(x, inverse_spread.apply(x, size, eps))


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is None:
        return x if bias is None else x + bias
    return rescale.apply(x, weight) if bias is None else rescale_and_shift.apply(x, weight, bias)


def _per_channel(values: Values, x: Tensor) -> Values:
    """One value for each channel, shaped to broadcast against `x`."""
    shape = x._array.shape
    if values is None or len(shape) == 2:
        return values
    return cast(Values, reshaped(values, (1, shape[1]) + (1,) * (len(shape) - 2)))


def _widened(name: str, x: Tensor, *parameters: Tensor | None) -> Tensor:
    """`x` in the dtype to work in, as squares soon overflow float16. It checks the dtypes too."""
    dtype = x._array.dtype
    if dtype.kind != "f":
        raise NotImplementedError(f"{name}: needs floats, but got {x.dtype}. Use x.float().")
    if dtype.itemsize == 2:
        return x.float()
    for parameter in parameters:
        if parameter is not None and parameter._array.dtype != dtype:
            matching(name, [x, parameter])
    return x


def _narrowed(result: Tensor, input: Tensor) -> Tensor:
    return result if result._array.dtype is input._array.dtype else result.to(input.dtype)


def _size_without_last_dims(
    name: str, x: Tensor, normalized_shape: Sequence[int], *parameters: Tensor | None
) -> Shape:
    last, shape = integers(name, [normalized_shape]), x._array.shape
    if not last or shape[-len(last) :] != last:
        raise RuntimeError(
            f"{name}: expected an input whose shape ends in normalized_shape, {last}, but got "
            f"{shape}. The features must come last."
        )
    for parameter in parameters:
        if parameter is not None and parameter._array.shape != last:
            raise RuntimeError(
                f"{name}: the weight and bias must have shape {last}, but one has "
                f"{tuple(parameter.shape)}."
            )
    return shape[: -len(last)] + (1,) * len(last)


def _check_channels(name: str, x: Tensor, *per_channel: Tensor | None) -> None:
    shape = x._array.shape
    if len(shape) < 2:
        raise RuntimeError(f"{name}: expected shape (batch, channels, ...), but got {shape}.")
    for values in per_channel:
        if values is not None and (not isinstance(values, Tensor) or values.numel() != shape[1]):
            require_tensors(name, values)
            raise RuntimeError(
                f"{name}: the layer expects {values.numel()} channels in dim 1, but the input "
                f"has shape {shape}. Build it with {shape[1]}, or move the channels to dim 1."
            )


def _check_several_values(name: str, x: Tensor, count: int) -> None:
    if count == 1:
        raise ValueError(
            f"{name}: a variance needs more than 1 value per channel, but the input has shape "
            f"{tuple(x.shape)}. To predict, call model.eval() first. If this is a short last "
            "batch, give the DataLoader drop_last=True."
        )
