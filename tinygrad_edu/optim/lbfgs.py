"""Limited-memory BFGS: Newton's method, with the curvature estimated from recent gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.modes import enable_grad
from ..core.tensor import Tensor, raw, wrap
from .line_search import Point, strong_wolfe
from .optimizer import Group, Optimizer, Params, State, for_writing, require_not_negative


class LBFGS(Optimizer):
    """Each `step(closure)` makes up to `max_iter` moves, and calls `closure` after each.

    All the parameters count as one vector. `line_search_fn="strong_wolfe"` chooses the length of
    each move, which is otherwise `lr`.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        options: Group = dict(lr=lr, max_iter=max_iter, max_eval=max_eval)
        options |= dict(tolerance_grad=tolerance_grad, tolerance_change=tolerance_change)
        options |= dict(history_size=history_size, line_search_fn=line_search_fn)
        super().__init__(params, options)

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS moves all parameters as one vector. Give it a single group.")
        super().add_param_group(param_group)

    def _check(self, group: Group) -> None:
        require_not_negative(group, "lr")

    def _check_saved(self, state: State, param: Tensor, group: Group) -> None:
        if "n_iter" not in state:
            raise self._other_kind_error(["n_iter"])
        size = sum(p.numel() for p in group["params"])
        if state.get("d") is not None and state["d"].shape != (size,):
            raise ValueError(
                f"load_state_dict: the state is for {state['d'].numel()} numbers and the "
                f"parameters hold {size}. Build the model as it was when the state was saved."
            )

    @np.errstate(all="ignore")
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """`closure` must clear the gradients, compute the loss, call backward and return it."""
        if closure is None:
            raise TypeError(
                "LBFGS.step needs a closure, because it computes the loss many times. Pass a "
                "function that calls zero_grad, computes the loss, calls backward and returns it."
            )
        group, closure = self.param_groups[0], enable_grad()(closure)
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("LBFGS: line_search_fn must be None or 'strong_wolfe'.")
        state = self.state[group["params"][0]]
        if not state:
            state.update(func_evals=0, n_iter=0)
        budget = state["func_evals"] + group["max_eval"]

        def evaluate() -> tuple[Any, float, Array]:
            state["func_evals"] += 1
            result = closure()
            if result is None:
                raise TypeError("LBFGS.step: the closure returned None. End it with `return loss`.")
            loss = result.item() if isinstance(result, Tensor) else float(result)
            return result, loss, _flat_grad(group["params"])

        first_result, loss, grad = evaluate()
        for moves_left in reversed(range(group["max_iter"])):
            if abs(grad).max() <= group["tolerance_grad"]:
                break
            direction, t = _next_move(state, group, grad, loss)
            here = Point(0, loss, grad, grad.dot(direction))
            if here.slope > -group["tolerance_change"]:
                break
            if group["line_search_fn"]:
                tries = budget - state["func_evals"]
                t, loss, grad, _ = _search(group["params"], evaluate, here, direction, t, tries)
                state["t"] = _stored(t)
            _shift(group["params"], t * direction)
            if moves_left and not group["line_search_fn"]:
                _, loss, grad = evaluate()
            if (
                state["func_evals"] >= budget
                or abs(t * direction).max() <= group["tolerance_change"]
                or abs(loss - here.loss) < group["tolerance_change"]
            ):
                break
        return first_result


def _next_move(state: State, group: Group, grad: Array, loss: float) -> tuple[Array, Array]:
    """A direction, and how far to try along it. Both are remembered for the move after."""
    state["n_iter"] += 1
    t = float(group["lr"])
    if state["n_iter"] == 1:
        state.update(d=None, t=None, old_dirs=[], old_stps=[], ro=[], H_diag=1)
        direction, t = -grad, min(1.0, 1 / abs(grad).sum()) * t
    else:
        moved = raw(state["t"]) * raw(state["d"])
        _remember(state, moved, grad - raw(state["prev_flat_grad"]), group["history_size"])
        direction = _inverse_hessian_times(-grad, state)
    state.update(d=wrap(direction), t=_stored(t), prev_flat_grad=wrap(grad), prev_loss=loss)
    return direction, t


def _remember(state: State, s: Array, y: Array, size: int) -> None:
    """Note that the move `s` changed the gradient by `y`, if the loss curved upwards along it."""
    curvature = y.dot(s)
    if curvature > 1e-10:
        for name, value in dict(old_dirs=y, old_stps=s, ro=1 / curvature).items():
            state[name] = [*state[name], _stored(value)][-size:]
        state["H_diag"] = _stored(curvature / y.dot(y))


def _inverse_hessian_times(q: Array, state: State) -> Array:
    """The two-loop recursion, which never forms the matrix. It overwrites `q`."""
    history = [
        (s._array, y._array, rho._array[()])
        for s, y, rho in zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True)
    ]
    alphas = []
    for s, y, rho in reversed(history):
        alphas.append(rho * s.dot(q))
        q -= alphas[-1] * y
    q *= raw(state["H_diag"])
    for s, y, rho in history:
        q += (alphas.pop() - rho * y.dot(q)) * s
    return q


def _search(
    params: list[Tensor],
    evaluate: Callable[[], tuple[Any, float, Array]],
    start: Point,
    direction: Array,
    t: Array,
    tries: int,
) -> Point:
    """Try points along `direction`, putting the parameters back after each."""
    originals = [param._array.copy() for param in params]

    def probe(t: Array) -> Point:
        _shift(params, t * direction)
        _, loss, grad = evaluate()
        for param, original in zip(params, originals, strict=True):
            for_writing(param)[...] = original
        return Point(t, loss, grad, grad.dot(direction))

    return strong_wolfe(probe, start, t, abs(direction).max(), tries)


def _flat_grad(params: list[Tensor]) -> Array:
    grads = (np.zeros_like(p._array) if p._grad is None else p._grad._array for p in params)
    return np.concatenate([grad.ravel() for grad in grads])


def _shift(params: list[Tensor], change: Array) -> None:
    start = 0
    for value in map(for_writing, params):
        value += change[start : start + value.size].reshape(value.shape)
        start += value.size


def _stored(x: Any) -> Any:
    """A checkpoint may hold tensors and Python's numbers, but not NumPy's."""
    return wrap(np.asarray(x)) if isinstance(x, (np.ndarray, np.generic)) else x
