"""Ways to give parameters their first values. Each changes its tensor in place, unrecorded."""

import math

import numpy as np

from ..core.tensor import Tensor, wrap
from ..ops import eye, randn
from ..ops.arguments import Operand
from ..random import Generator

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "sigmoid": 1, "linear": 1}
_GAINS |= {f"conv{kind}{n}d": 1 for kind in ("", "_transpose") for n in (1, 2, 3)}


def constant_(tensor: Tensor, val: Operand) -> Tensor:
    """Set every element to `val`."""
    tensor.detach().fill_(val.detach() if isinstance(val, Tensor) else val)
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
    tensor.detach().copy_(eye(*tensor.shape))
    return tensor


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform from `a` to `b`."""
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Normal."""
    tensor.detach().normal_(mean, std, generator=generator)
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
    if tensor.ndim < 2:
        raise ValueError(
            f"This initialisation is for weights with at least two dims, but the shape is "
            f"{tuple(tensor.shape)}. For a bias, use zeros_ or uniform_."
        )
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}.")
    fan = _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]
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
    noise = randn(len(tensor), columns, dtype=tensor.dtype, generator=generator).double()._array
    wide = len(tensor) < columns
    q, r = np.linalg.qr(noise.T if wide else noise)
    q *= gain * np.sign(np.diag(r))  # QR leaves the signs open; this makes them uniformly random.
    tensor.detach().copy_(wrap((q.T if wide else q).reshape(tensor.shape)))
    return tensor
