"""The code that, after the program has run, leaves everything as the step would have."""

import sys
import weakref
from typing import Any

import numpy as np

from ..core.graph import Leaf, Node, topological_order
from ..core.record import OpNode
from ..core.storage import Storage
from ..core.tensor import Tensor, wrap
from ..nn.module import Module
from . import kinds
from .facts import Place
from .inputs import Input
from .outside import Template
from .program import Shape, Value
from .recording import Block
from .tracing import Tracer


class Results:
    def __init__(self, tracer: Tracer, compile_backward: Any) -> None:
        self.tracer, self.source, self._compile_backward = (
            tracer,
            tracer.facts.source,
            compile_backward,
        )
        self.before: list[str] = []  # Lines that find memory for the results.
        self.after: list[str] = []
        self.stores: dict[Value, Value] = {}
        self.arrays = {x.value: x.array_code for x in tracer.tensors.values() if x.value}
        self._owners = {x.value: x for x in tracer.tensors.values() if x.value}
        self._blocks: dict[Block, tuple[str, str]] = {}  # Each one's array and storage.
        self._made: dict[int, str] = {}
        self._live: list[tuple[str, Node]] = []  # New tensors that backward can still start from.
        self._effects: list[str] = []
        self._shown: set[int] = set()

    def name_of(self, value: Any) -> str:
        return self.source.name_of(value, getattr(value, "__name__", "known"))

    def write(self, result: Any) -> str:
        """Write all the lines, and give the code for the step's result."""
        numbers = iter(self.tracer.returned_numbers)
        code = self._returned(result, numbers)
        if next(numbers, None) is not None:
            self.tracer.refuse(
                "it looks at a tensor's values from Python", self.tracer.facts.origin
            )
        for place, value in self.tracer.assignments:
            self._effects.append(self._assignment(place, self.rebuilt(value)))
        for entry in self.tracer.tensors.values():
            self._changed_tensor(entry)
        for entry in self.tracer.tensors.values():
            self._changed_grad(entry)
        self._graph()
        self._stamps()
        self.after += [*self._effects, *[f"{x.code}.step()" for x in self.tracer.schedulers]]
        return code

    def _returned(self, result: Any, numbers: Any) -> str:
        if not self.tracer.returned_numbers:
            return self.rebuilt(result)
        parts = result if type(result) is tuple else (result,)
        plain = [x for x in parts if type(x) in (bool, int, float)]
        if len(plain) != len(self.tracer.returned_numbers):  # We could not tell which is which.
            return "None"
        codes = [
            f"{self.array(next(numbers))}.item()"
            if type(x) in (bool, int, float)
            else self.rebuilt(x)
            for x in parts
        ]
        return f"({', '.join(codes)},)" if type(result) is tuple else codes[0]

    def rebuilt(self, value: Any) -> str:
        """Code for the counterpart of something that the step returned or stored."""
        known = self.tracer.facts.known.get(id(value))
        if kinds.is_plain(value):
            return self.name_of(value)
        if known is not None:
            return known.code
        if id(value) not in self._made:
            self._made[id(value)] = name = self.source.fresh("result")
            if isinstance(value, Tensor):
                self._tensor(name, value)
            else:
                self._object(name, value)
        return self._made[id(value)]

    def _object(self, name: str, value: Any) -> None:
        cls = type(value)
        if isinstance(value, dict):
            pairs = [f"({self.rebuilt(k)}, {self.rebuilt(x)})" for k, x in value.items()]
            code = f"{self.name_of(_mapping)}({self.name_of(cls)}, [{', '.join(pairs)}])"
        elif isinstance(value, (tuple, list)):
            code = f"({''.join(f'{self.rebuilt(x)}, ' for x in value)})"
            if cls is not tuple:
                code = f"{self.name_of(_sequence)}({self.name_of(cls)}, {code})"
        else:
            code = f"{self.name_of(cls.__new__)}({self.name_of(cls)})"
        slots = any(vars(base).get("__slots__") for base in cls.__mro__)
        odd = isinstance(value, (set, frozenset)) or hasattr(value, "default_factory")
        if slots or odd or cls.__name__ == "deque" or not kinds.is_transparent(cls):
            return self.tracer.refuse(f"it returns or stores a new {cls.__name__}")
        self.after.append(f"{name} = {code}")
        self._attributes(name, value)

    def _attributes(self, name: str, value: Any) -> None:
        for key, member in getattr(value, "__dict__", {}).items():
            if key != "_leaf":
                self.after.append(f"vars({name})[{self.name_of(key)}] = {self.rebuilt(member)}")

    # Tensors

    def _memory(self, block: Block) -> tuple[str, str]:
        if block.input is not None:
            owner = self._owners[block.input]
            return owner.array_code, f"{owner.known.code}._storage"
        if block not in self._blocks:
            array, storage = self.source.fresh("output"), self.source.fresh("storage")
            self.before.append(f"{array} = {self._allocation(block, array)}")
            self.after.append(f"{storage} = {self.name_of(Storage)}()")
            self._blocks[block] = array, storage
        return self._blocks[block]

    def _allocation(self, block: Block, array: str, name: str = "output") -> str:
        """Have the program store a block's value in `array`, and give the code that makes that."""
        value = block.value or self.tracer.builder.constant(block.array)
        order = sorted(range(len(block.shape)), key=lambda d: -abs(block.strides[d]))
        if 0 in block.strides or sorted(d for d in order if block.shape[d] > 1) == [
            d for d in order if block.shape[d] > 1
        ]:
            order.sort()
        made = _in_order(block.shape, value.dtype, order)
        target = Value("input", (), block.shape, value.dtype, name, made.strides)
        self.stores[target], self.arrays[target] = value, array
        plain = f"({block.shape}, {self.name_of(value.dtype)}"
        if order == sorted(order):
            return f"{self.name_of(np.empty)}{plain})"
        return f"{self.name_of(_in_order)}{plain}, {order})"

    def array(self, x: Any) -> str:
        window = self.tracer.window(x)
        self._shown.add(id(window.block))
        code = self._memory(window.block)[0]
        for op, options, _ in window.steps:
            code = f"{self.name_of(op.forward)}({code}, *{self.name_of(options)})"
        return code

    def storage(self, x: Any) -> str:
        return self._memory(self.tracer.window(x).block)[1]

    def _tensor(self, name: str, tensor: Tensor) -> None:
        array, storage, node = self.array(tensor), self.storage(tensor), tensor.node
        ancestors = [] if node is None else topological_order([node])
        stub = "None"
        if node is not None and any(x.spent for x in ancestors):
            stub = self.name_of(OpNode(node.label, tensor._array, (), None))
        elif node is not None and type(node) is not Leaf:
            self._live.append((name, node))
        self.after.append(f"{name} = {self.name_of(wrap)}({array}, {stub}, {storage})")
        if type(tensor) is not Tensor:
            self.after.append(f"{name}.__class__ = {self.name_of(type(tensor))}")
        if type(node) is Leaf:
            self.after.append(f"{name}.requires_grad = True")
        if tensor._grad is not None:
            self.after.append(f"{name}.grad = {self.rebuilt(tensor._grad)}")
        self._attributes(name, tensor)

    def _changed_tensor(self, entry: Input) -> None:
        tensor, code = entry.known.value, entry.known.code
        if tensor._array is not entry.array:  # As after `w.data = w.data - step`.
            memory = f"{self.array(tensor)}, None, {self.storage(tensor)}"
            name = self.source.fresh("data")
            self.after.append(f"{name} = {self.name_of(wrap)}({memory})")
            self._effects.append(f"{code}.data = {name}")
        if tensor.node is not entry.node:
            if not tensor.is_leaf or not (entry.node is None or type(entry.node) is Leaf):
                self.tracer.refuse(f"it changes the history of {entry.known.label} in place")
            self._effects.append(f"{code}.requires_grad = {tensor.requires_grad}")

    def _changed_grad(self, entry: Input) -> None:
        grad, code = entry.known.value._grad, entry.known.code
        if not entry.grad_touched or (entry.grad_read and grad is entry.grad):
            return
        if grad is None:
            return self._effects.append(f"{code}._grad = None")
        window = self.tracer.window(grad)
        alone = not (window.block.input or window.steps or id(window.block) in self._shown)
        if (entry.grad_read and entry.grad is not None) or grad.requires_grad or not alone:
            return self._effects.append(f"{code}.grad = {self.rebuilt(grad)}")
        self._recycled(entry, window.block)

    def _recycled(self, entry: Input, block: Block) -> None:
        """A new `.grad` on each call is slow to make. The last will do, if no one else has it."""
        owner, source = entry.known.code, self.source
        grad, array = (source.variable(None, f"{owner}_{x}") for x in ("grad", "grad_array"))
        allocation = self._allocation(block, array, f"{entry.known.label}.grad")
        self._shown.add(id(block))
        self._blocks[block] = array, f"{grad}._storage"
        references = self.name_of(sys.getrefcount)
        self.before += [
            f"global {grad}, {array}",
            f"if ({grad} is None or {references}({grad}) - ({owner}._grad is {grad}) != 2"
            f" or {references}({array}) != 3 or {grad}._array is not {array} or {grad}._node):",
            f"    {array} = {allocation}",
            f"    {grad} = {self.name_of(_new_grad)}({array}, {owner})",
        ]
        self._effects.append(f"{owner}._grad = {grad}")

    def _assignment(self, place: Place, value: str) -> str:
        owner, key = place.owner, self.name_of(place.key)
        if place.kind == "item":
            return f"{owner.code}[{key}] = {value}"
        # A class's own `__setattr__` has been followed, and must not run a second time.
        direct = kinds.is_written_in_python(type(owner.value)) and not isinstance(owner.value, type)
        base = Module if isinstance(owner.value, Module) else object
        return (
            f"{self.name_of(base.__setattr__ if direct else setattr)}({owner.code}, {key}, {value})"
        )

    def _stamps(self) -> None:
        written = [x for x in self.tracer.inputs if x.value is not x.input]
        for block in written:
            assert block.input is not None and block.value is not None
            self.stores[block.input] = block.value

    def _graph(self) -> None:
        """Give results that can still be differentiated their place in the graph."""
        if not self._live:
            return
        inputs = [x for x in self.tracer.tensors.values() if x.known.value.node is not None]
        ends = {x.known.value.node: x.known.code for x in inputs}
        template = Template([node for _, node in self._live], ends, self._compile_backward)
        if template.obstacle:
            return self.tracer.refuse(template.obstacle)
        saved = [f"({self.array(x)}, {self.storage(x)}), " for x in template.saved()]
        edges = "".join(f"{ends[node]}.node, " for node in template.ends)
        outputs = "".join(f"{name}, " for name, _ in self._live)
        self._effects.append(
            f"{self.name_of(template.attach)}(({outputs}), ({edges}), ({''.join(saved)}))"
        )
        template.forget_graph()


def _in_order(shape: Shape, dtype: Any, order: list[int]) -> Any:
    """An empty array whose dims lie in memory in the given order."""
    return np.empty([shape[d] for d in order], dtype).transpose(np.argsort(order).tolist())


def _new_grad(array: Any, owner: Tensor) -> Tensor:
    grad = wrap(array)
    grad._storage.grad_of = (weakref.ref(owner),)
    return grad


def _sequence(cls: Any, items: tuple[Any, ...]) -> Any:
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items)
    made = list.__new__(cls)
    list.extend(made, items)
    return made


def _mapping(cls: Any, pairs: list[Any]) -> Any:
    made = cls.__new__(cls)
    base = next(x for x in cls.__mro__ if not kinds.is_written_in_python(x))
    for key, value in pairs:
        base.__setitem__(made, key, value)
    return made
