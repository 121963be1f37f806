"""`Function`: an op of your own, with a derivative that you write."""

import functools
import weakref
from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from ..core.errors import changed_error, spent_error
from ..core.graph import Array, Node
from ..core.modes import mode, no_grad
from ..core.primitives import owned
from ..core.storage import Storage, checksum, now
from ..core.tensor import Tensor, raw, wrap
from ..core.writes import check_writable, rewire
from ..watching import user_origin


class FunctionCtx:
    """Carries what `forward` learns over to `backward`. Any attribute may be set on it."""

    needs_input_grad: tuple[bool, ...]

    def __init__(self) -> None:
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which finds them in `saved_tensors`."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, but got a {type(tensor).__name__}. "
                    "Keep other values as attributes: ctx.name = value."
                )
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self._to_save

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Say that `forward` changed these inputs in place. It must also return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Say that these outputs have no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, an unused output's gradient arrives as None instead of zeros."""
        self._materialize = value


class Function:
    """Subclass this with static methods `forward(ctx, *inputs)` and `backward(ctx, *grads)`.

    `backward` gets one gradient per output and returns one per input, with None for those that
    have none. Run the function with `apply`, and check it with `gradcheck`.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., Any] | None = None  # If defined, `forward` does not get `ctx`.

    def __call__(self, *args: Any) -> Any:
        raise RuntimeError(f"Run a Function with {type(self).__name__}.apply(...).")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(cls, "forward"):
            raise NotImplementedError(f"{cls.__name__} needs a static method forward(ctx, ...).")
        inputs = (*args, *kwargs.values())
        nodes = [x.node if isinstance(x, Tensor) else None for x in inputs]
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(node is not None for node in nodes)
        with no_grad():
            if cls.setup_context is None:
                result = cls.forward(ctx, *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, inputs, result)
        if not (mode.recording and any(ctx.needs_input_grad)):
            return result
        if isinstance(result, tuple):
            return _record(cls, ctx, inputs, nodes, result)
        return _record(cls, ctx, inputs, nodes, (result,))[0]


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that cannot itself be differentiated, so that trying is an error."""

    class Once(Function):
        @staticmethod
        def forward(_: FunctionCtx, call: Callable[[], Any], *dependencies: Any) -> Any:
            return call()

        @staticmethod
        def backward(_: FunctionCtx, *grads: Tensor) -> Any:
            raise RuntimeError("A Function marked once_differentiable has no second derivative.")

    @functools.wraps(backward)
    def guarded(ctx: FunctionCtx, *grads: Tensor) -> Any:
        return Once.apply(lambda: backward(ctx, *grads), *grads, *ctx.saved_tensors)

    return guarded


def _record(
    function: type[Function],
    ctx: FunctionCtx,
    inputs: tuple[Any, ...],
    nodes: list[Node | None],
    results: tuple[Any, ...],
) -> tuple[Any, ...]:
    """Put a call in the graph: one node for the call, and one for each of its outputs."""
    call = CallNode(function, ctx, nodes, results)
    outputs, places = list(results), {id(x): node for x, node in zip(inputs, nodes, strict=True)}
    numbers = {}
    for i, result in enumerate(results):
        if not isinstance(result, Tensor):
            continue
        if not result.dtype.is_floating_point or any(result is x for x in ctx._constant):
            outputs[i] = result.detach()
        elif any(result is x for x in ctx._dirty):
            check_writable(function.__name__, result)
            rewire(result, wrap(result._array, call.output(i), result._storage))
            numbers[id(result)] = i
        else:
            # With memory of its own, a later in-place change cannot bypass `backward`.
            earlier = [x for x in (*inputs, *results[:i]) if isinstance(x, Tensor)]
            shared = any(x._storage is result._storage for x in earlier)
            outputs[i] = result.detach().clone() if shared else result.detach()
            outputs[i]._node = call.output(i)
            if id(result) not in places:
                numbers.setdefault(id(result), i)
    call.save(numbers, places)
    return tuple(outputs)


class _Gradients(dict[int, Array]):
    """The gradients of a call's outputs, by number. To the engine it passes for a 0-d array."""

    shape, dtype, base = (), np.dtype(np.float64), None

    def __iadd__(self, other: "_Gradients") -> "_Gradients":
        for i, grad in other.items():
            self[i] = self[i] + grad if i in self else grad
        return self


class OutputNode(Node):
    """One output of a call. It labels its gradient with its number and passes it on."""

    __slots__ = ("number",)

    def __init__(self, call: "CallNode", number: int) -> None:
        super().__init__(call.label, _Gradients, [call], ())
        self.number, self.origin = number, call.origin
        self.shape, self.dtype = call.outputs[number]

    def backward(self, grad: Array, *options: Any, **named: Any) -> list[tuple[Node, Array]]:
        return [(self.edges[0], _Gradients({self.number: grad}))]

    @property
    def next_functions(self) -> tuple[tuple[Node, int], ...]:
        return self.edges[0].next_functions


class CallNode(Node):
    """The record of one `Function.apply`."""

    __slots__ = ("function", "inputs", "nodes", "outputs", "saved", "saved_at", "stashed")

    def __init__(
        self,
        function: type[Function],
        ctx: FunctionCtx,
        nodes: list[Node | None],
        results: tuple[Any, ...],
    ) -> None:
        super().__init__(f"{function.__name__}Backward", _Gradients, [n for n in nodes if n], ctx)
        self.function, self.origin = function, user_origin()
        self.nodes: dict[int, weakref.ref[OutputNode]] = {}
        self.inputs = [node is not None for node in nodes]
        self.outputs: list[Any] = [
            (x._array.shape, x._array.dtype) if isinstance(x, Tensor) else None for x in results
        ]

    def output(self, number: int) -> OutputNode:
        """An output's node. It points to this call, so the call holds it only weakly."""
        node = self.nodes[number]() if number in self.nodes else None
        if node is None:
            node = OutputNode(self, number)
            self.nodes[number] = weakref.ref(node)
        return node

    def save(self, numbers: dict[int, int], places: dict[int, Node | None]) -> None:
        """Take the tensors off `ctx`. A saved output goes by its number, to avoid a cycle."""

        def entry(x: Tensor) -> tuple[Array, Storage, int | Node | None]:
            place = numbers.get(id(x), places.get(id(x), x.node))
            return x._storage.keep(x._array), x._storage, place

        self.saved = [None if x is None else entry(x) for x in self.memory._to_save]
        self.saved_at = now()
        self.memory._to_save = self.memory._dirty = self.memory._constant = ()
        self.stashed = [
            (x, checksum(raw(x)), numbers.get(id(x))) for x in _arrays_in(vars(self.memory))
        ]

    def _restored(self) -> Iterator[Tensor | None]:
        for x, total, _ in self.stashed:
            if checksum(raw(x)) != total:
                raise changed_error(self.function.__name__, tuple(x.shape))
        for entry in self.saved:
            if entry is None:
                yield None
                continue
            array, storage, place = entry
            if storage.changed_since(self.saved_at, array):
                raise changed_error(self.function.__name__, array.shape)
            yield wrap(array, self.output(place) if isinstance(place, int) else place, storage)

    def backward(
        self, grad: Array, needed: Container[Node] | None, retain_graph: bool, on_tensors: bool
    ) -> list[tuple[Node, Array]]:
        ctx, name = self.memory, self.function.__name__
        if ctx is None:
            raise spent_error(self.label)
        if not hasattr(self.function, "backward"):
            raise NotImplementedError(f"{name} needs a static method backward(ctx, grad).")
        grads = [self._incoming(grad.get(i), i, ctx._materialize) for i in range(len(self.outputs))]
        results = self._run_backward(ctx, grads)
        if not retain_graph and self.saved:
            self.memory, self.saved, self.stashed = None, [], []
        wanted = [(i, x) for i, x in enumerate(results) if self.inputs[i]]
        return [
            (edge, self._outgoing(x, i, edge, on_tensors))
            for edge, (i, x) in zip(self.edges, wanted, strict=True)
            if x is not None and (needed is None or edge in needed)
        ]

    def _run_backward(self, ctx: FunctionCtx, grads: list[Tensor | None]) -> list[Any]:
        """What the user's `backward` gives for each input."""
        ctx._to_save = tuple(self._restored())
        # Outputs kept as attributes join the graph for now: for good would make a cycle.
        kept = [(x, number) for x, _, number in self.stashed if number is not None and not x.node]
        for x, number in kept:
            x._node = self.output(number)
        try:
            results = self.function.backward(ctx, *grads)
        finally:
            ctx._to_save = ()
            for x, _ in kept:
                x._node = None
        results = results if isinstance(results, (tuple, list)) else [results]
        name, count = self.function.__name__, len(self.inputs)
        if len(results) < count or any(x is not None for x in results[count:]):
            raise RuntimeError(
                f"{name}.backward returned {len(results)} gradients, but forward took "
                f"{count} inputs. Return one for each, with None where there is none."
            )
        return list(results[:count])

    def _incoming(self, grad: Array, number: int, materialize: bool) -> Tensor | None:
        if grad is None:
            like = self.outputs[number]
            return wrap(np.zeros(*like)) if like and materialize else None
        return owned(grad) if isinstance(grad, Tensor) else wrap(owned(grad))

    def _outgoing(self, grad: object, number: int, edge: Node, on_tensors: bool) -> Array:
        problem = f"{self.function.__name__}.backward returned, for input {number},"
        if not isinstance(grad, Tensor):
            raise TypeError(f"{problem} a {type(grad).__name__}. It must be a tensor or None.")
        shape, extra = grad._array.shape, grad.ndim - len(edge.shape)
        if extra < 0 or any(n not in (1, shape[extra + d]) for d, n in enumerate(edge.shape)):
            raise RuntimeError(
                f"{problem} a gradient of shape {shape}, but that input has shape {edge.shape}."
            )
        # A copy, because the function may return a buffer that it goes on to reuse.
        return owned(grad) if on_tensors else grad._array.copy()


def _arrays_in(value: Any) -> Iterator[Any]:
    """Arrays kept as plain attributes of `ctx`, which must not change before backward either."""
    if isinstance(value, Tensor) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(part)
