"""A finished trace: one generated function that checks the facts, and then runs the program."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

from ..core import dtypes
from ..core.modes import mode
from ..core.storage import now
from ..core.tensor import Tensor
from .facts import Miss
from .inputs import Input, Kept, overlap
from .program import Program
from .results import Results
from .source import indented
from .tracing import Tracer

BUSY, FAILED = Miss("another thread is using the trace"), Miss("the program failed")

_REPLAY = """\
def replay(args, named):
    if not {lock}(False): return {busy}
    try:
        try:
{checks}\
        except Exception:
            return {broken}
{before}\
        try:
            {run}({arrays})
        except Exception:
            return {failed}
{after}\
        return {result}
    finally:
        {unlock}()
"""


class Built(Protocol):
    """What a back end makes of a program."""

    code: str
    run: Callable[..., None]


class Trace:
    """`replay(args, named)` gives the step's result, or a `Miss` if a fact no longer holds."""

    replay: Callable[[Any, Any], Any]

    def __init__(
        self, tracer: Tracer, result: Any, backend: Callable[[Program], Built], compile: Any
    ) -> None:
        source, results = tracer.facts.source, Results(tracer, compile)
        code = results.write(result)
        program = Program(results.stores, tracer.builder.essentials)
        written = [x for x in tracer.tensors.values() if x.value in program.stores]
        entries = [x for x in tracer.tensors.values() if x.value is not None]
        if overlap([_Before(x) for x in entries], [x in written for x in entries]):
            tracer.refuse("it writes into memory that two of its tensors share")
        self._program: Program | None = program
        self._backend, self._built = backend, None  # type: ignore[var-annotated]
        if tracer.obstacle:
            return
        checks = [*_modes(tracer), *source.lines, *_tensor_checks(tracer, set(written))]
        for (number, _), value in tracer.numbers.inputs.items():
            if value in program.inputs:
                cell = results.arrays[value] = source.variable(
                    value.dtype.type(0)[...].copy(), "cell"
                )
                results.before.append(f"{cell}[()] = {number}")
        stamps = "".join(f"{x.known.code}._storage.written_at = " for x in written)
        lock, self._names = threading.Lock(), source.objects
        self._run = source.variable(_BuildOnFirstUse(self), "run")
        self.text = _REPLAY.format(
            lock=source.variable(lock.acquire, "lock"),
            unlock=source.variable(lock.release, "unlock"),
            busy=source.name_of(BUSY, "busy"),
            broken=source.name_of(Miss("the structure of the step's state"), "broken"),
            failed=source.name_of(FAILED, "failed"),
            checks=indented(checks, 3),
            before=indented(results.before, 2),
            run=self._run,
            arrays=", ".join(results.arrays[x] for x in program.inputs),
            after=indented(
                [f"{stamps}{source.name_of(now, 'now')}()"] * bool(stamps) + results.after, 2
            ),
            result=code,
        )
        self.replay = source.define("replay", self.text)

    @property
    def built(self) -> Any:
        """The back end's work. A trace that is never used again is spared it."""
        if self._built is None:
            assert self._program is not None
            self._built, self._program = self._backend(self._program), None
            self._names[self._run] = self._built.run
        return self._built


class _BuildOnFirstUse:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def __call__(self, *arrays: Any) -> None:
        try:
            run = self._trace.built.run
        except Exception as error:  # A fault of ours must not pass for a failed check.
            raise BuildError from error
        run(*arrays)


class BuildError(BaseException):
    pass


class _Before:
    """An input's memory as it was before the step."""

    def __init__(self, entry: Input) -> None:
        self._array, self._storage = entry.array, entry.storage


def _modes(tracer: Tracer) -> list[str]:
    name_of = tracer.facts.source.name_of
    conditions = [
        f"{name_of(mode, 'mode')}.recording is {mode.recording}",
        f"{name_of(dtypes, 'dtypes')}._default is {name_of(dtypes.get_default_dtype())}",
    ]
    if not mode.recording:
        conditions.append(f"{name_of(mode)}.inference is {mode.inference}")
    return [f"if not ({' and '.join(conditions)}): return {name_of(Miss('grad mode'), 'miss')}"]


def _tensor_checks(tracer: Tracer, written: set[Input]) -> list[str]:
    """Arguments that are only read change from call to call. All other tensors seldom do."""
    source, kept = tracer.facts.source, Kept(tracer.facts.source.objects)
    name_of, lines, same, codes, clear = source.name_of, [], [], [], []
    arrays_written = {id(x.array) for x in written}
    for entry in tracer.tensors.values():
        tensor, code, array = entry.known.value, entry.known.code, entry.array_code
        kind, shape, dtype, strides, _, _ = entry.layout
        untouched = tensor._array is entry.array and tensor._node is None is entry.node
        miss = name_of(
            Miss(f"the shape or kind of {entry.known.label}", entry.known.origin), "miss"
        )
        if entry.value is None and id(entry.array) in arrays_written:
            lines.append(
                f"if {name_of(_layout_differs)}({code}, {name_of(entry.layout)}): return {miss}"
            )
        elif entry.is_argument and untouched and entry not in written and not entry.grad_touched:
            lines.append(
                f"if not (type({code}) is {name_of(kind)} and {code}._node is None"
                f" and {array}.shape == {shape} and {array}.strides == {strides}"
                f" and {array}.dtype is {name_of(dtype)}): return {miss}"
            )
            storage = source.fresh("storage")
            near = f" or {storage}.exposed_at or {storage} in {name_of(kept.written_storages)}"
            clear += [
                f"{storage} = {code}._storage",
                f"if ({storage}.rewired_at{near if written else ''})"
                f" and not {name_of(kept)}.stays_clear({code}): return {miss}",
            ]
        else:
            names = source.variable(None, "last_array"), source.variable(None, "last_node")
            kept.entries.append((*names, entry.layout, entry in written))
            node = "_node" if tensor._view is None else "node"
            same.append(f"{array} is {names[0]} and {code}.{node} is {names[1]}")
            codes.append(code)
    if codes:
        miss = name_of(Miss("the shape or kind of a tensor that it reads"), "miss")
        fit = f"{name_of(kept, 'kept')}.fit({', '.join(codes)})"
        lines.append(f"if not ({' and '.join(same)} or {fit}): return {miss}")
    return lines + clear


def _layout_differs(tensor: Tensor, wanted: Any) -> bool:
    from .inputs import layout

    return layout(tensor) != wanted
