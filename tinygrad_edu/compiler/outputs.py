"""Finding memory for the arrays that a program gives back."""

import sys
import weakref
from typing import Any

import numpy as np

from ..core.storage import Storage
from ..core.tensor import Tensor, wrap
from .inputs import Input
from .program import Shape, Value
from .recording import Block
from .tracing import Tracer


class Outputs:
    """The program's stores, and the lines that run before it to make room for them."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.source = tracer, tracer.facts.source
        self.lines: list[str] = []
        self.stores = {x.input: x.value for x in tracer.inputs if x.input and x.value}
        self._owners = {x.value: x for x in tracer.tensors.values() if x.value}
        self.arrays = {value: x.array_code for value, x in self._owners.items()}  # For each input.
        self._blocks: dict[Block, tuple[str, str]] = {}  # The code of each one's array and storage.

    def array(self, x: Any) -> str:
        """Code for the counterpart of a tensor's array."""
        window, name_of = self.tracer.window(x), self.source.name_of
        code = self._memory(window.block)[0]
        for op, options, _ in window.steps:
            code = f"{name_of(op.forward)}({code}, *{name_of(options, 'options')})"
        return code

    def storage(self, x: Any) -> str:
        return self._memory(self.tracer.window(x).block)[1]

    def number(self, value: Value) -> str:
        """Code for a value's only element, as a Python number."""
        array = self.source.variable(np.empty(value.shape, value.dtype), "number")
        self._store(value, array, "number", self.source.objects[array].strides)
        return f"{array}.item()"

    def _memory(self, block: Block) -> tuple[str, str]:
        if block.input is not None:
            owner = self._owners[block.input]
            return owner.array_code, f"{owner.known.code}._storage"
        if block not in self._blocks:
            array, storage = self.source.fresh("output"), self.source.fresh("storage")
            self.lines.append(f"{array} = {self._allocation(block, array, 'output')}")
            self.lines.append(f"{storage} = {self.source.name_of(Storage)}()")
            self._blocks[block] = array, storage
        return self._blocks[block]

    def _allocation(self, block: Block, array: str, name: str) -> str:
        """Have the program store a block's value in `array`, and give the code that makes that."""
        value, order = block.value or self.tracer.builder.constant(block.array), _order(block)
        self._store(value, array, name, _empty(block.shape, value.dtype, order).strides)
        name_of = self.source.name_of
        described = f"{block.shape}, {name_of(value.dtype, value.dtype.name)}"
        if order == sorted(order):
            return f"{name_of(np.empty)}({described})"
        return f"{name_of(_empty)}({described}, {order})"

    def _store(self, value: Value, array: str, name: str, strides: Shape) -> None:
        target = Value("input", (), value.shape, value.dtype, name, strides)
        self.stores[target], self.arrays[target] = value, array

    def recycled_grad(self, entry: Input) -> str | None:
        """Code for a tensor's new `.grad`, if that is an array that nothing else shows.

        Making a tensor takes longer than a small model's backward pass. So the last call's is used
        again, unless the counts of references say that someone has kept it, or a view of it.
        """
        window, source = self.tracer.window(entry.known.value._grad), self.source
        block, owner = window.block, entry.known.code
        # A view of a transposed array would refer to its base, and so escape the count.
        is_transposed = _order(block) != sorted(_order(block))
        if block.input or window.steps or block in self._blocks or is_transposed:
            return None
        grad, array = source.cache(None, f"{owner}_grad"), source.cache(None, f"{owner}_grad_array")
        self._blocks[block] = array, f"{grad}._storage"
        count = source.name_of(sys.getrefcount)
        self.lines += [
            f"global {grad}, {array}",
            f"if not ({count}({grad}) == ({_ALONE + 1} if {owner}._grad is {grad} else {_ALONE})"
            f" and {count}({array}) == {_ALONE + 1}"
            f" and {grad}._array is {array} and {grad}._node is None):",
            f"    {array} = {self._allocation(block, array, f'{entry.name}.grad')}",
            f"    {grad} = {source.name_of(_new_grad)}({array}, {owner})",
        ]
        return grad


_PROBE = object()
_ALONE = sys.getrefcount(_PROBE)  # What this Python counts for an object that one global holds.


def _order(block: Block) -> list[int]:
    """A block's dims, from the one that is outermost in memory to the innermost."""
    order = sorted(range(len(block.shape)), key=lambda d: -abs(block.strides[d]))
    long = [d for d in order if block.shape[d] > 1]
    return sorted(order) if 0 in block.strides or long == sorted(long) else order


def _empty(shape: Shape, dtype: Any, order: list[int]) -> Any:
    back = sorted(range(len(order)), key=order.__getitem__)
    return np.empty([shape[d] for d in order], dtype).transpose(back)


def _new_grad(array: Any, owner: Tensor) -> Tensor:
    grad = wrap(array)
    grad._storage.grad_of = (weakref.ref(owner),)
    return grad
