"""A graph as a learner sees it: its nodes, their names and their inputs."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..autograd.function import CallNode, OutputNode
from ..core.graph import Array, Leaf, Node, Shortcut
from ..core.record import Plan
from ..core.tensor import Tensor
from ..nn import Module
from ..ops.arguments import require_tensors
from . import recurrent
from .saved import parameter_at, plan_of, saved_by_position
from .text import number, printable
from .variables import user_variables

Names: TypeAlias = Module | Mapping[str, Tensor | Module] | None

MOST_OPS = 30_000  # Older ops than these are not even looked at.
MOST_INPUTS = 10  # Of one op, as when a thousand tensors are joined.

_FAMILIAR = {"addmm": "linear", "mm": "matmul", "mv": "matmul", "rsub": "sub", "to_copy": "cast"}
_FAMILIAR |= {"copy_slices": "assign", "unsafe_view": "reshape", "view": "reshape"}
_FAMILIAR |= {"t": "transpose", "scaled_dot_product_flash_attention_for_cpu": "attention"}
_FAMILIAR |= {"mkldnn_rnn_layer": "lstm"}


def call_of(node: Node) -> CallNode | None:
    """The call of a Function that a node stands for. A sole output stands for its call."""
    if isinstance(node, OutputNode):
        (call,) = node.edges
        return call if isinstance(call, CallNode) and len(call.outputs) == 1 else None
    return node if isinstance(node, CallNode) else None


def inputs_of(node: Node) -> Sequence[Node]:
    return _receiver(node).edges


def _receiver(node: Node) -> Node:
    """The node that took the inputs of what is shown as this one op."""
    return node.edges[0] if recurrent.is_recurrent(node) else call_of(node) or node


def holds_several(node: Node) -> bool:
    """Whether the node stands for several results, and so has no shape or value to show."""
    return isinstance(node, CallNode) or recurrent.is_recurrent(node)


def op_name(node: Node) -> str:
    """What the user would call the op: "linear", where PyTorch's node is AddmmBackward0."""
    if call_of(node):
        return printable(node.label.removesuffix("Backward"))
    if isinstance(node, OutputNode):
        return f"output{node.number}"
    if type(node) is Leaf:
        return "leaf"
    if recurrent.is_recurrent(node) or recurrent.is_result(node):
        return recurrent.name_of(node)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"Backwards?\d*$", "", node.label))
    name = re.sub("^native_|_?with_indices$", "", words.lower())
    return _FAMILIAR.get(name, name)


class Constant(NamedTuple):
    """An input that needs no gradient. Its value is known only if the op saved it."""

    name: str
    value: Any = None


class Graph:
    """The nodes behind `output`: ops in the order in which backward visits them, then leaves."""

    def __init__(self, caller: str, output: Tensor, names: Names) -> None:
        require_tensors(caller, output)
        self.root = output._tracked_node(caller)
        self.ops, self.leaves, self.cut = _walk(self.root)
        self.nodes = self.ops + self.leaves
        self.spent = any((call_of(node) or node).spent for node in self.ops)
        self.tensors = {node: x for node in self.nodes if (x := _owner(node)) is not None}
        self.tensors[self.root] = output
        self.labels: dict[Node, str] = {}  # The names that the user gave.
        self.modules: dict[Node, tuple[str, ...]] = {}  # Where each parameter lives.
        self.model = type(names).__name__  # The name of the module whose path is empty.
        self._constants: dict[int, str] = {}  # Labels, by the id of the array.
        self._take_names(caller, names)
        self._numbered = _numbered(self.nodes, self.labels)

    def _take_names(self, caller: str, names: Names) -> None:
        for label, tensor, in_module in _labelled(caller, names):
            node = tensor.node
            if node is None:
                self._constants.setdefault(id(tensor._array), label)
                continue
            self.labels.setdefault(node, label)
            self.tensors.setdefault(node, tensor)
            if in_module:
                self.modules.setdefault(node, tuple(label.split(".")[:-1]))

    def name(self, node: Node) -> str:
        return self.labels.get(node) or self._numbered.get(node, "an earlier value")

    def title(self, node: Node) -> str:
        """The node's name, with its op if the name does not tell."""
        named_op = self.labels.get(node) and type(node) is not Leaf
        return f"{self.name(node)} = {op_name(node)}" if named_op else self.name(node)

    def arguments(self, node: Node) -> list[Node | Constant]:
        """The node's inputs in the order in which the op took them, with the first constants."""
        plan, edges = plan_of(_receiver(node)), iter(inputs_of(node))
        found: list[Node | Constant | None] = []
        if call := call_of(node):
            given = call.inputs[:MOST_INPUTS] if type(call.edges) is not Shortcut else []
            found = [next(edges) if tracked else Constant("constant") for tracked in given]
        elif plan:
            saved = saved_by_position(_receiver(node))
            found = [
                next(edges) if role == "g" else self._constant(plan, at, saved.get(at))
                for at, role in enumerate(plan.given[:MOST_INPUTS])
            ]
        return [*(x for x in found if x is not None), *edges]

    def _constant(self, plan: Plan, at: int, value: Any) -> Constant | None:
        """None for an option, such as a dim."""
        name = parameter_at(plan, at)
        is_data = plan.op.forward.__annotations__[name] is Array or name == "exponent"
        if plan.given[at] == "t" and value is not None:
            return Constant(self._constants.get(id(value), name), value)
        if is_data or plan.given[at] == "t":
            return Constant(number(value) if isinstance(value, (int, float)) else "constant")
        return None


def _walk(root: Node) -> tuple[list[Node], list[Node], bool]:
    """The latest ops, youngest first; the leaves that they use; and whether there are more ops."""
    if type(root) is Leaf:
        return [], [root], False
    ops: list[Node] = []
    leaves: list[Node] = []
    seen, queue = {root}, [(-root.time, root)]
    while queue and len(ops) < MOST_OPS:
        ops.append(heapq.heappop(queue)[1])
        for edge in inputs_of(ops[-1]):
            if edge not in seen and type(edge) is Leaf:
                leaves.append(edge)
            elif edge not in seen:
                heapq.heappush(queue, (-edge.time, edge))
            seen.add(edge)
    return ops, leaves, bool(queue)


def _owner(node: Node) -> Tensor | None:
    """The tensor that wants this node's gradient, if it still exists."""
    tensor = node.owner() if node.owner else None
    return tensor if tensor is not None and tensor._node is node else None


def _numbered(nodes: list[Node], labels: dict[Node, str]) -> dict[Node, str]:
    """Names such as "mul#2" for the nodes that have none, in the order of the forward pass."""
    seen: Counter[str] = Counter()
    names = {}
    for node in sorted(nodes, key=lambda node: node.time):
        if not labels.get(node):
            kind = op_name(node)
            seen[kind] += 1
            names[node] = f"{kind}#{seen[kind]}"
    return names


def _labelled(caller: str, names: Any) -> Iterator[tuple[str, Tensor, bool]]:
    """Each label, its tensor, and whether that is a module's parameter."""
    if names is None:
        variables = user_variables(calls=1)
        names = {k: x for k, x in variables.items() if isinstance(x, (Tensor, Module))}
    elif isinstance(names, Module):
        names = {"": names}
    elif not isinstance(names, Mapping):
        raise TypeError(
            f"{caller}: names must be a module, or a dict from label to tensor, not a "
            f"{type(names).__name__}."
        )
    for label, value in names.items():
        if isinstance(value, Module):
            for name, parameter in value.named_parameters(prefix=str(label)):
                yield printable(name), parameter, True
        elif isinstance(value, Tensor):
            yield printable(str(label)), value, False
        else:
            raise TypeError(
                f"{caller}: names[{label!r}] must be a tensor or a module, not a "
                f"{type(value).__name__}."
            )
