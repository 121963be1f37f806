"""Watching which Python state a step reads, with the hook that debuggers use.

Each place is noted just before the instruction that first touches it, so `Facts` has what it held
before the step could change it.
"""

import contextlib
import functools
import gc
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core.tensor import Tensor
from ..nn.module import Module
from ..optim.lr_scheduler import LRScheduler
from ..watching import PACKAGE
from . import kinds
from .chains import Chain, chains
from .facts import Facts, Known
from .recording import Recorder

# The parts of the library that keep settings in objects. The rest only works on tensors.
_FOLLOWED = ("nn/", "optim/", "distributions/", "amp.py", "func.py", "utils/checkpoint.py")
_NOT_FOLLOWED = ("nn/functional/", "optim/sgd.py", "optim/ada", "optim/asgd.py", "optim/scaled.py")
_HANDLED = ("Optimizer.step", "Optimizer.zero_grad", "Module.__setattr__", "Module._register")
_REFUSED = {
    "autograd/anomaly.py": "it switches anomaly detection",
    "autograd/checking.py": "it checks gradients",
    "learn/": "it uses the teaching tools",
    "optim/lbfgs.py": "L-BFGS decides from the loss how far to go",
    "serialization/": "it saves or loads a file",
    "testing.py": "it compares tensors",
    "utils/data/": "it loads its own data",
    "vision/": "it transforms images",
}
_SEEDING = ("manual_seed", "get_state", "set_state", "initial_seed")
_STANDARD = (sysconfig.get_path("stdlib") + os.sep, "<frozen")
_NUMPY = os.path.dirname(np.__file__) + os.sep


@functools.lru_cache(maxsize=4096)
def _whose(file: str) -> str:
    """ "user", "package" (someone else's), "standard", "numpy", "import", or a path in the library."""
    if file.startswith((PACKAGE, "<tinygrad_edu")):
        return "/" + file.removeprefix(PACKAGE).replace(os.sep, "/")
    if file.startswith(_NUMPY):
        return "numpy"
    if "site-packages" in file or "dist-packages" in file:
        return "package"
    if file.startswith("<frozen importlib"):
        return "import"
    return "standard" if file.startswith(_STANDARD) else "user"


@functools.lru_cache(maxsize=4096)
def _policy(path: str) -> str:
    """For a file of the library: "follow", "skip", or why a step that runs it cannot be replayed."""
    for prefix, cause in _REFUSED.items():
        if path.startswith(prefix):
            return cause
    return "follow" if path.startswith(_FOLLOWED) and not path.startswith(_NOT_FOLLOWED) else "skip"


class Reader:
    def __init__(
        self, facts: Facts, recorder: Recorder, on_schedule: Callable[[Known], None]
    ) -> None:
        self.facts, self.recorder, self._on_schedule = facts, recorder, on_schedule
        self._away: Any = None  # A frame inside which nothing is followed.

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        previous, collecting = sys.gettrace(), gc.isenabled()
        gc.disable()  # A collection would run other objects' finalisers as if the step had.
        sys._getframe().f_trace_opcodes = True  # Python 3.12 must know this beforehand.
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)
            if collecting:
                gc.enable()

    def _on_call(self, frame: types.FrameType, event: str, arg: Any) -> Any:
        if self._away is not None or self.recorder.working or self.recorder.obstacle:
            return None
        code = frame.f_code
        whose = _whose(code.co_filename)
        if whose[0] == "/":
            return self._library_call(frame, whose[1:])
        if whose == "import":
            return self._leave_alone(frame)
        if whose == "numpy" or (whose == "standard" and not self._is_users_call(frame)):
            return None
        return self._follow(frame, self._on_user_event)

    def _is_users_call(self, frame: Any) -> bool:
        dying = frame.f_code.co_name in ("remove", "_remove") and "weakref" in repr(frame.f_code)
        return bool(frame.f_back.f_trace == self._on_user_event) and not dying

    def _library_call(self, frame: types.FrameType, path: str) -> Any:
        code, policy = frame.f_code, _policy(path)
        if policy == "skip":
            if path == "random.py" and code.co_name in _SEEDING:
                self.recorder.refuse("it seeds the random stream, or reads its state")
            return None
        if policy != "follow":
            return self.recorder.refuse(policy)
        if code.co_qualname.startswith((*_HANDLED, "_Members.")):
            return None
        if path.startswith("optim/lr_scheduler/") and self._is_plain_schedule_step(frame):
            self._on_schedule(self.facts.known[id(frame.f_locals["self"])])
            return self._leave_alone(frame)
        return self._follow(frame, self._on_library_event)

    def _is_plain_schedule_step(self, frame: types.FrameType) -> bool:
        scheduler, *given = frame.f_locals.values() or [None]
        return (
            isinstance(scheduler, LRScheduler)
            and type(scheduler).step.__code__ is frame.f_code
            and id(scheduler) in self.facts.known
            and all(x is None for x in given)
        )

    def _leave_alone(self, frame: types.FrameType) -> Any:
        self._away, frame.f_trace_lines = frame, False
        self.recorder.working = True

        def until_return(frame: types.FrameType, event: str, arg: Any) -> Any:
            if event == "return":
                self._away, self.recorder.working = None, False
            return until_return

        return until_return

    def _follow(self, frame: types.FrameType, on_event: Callable[..., Any]) -> Any:
        frame.f_trace = on_event
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        code = frame.f_code
        if code.co_argcount and "." in code.co_qualname:
            self.facts.by_user = by_user = on_event == self._on_user_event
            self._method(frame.f_locals.get(code.co_varnames[0]), code.co_name, by_user)
        return on_event

    def _method(self, thing: Any, name: str, by_user: bool) -> None:
        """Operators and `super()` find a method with no path that we could follow."""
        classes = (thing if isinstance(thing, type) else type(thing)).__mro__
        if not by_user:
            classes = classes[:1] if name == "__call__" else ()
        for cls in classes:
            if kinds.is_written_in_python(cls) and (cls is classes[0] or name in vars(cls)):
                if hasattr(cls, name):
                    self.facts.open(
                        self.facts.attribute(self.facts.pinned(cls, cls.__name__), name)
                    )

    def _on_user_event(self, frame: types.FrameType, event: str, arg: Any) -> Any:
        if event == "opcode" and (chain := chains(frame.f_code).get(frame.f_lasti)):
            if _whose(frame.f_code.co_filename) == "user" or self.facts.origin is None:
                self.facts.origin = frame.f_code, frame.f_lasti
            self._read(frame, chain, by_user=True)
        return self._on_user_event

    def _on_library_event(self, frame: types.FrameType, event: str, arg: Any) -> Any:
        chain = chains(frame.f_code).get(frame.f_lasti) if event == "opcode" else None
        if chain and chain.start in ("local", "any"):  # The library's globals are constants.
            self._read(frame, chain, by_user=False)
        return self._on_library_event

    def _read(self, frame: types.FrameType, chain: Chain, by_user: bool) -> None:
        if self.recorder.obstacle:
            return
        facts = self.facts
        facts.by_user = by_user
        if chain.start == "any":
            return facts.loose_name(chain.name)
        if chain.start == "local" and _is_new_tensor(frame.f_locals.get(chain.name), facts):
            return
        known = self._start(frame, chain)
        for at, (kind, key) in enumerate(chain.links):
            if known is None:  # From here on, the objects are computed.
                for kind, key in chain.links[at:]:
                    if kind == "attribute":
                        facts.loose_name(key)
                break
            if isinstance(known.value, types.ModuleType) and (why := kinds.impurity(known.value)):
                facts.refuse(why)
            is_tensor = isinstance(known.value, Tensor)
            known = facts.attribute(known, key) if kind == "attribute" else facts.item(known, key)
            if is_tensor and known is None:
                break
        if chain.by_name:
            self._by_name(known, by_user)
        elif not chain.writes:
            facts.open(known)

    def _start(self, frame: types.FrameType, chain: Chain) -> Known | None:
        facts, name = self.facts, chain.name
        if chain.start == "import":
            module = sys.modules.get(name)
            return None if module is None else facts.pinned(module, name)
        if chain.start == "global":
            found = facts.item(facts.pinned(frame.f_globals, "globals"), name, name)
            if name in frame.f_globals or name not in frame.f_builtins:
                return found
            if name in ("getattr", "hasattr", "setattr", "vars") and not _gets_a_path(frame):
                facts.any_name()
            return facts.pinned(frame.f_builtins[name], name)
        value = frame.f_locals.get(name)
        if isinstance(value, (types.ModuleType, type)):
            return facts.pinned(value, value.__name__)
        if id(value) in facts.known:
            return facts.known[id(value)]
        if _is_users_object(value):  # It is new, but its class is not.
            facts.open(facts.pinned(type(value), type(value).__name__))
        return None

    def _by_name(self, known: Known | None, by_user: bool) -> None:
        direct = known is not None and not hasattr(type(known.value), "__getitem__")
        if known is not None and (by_user or isinstance(known.value, Module)):
            self.facts.expose(known)
        if by_user and not direct:
            self.facts.any_name()


def _gets_a_path(frame: types.FrameType) -> bool:
    """Whether the function that is being loaded has a path as its first argument."""
    found = chains(frame.f_code)
    later = [at for at in found if at > frame.f_lasti and found[at] is not found[frame.f_lasti]]
    return bool(later) and found[min(later)].start != "any"


def _is_new_tensor(value: Any, facts: Facts) -> bool:
    return type(value) is Tensor and id(value) not in facts.known and not vars(value)


def _is_users_object(value: Any) -> bool:
    return kinds.is_written_in_python(type(value)) and not kinds.is_from_library(type(value))
