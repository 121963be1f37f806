"""Activation functions as modules. `nn.functional` gives the formulas."""

from collections.abc import Callable
from typing import Any

from .. import ops
from ..core import dtypes
from ..core.tensor import Tensor
from . import functional as F
from .init import constant_
from .module import Module
from .parameter import Parameter

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softmax2d",
    "Softmin",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Tanh",
    "Tanhshrink",
    "Threshold",
]


class _Activation(Module):
    """Keeps its options as attributes, and passes them to `function` by name."""

    _unprinted: tuple[str, ...] = ()

    def __init__(self, function: Callable[..., Tensor], **options: Any) -> None:
        super().__init__()
        self._function, self._options = function, tuple(options)
        vars(self).update(options)

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._options}

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, **self._settings())

    def extra_repr(self) -> str:
        shown = {name: x for name, x in self._settings().items() if name not in self._unprinted}
        return ", ".join(f"{name}={x}" for name, x in shown.items() if x or name != "inplace")


class ReLU(_Activation):
    """Replaces each negative element with zero."""

    inplace: bool

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(F.relu, inplace=inplace)

    def forward(self, input: Tensor) -> Tensor:  # The commonest layer takes the shortest way.
        return input.relu_() if self.inplace else ops.relu.apply(input)


class Sigmoid(Module):
    """Squashes each element into (0, 1)."""

    def forward(self, input: Tensor) -> Tensor:
        return ops.sigmoid.apply(input)


class Tanh(Module):
    """Squashes each element into (-1, 1)."""

    def forward(self, input: Tensor) -> Tensor:
        return ops.tanh.apply(input)


class LeakyReLU(_Activation):
    """`ReLU` with a small slope below zero."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(F.leaky_relu, negative_slope=negative_slope, inplace=inplace)


class PReLU(Module):
    """`LeakyReLU` that learns its slope: one in all, or one per channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(ops.empty(num_parameters, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope back to `init`."""
        constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)

    def extra_repr(self) -> str:
        return f"num_parameters={self.num_parameters}"


class RReLU(_Activation):
    """`LeakyReLU` with random slopes in training."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(F.rrelu, lower=lower, upper=upper, inplace=inplace)

    def forward(self, input: Tensor) -> Tensor:
        return F.rrelu(input, training=self.training, **self._settings())


class Threshold(_Activation):
    """Replaces each element that is not above `threshold` with `value`."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(F.threshold, threshold=threshold, value=value, inplace=inplace)


class Hardtanh(_Activation):
    """Moves each element into the range from `min_val` to `max_val`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        if min_val >= max_val:
            raise AssertionError(
                f"Hardtanh: min_val ({min_val}) must be below max_val ({max_val})."
            )
        super().__init__(F.hardtanh, min_val=min_val, max_val=max_val, inplace=inplace)


class ReLU6(Hardtanh):
    """`ReLU`, capped at 6."""

    _unprinted = ("min_val", "max_val")

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


class Hardsigmoid(_Activation):
    """A ramp from 0 at -3 to 1 at 3."""

    _unprinted = ("inplace",)

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(F.hardsigmoid, inplace=inplace)


class Hardswish(_Activation):
    """A cheaper `SiLU`."""

    _unprinted = ("inplace",)

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(F.hardswish, inplace=inplace)


class Hardshrink(_Activation):
    """Replaces each element within `lambd` of zero with zero."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(F.hardshrink, lambd=lambd)

    def extra_repr(self) -> str:
        return super().extra_repr().removeprefix("lambd=")


class Softshrink(_Activation):
    """Moves each element towards zero by `lambd`."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(F.softshrink, lambd=lambd)

    def extra_repr(self) -> str:
        return super().extra_repr().removeprefix("lambd=")


class ELU(_Activation):
    """`ReLU` that curves down to `-alpha` below zero."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(F.elu, alpha=alpha, inplace=inplace)


class CELU(_Activation):
    """`ELU` with no corner, whatever `alpha` is."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(F.celu, alpha=alpha, inplace=inplace)


class SELU(_Activation):
    """`ELU`, scaled so that deep networks keep their activations normalised."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(F.selu, inplace=inplace)


class GELU(_Activation):
    """The smooth `ReLU` that transformers use."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__(F.gelu, approximate=approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class SiLU(_Activation):
    """`x * sigmoid(x)`"""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(F.silu, inplace=inplace)


class Mish(_Activation):
    """`x * tanh(softplus(x))`"""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(F.mish, inplace=inplace)


class Softplus(_Activation):
    """A smooth `ReLU` that is always positive."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__(F.softplus, beta=beta, threshold=threshold)


class LogSigmoid(Module):
    """`log(sigmoid(x))`"""

    def forward(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


class Softsign(Module):
    """`x / (1 + |x|)`"""

    def forward(self, input: Tensor) -> Tensor:
        return F.softsign(input)


class Tanhshrink(Module):
    """`x - tanh(x)`"""

    def forward(self, input: Tensor) -> Tensor:
        return F.tanhshrink(input)


class GLU(_Activation):
    """Gates one half of `dim` by the other."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__(F.glu, dim=dim)


class Softmax(_Activation):
    """Turns scores into probabilities along `dim`."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(F.softmax, dim=dim)


class Softmin(_Activation):
    """`Softmax` that favours low scores."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(F.softmin, dim=dim)


class LogSoftmax(_Activation):
    """Turns scores into log-probabilities along `dim`, which is what `NLLLoss` takes."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(F.log_softmax, dim=dim)


class Softmax2d(Module):
    """`Softmax` over the channels of each pixel."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4):
            raise ValueError(
                f"Softmax2d: needs shape (C, H, W) or (N, C, H, W), but got {tuple(input.shape)}."
            )
        return F.softmax(input, -3)
