"""`grad_fn`: a node, dressed as PyTorch's, for the programs that walk the graph and print it."""

import functools
from typing import Any

from ..core.errors import spent_error
from ..core.graph import Leaf, Node
from ..core.record import OpNode
from ..core.tensor import Tensor, wrap

Leaf.__name__ = "AccumulateGrad"


def grad_fn(tensor: Tensor) -> Node | None:
    """The node of the op that computed this tensor."""
    return None if tensor.is_leaf else _dressed(tensor._node)


def _dressed(node: Any) -> Node:
    """The node, with its label as the name of its type, since that is where programs look."""
    if isinstance(node, OpNode):
        node.__class__ = _class_named(node.label)
    return node  # type: ignore[no-any-return]


@functools.cache
def _class_named(label: str) -> type[OpNode]:
    return type(label, (_Dressed,), {"__slots__": (), "__module__": "builtins"})


class _Dressed(OpNode):
    __slots__ = ()

    @property
    def next_functions(self) -> tuple[tuple[Node, int], ...]:
        return tuple((_dressed(edge), 0) for edge in self.edges)

    def __getattr__(self, name: str) -> Tensor:
        """`_saved_self`, `_saved_other` and `_saved_result`: what the op kept for backward."""
        if name.startswith("_saved_"):
            if self.memory is None:
                raise spent_error(self.label)
            plan, saved, storages = self.memory
            at = {"_saved_self": 0, "_saved_other": 1, "_saved_result": plan.out}.get(name)
            if at is not None and at in plan.tensors:
                i = plan.tensors.index(at)
                return wrap(saved[i], plan.nodes_around(self).get(at), storages[i])
        raise AttributeError(f"{self.label} has no attribute {name!r}.")
