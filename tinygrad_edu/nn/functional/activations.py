"""Activation functions."""

import functools
from collections.abc import Callable

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.graph import Array
from ...core.op import labelled
from ...core.promotion import matching
from ...core.tensor import Tensor
from ...core.writes import update
from ...ops import activations, sigmoid, tanh
from ...ops.activations import leaky
from ...ops.arguments import one_dim, require_tensors
from ...ops.compare import only_where
from ...ops.filling import draw
from ...random import default_generator

__all__ = [
    "celu",
    "celu_",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "rrelu_",
    "selu",
    "selu_",
    "sigmoid",
    "silu",
    "softplus",
    "softshrink",
    "softsign",
    "tanh",
    "tanhshrink",
    "threshold",
    "threshold_",
]

# The two numbers with which SELU keeps a layer's mean at 0 and its variance at 1.
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def require_floats(name: str, x: Tensor) -> None:
    """Raise unless `x` is a floating-point tensor."""
    if not isinstance(x, Tensor) or x._array.dtype.kind != "f":
        require_tensors(name, x)
        raise NotImplementedError(f"{name}: needs floats, but got {x.dtype}. Use .float().")


def _activate(
    name: str, formula: Callable[[Tensor], Tensor], x: Tensor, inplace: bool, label: str
) -> Tensor:
    """`formula(x)`, as if it were one op."""
    if not (isinstance(x, Tensor) and name in ("hardtanh", "threshold")):  # These only choose.
        require_floats(name, x)
    if inplace:
        return update(name, lambda x: _activate(name, formula, x, False, label), x)
    return labelled(formula(x.float()).half() if x._array.dtype.char == "e" else formula(x), label)


# Straight lines with corners


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace each negative element with zero."""
    return input.relu_() if inplace else ops.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Multiply each negative element by `negative_slope`, so that it still gets a gradient."""
    label = f"LeakyReluBackward{bool(inplace):d}"

    def formula(x: Tensor) -> Tensor:
        if 0 < negative_slope <= 1:
            return activations.leaky_relu.apply(x, float(negative_slope))
        return leaky(x, negative_slope, x > 0)

    return _activate("leaky_relu", formula, input, inplace, label)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with slopes that can be learned: one in all, or one per channel (dim 1)."""
    require_floats("prelu", input)
    require_tensors("prelu", weight)
    matching("prelu", [input, weight])
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise RuntimeError(
            f"prelu: an input of shape {tuple(input.shape)} takes 1 slope, or {channels} for the "
            f"channels along dim 1, but the weight has shape {tuple(weight.shape)}."
        )
    slope = weight.reshape([-1, *[1] * (input.ndim - 2)] if input.ndim else [])
    return labelled(leaky(input, slope, input > 0), "PreluKernelBackward0")


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with random slopes in training, and their average otherwise."""
    if lower > upper:
        raise RuntimeError(f"rrelu: lower ({lower}) must not be above upper ({upper}).")

    def formula(x: Tensor) -> Tensor:
        if not training:
            return leaky(x, (lower + upper) / 2, x > 0)
        return x * draw(slopes, x <= 0).to(x.dtype)

    def slopes(leaks: Array) -> Array:
        """Only the elements that leak draw a number."""
        result = np.ones(leaks.shape)
        result[leaks] = default_generator.uniform((int(leaks.sum()),), result.dtype, lower, upper)
        return result

    return _activate("rrelu", formula, input, inplace, f"RreluWithNoiseBackward{bool(inplace):d}")


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace each element that is not above `threshold` with `value`."""

    def formula(x: Tensor) -> Tensor:
        low = x <= threshold
        return x.masked_fill(low, value) if value else only_where(x, ~low)

    return _activate("threshold", formula, input, inplace, f"ThresholdBackward{bool(inplace):d}")


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Move each element into the range from `min_val` to `max_val`."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val ({min_val}) must not be above max_val ({max_val}).")

    def formula(x: Tensor) -> Tensor:
        return activations.hardtanh.apply(x, float(min_val), float(max_val))

    return _activate("hardtanh", formula, input, inplace, "HardtanhBackward0")


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu`, capped at 6."""
    return hardtanh(input, 0.0, 6.0, inplace)


def _ramp(x: Tensor) -> Tensor:
    return (activations.hardtanh.apply(x, -3.0, 3.0) + 3) / 6


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A ramp from 0 at -3 to 1 at 3."""
    return _activate("hardsigmoid", _ramp, input, inplace, "HardsigmoidBackward0")


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * hardsigmoid(x)`"""
    return _activate("hardswish", lambda x: x * _ramp(x), input, inplace, "HardswishBackward0")


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Replace each element within `lambd` of zero with zero."""

    def formula(x: Tensor) -> Tensor:
        return only_where(x, ~(x.detach().abs() <= lambd))

    return _activate("hardshrink", formula, input, False, "HardshrinkBackward0")


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element towards zero by `lambd`, but not past it."""
    if lambd < 0:
        raise RuntimeError(f"softshrink: lambd must not be negative, but it is {lambd}.")

    def formula(x: Tensor) -> Tensor:
        return x - x.clamp(-lambd, lambd)

    return _activate("softshrink", formula, input, False, "SoftshrinkBackward0")


# Curves


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` above zero, and `alpha * (exp(x) - 1)` below."""
    label = f"EluBackward{bool(inplace):d}"
    return _activate(
        "elu", lambda x: activations.elu.apply(x, float(alpha), 1.0), input, inplace, label
    )


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` above zero, and `alpha * (exp(x / alpha) - 1)` below, which leaves no corner."""
    if alpha == 0:
        raise RuntimeError("celu: alpha must not be zero, as the input is divided by it.")

    def formula(x: Tensor) -> Tensor:
        return activations.elu.apply(x, float(alpha), 1 / float(alpha))

    return _activate("celu", formula, input, inplace, f"CeluBackward{bool(inplace):d}")


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that deep networks keep their activations normalised."""

    def formula(x: Tensor) -> Tensor:
        return _SELU_SCALE * activations.elu.apply(x, _SELU_ALPHA, 1.0)

    return _activate("selu", formula, input, inplace, f"EluBackward{bool(inplace):d}")


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`x` times the chance that a standard normal number is below `x`."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}.")
    gate = activations.gelu_gate if approximate == "none" else activations.gelu_tanh_gate
    return _activate("gelu", lambda x: x * gate.apply(x), input, False, "GeluBackward0")


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`, also called swish."""
    return _activate("silu", lambda x: x * sigmoid.apply(x), input, inplace, "SiluBackward0")


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`"""
    return _activate(
        "mish", lambda x: x * tanh(activations.softplus.apply(x)), input, inplace, "MishBackward0"
    )


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """A smooth `relu`: `log(1 + exp(beta * x)) / beta`, or `x` once `beta * x > threshold`."""

    def formula(x: Tensor) -> Tensor:
        if beta == 1 and threshold >= 20 and x.dtype is dtypes.float32:
            return activations.softplus.apply(x)  # It has rounded to x by then.
        scaled = x * beta
        return ops.where(scaled > threshold, x, activations.softplus.apply(scaled) / beta)

    return _activate("softplus", formula, input, False, "SoftplusBackward0")


def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(x))`, exact even where the sigmoid rounds to zero."""
    return _activate(
        "logsigmoid", lambda x: -activations.softplus.apply(-x), input, False, "LogSigmoidBackward0"
    )


def softsign(input: Tensor) -> Tensor:
    """`x / (1 + |x|)`"""
    return input / (1 + ops.abs(input))


def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`"""
    return input - tanh(input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Cut `dim` in two, and gate the first half by the sigmoid of the second."""
    require_floats("glu", input)
    dim = one_dim("glu", input, dim)
    if not input.ndim or input.shape[dim] % 2:
        raise RuntimeError(f"glu: dim {dim} of shape {tuple(input.shape)} cannot be cut in half.")
    values, gates = input.chunk(2, dim)
    return labelled(values * sigmoid(gates), "GluBackward0")


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    in_place = functools.partial(function, inplace=True)
    in_place.__doc__ = f"`{function.__name__}`, in place."
    return in_place


relu_ = Tensor.relu_
leaky_relu_ = _in_place(leaky_relu)
rrelu_ = _in_place(rrelu)
threshold_ = _in_place(threshold)
hardtanh_ = _in_place(hardtanh)
elu_ = _in_place(elu)
celu_ = _in_place(celu)
selu_ = _in_place(selu)
