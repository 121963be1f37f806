"""`compile`: choosing, on each call, between a trace, making a new one, and running eagerly."""

import functools
import importlib.util
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, overload

from ..core.op import observers
from ..nn.module import Module
from ..watching import Origin, describe, user_origin, watchers
from .facts import Miss
from .numpy_backend import NumpyProgram
from .program import Program
from .replay import BUSY, FAILED, Trace
from .tracing import ONE_AT_A_TIME, Tracer

MOST_TRACES = 16  # Kept at one time. The one that was used longest ago goes first.
_FREE_TRACES = 32  # After these, each new trace must be earned...
_CALLS_PER_TRACE = 100  # ...by this many calls.
_MOST_FIRST_TIMES = 3

AnyModule = TypeVar("AnyModule", bound=Module)


class CompileWarning(UserWarning):
    """A compiled function runs eagerly, because it cannot be replayed."""


class CompileError(RuntimeError):
    """The same, under `fullgraph=True`."""


def _no_trace(args: Any, named: Any) -> Miss:
    return Miss("")


class Compiled:
    """A function that runs from its traces where it can. `compile` makes these."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], backend: str, fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.backend, self.fullgraph = backend, fullgraph
        self.traces_made = 0
        self._traces: list[Trace] = []  # The latest to be used comes first.
        self._replay: Callable[[Any, Any], Any] = _no_trace
        self._shown: Trace | None = None
        self._calls = self._first_times = 0
        self._refusals = self._eager_calls_left = 0
        self._warned = False

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        if observers or watchers:  # A teaching tool, or an outer trace, wants to see each op.
            return self.__wrapped__(*args, **named)
        self._calls += 1
        result = self._replay(args, named)
        return self._after_miss(result, args, named) if type(result) is Miss else result

    def _after_miss(self, miss: Miss, args: Any, named: dict[str, Any]) -> Any:
        result: Any = miss
        for trace in self._traces[1:]:
            if result is FAILED or result is BUSY:
                break
            if type(result := trace.replay(args, named)) is not Miss:
                self._use(trace)
                return result
        if result is FAILED or result is BUSY or not self._may_trace(miss):
            return self.__wrapped__(*args, **named)
        if not ONE_AT_A_TIME.acquire(blocking=False):
            return self.__wrapped__(*args, **named)
        try:
            return self._trace(args, named)
        finally:
            ONE_AT_A_TIME.release()

    def _may_trace(self, miss: Miss) -> bool:
        if self._eager_calls_left:
            self._eager_calls_left -= 1
            return False
        if self.traces_made < _FREE_TRACES + self._calls // _CALLS_PER_TRACE:
            return True
        fix = "If that is a number, keep it in a tensor"
        self._complain(
            f"{miss.label} keeps changing, and each change needs a new trace. {fix}", miss.origin
        )
        return False

    def _trace(self, args: Any, named: dict[str, Any]) -> Any:
        tracer = Tracer(spelled_out=self.backend == "native")
        result = tracer.run(self.__wrapped__, args, named)
        if not tracer.obstacle:
            trace = Trace(tracer, result, self._build, self._compile_backward)
        self._first_times = self._first_times + 1 if tracer.first_time else 0
        if self._first_times >= _MOST_FIRST_TIMES:
            tracer.obstacle = tracer.obstacle or tracer.first_time
        if tracer.obstacle:  # It may not always do that, so try again, but ever more seldom.
            self._refusals += 1
            self._eager_calls_left = 0 if self.fullgraph else 2**self._refusals - 2
            self._complain(*tracer.obstacle)
            return result
        self.traces_made, self._refusals, self._shown = self.traces_made + 1, 0, trace
        if not tracer.first_time:
            self._use(trace)
        return result

    def _use(self, trace: Trace) -> None:
        others = [x for x in self._traces if x is not trace]
        self._traces, self._replay, self._shown = (
            [trace, *others][:MOST_TRACES],
            trace.replay,
            trace,
        )

    @property
    def _build(self) -> Callable[[Program], Any]:
        if self.backend == "numpy":
            return NumpyProgram
        from .native import build

        return build

    @property
    def _compile_backward(self) -> Callable[[Any], "Compiled"]:
        return functools.partial(Compiled, backend=self.backend, fullgraph=False)

    def _complain(self, cause: str, origin: Origin | None) -> None:
        name = getattr(self.__wrapped__, "__name__", type(self.__wrapped__).__name__)
        where = describe(origin or user_origin())
        problem = f"compile: {name} cannot be replayed, because {cause}.\n    {where}\n"
        if self.fullgraph:
            raise CompileError(f"{problem}Move that out of the function, or drop fullgraph=True.")
        if not self._warned:
            self._warned = True
            advice = "It runs eagerly instead. To have it compiled, move that out of the function."
            warnings.warn(problem + advice, CompileWarning, stacklevel=5)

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

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.__wrapped__, self.backend, self.fullgraph)


def _compiled_module(module: AnyModule, backend: str, fullgraph: bool) -> AnyModule:
    """A twin that shares all the module's attributes, so that a change to either reaches both."""
    compiled = Compiled(module, backend, fullgraph)
    members: dict[str, Any] = {
        "__call__": staticmethod(compiled),
        "__module__": type(module).__module__,
        "__reduce_ex__": lambda _, protocol: (_compiled_module, (module, backend, fullgraph)),
        "_orig_mod": property(lambda _: module),
    }
    for name in "source", "ir", "assembly", "traces_made":
        if not hasattr(module, name):
            members[name] = property(lambda _, name=name: getattr(compiled, name))  # type: ignore[misc]
    twin: AnyModule = object.__new__(type(type(module).__name__, (type(module),), members))
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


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
    make: Any = _compiled_module if isinstance(model, Module) else Compiled
    return make(model, backend, fullgraph)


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
            'pip install ".[native]"'
        )
    return "numpy"
