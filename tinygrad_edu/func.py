"""Transforms that take a function and return another, in the manner of JAX.

They are built from backward passes and Python loops, so they show the idea and save no time.
Arguments and results may be tensors, or tuples, lists and dicts of them.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .autograd import functional
from .core.graph import Leaf, topological_order
from .core.modes import enable_grad, is_grad_enabled
from .core.tensor import Tensor
from .ops import stack
from .random import get_rng_state, set_rng_state

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "stack_module_state",
    "vjp",
    "vmap",
]

Func = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _map(change: Func, tree: Any, *others: Any) -> Any:
    """`tree` with each leaf changed. The others have its structure, or one value for a branch."""

    def branch(key: Any) -> Any:
        parts = [x[key] if isinstance(x, (dict, list, tuple)) else x for x in others]
        return _map(change, tree[key], *parts)

    if isinstance(tree, dict):
        return {key: branch(key) for key in tree}
    if isinstance(tree, (list, tuple)):
        return getattr(tree, "_make", type(tree))(map(branch, range(len(tree))))
    return change(tree, *others)


def _leaves(tree: Any) -> tuple[Any, ...]:
    found: list[Any] = []
    _map(found.append, tree)
    return tuple(found)


def _shaped_like(tree: Any, leaves: Sequence[Any]) -> Any:
    remaining = iter(leaves)
    return _map(lambda _: next(remaining), tree)


class _Call:
    """One recorded call of `func`, ready to be differentiated by the arguments at `argnums`."""

    def __init__(
        self, func: Func, args: Any, options: Any, argnums: Argnums, has_aux: bool
    ) -> None:
        places, args = (argnums,) if isinstance(argnums, int) else argnums, list(args)
        self._own: set[Any] = set()  # The leaves that exist only for this call.
        with enable_grad():
            for at in places:
                args[at] = _map(self._tracked, args[at])
            result = func(*args, **options)
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            raise RuntimeError("With has_aux=True, the function must return (result, aux).")
        self.output = result[0] if has_aux else result
        self.aux: tuple[Any, ...] = result[1:] if has_aux else ()
        self.inputs = args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in places)
        self.xs, self.ys = _leaves(self.inputs), _leaves(self.output)

    def _tracked(self, x: Any) -> Tensor:
        if not isinstance(x, Tensor):
            raise ValueError(f"Only tensors can be differentiated by, not {type(x).__name__}.")
        if x.requires_grad:
            return x.view_as(x)
        leaf: Tensor = x.detach().requires_grad_()
        self._own.add(leaf.node)
        return leaf

    @enable_grad()
    def pull_back(self, ys: tuple[Tensor, ...], weights: Any) -> tuple[Tensor, ...]:
        return functional._pull_back(ys, self.xs, functional._vectors(weights, ys), True, False)

    def finished(self, tree: Any) -> Any:
        """Results stay in the graph only if something outside this call may want a gradient."""

        def finish(x: Any) -> Any:
            if not isinstance(x, Tensor) or x.node is None:
                return x
            leaves = {node for node in topological_order([x.node]) if isinstance(node, Leaf)}
            return x if is_grad_enabled() and leaves - self._own else x.detach()

        return _map(finish, tree)

    def with_aux(self, result: Any) -> Any:
        return self.finished((result, *self.aux) if self.aux else result)


def grad_and_value(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """The function that gives the gradient of a scalar `func`, and its value."""

    def both(*args: Any, **options: Any) -> Any:
        call = _Call(func, args, options, argnums, has_aux)
        if not isinstance(call.output, Tensor) or call.output.ndim:
            raise RuntimeError(
                "grad: the function must return a 0-d tensor. Reduce its result with sum(), or "
                "use jacrev."
            )
        gradient = _shaped_like(call.inputs, call.pull_back(call.ys, None))
        return call.finished(gradient), call.with_aux(call.output)

    return both


def grad(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """The function that gives the gradient of a scalar `func`."""

    def gradient(*args: Any, **options: Any) -> Any:
        result, value = grad_and_value(func, argnums, has_aux)(*args, **options)
        return (result, value[1]) if has_aux else result

    return gradient


def vjp(func: Func, *primals: Any, has_aux: bool = False) -> Any:
    """The value of `func`, and a function that multiplies a vector by its Jacobian."""
    call = _Call(func, primals, {}, tuple(range(len(primals))), has_aux)

    def multiply(cotangents: Any) -> Any:
        product = call.pull_back(call.ys, _leaves(cotangents))
        return call.finished(_shaped_like(call.inputs, product))

    return call.finished(call.output), multiply, *call.finished(call.aux)


def jvp(func: Func, primals: Any, tangents: Any, *, has_aux: bool = False) -> Any:
    """The value of `func`, and its Jacobian times `tangents`."""
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp: primals and tangents are tuples, as in jvp(f, (x,), (v,)).")
    call = _Call(func, primals, {}, tuple(range(len(primals))), has_aux)
    # u times the Jacobian is linear in u, so pulling the tangents back through it transposes it.
    us = _map(lambda y: call._tracked(y.new_zeros(y.shape)), call.ys)
    (product,) = vjp(lambda u: call.pull_back(call.ys, u), us)[1](tangents)
    return call.finished((call.output, _shaped_like(call.output, product), *call.aux))


def jacrev(func: Func, argnums: Argnums = 0, *, has_aux: bool = False) -> Func:
    """The function that gives the Jacobian of `func`: one backward pass per output element."""

    def jacobian(*args: Any, **options: Any) -> Any:
        call = _Call(func, args, options, argnums, has_aux)

        @enable_grad()
        def blocks(y: Tensor) -> Any:
            rows = [call.pull_back((element,), None) for element in y.reshape(-1)]
            columns = zip(call.xs, *rows, strict=True)
            stacked = [stack(column).view(y.shape + x.shape) for x, *column in columns]
            return _shaped_like(call.inputs, stacked)

        return call.with_aux(_map(blocks, call.output))

    return jacobian


def jacfwd(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """`jacrev`. PyTorch reaches the same numbers by forward mode."""
    return jacrev(func, argnums, has_aux=has_aux)


def hessian(func: Func, argnums: Argnums = 0) -> Func:
    """The function that gives the second derivatives of `func`."""
    return jacrev(jacrev(func, argnums), argnums)


def vmap(
    func: Func,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Func:
    """The function that calls `func` on each example of a batch, and stacks the results.

    `in_dims` says where each argument's batch dim is, or None if the examples share it.
    """
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(f"randomness is 'error', 'same' or 'different', not {randomness!r}.")

    def batched(*args: Any, **options: Any) -> Any:
        results, before = [], get_rng_state()
        for example in _examples(args, in_dims):
            if randomness == "same":
                set_rng_state(before)
            results.append(func(*example, **options))
        if randomness == "error" and not get_rng_state().equal(before):
            raise RuntimeError(
                "vmap: the function draws random numbers. Say whether the examples share them, "
                "with randomness='same' or 'different'."
            )
        return _map(_joined, results[0], out_dims, *results[1:])

    return batched


def _examples(args: tuple[Any, ...], in_dims: Any) -> Iterator[Any]:
    if isinstance(in_dims, (list, tuple)) and len(in_dims) != len(args):
        raise ValueError(f"vmap: got {len(args)} arguments but {len(in_dims)} in_dims.")

    def size(x: Any, dim: int | None) -> int | None:
        if dim is not None and not (isinstance(x, Tensor) and -x.ndim <= dim < x.ndim):
            raise ValueError(f"vmap: {x!r:.40} has no dim {dim}. To share it, give None for it.")
        return None if dim is None else x.size(dim)

    sizes = set(_leaves(_map(size, args, in_dims))) - {None}
    if len(sizes) != 1 or 0 in sizes:
        raise ValueError(f"vmap: needs one batch size above 0, but found {sorted(sizes)}.")
    for i in range(sizes.pop()):
        yield _map(lambda x, dim, i=i: x if dim is None else x.select(dim, i), args, in_dims)


def _joined(first: Tensor, dim: int | None, *rest: Tensor) -> Tensor:
    return first if dim is None else stack([first, *rest], dim)


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with other tensors in the place of its parameters and buffers."""
    given = parameter_and_buffer_dicts
    dicts = [given] if isinstance(given, Mapping) else given
    new = {name: x for part in dicts for name, x in part.items()}
    own = dict(module.named_parameters(remove_duplicate=False))
    own.update(module.named_buffers(remove_duplicate=False))
    if tie_weights:
        stand_ins = {id(own[name]): x for name, x in new.items() if name in own}
        new = {name: stand_ins[id(x)] for name, x in own.items() if id(x) in stand_ins} | new
    if strict and (odd := new.keys() ^ own.keys()):
        raise RuntimeError(f"functional_call: missing or unexpected names: {sorted(odd)}.")
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    with contextlib.ExitStack() as undo:
        for path in new.keys() & own.keys():
            parent, _, name = path.rpartition(".")
            layer = module.get_submodule(parent)
            members = layer._parameters if name in layer._parameters else layer._buffers
            undo.callback(members.__setitem__, name, members[name])
            members[name] = new[path]
        return module(*args, **kwargs or {})


def stack_module_state(models: Sequence[Any]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like models, each stacked along a new first dim."""

    def stacked(*xs: Tensor) -> Tensor:
        return stack(xs).detach().requires_grad_(xs[0].requires_grad)

    states = [(dict(m.named_parameters()), dict(m.named_buffers())) for m in models]
    return _map(stacked, *states)  # type: ignore[no-any-return]
