"""Checking derivatives against finite differences: nudge an input, and see what the output does."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.modes import enable_grad
from ..core.tensor import Tensor, wrap
from ..ops import rand
from ..random import Generator
from .gradients import as_tuple, grad


class GradcheckError(RuntimeError):
    """Backward and finite differences disagree."""


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Check the derivative of every output element with respect to every input element.

    Inputs that require grad are checked, and should be float64: float32 has too few digits to
    show a nudge of `eps`. A pair passes if `|backward - numerical| <= atol + rtol * |numerical|`.
    """
    inputs = as_tuple(inputs)
    checked = {i: x for i, x in enumerate(inputs) if isinstance(x, Tensor) and x.requires_grad}
    if not checked:
        raise ValueError(
            "gradcheck: no input has requires_grad=True, so there is nothing to check."
        )
    if any(x.dtype is not dtypes.float64 for x in checked.values()):
        warnings.warn("gradcheck needs float64 inputs to be reliable. Use .double().", stacklevel=3)

    def outputs() -> list[Tensor]:
        results = as_tuple(func(*inputs))
        if not any(isinstance(y, Tensor) for y in results):
            raise TypeError("gradcheck: the function must return a tensor, or a tuple of tensors.")
        return [y for y in results if isinstance(y, Tensor) and y.dtype.is_floating_point]

    for i, x in checked.items():
        estimates = _numerical(outputs, x, eps)
        for o, (y, numerical) in enumerate(zip(outputs(), estimates, strict=True)):
            analytical = _analytical(y, x)
            wrong = ~np.isclose(analytical, numerical, rtol, atol)
            if wrong.any() and raise_exception:
                raise GradcheckError(_report(i, x, o, analytical, numerical, wrong))
            if wrong.any():
                return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`gradcheck` for the backward pass, as a function of the inputs and of `grad_outputs`."""
    inputs = as_tuple(inputs)
    checked = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad]
    if not checked:
        raise ValueError("gradgradcheck: no input has requires_grad=True.")

    @enable_grad()
    def outputs() -> list[Tensor]:
        return [y for y in as_tuple(func(*inputs)) if isinstance(y, Tensor) and y.requires_grad]

    def gradients(*args: Any) -> tuple[Tensor, ...]:
        return grad(
            outputs(), checked, args[len(inputs) :], create_graph=True, materialize_grads=True
        )

    if grad_outputs is None:
        generator = Generator()  # Its own, so that the user's random numbers stay as they were.
        draws = [rand(y.shape, dtype=y.dtype, generator=generator) for y in outputs()]
        grad_outputs = [(draw + 0.5).detach().requires_grad_() for draw in draws]
    args = (*inputs, *as_tuple(grad_outputs))
    try:
        return gradcheck(
            gradients, args, eps=eps, atol=atol, rtol=rtol, raise_exception=raise_exception
        )
    except GradcheckError as error:
        raise GradcheckError(
            f"gradgradcheck: a second derivative is wrong. Below, output k is the k-th gradient, "
            f"and inputs from {len(inputs)} on are the gradients arriving.\n{error}"
        ) from None


def _numerical(outputs: Callable[[], list[Tensor]], x: Tensor, eps: float) -> list[Any]:
    """For each output y, an array of shape (*y.shape, *x.shape) of central differences."""
    jacobians = [np.zeros((*y.shape, *x.shape)) for y in outputs()]
    # The input is nudged where it is, since `func` may reach it by another way, as a model reaches
    # its parameters. Every value is put back, so this does not count as a write.
    original = x._array
    if not original.flags.writeable:
        x._array = original.copy()
    for index in np.ndindex(*x.shape):
        value, sides = x._array[index], []
        try:
            for nudge in (eps, -eps):
                x._array[index] = value + nudge
                sides.append([y._array.astype(np.float64) for y in outputs()])
        except BaseException:
            x._array[index], x._array = value, original
            raise
        x._array[index] = value
        with np.errstate(all="ignore"):
            for jacobian, above, below in zip(jacobians, *sides, strict=True):
                jacobian[(..., *index)] = (above - below) / (2 * eps)
    x._array = original
    return jacobians


def _analytical(y: Tensor, x: Tensor) -> Any:
    """The same array from backward: one pass for each element of y."""
    jacobian = np.zeros((*y.shape, *x.shape))
    for index in np.ndindex(*y.shape) if y.requires_grad else ():
        # Not 1, which would hide a backward that forgets to multiply by the gradient arriving.
        seed = np.zeros(y.shape)
        seed[index] = 2
        (row,) = grad(y, x, wrap(seed), retain_graph=True, materialize_grads=True)
        jacobian[index] = row._array / 2
    return jacobian


def _report(i: int, x: Tensor, o: int, analytical: Any, numerical: Any, wrong: Any) -> str:
    with np.errstate(all="ignore"):
        gaps = np.where(wrong, np.nan_to_num(abs(analytical - numerical), nan=np.inf), -1)
    worst = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    of_output, of_input = worst[: len(worst) - x.ndim], worst[len(worst) - x.ndim :]
    return (
        f"gradcheck: {wrong.sum()} of {wrong.size} derivatives of output {o} with respect to "
        f"input {i} are wrong. The worst is that of output element {list(of_output)} with respect "
        f"to input element {list(of_input)}, whose value is {x._array[of_input]:.6g}:\n"
        f"  backward gives           {analytical[worst]:.6g}\n"
        f"  finite differences give  {numerical[worst]:.6g}\n"
        f"Input {i} is {x.detach()!r}"
    )
