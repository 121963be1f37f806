"""From a program to a list of kernels, with the steps that are left to NumPy between them."""

from typing import NamedTuple

import numpy as np

from ..program import VIEWS, Program, Value
from .blocking import split_if_long
from .drafting import Call, Draft, copy
from .formulas import Formula, shape_of_part
from .fusing import fuse, is_native, left_to_numpy
from .machine import Target
from .memory import Buffer, View, temporary, whole_key


class NumpyStep(NamedTuple):
    """NumPy computes `value`, in `out`. Or, if there is an `input`, it stores `value` there."""

    value: Value
    out: View | None
    input: Value | None = None


class Plan:
    def __init__(self, program: Program, target: Target) -> None:
        self.target, self.steps = target, list[Call | NumpyStep]()
        self.places: dict[Value, View] = {x: _input_view(x) for x in program.inputs}
        left = left_to_numpy(program, target)
        for value in program.steps:
            if value.kind == "matmul" and value not in left:
                split_if_long(value)
        work = [x for x in program.steps if x.kind not in VIEWS]
        self.uses_blas = any(x.kind == "matmul" for x in left)
        self._roots, self._stores = fuse(program, left), dict(program.stores)
        self._last_use = self._last_uses(work)
        # A program that fails must have changed nothing, so inputs are written only after this.
        self._safe_after = max((x.time for x in work if x.essential), default=0)
        self._for_numpy = {x.base for step in left if step.kind != "matmul" for x in step.operands}
        self._bound_for = {
            value.args[0] if value.kind == "reshape" else value: input
            for input, value in self._stores.items()
        }
        for value in work:
            if value in left:
                self._leave_to_numpy(value)
            elif value not in self._roots:
                self._compute(value)
        for input, value in self._stores.items():
            self._store(input, value)

    def _last_uses(self, work: list[Value]) -> dict[Value, float]:
        """When each value's memory is last read. An inlined step runs when its kernel does."""
        last: dict[Value, float] = {}
        for step in work:
            for x in step.operands:
                last[x.base] = max(last.get(x.base, 0), self._roots.get(step, step).time)
        return last | {x.base: np.inf for x in self._stores.values()}

    def _store(self, input: Value, value: Value) -> None:
        if is_native(Value("cast", (value,), input.shape, input.dtype)) and _is_whole(input):
            copy(self.steps, self.place(value), self.places[input], self.target)
        else:
            self.steps.append(NumpyStep(value, None, input))

    def place(self, value: Value) -> View:
        """Where a value is. A view costs nothing, unless it is a reshape that needs a copy."""
        if value not in self.places:
            self.places[value] = self._new_place(value)
        return self.places[value]

    def _new_place(self, value: Value) -> View:
        if value.kind == "constant":
            view = temporary(value.shape, value.dtype)
            view.buffer.contents = value.args[0]
            return view
        source = self.place(value.args[0])
        if value.kind == "transpose":
            return source.transposed(value.args[1])
        if value.kind == "broadcast":
            return source.broadcast(value.shape)
        if value.kind == "windows":
            return source.windows(value.shape)
        if value.kind == "slice":
            return source.sliced(value.args[1])
        if (reshaped := source.reshaped(value.shape)) is not None:
            return reshaped
        packed = copy(self.steps, source, temporary(source.shape, value.dtype), self.target)
        return temporary(value.shape, value.dtype)._replace(buffer=packed.buffer)

    # Choosing the memory for a result

    def _final_place(self, value: Value) -> View | None:
        """The input that a value is to be stored in, if it can go there at once."""
        input = self._bound_for.get(value)
        if input is None or value.time <= self._safe_after or not _is_whole(input):
            return None
        if self._last_use.get(input, 0) > value.time:
            return None
        return self.places[input].reshaped(value.shape)

    def _separate_final_place(self, value: Value) -> View | None:
        """The same, for work that could not go on in the memory of one of its own operands."""
        input = self._bound_for.get(value)
        return None if any(x.base is input for x in value.operands) else self._final_place(value)

    def _settle(self, value: Value, view: View) -> None:
        self.places[value] = view
        if view.buffer.outside is not None and view.buffer.outside is self._bound_for.get(value):
            del self._stores[view.buffer.outside]

    def _ordinary_place(self, value: Value) -> View | None:
        """NumPy, and an input that is waiting for the value, are best served in the usual order."""
        wanted = value in self._for_numpy or value in self._bound_for
        return temporary(value.shape, value.dtype) if wanted else None

    def _writable(self, value: Value, others: list[Value]) -> View | None:
        """The memory of a write's target, if nothing needs the old numbers."""
        target = value.args[0]
        if target.kind in (*VIEWS, "constant") or any(x.base is target for x in others):
            return None
        view = self.places[target]
        if target.kind == "input":
            goes_back = self._bound_for.get(value) is target
            return view if goes_back and self._final_place(value) else None
        return view if self._last_use[target] == value.time and not view.buffer.outside else None

    # Kernels

    def _compute(self, value: Value) -> None:
        if value.kind in ("put", "add_at"):
            return self._write(value)
        if value.kind == "concatenate":
            return self._concatenate(value)
        computed = value.args[0] if value.kind == "check" else value
        draft = Draft(computed.shape, self.target)
        self._formula(draft).of(computed, range(computed.ndim), computed is value)
        if value.kind == "check":
            draft.finish(self.steps, None, "check")
            return None
        out = self._final_place(value)
        if out is None or not draft.can_overwrite(out):
            out = self._ordinary_place(value)
        return self._settle(value, draft.finish(self.steps, out))

    def _formula(self, draft: Draft) -> Formula:
        return Formula(draft, self.place, self._roots, self.steps)

    def _write(self, value: Value) -> None:
        target, written, *key = value.args
        out = self._writable(value, value.operands[1:]) or self._copy_of(target, value)
        if any(type(k) is Value for k in key):
            view, shape = out, shape_of_part(target.shape, whole_key(key, target.ndim))
        else:
            view = out.sliced(key)
            shape = view.shape
        if 0 not in shape:
            draft, axes = Draft(shape, self.target), list(range(len(shape)))
            formula = self._formula(draft)
            place = formula.looked_up(out, tuple(key), axes) if view is out else (None, ())
            formula.of(written, [*[None] * written.ndim, *axes])
            draft.finish(self.steps, view, "store" if value.kind == "put" else "add", *place)
        self._settle(value, out)

    def _copy_of(self, target: Value, value: Value) -> View:
        draft = Draft(target.shape, self.target)
        self._formula(draft).of(target, range(target.ndim))
        out = self._separate_final_place(value) or self._ordinary_place(value)
        return draft.finish(self.steps, out or self._like_written(value))

    def _like_written(self, value: Value) -> View | None:
        """A blank target takes the order of what is written into it."""
        target, written, *key = value.args
        if target.base.kind != "constant":
            return None
        by_rows = len(key) < value.ndim and any(type(k) is Value for k in key)
        follows = written.ndim == value.ndim and not by_rows
        return self._in_order_of(written if follows else None, value)

    def _in_order_of(self, model: Value | None, value: Value) -> View:
        if model is None or model.base.kind == "constant":
            return temporary(value.shape, value.dtype)
        view = self.place(model)
        adjacent = [d for d in range(value.ndim) if view.strides[d] == 1 and view.shape[d] > 1]
        return temporary(value.shape, value.dtype, adjacent[-1] if adjacent else None)

    def _concatenate(self, value: Value) -> None:
        (dim, *parts), start = value.args, 0
        out = self._separate_final_place(value) or self._ordinary_place(value)
        out = out or self._in_order_of(parts[0], value)
        for part in parts:
            key = *[slice(None)] * dim, slice(start, start := start + part.shape[dim])
            copy(self.steps, self.place(part), out.sliced(key), self.target)
        self._settle(value, out)

    # NumPy

    def _leave_to_numpy(self, value: Value) -> None:
        out = None
        if value.kind == "matmul":
            out = self._separate_final_place(value) or temporary(value.shape, value.dtype)
        elif value.kind in ("put", "add_at"):
            out = self._writable(value, value.operands[1:]) or temporary(value.shape, value.dtype)
        if out is not None:
            out.buffer.rearranged.clear()
        self._settle(value, out or temporary(value.shape, value.dtype, outside=value))
        self.steps.append(NumpyStep(value, out))

    def buffers_of(self, step: Call | NumpyStep) -> list[Buffer]:
        if isinstance(step, Call):
            return [view.buffer for view in step.views]
        values = [step.value] if step.input else [step.value, *step.value.operands]
        return [self.places[x.base].buffer for x in values if x.base.kind != "constant"]


def _input_view(value: Value) -> View:
    strides = tuple(stride // value.dtype.itemsize for stride in value.strides)
    return View(Buffer(0, value), 0, value.shape, strides, value.dtype)


def _is_whole(input: Value) -> bool:
    """Whether each element has a place of its own that strides in elements can reach."""
    dims = zip(input.shape, input.strides, strict=True)
    return bool(input.size) and all(n == 1 or (s and not s % input.dtype.itemsize) for n, s in dims)
