"""The sets in which parameters and samples must lie."""

from collections.abc import Callable
from typing import Any

from .. import linalg, ops
from ..core.tensor import Tensor
from ..ops.arguments import Operand
from .utils import sum_last


class Constraint:
    """A set of values. `check` says which are in it; one value spans `event_dim` dims."""

    is_discrete, event_dim = False, 0
    words = "in the allowed set"  # For error messages.

    def check(self, value: Tensor) -> Tensor:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__.lstrip('_')}()"


class _Rule(Constraint):
    def __init__(
        self,
        name: str,
        words: str,
        test: Callable[[Tensor], Tensor],
        event_dim: int = 0,
        is_discrete: bool = False,
        **bounds: Operand,
    ) -> None:
        self._name, self.words, self._test, self._bounds = name, words, test, bounds
        self.event_dim, self.is_discrete = event_dim, is_discrete
        vars(self).update(bounds)

    def check(self, value: Tensor) -> Tensor:
        return self._test(value.detach())

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{name}={x}' for name, x in self._bounds.items())})"


def _say(bound: Operand, otherwise: str) -> Any:
    return f"its {otherwise} bound" if isinstance(bound, Tensor) else f"{bound:g}"


def _whole(x: Tensor) -> Tensor:
    return x == x.floor() if x.is_floating_point() else x == x


def greater_than(lower_bound: Operand) -> Constraint:
    """The numbers above a bound."""
    words = f"above {_say(lower_bound, 'lower')}"
    return _Rule("GreaterThan", words, lambda x: x > lower_bound, lower_bound=lower_bound)


def greater_than_eq(lower_bound: Operand) -> Constraint:
    """The numbers from a bound up."""
    words = f"at least {_say(lower_bound, 'lower')}"
    return _Rule("GreaterThanEq", words, lambda x: x >= lower_bound, lower_bound=lower_bound)


def less_than(upper_bound: Operand) -> Constraint:
    """The numbers below a bound."""
    words = f"below {_say(upper_bound, 'upper')}"
    return _Rule("LessThan", words, lambda x: x < upper_bound, upper_bound=upper_bound)


def _between(low: Operand, high: Operand, whole: bool) -> Constraint:
    def test(x: Tensor) -> Tensor:
        inside = (x >= low) & (x <= high)
        return inside & _whole(x) if whole else inside

    name = "IntegerInterval" if whole else "Interval"
    words = f"{'whole numbers ' * whole}from {_say(low, 'lower')} to {_say(high, 'upper')}"
    return _Rule(name, words, test, 0, whole, lower_bound=low, upper_bound=high)


def interval(lower_bound: Operand, upper_bound: Operand) -> Constraint:
    """The numbers between two bounds, both included."""
    return _between(lower_bound, upper_bound, whole=False)


def integer_interval(lower_bound: Operand, upper_bound: Operand) -> Constraint:
    """The whole numbers between two bounds, both included."""
    return _between(lower_bound, upper_bound, whole=True)


class independent(Constraint):
    """Treats some more dims as one value, which is allowed if all its parts are."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims
        self.is_discrete, self.words = base_constraint.is_discrete, base_constraint.words

    def check(self, value: Tensor) -> Tensor:
        return sum_last(~self.base_constraint.check(value), self.reinterpreted_batch_ndims) == 0

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


def multinomial(upper_bound: int) -> Constraint:
    """Vectors of counts that add up to at most the bound."""
    words = f"counts that add up to at most {upper_bound}"
    return _Rule("Multinomial", words, lambda x: (x >= 0).all(-1) & (x.sum(-1) <= upper_bound), 1)


def _is_simplex(x: Tensor) -> Tensor:
    slack = 1e-6 if x.dtype.itemsize > 2 else 1e-2
    return (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < slack)


def _is_one_hot(x: Tensor) -> Tensor:
    return boolean.check(x).all(-1) & (x.sum(-1) == 1)


def _is_lower_cholesky(x: Tensor) -> Tensor:
    return (x.tril() == x).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)


def _is_positive_definite(x: Tensor) -> Tensor:
    symmetric = ops.isclose(x, x.mT, atol=1e-6).all((-2, -1))
    return symmetric & (linalg.eigvalsh(x.double().nan_to_num()) > 0).all(-1)


real = _Rule("Real", "numbers, not NaN", lambda x: x == x)
real_vector = independent(real, 1)
positive, nonnegative, unit_interval = greater_than(0.0), greater_than_eq(0.0), interval(0.0, 1.0)
boolean = _Rule("Boolean", "0 or 1", lambda x: (x == 0) | (x == 1), 0, True)
nonnegative_integer = _Rule(
    "IntegerGreaterThan",
    "whole numbers from 0 up",
    lambda x: _whole(x) & (x >= 0),
    is_discrete=True,
    lower_bound=0,
)
simplex = _Rule("Simplex", "rows with a sum of 1 and nothing negative or NaN", _is_simplex, 1)
one_hot = _Rule("OneHot", "rows of zeros with a single 1", _is_one_hot, 1, True)
lower_cholesky = _Rule(
    "LowerCholesky", "lower triangular, with a positive diagonal", _is_lower_cholesky, 2
)
positive_definite = _Rule(
    "PositiveDefinite", "symmetric and positive definite", _is_positive_definite, 2
)
