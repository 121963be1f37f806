"""A finished trace: one generated function that checks the facts, and then runs the program."""

from collections.abc import Callable
from typing import Any, Protocol

from ..core.storage import now
from .facts import Miss
from .inputs import overlap, require_tensors
from .outputs import Outputs
from .program import Program
from .results import Results
from .source import indented
from .tracing import Tracer

BUSY = Miss("another thread is using the trace", drawn=[])
_BROKEN = Miss("the structure of the step's state")

# A trace has memory of its own, so one thread at a time may use it: the one that has its turn.
# Taking it is no call, because after a call Ctrl-C could strike before the `try` that returns it.
_REPLAY = """\
def replay(args, named):
    try:
        del {turn}[0]
    except IndexError:
        return {busy}
    try:
        try:
{checks}\
        except Exception:
            return {broken}
{before}\
        try:
            {run}({arrays})
        except Exception:
            return {failure}({drawn})
{after}\
        return {result}
    finally:
        {turn}.append(True)
"""


class Built(Protocol):
    """What a back end makes of a program."""

    code: str
    run: Callable[..., None]


class Trace:
    """`replay(args, named)` gives the step's result, or a `Miss` if a fact no longer holds."""

    def __init__(
        self, tracer: Tracer, result: Any, backend: Callable[[Program], Built], compile: Any
    ) -> None:
        self.fault: Exception | None = None  # Why the back end could not build the program.
        self._source, self._backend, self._turn = tracer.facts.source, backend, [True]
        self._run = self._source.variable(self._first_run, "run")
        outputs = Outputs(tracer)
        results = Results(tracer, outputs, compile)
        code = results.write(result)
        self._work: Program | Built = Program(outputs.stores, tracer.builder.essentials)
        self.text = self._text(tracer, self._work, outputs, results.lines, code)
        self.replay: Callable[[Any, Any], Any] = self._source.define("replay", self.text)

    def _text(
        self, tracer: Tracer, program: Program, outputs: Outputs, after: list[str], result: str
    ) -> str:
        name_of, numbers = self._source.name_of, tracer.numbers
        stamps = _require_inputs(tracer, program)
        arrays = [
            numbers.fill(x) if x in numbers.held else outputs.arrays[x] for x in program.inputs
        ]
        drawn = name_of([] if tracer.drawn is None else tracer.drawn, "drawn")
        return _REPLAY.format(
            turn=name_of(self._turn, "turn"),
            busy=name_of(BUSY, "busy"),
            checks=indented(self._source.lines, 3),
            broken=name_of(_BROKEN, "broken"),
            before=indented(outputs.lines, 2),
            run=self._run,
            arrays=", ".join(arrays),
            failure=name_of(_failure),
            drawn=drawn,
            after=indented([f"{drawn}.clear()"] * (tracer.drawn is not None) + stamps + after, 2),
            result=result,
        )

    @property
    def built(self) -> Built:
        """The back end's work. A trace that is never used again is spared it."""
        if isinstance(self._work, Program):
            self._work = self._backend(self._work)
            self._source.objects[self._run] = self._work.run
        return self._work

    def _first_run(self, *arrays: Any) -> None:
        try:
            run = self.built.run
        except Exception as error:  # A fault of ours must not pass for a failed check.
            self.fault = error
            raise
        run(*arrays)

    def let_go(self) -> None:
        """Drop the tensors that are kept only to make the next call quicker."""
        try:
            del self._turn[0]
        except IndexError:
            return
        try:
            self._source.clear_caches()
        finally:
            self._turn.append(True)


def _require_inputs(tracer: Tracer, program: Program) -> list[str]:
    """Add the checks on the tensors. Gives the line that marks those written as changed."""
    entries = list(tracer.tensors.values())
    written = [x for x in entries if x.value in program.stores]
    if overlap([(x.storage, x.array, x.value in program.stores) for x in entries if x.value]):
        tracer.refuse("it writes into memory that two of its tensors share", tracer.facts.origin)
    require_tensors(tracer.facts, entries, {id(x.array) for x in written})
    # A write that changes no number still counts, for any graph that has saved the tensor.
    stamped = [x for x in entries if x.value and x.storage.written_at > tracer.began]
    targets = "".join(f"{x.known.code}._storage.written_at = " for x in stamped)
    return [f"{targets}{tracer.facts.source.name_of(now, 'now')}()"] if stamped else []


def _failure(drawn: list[Any]) -> Miss:
    miss = Miss("the program failed", drawn=drawn.copy())
    drawn.clear()
    return miss
