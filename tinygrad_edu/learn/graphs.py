"""A graph as a learner sees it: the latest nodes, with their names and whatever values are known."""

import heapq
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from ..autograd.function import _Call, _Output
from ..core.graph import Leaf, Node, Shortcut
from ..core.record import OpNode, Plan
from ..core.tensor import Tensor
from ..nn import Module
from ..ops.arguments import require_tensors
from ..watching import is_ours

Names: TypeAlias = Module | Mapping[str, Tensor | Module] | None


def plan_of(node: Node) -> Plan | None:
    """A built-in op's plan, unless backward has freed it."""
    return node.memory[0] if isinstance(node, OpNode) and node.memory else None


def op_name(node: Node) -> str:
    """What the user would call the op: "linear", where PyTorch's node is AddmmBackward0."""
    if isinstance(node, (_Call, _Output)):
        return node.label.removesuffix("Backward")
    stem = node.label.partition("Backward")[0]
    snake = "".join(f"_{c}" if c.isupper() and i else c for i, c in enumerate(stem)).lower()
    return _FAMILIAR.get(snake, snake)


_FAMILIAR = {"addmm": "linear", "mm": "matmul", "mv": "matmul", "rsub": "sub", "to_copy": "cast"}
_FAMILIAR |= {"copy_slices": "assign", "unsafe_view": "reshape", "view": "reshape"}


class Graph:
    """The `limit` nodes nearest to `output`, in the order in which backward visits them."""

    def __init__(self, caller: str, output: Tensor, names: Names, limit: int) -> None:
        require_tensors(caller, output)
        self.root = output._tracked_node(caller)
        self.nodes, self.beyond = _latest(self.root, limit)
        self.names: dict[Node, str] = {}
        self.values: dict[Node, Any] = {self.root: output._array}
        self.tensors: dict[Node, Tensor] = {}
        self.constants: dict[int, str] = {}  # The names of arrays that need no gradient, by id.
        for node in self.nodes:
            self._learn_values(node)
        for label, tensor in _labelled(user_variables() if names is None else names, names is None):
            if tensor._node is None:
                self.constants.setdefault(id(tensor._array), label)
            else:
                self.names.setdefault(tensor._node, label)
                self.tensors.setdefault(tensor._node, tensor)
                self.values.setdefault(tensor._node, tensor._array)
        self._number_the_rest()

    def _learn_values(self, node: Node) -> None:
        owner = node.owner and node.owner()
        if isinstance(owner, Tensor):
            self.tensors[node] = owner
            self.values.setdefault(node, owner._array)
        if plan := plan_of(node):
            places = {**dict(zip(plan.tracked, node.edges, strict=True)), plan.out: node}
            for at, array in zip(plan.tensors, node.memory[1], strict=False):
                if at in places:
                    self.values[places[at]] = array

    def _number_the_rest(self) -> None:
        seen: Counter[str] = Counter()
        for node in reversed(self.nodes):
            kind = "leaf" if type(node) is Leaf else op_name(node)
            if not isinstance(node, _Call):
                seen[kind] += 1
            self.names.setdefault(node, kind if isinstance(node, _Call) else f"{kind}#{seen[kind]}")

    def name(self, node: Node) -> str:
        return self.names.get(node, "an earlier value")

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.beyond:
            notes.append(f"The graph is cut: only the last {len(self.nodes)} nodes are shown.")
        if any(type(node.edges) is Shortcut for node in self.nodes):
            notes.append("This graph is from many steps ago, and only its ends are still known.")
        return notes


def _latest(root: Node, limit: int) -> tuple[list[Node], bool]:
    """Youngest first, but a leaf as soon as an op uses it; and whether any are left out."""
    nodes: list[Node] = []
    leaves: list[Node] = []
    seen, queue = {root}, [(-root.time, root)]
    while queue and len(nodes) + len(leaves) < limit:
        nodes.append(heapq.heappop(queue)[1])
        for edge in nodes[-1].edges:
            if edge not in seen and type(edge) is Leaf:
                leaves.append(edge)
            elif edge not in seen:
                heapq.heappush(queue, (-edge.time, edge))
            seen.add(edge)
    everything = nodes + sorted(leaves, key=lambda leaf: -leaf.time)
    return everything[:limit], bool(queue) or len(everything) > limit


def user_variables() -> dict[str, Any]:
    """The variables of the user's code that called us."""
    frame: Any = sys._getframe()
    while frame.f_back and is_ours(frame.f_code):
        frame = frame.f_back
    variables = {**frame.f_globals, **frame.f_locals}
    return {name: x for name, x in variables.items() if not str(name).startswith("_")}


def _labelled(names: Any, lenient: bool) -> Iterator[tuple[str, Tensor]]:
    if isinstance(names, Module):
        names = {"": names}
    if not isinstance(names, Mapping):
        raise TypeError(f"names must be a module or a dict of tensors, not {type(names).__name__}.")
    for label, value in names.items():
        if isinstance(value, Module):
            yield from value.named_parameters(prefix=str(label))
        elif isinstance(value, Tensor):
            yield str(label), value
        elif not lenient:
            raise TypeError(f"names[{label!r}] must be a tensor, not {type(value).__name__}.")
