"""Watching which Python state a step reads, with the hook that debuggers use.

Python calls `Reader` as each function starts, and a `Follower` before each instruction of those
that matter. So each place is noted just before the step first touches it, while it still holds
what it held before the step.
"""

import contextlib
import functools
import gc
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any

from ..core.tensor import Tensor
from ..watching import is_ours
from . import kinds
from .following import Follower
from .territory import is_engine, policy, whose

if TYPE_CHECKING:
    from .tracing import Tracer


class Reader:
    """Decides, for each function that the step calls, whether to follow it."""

    def __init__(self, tracer: "Tracer") -> None:
        self.tracer, self.facts = tracer, tracer.facts
        self.seen_user = False  # Until then, another package's lines stand in for the user's.
        self._methods = _tensor_methods()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        previous, collecting, hook = sys.gettrace(), gc.isenabled(), self._on_call
        gc.disable()  # A collection would run other objects' finalisers as if the step had.
        sys._getframe().f_trace_opcodes = True  # Python 3.12 must know this beforehand.
        sys.settrace(hook)
        try:
            yield
        finally:
            if sys.gettrace() is not hook:
                self.tracer.refuse("it starts a debugger", self.facts.origin)
            if sys.gettrace() in (hook, None):
                sys.settrace(previous)
            if collecting:
                gc.enable()

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self.tracer.working or self.tracer.obstacle:
            return None
        owner = whose(frame.f_code.co_filename)
        if owner == "library":
            return self._library_call(frame)
        if owner == "import":
            return self._leave_alone(frame)
        if owner == "numpy" or (owner == "standard" and not self._is_users_call(frame)):
            return None
        return self._follow(frame, by_user=True)

    def _is_users_call(self, frame: Any) -> bool:
        code = frame.f_code
        if code is functools.cached_property.__get__.__code__:
            return False  # We have noted the attribute that it is about to fill.
        if code.co_name in ("remove", "_remove") and "weakref" in code.co_filename:
            return False  # Some object has just died.
        return getattr(frame.f_back.f_trace, "by_user", False) or id(code) in self.facts.functions

    def _library_call(self, frame: FrameType) -> Any:
        verdict = policy(frame.f_code.co_filename, frame.f_code.co_qualname)
        if verdict == "schedule" and self.tracer.schedules.postpone(frame):
            return self._leave_alone(frame)
        if verdict in ("follow", "schedule"):
            return self._follow(frame, by_user=False)
        if verdict == "skip":
            self._tensor_method(frame)
        elif verdict == "set up":
            self.tracer.set_up("it sets up a lazy layer each time")
        else:
            self.tracer.refuse(verdict)
        return None

    def _tensor_method(self, frame: FrameType) -> None:
        """A method or an operator that has run may be replaced before the next call."""
        methods = self._methods.get(id(frame.f_code))
        if methods and not self._is_engines_call(frame):
            variables, facts = frame.f_locals, self.facts
            cells = tuple(id(variables.get(name)) for name in frame.f_code.co_freevars)
            cls = next((type(x) for x in variables.values() if isinstance(x, Tensor)), Tensor)
            for name in methods.get(cells, ()):
                facts.attribute(facts.pinned(cls, cls.__name__), name)

    def _is_engines_call(self, frame: Any) -> bool:
        """Eagerly, the engine and the rules do most of their work on arrays instead."""
        caller = frame.f_back
        in_rule = self.tracer.builder.in_backward and not caller.f_trace
        return in_rule or is_engine(caller.f_code.co_filename)

    def _leave_alone(self, frame: FrameType) -> Any:
        """Follow and record nothing until this frame returns."""
        self.tracer.working, frame.f_trace_lines = True, False

        def until_return(frame: FrameType, event: str, arg: Any) -> Any:
            self.tracer.working = event != "return"
            return until_return

        return until_return

    def _follow(self, frame: FrameType, by_user: bool) -> Follower:
        frame.f_trace = follower = Follower(self, frame.f_code, by_user)
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        with self.tracer.cautiously():
            self.facts.by_user = by_user
            if by_user or frame.f_code.co_name == "__call__":
                self._method(frame, by_user)
            if by_user:
                self._closure(frame.f_code)
        return follower

    def _method(self, frame: FrameType, by_user: bool) -> None:
        """Calls, operators and `super()` find a method by no path that we could follow."""
        code, facts = frame.f_code, self.facts
        first = frame.f_locals.get(code.co_varnames[0]) if code.co_varnames else None
        if not code.co_argcount:  # A decorator's wrapper takes `*args`.
            first = first[0] if type(first) is tuple and first else None
        classes = (first if isinstance(first, type) else type(first)).__mro__
        for cls in filter(kinds.is_written_in_python, classes if by_user else classes[:1]):
            names = [code.co_name] if "." in code.co_qualname else []
            if by_user and id(code) not in facts.functions and code.co_name not in vars(cls):
                names += [k for k, x in vars(cls).items() if getattr(x, "__code__", None) is code]
            for name in names:
                if name in vars(cls) or (cls is classes[0] and hasattr(cls, name)):
                    facts.open(facts.attribute(facts.pinned(cls, cls.__name__), name))
                    if id(first) in facts.known and not isinstance(first, (type, Tensor)):
                        facts.require_class(facts.known[id(first)])

    def _closure(self, code: CodeType) -> None:
        """We have a function's cells if we know the function, or saw the step make it."""
        if id(code) not in self.facts.functions and set(code.co_freevars) - {"__class__"}:
            self.tracer.refuse(f"it calls {code.co_name} in a way that cannot be followed")
        self.facts.functions.update(id(x) for x in code.co_consts if isinstance(x, CodeType))


def _tensor_methods() -> dict[int, dict[tuple[int, ...], list[str]]]:
    """The names of Tensor's public methods and operators, by the ids of their code and cells.

    The code alone would not do: all the methods that one function has made share theirs.
    """
    found: dict[int, Any] = defaultdict(lambda: defaultdict(list))
    for name, member in vars(Tensor).items():
        is_public = name[0] != "_" or name[:2] == "__"
        if is_public and isinstance(member, FunctionType) and is_ours(member.__code__):
            cells = tuple(id(cell.cell_contents) for cell in member.__closure__ or ())
            found[id(member.__code__)][cells].append(name)
    return found
