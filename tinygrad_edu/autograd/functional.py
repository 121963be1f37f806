"""Derivatives of a function, all built from the one thing that backward computes: `vjp`.

Each takes a tensor or a tuple of tensors, and mirrors that in its result. With `create_graph` the
result can be differentiated. With `strict`, an output that ignores an input is an error, not zeros.
"""

from collections.abc import Callable
from typing import Any

from ..core.modes import enable_grad
from ..core.tensor import Tensor
from ..ops import ones_like, stack, zeros_like
from .gradients import grad

Func = Callable[..., Any]
Tensors = tuple[Tensor, ...]


def _tensors(what: str, values: Any) -> Tensors:
    result = values if isinstance(values, tuple) else (values,)
    if not all(isinstance(x, Tensor) for x in result):
        raise TypeError(f"The {what} must be a tensor or a tuple of tensors.")
    return result


def _like(model: Any, values: Any) -> Any:
    return tuple(values) if isinstance(model, tuple) else values[0]


def _evaluate(func: Func, inputs: Any, create_graph: bool) -> tuple[Tensors, Any, Tensors]:
    """Fresh inputs to differentiate by; what `func` returns for them; and that as a tuple."""
    xs = tuple(
        x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _tensors("inputs", inputs)
    )
    result = func(*xs)
    return xs, result, _tensors("function's result", result)


def _pull_back(ys: Tensors, xs: Tensors, vs: Tensors, create_graph: bool, strict: bool) -> Tensors:
    """The sum over the ys of v times dy/dx, for each x."""
    live = [i for i, y in enumerate(ys) if y.requires_grad]
    grads: Any = [None] * len(xs)
    if live:
        outputs, weights = [ys[i] for i in live], [vs[i] for i in live]
        grads = grad(outputs, xs, weights, True, create_graph, allow_unused=True)
    if strict and any(g is None for g in grads):
        raise RuntimeError("An output does not depend on an input. Set strict=False to get zeros.")
    return tuple(zeros_like(x) if g is None else g for x, g in zip(xs, grads, strict=True))


def _vectors(v: Any, models: Tensors) -> Tensors:
    if v is None and (len(models) != 1 or models[0].numel() != 1):
        raise RuntimeError("v may be left out only where it would have a single element.")
    vs = (ones_like(models[0]),) if v is None else _tensors("vector v", v)
    have, want = [tuple(x.shape) for x in vs], [tuple(x.shape) for x in models]
    if have != want:
        raise RuntimeError(f"v must have the shapes {want}, but it has {have}.")
    return vs


def _finished(result: Any, create_graph: bool) -> Any:
    if create_graph:
        return result
    return result.detach() if isinstance(result, Tensor) else tuple(x.detach() for x in result)


@enable_grad()
def vjp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """The function's value, and `v` times its Jacobian: one backward pass."""
    xs, result, ys = _evaluate(func, inputs, create_graph)
    product = _pull_back(ys, xs, _vectors(v, ys), create_graph, strict)
    return _finished(result, create_graph), _like(inputs, product)


@enable_grad()
def jvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """The function's value, and its Jacobian times `v`."""
    xs, result, ys = _evaluate(func, inputs, create_graph)
    # u times the Jacobian is linear in u, so pulling v back through it gives the Jacobian times v.
    us = tuple(zeros_like(y, requires_grad=True) for y in ys)
    backward = _pull_back(ys, xs, us, True, strict)
    product = _pull_back(backward, us, _vectors(v, xs), create_graph, strict)
    return _finished(result, create_graph), _like(result, product)


@enable_grad()
def jacobian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each output element by each input element: one backward pass per row.

    `vectorize` and `strategy` choose among PyTorch's ways to the same result. Here there is one.
    """
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"strategy must be 'reverse-mode' or 'forward-mode', not {strategy!r}.")
    xs, result, ys = _evaluate(func, inputs, create_graph)

    def blocks(y: Tensor) -> list[Tensor]:
        if not y.numel():
            return [x.new_zeros(y.shape + x.shape) for x in xs]
        rows = [_pull_back((e,), xs, (ones_like(e),), create_graph, strict) for e in y.reshape(-1)]
        columns = zip(xs, *rows, strict=True)
        return [stack(column).view(y.shape + x.shape) for x, *column in columns]

    return _like(result, [_like(inputs, blocks(y)) for y in ys])


def _gradient_of(func: Func, inputs: Any, strict: bool, values: list[Tensor]) -> Func:
    """The function that gives the gradient of `func`. It leaves `func`'s value in `values`."""

    def gradient(*xs: Tensor) -> Any:
        value = func(*xs)
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise RuntimeError("A Hessian needs a function that returns a single number.")
        values.append(value)
        return _like(inputs, _pull_back((value,), xs, (ones_like(value),), True, strict))

    return gradient


def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a scalar function: the Jacobian of its gradient."""
    gradient = _gradient_of(func, inputs, strict, [])
    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)


def vhp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """A scalar function's value, and `v` times its Hessian."""
    values: list[Tensor] = []
    _, product = vjp(_gradient_of(func, inputs, strict, values), inputs, v, create_graph, strict)
    return _finished(values[0], create_graph), product


hvp = vhp  # A Hessian is symmetric.
