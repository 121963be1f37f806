"""Ways to give parameters their first values. Each changes its tensor in place, unrecorded."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..core.tensor import Tensor, wrap
from ..ops.arguments import Operand, require_tensors
from ..random import Generator
from .uninitialized import UninitializedParameter

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "sigmoid": 1, "linear": 1}
_GAINS |= {f"conv{kind}{n}d": 1 for kind in ("", "_transpose") for n in (1, 2, 3)}


def _values(tensor: Tensor) -> Tensor:
    """The tensor's memory, to be written without recording."""
    require_tensors("init", tensor)
    if isinstance(tensor, UninitializedParameter):
        raise ValueError(
            "This parameter of a lazy layer has no shape yet. Pass one batch through the model, "
            "and then initialise it."
        )
    return tensor.detach()


def constant_(tensor: Tensor, val: Operand) -> Tensor:
    """Set every element to `val`."""
    _values(tensor).fill_(val.detach() if isinstance(val, Tensor) else val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """All zeros: fine for a bias, but hidden units that start equal stay equal."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """All ones."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """The identity matrix."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_: needs a matrix, but the shape is {tuple(tensor.shape)}.")
    _values(tensor).copy_(ops.eye(*tensor.shape))
    return tensor


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform from `a` to `b`."""
    _values(tensor).uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Normal."""
    _values(tensor).normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Normal, but only from `a` to `b`. Those are values, not numbers of standard deviations."""
    values = _values(tensor)
    if a > b or std <= 0:
        raise ValueError(f"trunc_normal_: needs a <= b and std > 0, but got {a=}, {b=}, {std=}.")
    if not a - 2 * std <= mean <= b + 2 * std:
        warnings.warn(f"trunc_normal_: the mean, {mean}, is far outside [{a}, {b}].", stacklevel=2)
    low, high = (a - mean) / std, (b - mean) / std
    often_inside = math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2)) > 2 * 0.3
    peak = min(max(low, 0), high)

    def draw() -> tuple[Tensor, Tensor]:
        """Candidates, and which of them to reject."""
        x = values.clone()  # Draws follow the order in memory, which a clone keeps.
        if often_inside:
            return x.normal_(mean, std, generator=generator), (x < a) | (x > b)
        # Few normal draws would land inside, so draw evenly there and thin out by the density.
        z = (x.uniform_(a, b, generator=generator) - mean) / std
        chance = x.clone().uniform_(generator=generator)
        return x, chance.log() > (peak**2 - z**2) / 2

    result, rejected = draw()
    while rejected.any():
        candidates, rejected_again = draw()
        result, rejected = ops.where(rejected, candidates, result), rejected & rejected_again
    values.copy_(result)
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """A convolution's weight that passes on as many of its input channels as it can."""
    if tensor.ndim not in (3, 4, 5) or len(tensor) % groups:
        raise ValueError(
            f"dirac_: needs a convolution's weight, of 3 to 5 dims, whose outputs divide into "
            f"{groups} groups, but the shape is {tuple(tensor.shape)}."
        )
    outputs, inputs, *kernel = zeros_(tensor).shape
    centre = _values(tensor)[:, :, *[size // 2 for size in kernel]]
    centre.copy_(ops.eye(outputs // groups, inputs).repeat(groups, 1))
    return tensor


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Normal, with the fraction `sparsity` of each column set to zero."""
    if tensor.ndim != 2:
        raise ValueError(f"sparse_: needs a matrix, but the shape is {tuple(tensor.shape)}.")
    zeros = math.ceil(sparsity * len(tensor))
    for column in _values(normal_(tensor, 0.0, std, generator)).unbind(1):
        column[ops.randperm(len(tensor), generator=generator)[:zeros]] = 0
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much larger weights must be to make up for what an activation takes from the signal."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(
            f"No gain is known for {nonlinearity!r}. Try one of: leaky_relu, {', '.join(_GAINS)}."
        )
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """How many inputs each output sums, and how many outputs each input feeds."""
    if _values(tensor).ndim < 2:
        raise ValueError(
            f"This initialisation is for weights with at least two dims, but the shape is "
            f"{tuple(tensor.shape)}. For a bias, use zeros_ or uniform_."
        )
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}.")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fan = _calculate_correct_fan(tensor, mode)
    return calculate_gain(nonlinearity, a) / math.sqrt(max(fan, 1))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform with variance 2 / (fan_in + fan_out): suits tanh and sigmoid."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal with variance 2 / (fan_in + fan_out): suits tanh and sigmoid."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform with variance 2 / fan_in: suits ReLU. `a` is a leaky ReLU's slope."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal with variance 2 / fan_in: suits ReLU. `a` is a leaky ReLU's slope."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """A random matrix with orthonormal rows or columns: suits recurrent weights."""
    columns, _ = _calculate_fan_in_and_fan_out(tensor)
    noise = (
        ops.randn(len(tensor), columns, dtype=tensor.dtype, generator=generator).double().numpy()
    )
    wide = len(tensor) < columns
    q, r = np.linalg.qr(noise.T if wide else noise)
    q *= gain * np.sign(np.diag(r))  # QR leaves the signs open; this makes them uniformly random.
    _values(tensor).copy_(wrap((q.T if wide else q).reshape(tensor.shape)))
    return tensor


def _old_name(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function` as old programs call it, without the underscore."""

    def deprecated(*args: Any, **options: Any) -> Tensor:
        name = function.__name__
        warnings.warn(f"init.{name[:-1]} is deprecated. Use init.{name}.", FutureWarning, 2)
        return function(*args, **options)

    deprecated.__doc__ = f"The old name of `{function.__name__}`."
    return deprecated


constant = _old_name(constant_)
eye = _old_name(eye_)
dirac = _old_name(dirac_)
sparse = _old_name(sparse_)
uniform = _old_name(uniform_)
normal = _old_name(normal_)
orthogonal = _old_name(orthogonal_)
xavier_uniform = _old_name(xavier_uniform_)
xavier_normal = _old_name(xavier_normal_)
kaiming_uniform = _old_name(kaiming_uniform_)
kaiming_normal = _old_name(kaiming_normal_)
