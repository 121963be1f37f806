"""Running a step once, eagerly, while noting its ops, what it reads, and what it leaves behind."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..core import dtypes
from ..core.graph import Leaf
from ..core.modes import mode
from ..core.tensor import Tensor
from ..ops import conversion
from ..watching import Origin, user_origin
from .chains import goes_straight_to_return
from .facts import Facts, Known, Place
from .inputs import Input
from .kinds import MISSING
from .reading import Reader
from .recording import Recorder
from .updates import Numbers, groups_of, trace_update

ONE_AT_A_TIME = threading.Lock()


class Tracer(Recorder):
    """A recorder that also finds the step's inputs, wherever they are."""

    def __init__(self, spelled_out: bool) -> None:
        super().__init__(spelled_out)
        self.facts = Facts(self._on_tensor, self._refuse_here)
        self.numbers = Numbers(self.facts, self)
        self.tensors: dict[int, Input] = {}
        self.schedulers: list[Known] = []
        self.returned_numbers: list[Tensor] = []  # From `return loss.item()`.
        self.assignments: list[tuple[Place, Any]] = []
        # Something that happens only the first time, such as making state, spoils one trace.
        self.first_time: tuple[str, Origin | None] | None = None
        self._in_arguments = False
        self._frame: Any = None

    def run(self, function: Callable[..., Any], args: Any, named: dict[str, Any]) -> Any:
        facts, modes = self.facts, (mode.recording, mode.inference, dtypes.get_default_dtype())
        self._arguments_of(function, args, named)
        facts.open(facts.pinned(function, getattr(function, "__name__", "module")))
        self._frame = sys._getframe()
        with (
            self.recording(),
            self._watching_grads(),
            Reader(facts, self, self._on_schedule).reading(),
        ):
            result = function(*args, **named)
        self._frame = None
        if modes != (mode.recording, mode.inference, dtypes.get_default_dtype()):
            self._refuse_here("it leaves grad mode or the default dtype changed")
        if not self.obstacle:
            self._review_changes()
        return result

    def _arguments_of(self, function: Any, args: Any, named: dict[str, Any]) -> None:
        facts, self._in_arguments = self.facts, True
        code = getattr(function, "__code__", None)
        names = code.co_varnames[hasattr(function, "__self__") : code.co_argcount] if code else ()
        keywords = f"[*named] == {facts.source.name_of(list(named))}" if named else "not named"
        facts.require(f"len(args) == {len(args)} and {keywords}", "the number of arguments")
        for i, value in enumerate(args):
            name = names[i] if i < len(names) else f"input{i}"
            facts.open(facts.meet(value, f"args[{i}]", name))
        for name, value in named.items():
            facts.open(facts.meet(value, f"named[{facts.source.name_of(name)}]", name))
        self._in_arguments = False

    def _refuse_here(self, cause: str) -> None:
        self.refuse(cause, self.facts.origin)

    # Tensors

    def _on_tensor(self, known: Known) -> None:
        tensor, facts = known.value, self.facts
        array = facts.source.fresh(f"{known.code}_array")
        facts.source.lines.append(f"{array} = {known.code}._array")
        value = self.admit(tensor, known.label)
        entry = self.tensors[id(tensor)] = Input(known, array, self._in_arguments, value)
        if value is None:
            twins = [x for x in self.tensors.values() if x.array is entry.array and x.value]
            if not twins:  # The step made it, and left it in a place that we had not seen.
                return self._refuse_here(f"it changes {known.label}")
            facts.require(f"{array} is {twins[0].array_code}", known.label)
        if type(entry.node) is Leaf and not entry.node.hooks:
            facts.require(f"not {known.code}._node.hooks", f"the hooks of {known.label}")
        elif type(entry.node) is Leaf:
            node = facts.meet(entry.node, f"{known.code}._node", known.label)
            assert node is not None
            facts.open(facts.attribute(node, "hooks", f"the hooks of {known.label}"))

    @contextlib.contextmanager
    def _watching_grads(self) -> Iterator[None]:
        """Whether a step reads `.grad` before setting it decides if that is one of its inputs."""
        slot, thread = vars(Tensor)["_grad"], threading.get_ident()

        def touch(tensor: Tensor, read: bool) -> None:
            entry = self.tensors.get(id(tensor))
            if entry and not entry.grad_touched and thread == threading.get_ident():
                entry.grad_touched, entry.grad_read, entry.grad = True, read, slot.__get__(tensor)
                if read:
                    code, label = f"{entry.known.code}._grad", f"{entry.known.label}.grad"
                    working, self.working = self.working, True
                    self.facts.meet(entry.grad, code, label)
                    self.working = working

        def get(tensor: Tensor) -> Any:
            touch(tensor, True)
            return slot.__get__(tensor)

        def put(tensor: Tensor, grad: Tensor | None) -> None:
            touch(tensor, False)
            slot.__set__(tensor, grad)

        Tensor._grad = property(get, put)  # type: ignore[assignment]
        try:
            yield
        finally:
            Tensor._grad = slot

    def on_read(self, tensor: Any) -> None:
        if self.active and self._returns_at_once():
            self.returned_numbers.append(tensor)
        else:
            super().on_read(tensor)

    def _returns_at_once(self) -> bool:
        """Whether this is `tensor.item()` in the step's own `return`."""
        reader = sys._getframe(3)
        caller = reader.f_back
        if reader.f_code is not conversion.item.__code__ or caller is None:
            return False
        return caller.f_back is self._frame and goes_straight_to_return(
            caller.f_code, caller.f_lasti
        )

    # Optimizers and schedulers

    def on_optimizer(self, optimizer: Any) -> None:
        if self.active and id(optimizer) not in self.facts.known:
            self.refuse("it makes a new optimizer")
        elif self.active:
            with self._at_work():
                groups_of(self.facts, self.facts.known[id(optimizer)])

    def before_update(self, optimizer: Any) -> None:
        if self.active and any(x.value.optimizer is optimizer for x in self.schedulers):
            self.refuse("it steps a scheduler before that scheduler's optimizer")
        elif self.active:
            with self._at_work():
                self._update(self.facts.known[id(optimizer)])

    def _update(self, optimizer: Known) -> None:
        try:
            if not trace_update(optimizer, self.numbers, self):
                self.first_time = "its optimizer makes new state each time", user_origin()
        except Exception:  # A subclass's own arithmetic may need the numbers.
            self.refuse(f"the update of {type(optimizer.value).__name__} cannot be followed")

    def _on_schedule(self, scheduler: Known) -> None:
        self.schedulers.append(scheduler)

    @contextlib.contextmanager
    def _at_work(self) -> Iterator[None]:
        self.working, self.facts.by_user = True, False
        try:
            yield
        finally:
            self.working = False

    # What the step has changed

    def _review_changes(self) -> None:
        for place, now in list(self.facts.changed()):
            origin = place.owner.origin if place.kind == "contents" else place.origin
            if place.kind in ("attribute", "item") and _can_be_assigned(now, place.before):
                self.assignments.append((place, now))
            elif _may_be_setting_up(place):
                self.first_time = f"it changes {place.label}", origin
            else:
                self.refuse(f"it changes {place.label}", origin)


def _can_be_assigned(now: Any, before: Any) -> bool:
    """Tensors and flags can. A number that changes would need a new trace for every call."""
    if isinstance(now, tuple) or (type(now) is list is type(before) and len(now) == len(before)):
        return all(_can_be_assigned(x, None) for x in now)
    return now is None or isinstance(now, (Tensor, bool))


def _may_be_setting_up(place: Place) -> bool:
    if place.kind == "contents":
        return isinstance(place.owner.value, dict) or not place.by_user
    return (
        place.before is None
        or place.before is MISSING
        or place.kind == "names"
        or not place.by_user
    )
