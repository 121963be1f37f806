"""Running a step once, eagerly, while noting its ops, what it reads, and what it leaves behind."""

import contextlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Leaf
from ..core.modes import mode, no_grad
from ..core.op import Op
from ..core.tensor import Tensor
from ..ops import conversion
from ..watching import Origin
from . import peeking
from .bytecode import place_in_return
from .draws import noting
from .exploring import Explorer
from .facts import Known, Place
from .inputs import Input, watching_grads
from .kinds import MISSING, is_plain
from .naming import tensor_names
from .numbers import Numbers
from .program import Value
from .reading import Reader
from .recording import Recorder
from .rules import users_rules_on_arrays
from .schedules import Schedules
from .symbols import Unsupported
from .territory import users_line, whose
from .updates import Update, groups_of

ONE_AT_A_TIME = threading.Lock()
_MODE_WRAPPER = no_grad()(len).__code__  # What `@no_grad()` puts round a function.


class Tracer(Recorder):
    """A recorder that also finds the step's inputs, wherever they are."""

    def __init__(self, spelled_out: bool) -> None:
        super().__init__(spelled_out)
        self.facts = Explorer(self._refuse_read, self._on_tensor)
        self.numbers = Numbers(self.facts, self.builder)
        self.tensors: dict[int, Input] = {}
        self.schedules = Schedules(self.facts)
        self.assignments: list[tuple[Place, Any]] = []
        self.writes: dict[Any, Origin | None] = {}  # By name, the user's last line that set it.
        self.drawn: list[Any] | None = None  # Where the program will keep its random numbers.
        # From `return loss.item()`: by its place in the result, the value that was read.
        self.returned_numbers: dict[tuple[int, ...], Value] = {}
        # Something that happens only the first time, such as making state, spoils one trace.
        self.first_time: tuple[str, Origin | None] | None = None
        self._first_with_array: dict[int, Input] = {}
        self._unread_arguments: dict[tuple[CodeType | None, str], tuple[Any, str]] = {}
        self._frame: FrameType | None = None

    def run(self, function: Callable[..., Any], args: Any, named: dict[str, Any]) -> Any:
        """Call the function, and give its result."""
        modes = self._require_modes()
        with self.cautiously():
            self._meet_arguments(function, args, named)
            self.facts.open(self.facts.pinned(function, getattr(function, "__name__", "model")))
        self._frame = sys._getframe()
        grads = watching_grads(self.tensors, self._on_grad)
        try:
            with self.recording(), grads, users_rules_on_arrays(), Reader(self).reading():
                result = function(*args, **named)
        finally:
            self._frame = None
        if modes != _modes():
            self.refuse("it leaves grad mode or the default dtype changed", self.facts.origin)
        if not self.obstacle:
            with self.cautiously():
                self._review()
        return result

    def close(self) -> None:
        """Let go of the step's tensors now, without waiting for the garbage collector."""
        vars(self.facts).clear()
        vars(self.numbers).clear()
        # Another thread, or a generator that the step left unfinished, may still ask these.
        self.__dict__ = {"_thread": None, "obstacle": ("the trace has ended", None)}

    def _require_modes(self) -> tuple[Any, ...]:
        name_of, require = self.facts.source.name_of, self.facts.require
        require(f"{name_of(mode, 'mode')}.recording is {mode.recording}", "grad mode")
        if not mode.recording:
            require(f"{name_of(mode)}.inference is {mode.inference}", "grad mode")
        default = name_of(dtypes.get_default_dtype())
        require(f"{name_of(dtypes, 'dtypes')}._default is {default}", "the default dtype")
        return _modes()

    # Refusing

    def refuse(self, cause: str, origin: Origin | None = None) -> None:
        if self.obstacle is None:
            self.obstacle = cause, origin or users_line(sys._getframe())[0]

    def _refuse_read(self, cause: str) -> None:
        """What goes wrong deep inside `logging`, say, is best put as the user's call of it."""
        called = users_line(sys._getframe())[1] if self.facts.origin else ""
        if called and not called.startswith("contextlib"):
            cause = f"it calls {called}, which has state of its own"
        self.refuse(cause, self.facts.origin)

    def set_up(self, cause: str) -> None:
        """The step is doing something that it should need to do only once. Trace the next call."""
        self.refuse(cause)
        self.first_time = self.obstacle

    def stumble(self, error: Exception) -> None:
        explained = isinstance(error, Unsupported) and error.args
        cause = str(error) if explained else f"the compiler could not follow it ({error!r:.200})"
        self.refuse(cause, self.facts.origin)

    @contextlib.contextmanager
    def cautiously(self) -> Iterator[None]:
        """A block whose errors make the step run eagerly. They are not the step's own."""
        try:
            yield
        except Exception as error:
            self.stumble(error)

    # Arguments

    def _meet_arguments(self, function: Any, args: Any, named: dict[str, Any]) -> None:
        """We will see what is read of a named parameter. Any other counts as read in full."""
        facts, source = self.facts, self.facts.source
        plain = inspect.isfunction(getattr(function, "__func__", function))
        code = function.__code__ if plain else None
        variables = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
        positional = variables[inspect.ismethod(function) : code.co_argcount] if code else ()
        count = f"len(args) == {len(args)}" if args else "not args"
        keywords = f"[*named] == {source.name_of(list(named), 'keys')}" if named else "not named"
        facts.require(f"{count} and {keywords}", "the number of arguments")
        names = [*positional, *(f"input{i}" for i in range(len(positional), len(args)))]
        given = [(names[i], value, f"args[{i}]") for i, value in enumerate(args)]
        given += [(name, x, f"named[{source.literal(name)}]") for name, x in named.items()]
        followed = code is not None and whose(code.co_filename) in ("user", "package")
        for name, value, path in given:
            if code is None or not followed or name not in variables or name in code.co_cellvars:
                facts.open(facts.meet(value, path, name))
            elif is_plain(value):  # A batch's number, say, is no fact unless it is used.
                self._unread_arguments[code, name] = value, path
            else:
                facts.meet(value, path, name)
        for entry in self.tensors.values():
            entry.is_passing = True

    def on_variable(self, code: CodeType, name: str) -> None:
        if self._unread_arguments and (code, name) in self._unread_arguments:
            self.facts.meet(*self._unread_arguments.pop((code, name)), name)

    # Tensors

    def _on_tensor(self, known: Known) -> None:
        tensor, facts = known.value, self.facts
        array = facts.source.fresh(f"{known.code}_array")
        facts.source.lines.append(f"{array} = {known.code}._array")
        entry = self.tensors[id(tensor)] = Input(known, array, self.admit(tensor, known.label))
        first = self._first_with_array.setdefault(id(entry.array), entry)
        if first is not entry:
            facts.require(f"{array} is {first.array_code}", known.label)
        elif entry.value is None:  # The step made it, and left it in a place that we had not seen.
            self._refuse_read(f"it changes {known.label}")
        if entry.hooked:
            label, path = f"the hooks of {known.label}", f"{known.code}._leaf.hooks"
            facts.open(facts.meet(tensor._leaf.hooks, path, label))

    def _on_grad(self, entry: Input) -> None:
        with self._at_work():
            self.facts.meet(entry.grad, f"{entry.known.code}._grad", f"{entry.known.label}.grad")

    def _draw(self, op: Op, args: list[Any], result: Any) -> Value:
        self.drawn = [] if self.drawn is None else self.drawn
        return super()._draw(op, [noting(args[0], self.drawn), *args[1:]], result)

    def on_read(self, tensor: Any) -> None:
        place = self._place_in_result(sys._getframe(2)) if self.active else None
        if place is None:
            return super().on_read(tensor)
        with self._at_work():
            self.returned_numbers[place] = self.value(tensor)

    def _place_in_result(self, reader: FrameType) -> tuple[int, ...] | None:
        """If `reader` is a call of `item()` in the step's own `return`, where its number goes."""
        caller = reader.f_back
        if reader.f_code is not conversion.item.__code__ or caller is None:
            return None
        outer = caller.f_back
        while outer is not None and outer.f_code is _MODE_WRAPPER:
            outer = outer.f_back
        return place_in_return(caller.f_code, caller.f_lasti) if outer is self._frame else None

    # Optimizers

    def on_optimizer(self, optimizer: Any) -> None:
        if self.active and id(optimizer) not in self.facts.known:
            self.refuse("it makes a new optimizer")
        elif self.active:
            with self._at_work():
                groups_of(self.facts, self.facts.known[id(optimizer)])

    def before_update(self, optimizer: Any) -> None:
        if self.active and self.schedules.has_stepped(optimizer):
            self.refuse("it steps a scheduler before that scheduler's optimizer")
        elif self.active:
            with self._at_work():
                known = self.facts.known[id(optimizer)]
                if not Update(known, self.facts, self.numbers, self).trace():
                    cause = "its optimizer makes new state each time"
                    self.first_time = cause, self.facts.origin

    @contextlib.contextmanager
    def _at_work(self) -> Iterator[None]:
        before = self.working, self.facts.by_user
        self.working, self.facts.by_user = True, False
        try:
            with self.cautiously():
                yield
        finally:
            self.working, self.facts.by_user = before

    # What the step has changed

    def _review(self) -> None:
        for place, value in list(self.facts.changed()):
            self._review_place(place, value)
        self.facts.require_distinct({type(place.owner.value) for place, _ in self.assignments})
        self._review_arrays()
        entries = self.tensors.values()
        names = tensor_names(self.facts.known.values(), [x.known for x in entries])
        for entry in entries:
            entry.rename(names[entry.known])
            self._review_hooks(entry)

    def _review_place(self, place: Place, value: Any) -> None:
        whole = place.kind not in ("attribute", "item")
        name = place.label if place.key == "cell_contents" else place.key
        origin = place.owner.origin if whole else self.writes.get(name, place.origin)
        if place.unread or (not whole and _can_be_assigned(value)):
            self.assignments.append((place, value))
            if entry := self.tensors.get(id(place.before)):
                entry.is_passing = True
        elif _may_be_setting_up(place):
            self.first_time = f"it changes {place.label}", origin
        else:
            self.refuse(f"it changes {place.label}", origin)

    def _review_arrays(self) -> None:
        """A NumPy array is a constant and a tensor an input, so they must not be one memory."""
        shared = [x for x in self.tensors.values() if x.storage.exposed_at]
        for known in self.facts.known.values():
            is_read = known.opened and isinstance(known.value, np.ndarray)
            if is_read and any(np.may_share_memory(known.value, x.array) for x in shared):
                cause = f"it uses both the NumPy array {known.label} and a tensor that shares it"
                self.refuse(cause, known.origin)

    def _review_hooks(self, entry: Input) -> None:
        code, leaf = entry.known.code, entry.known.value._leaf
        if leaf is None or entry.hooked:
            return
        label = f"the hooks of {entry.name}"
        if leaf.hooks:
            self.refuse(f"it changes {label}", self.writes.get("register_hook"))
        elif self.has_backward and type(entry.node) is Leaf:
            self.facts.require(f"not {code}._node.hooks", label)
        elif self.has_backward:  # It may start to require a gradient during the step.
            self.facts.require(f"not ({code}._leaf and {code}._leaf.hooks)", label)


def _modes() -> tuple[Any, ...]:
    return mode.recording, mode.inference, dtypes.get_default_dtype()


def _can_be_assigned(value: Any) -> bool:
    """Tensors and flags can. A number that is read and changed would need a trace for each call."""
    if isinstance(value, (tuple, list, dict)):
        return all(map(_can_be_assigned, peeking.items_of(value)))
    return value is None or isinstance(value, (Tensor, bool))


def _may_be_setting_up(place: Place) -> bool:
    if place.kind == "contents":
        return isinstance(place.owner.value, dict) or not place.by_user
    was_empty = place.before is None or place.before is MISSING
    return was_empty or place.kind == "names" or not place.by_user
