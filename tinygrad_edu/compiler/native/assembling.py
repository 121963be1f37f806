"""A plan as one Python function, with one call for each unbroken run of kernels."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import kernels
from ..merging import merge_products
from ..numpy_backend import CheckFailed, NumpyProgram, Writer
from ..program import Program, Value
from ..source import indented
from . import loops, machine, sharing
from .drafting import Call
from .memory import Buffer, View, make_arena
from .planning import NumpyStep, Plan

# LLVM takes about a second for every 25,000 lines. A trace that needs more runs on NumPy instead.
MOST_LINES = 60_000


def build(program: Program) -> "NativeProgram | NumpyProgram":
    merge_products(program)
    plan = Plan(program, machine.host())
    # BLAS has threads of its own, which would compete with ours for the cores.
    threads = 1 if plan.uses_blas else sharing.thread_count()
    written: dict[Any, loops.Loops] = {}
    lines = 0
    for step in plan.steps:
        if isinstance(step, Call) and step[:2] not in written:
            written[step[:2]] = loops.written(step.kernel, step.tile, threads > 1)
            if (lines := lines + len(written[step[:2]].function.lines)) > MOST_LINES:
                return NumpyProgram(program)
    return NativeProgram(program, plan, written, threads)


def conformed(result: Any, like: Value) -> Any:
    """NumPy's result, laid out exactly as the kernels that read it were told."""
    result = np.asarray(result, order="C")
    if result.shape != like.shape or result.dtype != like.dtype:
        raise CheckFailed
    return result


class NativeProgram(Writer):
    def __init__(
        self, program: Program, plan: Plan, written: dict[Any, loops.Loops], threads: int
    ) -> None:
        super().__init__()
        self._loops, self._threads = written, threads
        self._kernels = {key: f"kernel{i}" for i, key in enumerate(written)}
        self._machine = machine.MachineCode(self._module(_unimportant(plan)), plan.target)
        self.ir = self._machine.ir
        uses = [plan.buffers_of(step) for step in plan.steps]
        self._arena, self._places = make_arena(uses), plan.places
        self._arena_at: int = self._arena.ctypes.data
        self.source.objects |= {"arena": self._arena, "run_kernels": self._machine.runner()}
        self.source.objects |= {"CheckFailed": CheckFailed, "conformed": conformed}
        self.source.objects["machine_code"] = self._machine  # It must outlive the function.
        self.source.reserve()
        self.names |= {x: self.source.fresh(x.name) for x in program.inputs}
        header = f"def step({', '.join(self.names[x] for x in program.inputs)}):\n"
        self._emit(plan.steps, uses)
        self.code = header + indented(self.source.lines)
        self.run: Callable[..., None] = self.source.define("step", self.code)
        if any(isinstance(step, NumpyStep) for step in plan.steps):
            self.run = functools.partial(kernels.QUIET.copy().run, self.run)

    @property
    def assembly(self) -> str:
        return self._machine.assembly

    def _module(self, unimportant: set[Any]) -> str:
        parts = sorted({line for x in self._loops.values() for line in x.function.declarations})
        for key, written in self._loops.items():
            piece = "" if written.shared_axis is None else ", i64 %begin, i64 %end"
            effort = "noinline optnone " if key in unimportant else ""
            parts.append(f"\n; {_summary(written.kernel)}, in tiles of {written.steps}")
            parts.append(f"define ptr @{self._kernels[key]}(ptr %table{piece}) {effort}nounwind {{")
            parts += [*written.function.lines, "}"]
        return "\n".join([*parts, machine.RUN])

    def _emit(self, steps: list[Any], uses: list[list[Buffer]]) -> None:
        last_use = {buffer: at for at, buffers in enumerate(uses) for buffer in buffers}
        # Each of NumPy's steps is a stretch of its own, and so is each run of kernels.
        by_stretch = itertools.groupby(range(len(steps)), lambda i: type(steps[i]) is Call or -i)
        for stretch in [list(group) for _, group in by_stretch]:
            if isinstance(steps[stretch[0]], Call):
                self._segment([steps[i] for i in stretch])
            else:
                self._numpy(steps[stretch[0]])
            self._free({x for i in stretch for x in uses[i] if last_use[x] == i})

    def _free(self, buffers: set[Buffer]) -> None:
        results = [x.outside for x in buffers if x.outside and x.outside.kind != "input"]
        names = [self.names[x] for x in results if x in self.names]
        names += [name for x in results for name in self.reshaped.get(x, ())]
        self.source.lines += [f"del {', '.join(sorted(names))}"] * bool(names)

    def _segment(self, calls: list[Call]) -> None:
        arrays: dict[str, int] = {}
        blanks, words = [], []
        for kernel, tile, views in calls:
            self.source.lines.append(f"# {self._kernels[kernel, tile]}: {_summary(kernel)}")
            words += self._entry(self._loops[kernel, tile], self._kernels[kernel, tile])
            for buffer, offset, *_, dtype in views:
                if buffer.outside is not None:
                    which = arrays.setdefault(self.names[buffer.outside], len(arrays) + 1)
                    blanks.append((which, offset * dtype.itemsize, len(words)))
                words.append(self._arena_at + buffer.start + offset * dtype.itemsize)
        if any(self._loops[call[:2]].shared_axis is not None for call in calls):
            helpers = self.source.name_of(sharing.helpers(), "helpers")
            self.source.lines.append(f"{helpers}.wake({self._threads})")
        first = 3 * len(blanks) + 1
        table = [n for which, offset, word in blanks for n in (which, offset, first + word)]
        name = self.source.variable(np.array([*table, 0, *words, 0], np.int64), "table")
        self.source.lines.append(
            f"if run_kernels(({name}, {', '.join(arrays)})): raise CheckFailed"
        )

    def _entry(self, written: loops.Loops, name: str) -> list[int]:
        address, axis = self._machine.address(name), written.shared_axis
        if axis is None:
            return [address]
        size, step = written.kernel.sizes[axis], written.steps[axis]
        return sharing.helpers().job(address, size, step, len(written.accesses), self._threads)

    def text(self, value: Value) -> str:
        if value not in self.names and value is value.base and value.kind != "constant":
            self.names[value] = self._array(self._places[value])
        return super().text(value)

    def _array(self, view: View) -> str:
        """A name for NumPy's view of some memory."""
        if (outside := view.buffer.outside) is not None:
            return self.names[outside] + f".reshape({view.shape})" * (view.shape != outside.shape)
        strides = [stride * view.dtype.itemsize for stride in view.strides]
        array = np.ndarray(view.shape, view.dtype, self._arena, view.buffer.start, strides)
        return self.source.variable(array, "in_arena")

    def _numpy(self, step: NumpyStep) -> None:
        value, lines = step.value, self.source.lines
        if step.input is not None:
            lines.append(f"{self.names[step.input]}[...] = {self.text(value)}")
        elif value.kind == "check":
            lines.append(self.expression(value))
        elif step.out is None:
            like = self.source.name_of(Value("input", (), value.shape, value.dtype), "expected")
            code = self.expression(value)
            self.names[value] = self.source.fresh("t")
            lines.append(f"{self.names[value]} = conformed({code}, {like})  # {value.shape}")
        elif value.kind == "matmul":
            a, b = map(self.text, value.args)
            lines.append(f"np.matmul({a}, {b}, out={self.text(value)})  # {value.shape}")
        else:
            if self._places.get(value.args[0]) is not step.out:
                lines.append(f"{self.text(value)}[...] = {self.text(value.args[0])}")
            lines.append(self.write(value, self.text(value)))


def _unimportant(plan: Plan) -> set[Any]:
    """The kernels that take too little of the time to be worth LLVM's best efforts."""
    work: Counter[Any] = Counter()
    for step in plan.steps:
        if isinstance(step, Call):
            work[step[:2]] += (math.prod(step.kernel.sizes) + 64) * len(step.kernel.terms)
        elif step.value.kind == "matmul":
            work[None] += step.value.size * step.value.args[0].shape[-1]
    total = work.total()
    return {key for key, amount in work.items() if amount < total / 1000}


def _summary(kernel: Any) -> str:
    kinds = [term.kind for term in kernel.terms if term.kind not in ("load", "constant")]
    work = ", ".join(kinds + ["check"] * (kernel.action == "check")) or "copy"
    return f"{work} over {' x '.join(map(str, kernel.sizes))}"
