"""The tensors that a trace reads: what it needs of each, and how it checks that quickly."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..core.graph import Leaf, Node
from ..core.storage import Storage
from ..core.tensor import Tensor
from .facts import Facts, Known
from .program import Shape, Value
from .source import Source


class Layout(NamedTuple):
    """Everything about a tensor that code can depend on without looking at its numbers."""

    cls: type
    shape: Shape
    dtype: Any
    strides: Shape
    writeable: bool
    is_leaf: bool | None  # None if it needs no gradient.


def layout(tensor: Tensor) -> tuple[Any, ...]:
    """The fields of a `Layout`."""
    array, node = tensor._array, tensor.node
    is_leaf = None if node is None else type(node) is Leaf
    return type(tensor), array.shape, array.dtype, array.strides, array.flags.writeable, is_leaf


@dataclass(eq=False)
class Input:
    """A tensor that was there before the step, as it was then."""

    known: Known
    array_code: str  # The variable that holds its array.
    value: Value | None  # None if an earlier input has the same array.
    is_passing: bool = False  # It will be another tensor next time, as a batch is.
    grad_touched: bool = False
    grad_read: bool = False  # Before it was set.
    grad: Tensor | None = None
    name: str = ""
    array: Any = field(init=False)
    storage: Storage = field(init=False)
    node: Node | None = field(init=False)
    layout: Layout = field(init=False)
    hooked: bool = field(init=False)

    def __post_init__(self) -> None:
        tensor = self.known.value
        self.array, self.storage, self.node = tensor._array, tensor._storage, tensor.node
        self.layout = Layout(*layout(tensor))
        self.hooked = bool(tensor._leaf and tensor._leaf.hooks)

    def rename(self, name: str) -> None:
        self.name = name
        if self.value is not None:
            self.value.name = name

    @property
    def was_altered(self) -> bool:
        """Whether the step gave it other memory, another place in the graph, or a gradient."""
        tensor = self.known.value
        return tensor._array is not self.array or tensor.node is not self.node or self.grad_touched


@contextlib.contextmanager
def watching_grads(inputs: dict[int, Input], on_read: Callable[[Input], None]) -> Iterator[None]:
    """Whether a step reads a `.grad` before setting it decides if that is one of its inputs.

    To find out, `Tensor._grad` is a property for the length of this block.
    """
    slot, thread = vars(Tensor)["_grad"], threading.get_ident()

    def touch(tensor: Tensor, read: bool) -> None:
        entry = inputs.get(id(tensor))
        if entry and not entry.grad_touched and thread == threading.get_ident():
            entry.grad_touched, entry.grad_read, entry.grad = True, read, slot.__get__(tensor)
            if read:
                on_read(entry)

    def get(tensor: Tensor) -> Any:
        touch(tensor, read=True)
        return slot.__get__(tensor)

    def put(tensor: Tensor, grad: Tensor | None) -> None:
        touch(tensor, read=False)
        slot.__set__(tensor, grad)

    Tensor._grad = property(get, put)  # type: ignore[assignment]
    try:
        yield
    finally:
        Tensor._grad = slot


def require_tensors(facts: Facts, entries: list[Input], written: set[int]) -> None:
    """Add the checks on the tensors. `written` has the ids of the arrays that the step changes."""
    kept, passing = Kept(facts.source), []
    for entry in entries:
        changes = id(entry.array) in written or entry.known.value._array is not entry.array
        computed = entry.layout.is_leaf is False  # Keeping it would keep its graph.
        if (entry.is_passing or computed) and not (changes or entry.was_altered):
            passing.append(entry)
        else:
            kept.add(entry, changes and entry.value is not None)
    if kept.entries:
        facts.require(kept.condition(), "the shape or kind of a tensor that it reads")
    for entry in passing:
        label, facts.origin = f"the shape or kind of {entry.known.label}", entry.known.origin
        facts.require(_same_layout(facts.source, entry), label)
        if any(x.written for x in kept.entries):
            facts.require(kept.clear_of(entry), label)


def _same_layout(source: Source, entry: Input) -> str:
    code, array, wanted = entry.known.code, entry.array_code, entry.layout
    if wanted.is_leaf is None:  # A view may have been given a history by a write to its base.
        place = f"{code}._node is None and ({code}._view is None or {code}.node is None)"
    else:
        relation = "is" if wanted.is_leaf else "is not"
        place = f"{code}.node and type({code}._node) {relation} {source.name_of(Leaf)}"
    dtype = source.name_of(wanted.dtype, wanted.dtype.name)
    return (
        f"type({code}) is {source.name_of(wanted.cls)} and {place}"
        f" and {array}.shape == {wanted.shape} and {array}.strides == {wanted.strides}"
        f" and ({array}.dtype is {dtype} or {array}.dtype == {dtype})"
    )


class _Entry(NamedTuple):
    code: str
    test: str
    last_array: str
    last_node: str
    layout: Layout
    written: bool
    is_twin: bool


class Kept:
    """Checks the tensors that usually stay the same from call to call, such as parameters.

    The generated check compares each one's array and node with those that it saw last. Only if one
    differs does it call `fit`, which looks closer, and remembers the new ones if all is well.
    """

    def __init__(self, source: Source) -> None:
        self.entries: list[_Entry] = []
        self._source = source
        self._written = source.cache((), "written")  # The storage and array of each.
        self._storages = source.cache((), "written_storages")

    def add(self, entry: Input, written: bool) -> None:
        array, node = (self._source.cache(None, f"last_{part}") for part in ("array", "node"))
        code = entry.known.code
        place = "_node" if entry.known.value._view is None else "node"
        test = f"{entry.array_code} is {array} and {code}.{place} is {node}"
        self.entries.append(_Entry(code, test, array, node, entry.layout, written, not entry.value))

    def condition(self) -> str:
        quick = " and ".join(x.test for x in self.entries)
        tensors = ", ".join(x.code for x in self.entries)
        return f"{quick} or {self._source.name_of(self, 'kept')}.fit({tensors})"

    def clear_of(self, entry: Input) -> str:
        """The condition that a passing tensor shares no memory with what is written."""
        storage, kept = f"{entry.known.code}._storage", self._source.name_of(self, "kept")
        far = f"not ({storage}.exposed_at or {storage} in {self._storages})"
        return f"{far} or {kept}.is_clear_of({storage}, {entry.array_code})"

    def fit(self, *tensors: Tensor) -> bool:
        last, pairs = self._source.objects, list(zip(tensors, self.entries, strict=True))
        news = [
            (x, entry)
            for x, entry in pairs
            if x._array is not last[entry.last_array] or x.node is not last[entry.last_node]
        ]
        if any(layout(x) != entry.layout for x, entry in news):
            return False
        memory = [(x._storage, x._array, entry.written) for x, entry in pairs if not entry.is_twin]
        if len(set(map(id, tensors))) < len(tensors) or overlap(memory):
            return False
        for x, entry in news:
            last[entry.last_array], last[entry.last_node] = x._array, x._node
        last[self._written] = [(storage, array) for storage, array, written in memory if written]
        last[self._storages] = {storage for storage, _ in last[self._written]}
        return True

    def is_clear_of(self, storage: Storage, array: Any) -> bool:
        for other_storage, other in self._source.objects[self._written]:
            near = other_storage is storage or other_storage.exposed_at
            if near and np.may_share_memory(other, array):
                return False
        return True


def overlap(memory: Sequence[tuple[Storage, Any, bool]]) -> bool:
    """Given each array's storage and whether it is written: does a written one overlap another?"""
    groups = defaultdict(list)  # Only NumPy can make two storages share memory.
    for storage, array, written in memory:
        groups[None if storage.exposed_at else storage].append((array, written))
    return any(len(group) > 1 and _overlap(group) for group in groups.values())


def _overlap(group: list[tuple[Any, bool]]) -> bool:
    any_end = written_end = 0
    spans = sorted((byte_bounds(array), written) for array, written in group if array.size)
    for (start, end), written in spans:
        if start < (any_end if written else written_end):
            return True
        any_end, written_end = max(any_end, end), max(written_end, end * written)
    return False
