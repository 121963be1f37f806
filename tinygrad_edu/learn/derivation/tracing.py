"""Running forward and backward once, and noting what each value might be called."""

import contextlib
import itertools
import random
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from ...autograd.gradients import grad
from ...compiler.program import Value
from ...compiler.recording import Block, Recorder, Window
from ...core.graph import Node
from ...core.modes import enable_grad
from ...core.op import Op
from ...core.storage import now
from ...core.tensor import Tensor, wrap
from ...ops.cells import CELLS
from ...watching import Origin, describe, is_ours, user_origin
from ..streams import streams_kept
from .finding import Path, Surroundings
from .forms import Student

_RECURRENT_STEPS = {cell.step.__code__ for cell in CELLS.values()}
_ADVICE = {
    "it looks at": "The text would hold only for this example. Choose with torch.where, use tensor "
    "ops in place of NumPy, and print or call item() outside the function.",
    "the shape of": "Multiply by the mask, or use torch.where, in place of selecting elements.",
}


class NothingToDerive(RuntimeError):
    """The result has no gradient."""


class Trace(Recorder):
    """One run. Each tensor that was there before it becomes an input when it is first used."""

    def __init__(self, around: Surroundings, ignores_labels: bool = False) -> None:
        super().__init__(spelled_out=True)
        self.builder: Student = Student(ignores_labels)
        self.around = around
        self.given: dict[Value, Tensor] = {}  # The inputs that are arguments of the function,
        self.found: dict[Value, tuple[Tensor, Path]] = {}  # those that it found elsewhere,
        self.draws: dict[Value, tuple[Any, ...]] = {}  # and random ones, with their recipes.
        self.seed: Value | None = None  # The output's gradient, unless it is a single number.
        self.numbers: dict[Value, Any] = {}  # What the draws, the output and the gradients held.
        self.gradients: dict[Value, Value] = {}  # By input.
        self.gradient_of: dict[Value, Value] = {}  # From a gradient to its value.
        self.made_by: dict[Value, tuple[str, Path | None]] = {}  # An op, and the layer that ran it.
        self.in_dropout: set[Value] = set()
        self.variables: dict[Value, str] = {}
        self.turned_at = 0  # When the backward pass began.
        self._values: dict[Node, Value] = {}
        self._frames: dict[FrameType, None] = {}
        self._steps: dict[FrameType, Value] = {}  # Each recurrent step, and the last value it made.
        self._overwritten: list[tuple[Tensor, Any, int]] = []
        self._caller: FrameType | None = None

    def run(self, function: Callable[[], Any], inputs: list[Tensor]) -> None:
        for tensor in inputs:
            self.given[self._input(tensor)] = tensor
        self._caller, before = sys._getframe(), _other_streams()
        with streams_kept(), self.around.kept(), self._undoing(), enable_grad(), self.recording():
            output = _one_tensor(function())
            if _other_streams() != before:
                raise RuntimeError(
                    "derive: the function draws from NumPy's or Python's random numbers, which "
                    "the text could not repeat. Pass them in, or use torch.rand and its kin."
                )
            self._read_variables(list(self._frames))
            self._name_recurrent_steps()
            self.output, self.turned_at = self._note(output), now()
            self.numbers[self.output] = output._array.copy()
            self._backward(output)
        self._frames, self._steps, self._caller = {}, {}, None
        if self.obstacle:  # The function caught the error.
            self.refuse(*self.obstacle)

    def _backward(self, output: Tensor) -> None:
        inputs = self.given | {value: tensor for value, (tensor, _) in self.found.items()}
        wanted = {value: x for value, x in inputs.items() if x.requires_grad}
        if not (wanted and output.requires_grad):
            raise NothingToDerive(
                "derive: the result depends on nothing that requires grad. Look for detach(), "
                "no_grad or argmax on the way, or give an input requires_grad=True."
            )
        seed = wrap(np.ones(output.shape, output._array.dtype))
        if output.numel() != 1:
            self.seed = self._input(seed)
        found = grad(output, list(wanted.values()), seed, materialize_grads=True)
        for value, gradient in zip(wanted, found, strict=True):
            self.gradients[value] = self.value(gradient)
            self.numbers[self.gradients[value]] = gradient._array

    def refuse(self, cause: str, origin: Origin | None = None) -> None:
        super().refuse(cause, origin)
        place = describe(origin or user_origin())
        advice = [text for start, text in _ADVICE.items() if cause.startswith(start)]
        problem = f"derive: cannot write this function out, because {cause}."
        raise RuntimeError(" ".join([problem, *advice]) + f"\n  at {place}" * bool(place))

    # Inputs

    def _input(self, tensor: Tensor) -> Value:
        value = self.admit(tensor, "")
        assert value is not None
        return value

    def window(self, x: Any) -> Window:
        if isinstance(x, Tensor) and self._known(x._array) is None:
            if entry := self.around.tensors.get(id(x._array)):
                self.found[self._input(entry[0])] = entry
            elif x._node is not None and x._node.time < self.began:
                self.found[self._input(x)] = x, ("parameter",)
        return super().window(x)

    def before_write(self, args: Any) -> None:
        if self.active and isinstance(target := args[1], Tensor):
            block = self.window(target).block
            if block.input is not None or block.value is None:
                self._overwritten.append((target, target._array.copy(), target._storage.written_at))
            if block.value is None and self.turned_at:  # Show how a gradient is put together.
                block.value, block.array = self.builder.constant(block.array), None
        super().before_write(args)

    @contextlib.contextmanager
    def _undoing(self) -> Iterator[None]:
        try:
            yield
        finally:
            for tensor, array, time in reversed(self._overwritten):
                tensor._array[...], tensor._storage.written_at = array, time

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        if self.active and fills_grad and not self.turned_at:
            self.refuse("it calls backward itself, where it should only return the loss")
        super().before_backward(outputs, fills_grad)

    def before_update(self, optimizer: Any) -> None:
        if self.active:
            self.refuse("it steps an optimizer, where it should only return the loss")

    # Ops, and clues to their names

    def _record(self, op: Op, args: tuple[Any, ...], result: Tensor) -> None:
        array, value = result._array, None
        if op.name == "draw":
            value = Value("input", (), array.shape, array.dtype)
            self.draws[value], self.numbers[value] = tuple(self._arguments(args)), array.copy()
        elif op.undo is None and not op.in_place and not self._is_constant(args):
            value = self.builder.form_of(op, self._arguments(args), args, array)
        if not self.turned_at and not op.in_place:
            for x in args:
                if isinstance(x, Tensor) and x._node is not None:
                    self._note(x)
        if value is None:
            super()._record(op, args, result)
        else:
            self._remember(result, Window(Block(array.shape, array.strides, value)))
        if self.window(result).block.value is not None:
            value = self.value(result)
            self.made_by.setdefault(value, (op.name, self._look_round(value)))

    def on_training_layer(self, name: str, result: Any) -> None:
        if self.active and name == "dropout" and self.draws:
            drawn = next(reversed(self.draws))
            since = itertools.takewhile(lambda x: x.time >= drawn.time, reversed(self.made_by))
            self.in_dropout.update([drawn, *since])

    def _note(self, tensor: Tensor) -> Value:
        value = self.value(tensor)
        if tensor._node is not None:
            self._values.setdefault(tensor._node, value)
        return value

    def _look_round(self, value: Value) -> Path | None:
        """Read the user's variables, and say which layer is running."""
        frame, frames = sys._getframe().f_back, []
        while frame is not None and frame is not self._caller and not self.turned_at:
            frames.append(frame)
            frame = frame.f_back
        theirs = [x for x in frames if not is_ours(x.f_code)]
        self._frames.update(dict.fromkeys(theirs))
        self._read_variables(theirs)
        self._steps.update((x, value) for x in frames if x.f_code in _RECURRENT_STEPS)
        selves = [x.f_locals.get("self") for x in frames if x.f_code.co_name == "forward"]
        layers = [self.around.modules[id(x)][1] for x in selves if id(x) in self.around.modules]
        return layers[0] if layers else None

    def _read_variables(self, frames: list[FrameType]) -> None:
        for frame in frames:
            code = frame.f_code
            reused = code.co_varnames[: code.co_argcount]  # `x = layer(x)` says nothing about it.
            for name, x in frame.f_locals.items():
                window = self._known(x._array) if isinstance(x, Tensor) else None
                if window and window.block.value and name not in reused and name.strip("_"):
                    self.variables.setdefault(self.value(x), name)

    def _name_recurrent_steps(self) -> None:
        """A step ends with the new h, and its own variables name the gates and c."""
        for h in self._steps.values():
            self.variables.setdefault(h, "h")
        self._read_variables(list(self._steps))

    def after_node(self, node: Any, memory: Any, grad: Any, sent: Any) -> None:
        super().after_node(node, memory, grad, sent)
        if self.active and isinstance(grad, Tensor) and node in self._values:
            self.gradient_of.setdefault(self.value(grad), self._values[node])


def _other_streams() -> tuple[Any, ...]:
    _, words, *rest = np.random.get_state()
    return bytes(words), rest, random.getstate()  # type: ignore[arg-type]


def _one_tensor(result: Any) -> Tensor:
    if not isinstance(result, Tensor):
        raise TypeError(
            f"derive: the function must return one tensor, but returned a {type(result).__name__}. "
            "Return just the loss, or pick one result, as in `lambda x: rnn(x)[0]`."
        )
    return result
