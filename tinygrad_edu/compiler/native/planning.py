"""From a program to a list of kernels, with the steps that are left to NumPy between them."""

from typing import Any, NamedTuple

import numpy as np

from ..program import REDUCTIONS, VIEWS, Program, Shape, Value
from .blocking import split_if_long
from .drafting import Axes, Call, Draft, copy
from .fusing import fuse, is_native, left_to_numpy
from .kernel import Lookup
from .machine import Target
from .memory import Buffer, View, packed_strides, temporary, whole_key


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
        self.uses_blas = any(x.kind == "matmul" for x in left)
        self._roots, self._stores = fuse(program, left), dict(program.stores)
        work = [x for x in program.steps if x.kind not in VIEWS]
        self._last_use = {x.base: 0.0 for step in work for x in step.operands}
        for step in work:
            for x in step.operands:
                time = self._roots.get(step, step).time
                self._last_use[x.base] = max(self._last_use[x.base], time)
        self._last_use |= {x.base: np.inf for x in self._stores.values()}
        self._safe_after = max((x.time for x in work if x.essential), default=0)
        self._for_numpy = {x.base for step in left if step.kind != "matmul" for x in step.operands}
        self._bound_for = {
            value.args[0] if value.kind == "reshape" else value: input
            for input, value in self._stores.items()
        }
        for value in work:
            if value not in self._roots:
                self._leave_to_numpy(value) if value in left else self._compute(value)
        for input, value in self._stores.items():
            if is_native(Value("cast", (value,), input.shape, input.dtype)) and _is_whole(input):
                copy(self.steps, self.place(value), self.places[input], target)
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
            return (
                view if self._bound_for.get(value) is target and self._final_place(value) else None
            )
        return view if self._last_use[target] == value.time and not view.buffer.outside else None

    # Kernels

    def _compute(self, value: Value) -> None:
        if value.kind in ("put", "add_at"):
            return self._write(value)
        if value.kind == "concatenate":
            return self._concatenate(value)
        computed = value.args[0] if value.kind == "check" else value
        draft = Draft(computed.shape, self.target)
        self._term(draft, computed, range(computed.ndim), {}, value)
        if value.kind == "check":
            draft.finish(self.steps, None, "check")
            return None
        out = self._final_place(value)
        if out is None or not draft.can_overwrite(out):
            out = self._ordinary_place(value)
        return self._settle(value, draft.finish(self.steps, out))

    def _term(
        self, draft: Draft, value: Value, axes: Axes, made: dict[Any, int], root: Value
    ) -> int:
        """Add the formula for one element of a value. `axes` are those of what it broadcasts to."""
        axes = list(axes)[len(axes) - value.ndim :]
        if (key := (value, *axes)) in made:
            return made[key]

        def operand(x: Value, axes: Axes) -> int:
            return self._term(draft, x, axes, made, root)

        if value.base.kind == "constant" and value.base.size == 1:
            term = draft.term("constant", value.dtype, (), value.base.args[0].tobytes())
        elif value is not root and value not in self._roots:
            term = draft.load(self.place(value), axes)
        elif value.kind == "take":
            view = self._fit_for_lookups(value)
            term = draft.load(view, *self._looked_up(draft, view, value.args[1:], axes))
        elif value.kind == "matmul":
            (a, b), (*batch, i, j) = value.args, axes
            k = draft.reduced_axis(a.shape[-1]) if a.shape[-1] > 1 else None
            factors = operand(a, [*batch, i, k]), operand(b, [*batch, k, j])
            term = draft.term("multiply" if k is None else "dot", value.dtype, factors)
        elif value.kind == "contract":
            (a, b, dims), kept = value.args, iter(axes)
            sizes = enumerate(map(max, a.shape, b.shape))
            inner = [draft.reduced_axis(n) if d in dims else next(kept) for d, n in sizes]
            term = draft.term("dot", value.dtype, [operand(a, inner), operand(b, inner)])
        elif value.kind in REDUCTIONS:
            x, dims, keepdims = value.args
            kept = iter(axis for d, axis in enumerate(axes) if not (keepdims and d in dims))
            inner = [
                draft.reduced_axis(n) if d in dims else next(kept) for d, n in enumerate(x.shape)
            ]
            term = draft.term(value.kind, value.dtype, [operand(x, inner)])
        else:
            term = draft.term(value.kind, value.dtype, [operand(x, axes) for x in value.args])
        made[key] = term
        return term

    def _fit_for_lookups(self, taken: Value) -> View:
        """What is indexed, with a whole dim innermost, so that each lookup gives a vector."""
        source, *key = taken.args
        view, parts = self.place(source), whole_key(key, source.ndim)
        kept = [d for d, k in enumerate(parts) if type(k) is not Value and source.shape[d] >= 8]
        if not kept or any(view.strides[d] == 1 for d in kept) or 2 * taken.size < source.size:
            return view
        return copy(self.steps, view, _with_innermost(source, kept[-1]), self.target)

    def _looked_up(
        self, draft: Draft, view: View, key: tuple[Any, ...], axes: Axes
    ) -> tuple[Axes, list[Lookup]]:
        """For `view[key]`, whose dims run along `axes`: the view's own axes, and the lookups."""
        parts = whole_key(key, len(view.shape))
        at, count = _index_dims(parts)
        index_axes, rest = axes[at : at + count], iter([*axes[:at], *axes[at + count :]])
        own: list[int | None] = []
        lookups = []
        for k, size, stride in zip(parts, view.shape, view.strides, strict=True):
            if type(k) is not Value:
                own.append(next(rest))
            elif _counts_up(k):  # It is no different from a slice.
                own.append(index_axes[count - k.ndim + k.shape.index(k.size)])
            else:
                own.append(None)
                term = draft.load(self.place(k), index_axes[count - k.ndim :])
                lookups.append(Lookup(term, size, stride, checked=not _is_within(k, size)))
        return own, lookups

    def _write(self, value: Value) -> None:
        target, written, *key = value.args
        out = self._writable(value, value.operands[1:]) or self._copy_of(target, value)
        if any(type(k) is Value for k in key):
            view, shape = out, _shape_of_part(target.shape, whole_key(key, target.ndim))
        else:
            view = out.sliced(key)
            shape = view.shape
        if 0 not in shape:
            draft, axes = Draft(shape, self.target), list(range(len(shape)))
            place = self._looked_up(draft, out, tuple(key), axes) if view is out else (None, ())
            self._term(draft, written, [*[None] * written.ndim, *axes], {}, value)
            draft.finish(self.steps, view, "store" if value.kind == "put" else "add", *place)
        self._settle(value, out)

    def _copy_of(self, target: Value, value: Value) -> View:
        draft = Draft(target.shape, self.target)
        self._term(draft, target, range(target.ndim), {}, value)
        out = self._separate_final_place(value) or self._ordinary_place(value)
        return draft.finish(self.steps, out or self._like_written(value))

    def _like_written(self, value: Value) -> View | None:
        """A blank target takes the order of what is written into it."""
        target, written, *key = value.args
        if target.base.kind != "constant":
            return None
        by_rows = len(key) < value.ndim and any(type(k) is Value for k in key)
        return self._in_order_of(
            written if written.ndim == value.ndim and not by_rows else None, value
        )

    def _in_order_of(self, model: Value | None, value: Value) -> View:
        if model is None or model.base.kind == "constant":
            return temporary(value.shape, value.dtype)
        view = self.place(model)
        adjacent = [d for d in range(value.ndim) if view.strides[d] == 1 and view.shape[d] > 1]
        return _with_innermost(value, adjacent[-1] if adjacent else value.ndim - 1)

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


def _with_innermost(value: Value, dim: int) -> View:
    """New memory for a value, in which the elements along `dim` are adjacent."""
    order = sorted(range(value.ndim), key=lambda d: d == dim)
    return temporary(value.shape, value.dtype)._replace(strides=packed_strides(value.shape, order))


def _is_whole(input: Value) -> bool:
    """Whether each element has a place of its own that strides in elements can reach."""
    dims = zip(input.shape, input.strides, strict=True)
    return bool(input.size) and all(n == 1 or (s and not s % input.dtype.itemsize) for n, s in dims)


def _counts_up(index: Value) -> bool:
    along_one_dim = index.kind == "constant" and index.size in index.shape
    return along_one_dim and np.array_equal(index.args[0].ravel(), np.arange(index.size))


def _is_within(index: Value, size: int) -> bool:
    return index.kind == "constant" and bool(((index.args[0] >= 0) & (index.args[0] < size)).all())


def _index_dims(parts: list[Any]) -> tuple[int, int]:
    """Where the index arrays' dims go in the result, and how many they are."""
    indexed = [d for d, k in enumerate(parts) if type(k) is Value]
    adjacent = indexed[-1] - indexed[0] == len(indexed) - 1  # If not, NumPy puts them first.
    return indexed[0] if adjacent else 0, max(parts[d].ndim for d in indexed)


def _shape_of_part(shape: Shape, parts: list[Any]) -> Shape:
    rest = [n for n, k in zip(shape, parts, strict=True) if type(k) is not Value]
    at, indexes = _index_dims(parts)[0], [k.shape for k in parts if type(k) is Value]
    return *rest[:at], *np.broadcast_shapes(*indexes), *rest[at:]
