"""Turning the ops that run into values, with views and in-place writes taken out.

Each block of memory has a current value, and each array is a window on a block. A write through a
window gives the block a new value, so every other window on it sees the change.
"""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.graph import Array, Leaf
from ..core.modes import mode
from ..core.op import Op, observers
from ..core.storage import Storage, now
from ..core.tensor import Tensor, raw
from ..watching import Origin, Watcher, user_origin, watchers
from .building import Builder
from .lowering import lower
from .program import Shape, Value

# A view op, its options, and a value with its result's shape and dtype.
MOST_OPS = 100_000  # Those of backward included. Tracing takes about 0.1 ms for each.

Step = tuple[Op, tuple[Any, ...], Value]


@dataclass(eq=False)
class Block:
    """Some memory, and the value that it holds at this point of the step."""

    shape: Shape
    strides: Shape
    value: Value | None  # None while it holds constants, which are read from `array`.
    array: Array = None
    input: Value | None = None  # If the memory was there before the step.


@dataclass
class Window:
    """An array, as the views that lead to it from a block."""

    block: Block
    steps: tuple[Step, ...] = ()


class Recorder(Watcher):
    """While `recording()`, follows this thread's ops. Tensors that were not admitted are constants.

    At the first thing that a program could not repeat, it notes the `obstacle` and stops.
    """

    def __init__(self, spelled_out: bool) -> None:
        self.builder, self.spelled_out, self.began = Builder(), spelled_out, now()
        self.obstacle: tuple[str, Origin | None] | None = None
        self.inputs: list[Block] = []
        self.ops = 0
        self.working = False  # While true, whatever runs is the recorder's own doing.
        self.has_backward = False
        self._thread = threading.get_ident()
        self._windows: dict[int, tuple[weakref.ref[Any], Window]] = {}
        self._varying: weakref.WeakSet[Storage] = weakref.WeakSet()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        mode.tracing = True
        observers.append(self._observe)
        watchers.append(self)
        try:
            yield
        finally:
            mode.tracing = False
            observers.remove(self._observe)
            watchers.remove(self)

    @property
    def active(self) -> bool:
        return self._thread == threading.get_ident() and not (self.obstacle or self.working)

    def refuse(self, cause: str, origin: Origin | None = None) -> None:
        if self.obstacle is None:
            self.obstacle = cause, origin or user_origin()

    # Arrays, and what they stand for

    def admit(self, tensor: Tensor, name: str) -> Value | None:
        """Make a tensor's array an input of the program, unless it is one already."""
        array = tensor._array
        if self._known(array) is not None:
            return None
        value = Value("input", (), array.shape, array.dtype, name, array.strides)
        self.inputs.append(Block(array.shape, array.strides, value, array, value))
        self._remember(tensor, Window(self.inputs[-1]))
        return value

    def _known(self, array: Array) -> Window | None:
        reference, window = self._windows.get(id(array), (None, None))
        return window if reference is not None and reference() is array else None

    def _remember(self, x: Any, window: Window) -> Window:
        self._windows[id(raw(x))] = weakref.ref(raw(x)), window
        if isinstance(x, Tensor) and window.block.value is not None:
            self._varying.add(x._storage)
        return window

    def window(self, x: Any) -> Window:
        """The window for a tensor or an array. One that is new to us is on a block of constants."""
        array = raw(x)
        if (window := self._known(array)) is not None:
            return window
        if isinstance(x, Tensor):
            older = x._node is not None and x._node.time < self.began
            if older or x._storage in self._varying:
                self.refuse("it uses a tensor whose origin cannot be followed")
        return self._remember(x, Window(Block(array.shape, array.strides, None, array)))

    def value(self, x: Any) -> Value:
        """What a tensor or an array holds now."""
        window = self.window(x)
        if window.block.value is None:
            return self.builder.constant(raw(x))
        return self._through(window.block.value, window.steps)[-1]

    def _through(self, value: Value, steps: tuple[Step, ...]) -> list[Value]:
        values = [value]
        for op, options, like in steps:
            values.append(lower(self.builder, op, (values[-1], *options), like, self.spelled_out))
        return values

    def _is_constant(self, args: tuple[Any, ...]) -> bool:
        return all(self.window(x).block.value is None for x in args if isinstance(x, Tensor))

    def _arguments(self, args: tuple[Any, ...]) -> list[Any]:
        return [self.value(x) if isinstance(x, (Tensor, np.ndarray)) else x for x in args]

    def write(self, tensor: Tensor, value: Value) -> None:
        """Give a tensor a new value, and its block the value that follows from that."""
        window = self.window(tensor)
        assert window.block.value is not None
        parents = self._through(window.block.value, window.steps)[:-1]
        for parent, step in zip(parents[::-1], window.steps[::-1], strict=True):
            value = self._written_back(parent, value, *step[:2])
        window.block.value = value

    def _written_back(self, parent: Value, part: Value, op: Op, options: Any) -> Value:
        build = self.builder
        if op.name == "pick":
            return build.write("put", parent, part, options)
        if op.name == "permute":
            return build.transpose(part, tuple(np.argsort(options[0]).tolist()))
        if op.name in ("view", "broadcast"):
            return build.reshape(part, parent.shape)
        places = build.constant(op.forward(np.arange(parent.size).reshape(parent.shape), *options))
        flat = build.write("put", build.reshape(parent, (parent.size,)), part, (places,))
        return build.reshape(flat, parent.shape)

    # What the engine tells us

    def _observe(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        if self.active:
            self.working = True
            try:
                self._record(op, args, result)
            finally:
                self.working = False

    def _record(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        array, random = result._array, op.name == "draw"
        self.ops += 1
        if self.ops > MOST_OPS:
            self.refuse(f"it runs more than {MOST_OPS:,} ops")
        elif op.undo is not None:
            parent, like = self.window(args[0]), Value("input", (), array.shape, array.dtype)
            self._remember(result, Window(parent.block, (*parent.steps, (op, args[1:], like))))
        elif self._is_constant(args) and not random:
            return
        elif op.in_place:
            value, target, *key = self._arguments(args)
            if type(value) is not Value:
                value = self.builder.constant(np.asarray(value))
            self.write(args[1], self.builder.write(op.name, target, value, tuple(key)))
        elif self._has_varying_shape(op, args):
            self.refuse("the shape of a result depends on a tensor's values")
        elif self._known(array) is None:
            given = self._arguments(args)
            if random:
                value = self._draw(op, given, array)
            else:
                value = lower(self.builder, op, given, array, self.spelled_out)
            self._remember(result, Window(Block(array.shape, array.strides, value)))

    def _draw(self, op: Op, args: list[Any], result: Array) -> Value:
        return self.builder.call(op, args, result, random=True)

    def _has_varying_shape(self, op: Op, args: tuple[Any, ...]) -> bool:
        if op.name == "take":
            masks = tuple(k for k in args[1:] if isinstance(k, Tensor) and k._array.dtype == bool)
            return not self._is_constant(masks)
        return op.name in ("nonzero", "runs") or (op.name == "one_hot" and args[1] == -1)

    def before_write(self, args: Any) -> None:
        if self.active and (block := self.window(args[1]).block).value is None:
            if isinstance(args[1], Tensor) and args[1]._storage.exposed_at:
                self.refuse("it writes into a NumPy array")
            elif not self._is_constant(args):
                block.value, block.array = self.builder.constant(block.array), None

    def on_copy(self, array: Any, copy: Any) -> None:
        if self.active and self.window(array).block.value is not None:
            self._remember(copy, Window(Block(copy.shape, copy.strides, self.value(array))))

    def on_read(self, tensor: Any) -> None:
        if self.active and not self._is_constant((tensor,)):
            self.refuse("it looks at a tensor's values from Python, as if, item() and numpy() do")

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        if self.active:
            self.builder.in_backward = self.has_backward = True

    def after_node(self, node: Any, memory: Any, grad: Any, sent: Any) -> None:
        if self.active and node.time < self.began and type(node) is not Leaf:
            self.refuse("its backward pass reaches a graph that was made before the step")

    def after_backward(self) -> None:
        if self.active:
            self.builder.in_backward = False
