"""`compile`: choosing, on each call, between a trace, making a new one, and running eagerly."""

import contextlib
import functools
import importlib.util
import math
import sys
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any, overload

from ..core.op import observers
from ..nn.module import Module
from ..watching import Origin, describe, is_ours, user_origin, watchers
from . import recording
from .draws import drawing_again
from .facts import Miss
from .modules import AnyModule, twin_of
from .numpy_backend import NumpyProgram
from .program import Program
from .replay import Built, Trace
from .tracing import ONE_AT_A_TIME, Tracer

MOST_TRACES = 16  # Kept at one time. The one that was used longest ago goes first.
_FREE_TRACES = 32  # A trace costs as much as hundreds of calls. After these, each must be earned
_REPLAYS_PER_TRACE = 500  # by this many replays,
_MISSES_PER_TRACE = 100  # or by waiting: 1, 4, 9... times this many calls that no trace fits.
_MOST_FIRST_TIMES = 3  # A step that sets something up this often in a row always will.


class CompileWarning(UserWarning):
    """A compiled function runs eagerly, because it cannot be replayed."""


class CompileError(RuntimeError):
    """The same, under `fullgraph=True`."""


def _no_trace(args: Any, named: Any) -> Miss:
    return Miss("what it is given")


class Compiled:
    """A function that runs from its traces where it can. `compile` makes these.

    `traces_made` and `replays` count the calls that gave a trace, and those that used one.
    """

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], backend: str, fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.backend, self.fullgraph = backend, fullgraph
        self.traces_made = self.replays = 0
        self._traces: list[Trace] = []  # The latest to be used comes first.
        self._replay: Callable[[Any, Any], Any] = _no_trace
        self._shown: Trace | None = None
        self._misses = self._first_times = self._refusals = self._eager_calls_left = 0
        self._warned = False

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        if observers or watchers:  # A teaching tool, or an outer trace, wants to see each op.
            return self.__wrapped__(*args, **named)
        result = self._replay(args, named)
        if type(result) is Miss:
            return self._after_miss(result, args, named)
        self.replays += 1
        return result

    def _after_miss(self, miss: Miss, args: Any, named: dict[str, Any]) -> Any:
        last = miss
        for trace in self._traces[1:]:
            if last.drawn is not None:
                break
            if type(last := trace.replay(args, named)) is not Miss:
                self._use(trace)
                self.replays += 1
                return last
        self._misses += 1
        if last.drawn is not None:  # The facts held, but the program could not run.
            self._drop_faulty()
            with drawing_again(last.drawn) if last.drawn else contextlib.nullcontext():
                return self.__wrapped__(*args, **named)
        if not self._may_trace(miss) or ONE_AT_A_TIME.locked():
            return self.__wrapped__(*args, **named)
        with ONE_AT_A_TIME, contextlib.closing(Tracer(self.backend == "native")) as tracer:
            return self._keep(tracer, tracer.run(self.__wrapped__, args, named))

    def _may_trace(self, miss: Miss) -> bool:
        if self._eager_calls_left:
            self._eager_calls_left -= 1
            return False
        earned = self.replays // _REPLAYS_PER_TRACE + math.isqrt(self._misses // _MISSES_PER_TRACE)
        if self.traces_made < _FREE_TRACES + earned:
            return True
        cause = f"{miss.label} keeps changing, and each change needs a new trace"
        self._complain(f"{cause}. Keep shapes fixed, and changing numbers in tensors", miss.origin)
        return False

    def _keep(self, tracer: Tracer, result: Any) -> Any:
        """Make a trace of the call that has just given `result`, if it is fit for one."""
        if not tracer.obstacle:
            with tracer.cautiously():
                trace = Trace(tracer, result, _builder(self.backend), self._compile_backward)
        if tracer.ops > recording.MOST_OPS:  # Finding that out was slow, so do not soon try again.
            self._refusals += 12
        self._first_times = self._first_times + 1 if tracer.first_time else 0
        if tracer.first_time and self._first_times >= _MOST_FIRST_TIMES:
            self._give_up(*(tracer.obstacle or tracer.first_time))
        elif tracer.obstacle and tracer.obstacle is not tracer.first_time:
            self._give_up(*tracer.obstacle)
        elif not tracer.obstacle:
            self.traces_made, self._refusals, self._shown = self.traces_made + 1, 0, trace
            for old in self._traces:
                old.let_go()
            if not tracer.first_time:
                self._use(trace)
        return result

    def _use(self, trace: Trace) -> None:
        self._traces = [trace, *(x for x in self._traces if x is not trace)][:MOST_TRACES]
        self._replay, self._shown = trace.replay, trace

    def _drop_faulty(self) -> None:
        for trace in [x for x in self._traces if x.fault]:
            self._traces = [x for x in self._traces if x is not trace]
            self._replay = self._traces[0].replay if self._traces else _no_trace
            self._eager_calls_left = sys.maxsize
            self._complain(f"the compiler could not build it ({trace.fault!r:.200})", None)

    def _compile_backward(self, function: Callable[..., Any]) -> "Compiled":
        return Compiled(function, self.backend, fullgraph=False)

    def _give_up(self, cause: str, origin: Origin | None) -> None:
        """The step may not always do what it did, so it is traced again, but ever more seldom."""
        self._refusals += 1
        self._eager_calls_left = 0 if self.fullgraph else 2**self._refusals - 2
        self._complain(cause, origin)

    def _complain(self, cause: str, origin: Origin | None) -> None:
        if self._warned:
            return
        name = getattr(self.__wrapped__, "__name__", type(self.__wrapped__).__name__)
        caller = user_origin()
        problem = f"compile: {name} cannot be replayed, because {cause}.\n    "
        problem += f"{describe(origin or caller)}\n"
        if self.fullgraph:
            raise CompileError(f"{problem}Move that out of the function, or drop fullgraph=True.")
        self._warned = True
        advice = "It runs eagerly instead. To have it compiled, move that out of the function."
        warnings.warn(problem + advice, CompileWarning, stacklevel=_levels_to_user())

    def _latest(self, what: str) -> str:
        if self._shown is None:
            raise RuntimeError(f"There is no {what} until a call has been traced. Call it first.")
        text: str | None = getattr(self._shown.built, what, None)
        if text is None:
            raise RuntimeError(
                f'There is no {what}: this trace runs on NumPy. Use backend="native".'
            )
        return text

    source = property(lambda self: self._latest("code"), doc="The Python code of the latest trace.")
    ir = property(lambda self: self._latest("ir"), doc="Its LLVM IR, on the native back end.")
    assembly = property(lambda self: self._latest("assembly"), doc="Its machine code, as text.")

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self.__wrapped__, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # It is a decorator's.
            return name
        return Compiled, (self.__wrapped__, self.backend, self.fullgraph)


def _builder(backend: str) -> Callable[[Program], Built]:
    return NumpyProgram if backend == "numpy" else _build_native


def _build_native(program: Program) -> Built:
    from .native import build  # Loading LLVM takes a while, and a trace may never be used.

    return build(program)


def _levels_to_user() -> int:
    """The `stacklevel` at which the caller's warning names a line outside this package."""
    frame, levels = sys._getframe(1), 1
    while frame.f_back is not None and is_ours(frame.f_code):
        frame, levels = frame.f_back, levels + 1
    return levels


@overload
def compile(
    model: AnyModule, backend: str = ..., fullgraph: bool = ..., **options: Any
) -> AnyModule: ...
@overload
def compile(
    model: Callable[..., Any], backend: str = ..., fullgraph: bool = ..., **options: Any
) -> Compiled: ...
@overload
def compile(
    model: None = None, backend: str = ..., fullgraph: bool = ..., **options: Any
) -> Callable[[Any], Any]: ...
def compile(
    model: Any = None, backend: str = "auto", fullgraph: bool = False, **options: Any
) -> Any:
    """Make a function or a module faster, with the same results. It also works as a decorator.

    The first call is traced, and later ones replay the trace for as long as it applies. `backend`
    is "numpy", "native" (machine code, through llvmlite) or "auto", for native if it is installed.
    A step that cannot be replayed runs eagerly with one warning; with `fullgraph` it raises.
    """
    backend, disabled = _chosen(backend), options.pop("disable", False)
    for name, value in options.items():
        if name not in ("mode", "dynamic", "options"):
            raise TypeError(f"compile: there is no option {name}.")
        if value and value != "default":
            raise NotImplementedError(f"compile: {name}={value!r} is not supported. Leave it out.")
    if model is None:
        return functools.partial(compile, backend=backend, fullgraph=fullgraph, disable=disabled)
    if not callable(model) or isinstance(model, type):
        raise TypeError(f"compile: expected a function or a module, but got {model!r:.60}.")
    if disabled:
        return model
    make = functools.partial(Compiled, backend=backend, fullgraph=fullgraph)
    return twin_of(model, make) if isinstance(model, Module) else make(model)


def _chosen(backend: str) -> str:
    if backend not in ("auto", "numpy", "native"):
        raise ValueError(f'compile: backend is "auto", "numpy" or "native", not {backend!r}.')
    if backend == "numpy":
        return backend
    if importlib.util.find_spec("llvmlite") is not None:
        return "native"
    if backend == "native":
        raise ImportError(
            'compile: backend="native" needs llvmlite. In the project\'s folder, run: '
            'pip install -e ".[native]"'
        )
    return "numpy"
