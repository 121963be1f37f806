"""The computation graph.

A node stands for one tensor's place in the graph, and its edges lead to the nodes of the inputs
that need a gradient. Nothing points the other way, and no node keeps a tensor alive, so the graph
has no cycles and is freed the moment its last tensor is dropped.
"""

import weakref
from collections.abc import Callable, Collection, Container, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

from .storage import now

Array: TypeAlias = Annotated[Any, "a NumPy array, or a Tensor under create_graph=True"]


class Patch(NamedTuple):
    """A gradient that is zero except at `key`. Indexing sends these, not whole arrays."""

    values: Array
    key: tuple[Any, ...]


class Node:
    """One step of the backward pass: what `tensor.grad_fn` returns."""

    __slots__ = (
        "__weakref__",
        "dtype",
        "edges",
        "hooks",
        "label",
        "memory",
        "origin",
        "owner",
        "shape",
        "time",
    )

    def __init__(self, label: str, result: Any, edges: Sequence["Node"], memory: Any) -> None:
        self.label = label
        self.edges = edges
        self.memory = memory  # What backward will need. None once that has been released.
        self.shape: tuple[int, ...] = result.shape  # The gradient must have this shape and dtype.
        self.dtype = result.dtype
        self.time = now()  # A node is always younger than its inputs.
        self.origin: Any = None  # The user's line, for the teaching tools.
        self.hooks: dict[int, Callable[..., Any]] | None = None
        self.owner: weakref.ref[Any] | None = None  # The tensor whose `.grad` gets this gradient.

    def backward(
        self, grad: Array, needed: Container["Node"] | None, retain_graph: bool, on_tensors: bool
    ) -> Sequence[tuple["Node", Array]]:
        """Given the gradient of the result, give that of each edge (or of each `needed` one)."""
        return []

    @property
    def spent(self) -> bool:
        """Whether backward has released what this node saved, so that it cannot run again."""
        return self.memory is None

    def name(self) -> str:
        return self.label

    @property
    def next_functions(self) -> tuple[tuple["Node", int], ...]:
        """The edges, in PyTorch's form."""
        return tuple((edge, 0) for edge in self.edges)

    def __repr__(self) -> str:
        return f"<{self.label} object at {id(self):#x}>"


class Leaf(Node):
    """Where the graph begins: a tensor that the user marked with `requires_grad`."""

    __slots__ = ()

    def __init__(self, tensor: Any) -> None:
        super().__init__("AccumulateGrad", tensor._array, (), ())
        self.owner = weakref.ref(tensor)

    @property
    def variable(self) -> Any:
        """The tensor, if it still exists."""
        return self.owner and self.owner()


def topological_order(roots: Sequence[Node]) -> list[Node]:
    """Every node that the roots depend on, each one after its inputs."""
    seen, stack = set(roots), list(roots)
    while stack:
        for edge in stack.pop().edges:
            if edge not in seen:
                seen.add(edge)
                stack.append(edge)
    return sorted(seen, key=lambda node: node.time)


class Shortcut(tuple[Node, ...]):
    """Edges that skip the rest of an old graph and go straight to its leaves."""

    __slots__ = ()


def leading_to(targets: Collection[Node], roots: Sequence[Node]) -> set[Node]:
    """The nodes that backward must run to get from the roots to the targets."""
    reached, found = set(targets), set()
    oldest = min((node.time for node in targets if type(node) is not Leaf), default=now())
    for node in topological_order(roots):
        may_skip_one = type(node.edges) is Shortcut and node.time > oldest
        if may_skip_one or not reached.isdisjoint(node.edges):
            reached.add(node)
            found.add(node)
    return found


class RemovableHandle:
    """Registers a hook; `remove()`, or the end of a `with` block, takes it off again."""

    def __init__(self, hooks: dict[int, Any], hook: Any) -> None:
        self._hooks, self.id = hooks, now()
        hooks[self.id] = hook

    def remove(self) -> None:
        self._hooks.pop(self.id, None)

    def __enter__(self) -> "RemovableHandle":
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()
