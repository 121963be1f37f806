"""The code that, after the program has run, leaves everything as the step would have."""

import enum
import operator
from collections import defaultdict
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any

from ..core.dtypes import dtype
from ..core.graph import Leaf, Node
from ..core.modes import mode
from ..core.op import Op
from ..core.record import OpNode
from ..core.tensor import Tensor, wrap
from ..core.views import View, lineage
from ..devices import device
from ..nn.module import Module
from . import kinds, peeking
from .facts import Place
from .inputs import Input
from .outputs import Outputs
from .outside import Template
from .schedules import Call
from .tracing import Tracer

_SHARED = (type, enum.Enum, dtype, device)  # A step passes these round, but does not make them.


class Results:
    """Writes the `lines` that rebuild what the step made, and put it where the step did."""

    def __init__(self, tracer: Tracer, outputs: Outputs, compile: Callable[..., Any]) -> None:
        self.tracer, self.outputs, self._compile = tracer, outputs, compile
        self.source, self.name_of = tracer.facts.source, tracer.facts.source.name_of
        self.lines: list[str] = []
        self._effects: list[str] = []  # They come last, as the lines read the state before them.
        self._made: dict[int, str] = {}
        self._tensors: list[Tensor] = []  # The new ones.
        self._live: list[tuple[str, Node]] = []  # New tensors that backward can still start from.
        self._spent: dict[Node, bool] = {}

    def write(self, result: Any) -> str:
        """Write all the lines, and give the code for the step's result."""
        tracer = self.tracer
        code = self._returned(result, ())
        for place, value in tracer.assignments:
            self._effects.append(self._assignment(place, self.rebuilt(value)))
            if value is kinds.MISSING:  # The step set it, and then deleted it.
                delete = operator.delitem if place.kind == "item" else delattr
                key = self.source.literal(place.key)
                self._effects.append(f"{self.name_of(delete)}({place.owner.code}, {key})")
        schedules = list(map(self._schedule, tracer.schedules.calls))
        for entry in tracer.tensors.values():
            self._changed_tensor(entry)
        for entry in tracer.tensors.values():
            self._changed_grad(entry)
        self._link_views()
        self._graph()
        self.lines += self._effects + schedules
        return code

    # Objects

    def _returned(self, value: Any, place: tuple[int, ...]) -> str:
        """Like `rebuilt`, but with fresh numbers where the step returned `tensor.item()`."""
        numbers = self.tracer.returned_numbers
        if place in numbers:
            return self.outputs.number(numbers[place])
        if not any(x[: len(place)] == place for x in numbers):
            return self.rebuilt(value)
        parts = [self._returned(x, (*place, i)) for i, x in enumerate(peeking.items_of(value))]
        return self._container(value, parts)

    def rebuilt(self, value: Any) -> str:
        """Code for the counterpart of something that the step returned or stored."""
        if known := self.tracer.facts.known.get(id(value)):
            return known.code
        if kinds.is_plain(value) or isinstance(value, _SHARED):
            return self.name_of(value)
        if id(value) not in self._made:
            self._made[id(value)] = name = self.source.fresh("result")
            code = self._tensor(name, value) if isinstance(value, Tensor) else self._object(value)
            self.lines.append(f"{name} = {code}")
            self._attributes(name, value)
        return self._made[id(value)]

    def _object(self, value: Any) -> str:
        cls = type(value)
        odd = isinstance(value, (*kinds.CONTAINERS, int, float, str, Module))
        if isinstance(value, (tuple, list, dict)) and not hasattr(cls, "default_factory"):
            return self._container(value, list(map(self.rebuilt, peeking.items_of(value))))
        if odd or not kinds.is_transparent(cls):
            cause = f"it returns or stores a new {cls.__name__}"
            self.tracer.refuse(cause, self.tracer.facts.origin)
        return f"{self.name_of(_built_in(cls).__new__)}({self.name_of(cls)})"

    def _container(self, value: Any, items: list[str]) -> str:
        cls, base = type(value), _built_in(type(value))
        if isinstance(value, dict):
            items = [f"{self.rebuilt(key)}: {item}" for key, item in zip(value, items, strict=True)]
        left, right = "{}" if isinstance(value, dict) else "[]" if base is list else "()"
        code = f"{left}{''.join(f'{item}, ' for item in items)}{right}"
        plain = cls in (tuple, list, dict)
        return code if plain else f"{self.name_of(_filled)}({self.name_of(cls)}, {code})"

    def _attributes(self, name: str, value: Any) -> None:
        literal, cls = self.source.literal, type(value)
        for key, member in peeking.own_attributes(value).items():
            if key != "_leaf":
                self.lines.append(f"vars({name})[{literal(key)}] = {self.rebuilt(member)}")
        for key in peeking.users_members(cls):
            slot = peeking.class_member(cls, key)
            if isinstance(slot, MemberDescriptorType) and hasattr(value, key):
                member = self.rebuilt(getattr(value, key))
                self.lines.append(f"{self.name_of(slot)}.__set__({name}, {member})")
        if isinstance(value, Tensor):
            self._tensor_details(name, value)

    def _assignment(self, place: Place, value: str) -> str:
        owner, key = place.owner, self.source.literal(place.key)
        cls = type(owner.value)
        # A class's own `__setattr__` or `__setitem__` has been followed, and must not run again.
        if place.kind == "item":
            setter = _built_in(cls).__setitem__
        else:
            setter = Module.__setattr__ if issubclass(cls, Module) else _built_in(cls).__setattr__
        return f"{self.name_of(setter)}({owner.code}, {key}, {value})"

    def _schedule(self, call: Call) -> str:
        for x in call.arguments.values():
            if isinstance(x, Tensor) and x._storage.written_at > call.time:
                self.tracer.refuse("it changes a tensor that it gave to a scheduler")
        given = ", ".join(f"{name}={self.rebuilt(x)}" for name, x in call.arguments.items())
        return f"{call.scheduler.code}.step({given})"

    # Tensors

    def _tensor(self, name: str, tensor: Tensor) -> str:
        if code := self._view_of_input(tensor):
            return code
        self._tensors.append(tensor)
        node, stub = tensor.node, "None"
        if node is not None and self._is_spent(node):  # All that is left of it is its name.
            stub = self.name_of(OpNode(node.label, tensor._array, (), None), "spent")
        elif node is not None and type(node) is not Leaf:
            self._live.append((name, node))
        array, storage = self.outputs.array(tensor), self.outputs.storage(tensor)
        return f"{self.name_of(wrap)}({array}, {stub}, {storage})"

    def _view_of_input(self, tensor: Tensor) -> str | None:
        """Such a view is taken again for real, so that a write to it rewires its base."""
        steps = lineage(tensor)
        entry = self.tracer.tensors.get(id(steps[-1][2])) if steps else None
        if entry is None or steps[0][1].cut or entry.known.value.node is not entry.node:
            return None
        if entry.known.value._array is not entry.array or type(tensor.node) is Leaf:
            return None
        if (tensor.node is None) != (entry.node is None) or not (mode.recording or not entry.node):
            return None
        code = entry.known.code
        for _, view, _ in reversed(steps):
            options = self.name_of(view.options, "options")
            code = f"{self.name_of(view.op)}.apply({code}, *{options})"
        return code

    def _link_views(self) -> None:
        """New tensors that are views of one another stay so: a write to one rewires the rest."""
        families = defaultdict(list)
        for tensor in self._tensors:
            steps = lineage(tensor)
            families[id(steps[-1][2] if steps else tensor)].append(steps)
        related = [steps for family in families.values() if len(family) > 1 for steps in family]
        for child, view, parent in {id(x[0]): x for steps in related for x in steps}.values():
            given = f"{self.rebuilt(child)}, {self.rebuilt(parent)}, {view.cut}"
            how = f"{self.name_of(view.op)}, {self.name_of(view.options, 'options')}"
            self.lines.append(f"{self.name_of(_link)}({given}, {how})")

    def _tensor_details(self, name: str, tensor: Tensor) -> None:
        if type(tensor) is not Tensor:
            self.lines.append(f"{name}.__class__ = {self.name_of(type(tensor))}")
        if type(tensor.node) is Leaf:
            self.lines.append(f"{name}.requires_grad = True")
        if tensor._grad is not None:
            self.lines.append(f"{name}.grad = {self.rebuilt(tensor._grad)}")

    def _is_spent(self, root: Node) -> bool:
        """Whether backward has released any node that the step made on the way to this one."""
        spent, stack = self._spent, [root]
        while stack:
            node = stack[-1]
            is_old = node.time < self.tracer.began
            edges = [] if is_old or node.spent else node.edges
            if unknown := [edge for edge in edges if edge not in spent]:
                stack += unknown
            else:
                spent[stack.pop()] = not is_old and (node.spent or any(spent[x] for x in edges))
        return spent[root]

    def _changed_tensor(self, entry: Input) -> None:
        tensor, code = entry.known.value, entry.known.code
        if tensor._array is not entry.array:  # As after `w.data = w.data - step`.
            memory = f"{self.outputs.array(tensor)}, None, {self.outputs.storage(tensor)}"
            name = self.source.fresh("data")
            self.lines.append(f"{name} = {self.name_of(wrap)}({memory})")
            self._effects.append(f"{code}.data = {name}")
        if tensor.node is entry.node:
            return
        if entry.layout.is_leaf is False and tensor.node is None:
            self._effects.append(f"{code}.detach_()")
        elif entry.layout.is_leaf is not False and tensor.is_leaf:
            self._effects.append(f"{code}.requires_grad = {tensor.requires_grad}")
        else:
            cause = f"it changes the history of {entry.known.label} in place"
            self.tracer.refuse(cause, entry.known.origin)

    def _changed_grad(self, entry: Input) -> None:
        grad, code = entry.known.value._grad, entry.known.code
        if not entry.grad_touched or (entry.grad_read and grad is entry.grad):
            return
        was_used = entry.grad_read and entry.grad is not None
        if grad is None:
            self._effects.append(f"{code}._grad = None")
        elif not (was_used or grad.requires_grad) and (old := self.outputs.recycled_grad(entry)):
            self._effects.append(f"{code}._grad = {old}")
        else:
            self._effects.append(f"{code}.grad = {self.rebuilt(grad)}")

    def _graph(self) -> None:
        """Give results that can still be differentiated their place in the graph."""
        if not self._live:
            return
        inputs = [x.known for x in self.tracer.tensors.values()]
        ends = {x.value.node: x.code for x in inputs if x.value.node is not None}
        roots = [node for _, node in self._live]
        template = Template(roots, ends, self.tracer.began, self._compile)
        if template.obstacle:
            return self.tracer.refuse(template.obstacle, self.tracer.facts.origin)
        outputs = self.outputs
        saved = "".join(f"({outputs.array(x)}, {outputs.storage(x)}), " for x in template.saved())
        edges = "".join(f"{ends[node]}.node, " for node in template.ends)
        results = "".join(f"{name}, " for name, _ in self._live)
        attach = self.name_of(template.attach)
        self._effects.append(f"{attach}(({results}), ({edges}), ({saved}))")
        template.forget_graph()


def _link(child: Tensor, parent: Tensor, cut: bool, op: Op, options: tuple[Any, ...]) -> None:
    child._view = View(op, (parent, *options))
    child._view.cut = cut


def _built_in(cls: type) -> Any:
    """The first of a class's bases that is written in C."""
    return next(base for base in cls.__mro__ if not kinds.is_written_in_python(base))


def _filled(cls: Any, items: Any) -> Any:
    """An instance of a subclass of tuple, list or dict, made without running its own code."""
    if isinstance(items, tuple):
        return tuple.__new__(cls, items)
    base = _built_in(cls)
    made = base.__new__(cls)
    if isinstance(items, list):
        base.extend(made, items)
    for key in items if isinstance(items, dict) else ():
        base.__setitem__(made, key, items[key])
    return made
