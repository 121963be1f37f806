"""Watching which Python state a step reads, with the hook that debuggers use.

Python calls `Reader` as each function starts, and a `_Follower` before each instruction of those
that matter. So each place is noted just before the step first touches it, while it still holds
what it held before the step.
"""

import collections
import contextlib
import functools
import gc
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from ..core.op import Op
from ..core.tensor import Tensor
from . import kinds, peeking
from .chains import Chain, Link, chains
from .facts import Known
from .kinds import MISSING, is_plain
from .territory import policy, whose

if TYPE_CHECKING:
    from .tracing import Tracer

_GROWING = ("append", "appendleft", "extend", "insert")


class Reader:
    """Decides, for each function that the step calls, whether to follow it."""

    def __init__(self, tracer: "Tracer") -> None:
        self.tracer, self.facts = tracer, tracer.facts
        self.seen_user = False  # Until then, another package's lines stand in for the user's.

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
        if verdict == "schedule" and self.tracer.postpone_schedule(frame):
            return self._leave_alone(frame)
        if verdict in ("follow", "schedule"):
            return self._follow(frame, by_user=False)
        if verdict == "set up":
            self.tracer.set_up("it sets up a lazy layer each time")
        elif verdict != "skip":
            self.tracer.refuse(verdict)
        return None

    def _leave_alone(self, frame: FrameType) -> Any:
        """Follow and record nothing until this frame returns."""
        self.tracer.working, frame.f_trace_lines = True, False

        def until_return(frame: FrameType, event: str, arg: Any) -> Any:
            self.tracer.working = event != "return"
            return until_return

        return until_return

    def _follow(self, frame: FrameType, by_user: bool) -> "_Follower":
        frame.f_trace = follower = _Follower(self, frame.f_code, by_user)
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


class _Follower:
    """Follows the chains of one frame, as it comes to them."""

    def __init__(self, reader: Reader, code: CodeType, by_user: bool) -> None:
        self.reader, self.tracer, self.facts = reader, reader.tracer, reader.facts
        self.by_user, self._chains = by_user, chains(code)
        self._is_users = whose(code.co_filename) == "user" and code.co_filename != "<string>"
        self._settled: set[int] = set()  # The offsets of links whose owner turned out to be known.
        reader.seen_user |= self._is_users

    def __call__(self, frame: FrameType, event: str, arg: Any) -> "_Follower":
        if event == "opcode" and frame.f_lasti in self._chains and not self.tracer.obstacle:
            self.facts.by_user = self.by_user
            if self._is_users or (self.by_user and not self.reader.seen_user):
                self.facts.origin = frame.f_code, frame.f_lasti
            try:
                for chain in self._chains[frame.f_lasti]:
                    self._read(frame, chain)
            except Exception as error:  # An odd object must not break the user's step.
                self.tracer.stumble(error)
        elif event == "exception" and _comes_from_an_op(arg[2]):
            self.tracer.refuse("it catches an op's error, and so depends on a tensor's values")
        return self

    def _read(self, frame: FrameType, chain: Chain) -> None:
        if chain.start == "identity":
            self.facts.compares_identity |= self.by_user
        elif chain.start == "import":
            self._import(frame, chain.name)
        elif chain.start != "computed":
            self._settled.difference_update(link.offset for link in chain.links)
            self._walk(frame, self._variable(frame, chain), chain)
        elif (link := chain.links[0]).offset not in self._settled:
            name = self._key(frame, link)
            self._note_write(link.writes, name)
            if self.by_user or type(name) is str:
                self.facts.attribute_of_any(name if type(name) is str else MISSING)

    def _import(self, frame: FrameType, name: str) -> None:
        name = importlib.util.resolve_name(name, frame.f_globals.get("__package__"))
        if self.by_user and name in sys.modules:
            self.facts.open(self.facts.pinned(sys.modules[name], name))
        elif self.by_user:
            self.tracer.set_up(f"it tries to import {name} each time")

    # Where a chain starts

    def _variable(self, frame: FrameType, chain: Chain) -> Known | None:
        facts, name = self.facts, chain.name
        self._note_write(chain.use == "replaced" and not chain.links, name)
        if chain.start == "global":
            return self._global(frame, chain)
        if chain.start == "cell" and name in frame.f_code.co_freevars and self.by_user:
            facts.free_variable(name)
        self.tracer.on_variable(frame.f_code, name)
        value = frame.f_locals.get(name)
        if isinstance(value, (ModuleType, type)):
            return facts.pinned(value, value.__name__)
        if id(value) not in facts.known and chain.links:
            self._new_object(type(value), chain.links[0])
        return facts.known.get(id(value))

    def _global(self, frame: FrameType, chain: Chain) -> Known | None:
        facts, name = self.facts, chain.name
        if not self.by_user:  # The library's globals are constants, but `F.relu` can be replaced.
            value = frame.f_globals.get(name)
            patchable = isinstance(value, ModuleType) and value.__name__.endswith("nn.functional")
            self._settled.update(
                link.offset for link in chain.links if isinstance(value, ModuleType)
            )
            return facts.pinned(value, name) if patchable else None
        names = facts.pinned(frame.f_globals, "globals")
        if chain.use == "replaced" and not chain.links:
            facts.replace(names, "item", name, name)
            return None
        found = facts.item(names, name, name) or facts.known.get(id(frame.f_globals.get(name)))
        if name in frame.f_globals or is_plain(frame.f_builtins.get(name)):
            return found
        return facts.pinned(frame.f_builtins[name], name)

    def _new_object(self, cls: type, link: Link) -> None:
        """The step made this object, or it is a plain value. Only its class was there before."""
        if link.kind == "attribute" and type(link.key) is str:
            if kinds.is_written_in_python(cls) and not link.key.startswith("__"):
                self.facts.method_of(cls, link.key)
            if kinds.is_transparent(cls):
                self._settled.add(link.offset)

    # Where it leads

    def _walk(self, frame: FrameType, known: Known | None, chain: Chain) -> None:
        for link in chain.links:
            if known is None:  # The later attributes will come up again, as "computed".
                return
            self._settled.add(link.offset)
            known = self._link(known, link, self._key(frame, link), chain.use == "replaced")
        if known and chain.use == "loop" and type(known.value) in (list, tuple):
            self.facts.contents(known)
        elif chain.use in ("any", "loop"):
            self.facts.open(known)

    def _link(self, owner: Known, link: Link, key: Any, replaced: bool) -> Known | None:
        facts, thing, kind = self.facts, owner.value, link.kind
        if kind in ("get", "in"):
            method = "get" if kind == "get" else "__contains__"
            if peeking.class_member(type(thing), method) is not getattr(dict, method):
                self._settled.discard(link.offset)
                key = MISSING
            kind = "item"
        if kind == "attribute" and type(key) is not str:
            key = MISSING
        self._object_to(owner, kind, key)
        self._note_write(link.writes or key == "register_hook", key)
        if link.writes and replaced:
            facts.replace(owner, kind, key)
            return None
        if link.writes and kind == "item":
            facts.open(owner)
        return facts.attribute(owner, key) if kind == "attribute" else facts.item(owner, key)

    def _object_to(self, owner: Known, kind: str, key: Any) -> None:
        thing = owner.value
        if isinstance(thing, ModuleType) and (cause := kinds.objection(thing, owner.label)):
            self.facts.refuse(cause)
        if isinstance(thing, (list, collections.deque)) and kind == "attribute" and key in _GROWING:
            self.facts.refuse(f"it adds to the list {owner.label}")
        if self.tracer.schedules:
            self.tracer.after_schedule(owner, kind, key)

    def _key(self, frame: FrameType, link: Link) -> Any:
        """A link's key, or MISSING. One that is a variable gets its fact when it is loaded."""
        if type(link.key) is not Chain:
            return link.key if is_plain(link.key) else MISSING
        start, name, links, _ = link.key
        key = (frame.f_globals if start == "global" else frame.f_locals).get(name, MISSING)
        for inner in links:
            key = peeking.plain_attribute_of(key, inner.key)
        return key if is_plain(key) and not isinstance(key, slice) else MISSING

    def _note_write(self, writes: bool, key: Any) -> None:
        if writes and self.by_user:
            self.tracer.writes[key] = self.facts.origin


def _comes_from_an_op(trail: Any) -> bool:
    return any(frame.f_code is Op._run.__code__ for frame, _ in traceback.walk_tb(trail))
