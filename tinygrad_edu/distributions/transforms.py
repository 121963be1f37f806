"""Invertible functions that turn one distribution into another."""

import math
from collections.abc import Iterable
from typing import Any

from ..core.tensor import Tensor
from ..ops.arguments import Operand
from . import constraints
from .utils import broadcast_all, probs_to_logits, softplus, sum_last

_NOT_SETTINGS = ("_cache_size", "_last", "sign", "domain", "codomain")


class Transform:
    """A subclass defines `_call`, `_inverse` and `log_abs_det_jacobian`.

    With `cache_size=1` the last pair is remembered, for when the inverse would lose digits.
    """

    domain: Any = constraints.real
    codomain: Any = constraints.real
    bijective = False
    sign: Any = 1  # Whether it rises or falls.

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size is 0 or 1, not {cache_size}.")
        self._cache_size = cache_size
        self._last: tuple[Any, Any] = None, None

    @property
    def event_dim(self) -> int:
        """How many of the last dims are transformed together."""
        return int(self.domain.event_dim)

    @property
    def inv(self) -> "Transform":
        """The opposite transform."""
        return _Inverse(self)

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = self._last[1] if x is self._last[0] else self._call(x)
        if self._cache_size:
            self._last = x, y
        return y

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """The logarithm of how much it stretches space at `x`, which it takes to `y`."""
        raise NotImplementedError

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def _same_as(self, other: "Transform") -> bool:
        """Whether both are of one type, with the very same settings."""
        settings = {name: x for name, x in vars(self).items() if name not in _NOT_SETTINGS}
        return type(self) is type(other) and all(
            (x is vars(other)[name]) if isinstance(x, Tensor) else (x == vars(other)[name]) is True
            for name, x in settings.items()
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Inverse(Transform):
    def __init__(self, inner: Transform) -> None:
        super().__init__()
        self._inner, self.domain, self.codomain = inner, inner.codomain, inner.domain
        self.bijective, self.sign = inner.bijective, inner.sign

    def _call(self, x: Tensor) -> Tensor:
        last = self._inner._last
        return last[0] if x is last[1] else self._inner._inverse(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._inner(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inner.log_abs_det_jacobian(y, x)


class ExpTransform(Transform):
    """`y = exp(x)`"""

    codomain, bijective = constraints.positive, True

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(Transform):
    """`y = sigmoid(x)`"""

    codomain, bijective = constraints.unit_interval, True

    def _call(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return probs_to_logits(y, is_binary=True)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -softplus(x) - softplus(-x)


class TanhTransform(Transform):
    """`y = tanh(x)`"""

    codomain, bijective = constraints.interval(-1.0, 1.0), True

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) - softplus(2 * x) - softplus(-2 * x)


class SoftplusTransform(Transform):
    """`y = log(1 + exp(x))`"""

    codomain, bijective = constraints.positive, True

    def _call(self, x: Tensor) -> Tensor:
        return softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -softplus(-x)


class AffineTransform(Transform):
    """`y = loc + scale * x`"""

    bijective = True

    def __init__(
        self, loc: Operand, scale: Operand, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.sign = scale.sign() if isinstance(scale, Tensor) else math.copysign(1, scale)
        if event_dim:
            self.domain = self.codomain = constraints.independent(constraints.real, event_dim)

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return sum_last(broadcast_all(self.scale, x)[0].abs().log(), self.event_dim)


class ComposeTransform(Transform):
    """Each of the `parts` in turn."""

    def __init__(self, parts: Iterable[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        nested = [t.parts if isinstance(t, ComposeTransform) else [t] for t in parts]
        self.parts: list[Transform] = [t for group in nested for t in group]
        self.bijective = all(t.bijective for t in self.parts)
        if self.parts:
            self.domain, self.codomain = self.parts[0].domain, self.parts[-1].codomain

    @property
    def sign(self) -> Any:
        return math.prod([t.sign for t in self.parts])

    @property
    def event_dim(self) -> int:
        """How many of the last dims are transformed together."""
        return max([t.event_dim for t in self.parts], default=0)

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for part in reversed(self.parts):
            y = part.inv(y)
        return y

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total = sum_last(x.new_zeros(x.shape), self.event_dim)
        for part in self.parts:
            y = part(x)
            each = part.log_abs_det_jacobian(x, y)
            total, x = total + sum_last(each, self.event_dim - part.event_dim), y
        return total
