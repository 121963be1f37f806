"""Following the chains of one frame, just before the step does."""

import collections
import importlib.util
import inspect
import sys
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from ..core.op import Op
from ..nn.module import Module
from . import kinds, peeking
from .chains import Chain, Link, chains
from .contents import require_contents, require_layers
from .facts import Known
from .kinds import MISSING, is_plain
from .territory import whose

if TYPE_CHECKING:
    from .reading import Reader

_GROWING = ("append", "appendleft", "extend", "insert")


class Follower:
    """Follows the chains of one frame, as it comes to them."""

    def __init__(self, reader: "Reader", code: CodeType, by_user: bool) -> None:
        self.reader, self.tracer, self.facts = reader, reader.tracer, reader.facts
        self.by_user, self._chains = by_user, chains(code)
        self._is_users = whose(code.co_filename) == "user" and code.co_filename != "<string>"
        self._settled: set[int] = set()  # The offsets of links whose owner turned out to be known.
        reader.seen_user |= self._is_users

    def __call__(self, frame: FrameType, event: str, arg: Any) -> "Follower":
        if event == "opcode" and frame.f_lasti in self._chains and not self.tracer.obstacle:
            self.facts.by_user = self.by_user
            if self._is_users or (self.by_user and not self.reader.seen_user):
                self.facts.origin = frame.f_code, frame.f_lasti
            try:
                for chain in self._chains[frame.f_lasti]:
                    self._read(frame, chain)
            except Exception as error:  # An odd object must not break the user's step.
                self.tracer.stumble(error)
        elif event == "exception" and not self.tracer.obstacle:
            with self.tracer.cautiously():
                self._on_exception(*arg[1:])
        return self

    def _read(self, frame: FrameType, chain: Chain) -> None:
        if chain.start == "identity":
            self.facts.compares_identity |= self.by_user
        elif chain.start == "import":
            self._import(frame, chain.name)
        elif chain.start not in ("computed", "asked"):
            self._settled.difference_update(link.offset for link in chain.links)
            self._walk(frame, self._variable(frame, chain), chain)
        elif (link := chain.links[0]).offset not in self._settled:
            self._computed(frame, link, may_lack=chain.start == "asked")

    def _computed(self, frame: FrameType, link: Link, may_lack: bool) -> None:
        name = self._key(frame, link)
        self._note_write(link.writes, name)
        if self.by_user and name in kinds.READERS:
            self.facts.allow_any_name()
        if name == "__setattr__" and frame.f_code.co_argcount:  # After `super()`, with any name.
            if known := self.facts.known.get(id(frame.f_locals.get(frame.f_code.co_varnames[0]))):
                self.facts.attribute(known, MISSING)
        elif self.by_user or type(name) is str:
            self.facts.attribute_of_any(name if type(name) is str else MISSING, may_lack)

    def _on_exception(self, error: BaseException, trail: Any) -> None:
        """If the step catches it, the step depends on whatever raised it."""
        while trail is not None and trail.tb_frame.f_code is not Op._run.__code__:
            trail = trail.tb_next
        if trail is not None:
            # Our own code does this only on a first call, as `AveragedModel` does.
            stop = self.tracer.refuse if self.by_user else self.tracer.set_up
            stop("it catches an op's error, and so depends on a tensor's values")
        elif isinstance(error, AttributeError) and id(error.obj) in self.facts.known and error.name:
            self.facts.attribute(self.facts.known[id(error.obj)], error.name)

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
            if isinstance(value, ModuleType):
                self._settled.update(link.offset for link in chain.links)
            return facts.pinned(value, name) if patchable else None
        names = facts.pinned(frame.f_globals, "globals")
        if chain.use == "replaced" and not chain.links:
            facts.replace(names, "item", name, name)
            return None
        found = facts.item(names, name, name) or facts.known.get(id(frame.f_globals.get(name)))
        if name in frame.f_globals:
            return found
        return facts.item(facts.pinned(frame.f_builtins, "builtins"), name, name)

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
        if known is None or (chain.callee and self._will_be_followed(frame, known, chain.callee)):
            return
        if self.by_user and chain.callee and _is_numpys(frame, chain.callee):
            self.facts.hand_to_numpy(known)
        elif chain.use == "loop" and type(known.value) in (list, tuple):
            require_contents(self.facts, known)
        elif chain.use in ("any", "loop"):
            self.facts.open(known)

    def _will_be_followed(self, frame: FrameType, argument: Known, callee: Chain) -> bool:
        """Whether a container is about to become a variable of one of the user's functions."""
        if not (self.by_user and isinstance(argument.value, kinds.READ_IN_FULL)):
            return False
        function = _peek(frame, callee, peeking.function_or_attribute_of)
        if isinstance(function, Module) and vars(function).get("_plain_call"):
            plain = type(function).__call__ is Module.__call__
            function = peeking.function_or_attribute_of(function, "forward") if plain else None
        if not isinstance(function, FunctionType):
            return False
        packs = function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        return not packs and whose(function.__code__.co_filename) == "user"

    def _link(self, owner: Known, link: Link, key: Any, replaced: bool) -> Known | None:
        facts, thing, kind = self.facts, owner.value, link.kind
        if key == "values" and kind == "attribute" and kinds.is_registry(type(thing)):
            for layer in require_layers(facts, owner):
                facts.open(layer)
            return None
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
        self.tracer.schedules.on_use(owner, kind, key)

    def _key(self, frame: FrameType, link: Link) -> Any:
        """A link's key, or MISSING. One that is a variable gets its fact when it is loaded."""
        if type(link.key) is not Chain:
            return link.key if is_plain(link.key) else MISSING
        key = _peek(frame, link.key, peeking.plain_attribute_of)
        return key if is_plain(key) and not isinstance(key, slice) else MISSING

    def _note_write(self, writes: bool, key: Any) -> None:
        if writes and self.by_user:
            self.tracer.writes[key] = self.facts.origin


def _is_numpys(frame: FrameType, callee: Chain) -> bool:
    function = _peek(frame, callee, peeking.plain_attribute_of)
    return isinstance(function, kinds.CODE) and str(getattr(function, "__module__", "")) == "numpy"


def _peek(frame: FrameType, chain: Chain, attribute_of: Callable[[Any, str], Any]) -> Any:
    """What a variable and its attributes give, without making that a fact."""
    variables = frame.f_globals if chain.start == "global" else frame.f_locals
    thing = variables.get(chain.name, MISSING)
    for link in chain.links:
        thing = attribute_of(thing, link.key)
    return thing
