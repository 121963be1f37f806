"""Differentiating the results of a compiled function from outside it.

The program also returns the arrays that the traced graph had saved. With those, the graph can be
put together again. Usually one node stands in for all of it, and runs a compiled backward pass.
"""

from collections.abc import Callable, Container, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..core.backward import propagate
from ..core.errors import spent_error
from ..core.graph import Array, Leaf, Node
from ..core.modes import mode
from ..core.record import OpNode, Plan, check_unchanged
from ..core.tensor import Tensor, wrap
from ..watching import watchers


class _Recipe(NamedTuple):
    """How to make one node again. Its edges and arrays go by position."""

    label: str
    like: Any  # Something with the shape and dtype of the node's value.
    edges: list[int]
    plan: Plan | None  # None for a leaf that the function made, and has dropped.
    arrays: list[int]
    others: Sequence[Any]


class Template:
    """The part of a graph between some results and the `ends` that were there before them."""

    def __init__(
        self, results: list[Node], ends: Container[Node], began: int, compile: Any
    ) -> None:
        seen, stack = set(results), list(results)
        while stack:
            node = stack.pop()
            if node not in ends and node.time > began:
                stack += [edge for edge in node.edges if edge not in seen]
                seen.update(node.edges)
        nodes = sorted(seen, key=lambda node: (node not in ends, node.time))
        self.ends = [node for node in nodes if node in ends]
        inside = nodes[len(self.ends) :]
        self.obstacle = next(filter(None, (_obstacle(node, began) for node in inside)), None)
        self._arrays: dict[int, tuple[int, Array]] = {}
        if self.obstacle is None:
            number = {node: i for i, node in enumerate(nodes)}
            self._recipes = [self._recipe(node, number) for node in inside]
            self._results = [number[node] for node in results]
            self._end_likes = [_like(node) for node in self.ends]
            self.label = results[0].label
            self.backward: Callable[..., Any] = compile(self._gradients)

    def _recipe(self, node: Node, number: dict[Node, int]) -> _Recipe:
        plan, saved, storages = node.memory or (None, (), ())
        arrays = []
        for array, storage in zip(saved, storages, strict=False):
            if storage.written_at > node.time:
                self.obstacle = "it changes a tensor that its result's backward pass needs"
            position, _ = self._arrays.setdefault(id(array), (len(self._arrays), array))
            arrays.append(position)
        edges = [number[edge] for edge in node.edges]
        return _Recipe(node.label, _like(node), edges, plan, arrays, saved[len(storages) :])

    def saved(self) -> list[Array]:
        """The arrays that the traced graph kept for its backward pass."""
        return [array for _, array in self._arrays.values()]

    def forget_graph(self) -> None:
        self.ends, self._arrays = [], {}

    def attach(self, results: Sequence[Tensor], ends: Sequence[Node], saved: Any) -> None:
        """Put one call's results in the graph. `saved` has each array with its storage."""
        arrays = [storage.keep(array) for array, storage in saved]
        storages = [storage for _, storage in saved]
        if len(results) == 1:
            results[0]._node = _Whole(self.label, results[0]._array, ends, (self, arrays, storages))
        else:
            for result, node in zip(results, self.rebuilt(ends, arrays, storages), strict=True):
                result._node = node

    def rebuilt(self, ends: Sequence[Node], arrays: Any, storages: Any) -> list[Node]:
        """The results' nodes, in a graph like the one that was traced."""
        nodes = list(ends)
        for label, like, edges, plan, kept, others in self._recipes:
            if plan is None:
                nodes.append(Node(label, like, (), ()))
            else:
                memory = plan, [*[arrays[i] for i in kept], *others], [storages[i] for i in kept]
                nodes.append(OpNode(label, like, [nodes[i] for i in edges], memory))
        return [nodes[i] for i in self._results]

    def _gradients(self, grad: Tensor, *saved: Tensor) -> tuple[Tensor, ...]:
        ends = [Node("End", like, (), ()) for like in self._end_likes]
        (root,) = self.rebuilt(ends, [x._array for x in saved], [x._storage for x in saved])
        if not mode.tracing:
            return _gradients_at(ends, root, grad._array[...])
        for watcher in watchers:
            watcher.before_backward((), False)
        return _gradients_at(ends, root, grad)


def _gradients_at(
    ends: list[Node], root: Node, grad: Array, create_graph: bool = False
) -> tuple[Tensor, ...]:
    found: dict[Node, Tensor] = {}
    propagate([(root, grad)], True, create_graph, set(ends), found)
    return tuple(found[end] for end in ends)


class _Relay(Node):
    """Passes a gradient on. A pass that is to stop here runs none of the real node's hooks."""

    __slots__ = ()

    def backward(self, grad: Array, *options: Any, **named: Any) -> Sequence[tuple[Node, Array]]:
        return [(self.edges[0], grad)]


class _Whole(Node):
    """One node for all that a compiled function did."""

    __slots__ = ()

    def backward(
        self, grad: Array, needed: Container[Node] | None, retain_graph: bool, on_tensors: bool
    ) -> Sequence[tuple[Node, Array]]:
        if self.memory is None:
            raise spent_error(self.label)
        template, arrays, storages = self.memory
        check_unchanged("a compiled function", self.time, arrays, storages)
        if arrays and not retain_graph:
            self.memory = None
        if on_tensors:  # The gradients may be differentiated in turn, so they need the real ops.
            ends: list[Node] = [_Relay("AliasBackward0", x, [x], ()) for x in self.edges]
            (root,) = template.rebuilt(ends, arrays, storages)
            grads: Sequence[Array] = _gradients_at(ends, root, grad, mode.recording)
        else:
            grads = [x._array for x in template.backward(wrap(grad[...]), *map(wrap, arrays))]
        pairs = zip(self.edges, grads, strict=True)
        return [(edge, x) for edge, x in pairs if needed is None or edge in needed]


def _like(node: Node) -> Any:
    return SimpleNamespace(shape=node.shape, dtype=node.dtype)


def _obstacle(node: Node, began: int) -> str | None:
    if node.time < began:
        return "its result depends on a tensor that it has since frozen or detached"
    if node.hooks or (node.owner and node.owner() is not None):
        return "its result's graph has a hook, a new leaf or a retained gradient"
    if not isinstance(node, (OpNode, Leaf)):
        return "it leaves a custom Function's backward to be run from outside"
    return None
