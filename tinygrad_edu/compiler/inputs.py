"""The tensors that a trace reads: what it needs of each, and how it checks that quickly."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.graph import Leaf, Node
from ..core.tensor import Tensor
from .facts import Known
from .program import Value


def layout(tensor: Tensor) -> tuple[Any, ...]:
    """Everything about a tensor that code can depend on without looking at its numbers."""
    array, node = tensor._array, tensor.node
    place = None if node is None else type(node) is Leaf
    return type(tensor), array.shape, array.dtype, array.strides, array.flags.writeable, place


@dataclass(eq=False)
class Input:
    """A tensor that was there before the step, as it was then."""

    known: Known
    array_code: str  # The variable that holds its array.
    is_argument: bool
    value: Value | None  # None if an earlier input has the same array.
    grad_touched: bool = False
    grad_read: bool = False
    grad: Tensor | None = None
    array: Any = field(init=False)
    node: Node | None = field(init=False)
    storage: Any = field(init=False)
    layout: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        tensor = self.known.value
        self.array, self.node, self.layout = tensor._array, tensor.node, layout(tensor)
        self.storage = tensor._storage


class Kept:
    """Checks the tensors that usually stay the same from call to call, such as parameters.

    The generated check compares each one's array and node with globals of its own. Only if one
    differs does it call `fit`, which looks closer, and updates those globals if all is well.
    """

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.entries: list[tuple[str, str, tuple[Any, ...], bool]] = []
        self.written_storages: set[Any] = set()
        self._written: list[tuple[Any, Any]] = []

    def fit(self, *tensors: Tensor) -> bool:
        for tensor, (_, _, wanted, _) in zip(tensors, self.entries, strict=True):
            if not isinstance(tensor, Tensor) or layout(tensor) != wanted:
                return False
        writes = [entry[3] for entry in self.entries]
        if len(set(map(id, tensors))) < len(tensors) or overlap(tensors, writes):
            return False
        for tensor, (array_name, node_name, _, _) in zip(tensors, self.entries, strict=True):
            self.names[array_name], self.names[node_name] = tensor._array, tensor._node
        self._written = [(x._storage, x._array) for x in itertools.compress(tensors, writes)]
        self.written_storages.clear()
        self.written_storages.update(storage for storage, _ in self._written)
        return True

    def stays_clear(self, tensor: Tensor) -> bool:
        """Whether an argument needs no gradient, and shares no memory with what is written."""
        for storage, array in self._written:
            near = storage is tensor._storage or storage.exposed_at
            if near and np.may_share_memory(array, tensor._array):
                return False
        return tensor.node is None


def overlap(tensors: Any, writes: list[bool]) -> bool:
    """Whether a tensor that is written shares memory with another, other than by being it."""
    groups: dict[Any, dict[int, tuple[Any, bool]]] = {}
    for tensor, written in zip(tensors, writes, strict=True):
        group = groups.setdefault(None if tensor._storage.exposed_at else tensor._storage, {})
        group[len(group)] = tensor._array, written
    return any(
        (one_written or other_written) and np.may_share_memory(one, other)
        for group in groups.values()
        if len(group) > 1
        for (one, one_written), (other, other_written) in itertools.combinations(group.values(), 2)
    )
