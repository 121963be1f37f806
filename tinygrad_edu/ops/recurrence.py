"""A cell's step taken along sequences, and its derivative: backpropagation through time.

A whole layer is one op, so that the weights' gradient is one large product and not one per step.
The inputs' gradients all come out of a single walk back, and an op has one rule for each input. So
the inputs are packed into one vector, and the results into another.

While the compiler or a teaching tool is looking, the same steps run on tensors instead, so that it
sees each of their ops.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.graph import Array, Patch
from ..core.op import observers, op
from ..core.primitives import sum_to
from ..core.promotion import common
from ..core.tensor import Tensor
from ..kernels import Shape, copied
from ..watching import watchers
from .cells import CELLS, Arrays, joined
from .products import _linear, _matmul

Place = tuple[slice, Shape]  # Where an array is in a packed vector, and its shape.


class Schedule(NamedTuple):
    """The work of one layer in one direction."""

    kind: str
    steps: list[slice]  # Each step's rows, in the order in which they run.
    inputs: list[Place]
    results: list[Place]


def run_step(kind: str, from_input: Tensor, from_hidden: Tensor, state: Arrays) -> Arrays:
    """The state after one step."""
    if observers or watchers or CELLS[kind].blocks == 1:  # Packing two ops would save nothing.
        return CELLS[kind].step(from_input, from_hidden, state)[: len(state)]
    plan = _step_schedule(kind, *state[0]._array.shape)
    out = one_step.apply(_pack.apply(plan.inputs, from_input, from_hidden, *state), plan)
    return [_unpack.apply(out, place) for place in plan.results[: len(state)]]


def run_layer(
    kind: str, inputs: Sequence[Tensor], counts: Shape, reverse: bool
) -> tuple[Tensor, Arrays]:
    """Every step's h, and the last state. Step t has the first `counts[t]` sequences of the batch.

    `inputs` are `from_input` for all the steps, h's weight and bias, and the first state.
    """
    plan = _layer_schedule(kind, counts, inputs[1]._array.shape[1], reverse)
    if observers or watchers:
        made, state = _take_steps(plan, *inputs)
        return joined(made[0], 0), state
    out = through_time.apply(_pack.apply(plan.inputs, *inputs), plan)
    last = plan.results[-CELLS[kind].states :]
    return _unpack.apply(out, plan.results[0]), [_unpack.apply(out, place) for place in last]


@op(promote=common)
def one_step(packed: Array, plan: Schedule) -> Array:
    """All that a step makes."""
    from_input, from_hidden, *state = _unpacked(packed, plan.inputs)
    return _flat(CELLS[plan.kind].step(from_input, from_hidden, state))


@one_step.derivative("packed")
def _(grad: Array, packed: Array, out: Array, plan: Schedule) -> Array:
    state = _unpacked(packed, plan.inputs[2:])
    grads, made = _unpacked(grad, plan.results), _unpacked(out, plan.results)
    d_input, d_hidden, direct = CELLS[plan.kind].back(grads, made, state)
    d_state = [_zeros_like(x) if d is None else d for d, x in zip(direct, state, strict=True)]
    return _pack(plan.inputs, d_input, d_hidden, *d_state)


@op(promote=common)
def through_time(packed: Array, plan: Schedule) -> Array:
    """All that the steps make, followed by the last state."""
    from_inputs, weight, bias, *first = _unpacked(packed, plan.inputs)
    if len(plan.steps) > 4:
        weight = copied(weight.T, "C").T  # BLAS is quicker with this layout.
    made, last = _take_steps(plan, from_inputs, weight, bias, *first)
    return _flat([*itertools.chain(*made), *last])


def _take_steps(
    plan: Schedule, from_inputs: Array, weight: Array, bias: Array, *first: Array
) -> tuple[list[Arrays], Arrays]:
    """For each thing that a step makes, its value at every step. And the last state."""
    step, history = CELLS[plan.kind].step, []
    state: Arrays = first
    for rows in plan.steps:
        active = _taking_part(rows, state)
        made = step(from_inputs[rows], _linear(active[0], weight, bias), active)
        state = _updated(state, made)
        history.append(made)
    return list(zip(*_in_row_order(history, plan), strict=True)), state


@through_time.derivative("packed")
def _(grad: Array, packed: Array, out: Array, plan: Schedule) -> Array:
    cell, (_, weight, _, *first) = CELLS[plan.kind], _unpacked(packed, plan.inputs)
    per_step, last = plan.results[: -cell.states], plan.results[-cell.states :]
    made, grads = _unpacked(out, per_step), _unpacked(grad, per_step)
    state: Arrays = first
    history = []  # What each step started from, and what it made.
    for rows in plan.steps:
        history.append((_taking_part(rows, state), [x[rows] for x in made]))
        state = _updated(state, history[-1][1])

    found, d_state = [], _unpacked(grad, last)
    for rows, (before, after) in zip(plan.steps[::-1], history[::-1], strict=True):
        arriving = [x[rows] for x in grads]
        for i, later in enumerate(_taking_part(rows, d_state)):  # The state also fed the next step.
            arriving[i] = arriving[i] + later
        d_input, d_hidden, (direct, *others) = cell.back(arriving, after, before)
        d_h = _matmul(d_hidden, weight)
        d_state = _updated(d_state, [d_h if direct is None else d_h + direct, *others])
        found.append((d_input, d_hidden, before[0]))

    d_inputs, d_hiddens, hs = zip(*_in_row_order(found[::-1], plan), strict=True)
    d_hidden = joined(d_hiddens, 0)
    d_input = d_hidden if d_inputs[0] is d_hiddens[0] else joined(d_inputs, 0)
    d_weight, d_bias = _matmul(d_hidden.T, joined(hs, 0)), sum_to(d_hidden, (len(weight),))
    return _pack(plan.inputs, d_input, d_weight, d_bias, *d_state)


def _taking_part(rows: slice, state: Arrays) -> Arrays:
    """The states of the sequences that take part in a step."""
    count = rows.stop - rows.start
    return state if count == len(state[0]) else [x[:count] for x in state]


def _updated(state: Arrays, new: Arrays) -> Arrays:
    """The new states of the first sequences. The others have ended or not begun, and wait."""
    count = len(new[0])
    if count == len(state[0]):
        return new[: len(state)]
    return [joined([now, old[count:]], 0) for now, old in zip(new, state, strict=False)]


def _in_row_order(by_step: Sequence[Arrays], plan: Schedule) -> Sequence[Arrays]:
    return by_step[::-1] if plan.steps[0].start else by_step


def _zeros_like(x: Array) -> Array:
    return x.new_zeros(x.shape) if isinstance(x, Tensor) else np.zeros(x.shape, x.dtype)


@functools.lru_cache(maxsize=64)
def _step_schedule(kind: str, batch: int, width: int) -> Schedule:
    cell = CELLS[kind]
    inputs = [(batch, cell.blocks * width)] * 2 + [(batch, width)] * cell.states
    results = [(batch, n * width) for n in cell.widths]
    return Schedule(kind, [slice(0, batch)], _places(inputs), _places(results))


@functools.lru_cache(maxsize=64)
def _layer_schedule(kind: str, counts: Shape, width: int, reverse: bool) -> Schedule:
    cell, rows = CELLS[kind], sum(counts)
    scores, state = cell.blocks * width, [(counts[0], width)] * cell.states
    inputs = [(rows, scores), (scores, width), (scores,), *state]
    results = [*[(rows, n * width) for n in cell.widths], *state]
    return Schedule(
        kind, _spans(counts)[:: -1 if reverse else 1], _places(inputs), _places(results)
    )


# Packing


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def _places(shapes: Sequence[Shape]) -> list[Place]:
    return list(zip(_spans([math.prod(shape) for shape in shapes]), shapes, strict=True))


def _flat(parts: Arrays) -> Array:
    return np.concatenate([x.ravel() for x in parts])


def _at(packed: Array, place: Place) -> Array:
    span, shape = place
    return packed[span].reshape(shape)


def _unpacked(packed: Array, places: Sequence[Place]) -> Arrays:
    """Views of the arrays in a packed vector."""
    return [_at(packed, place) for place in places]


@op(label="CatBackward0")
def _pack(places: Sequence[Place], *parts: Array) -> Array:
    return _flat(parts)


@_pack.derivative("parts")
def _(grad: Array, places: Sequence[Place], position: int) -> Array:
    return _at(grad, places[position])


@op(label="SliceBackward0")
def _unpack(packed: Array, place: Place) -> Array:
    return _at(packed, place).copy()


@_unpack.derivative("packed")
def _(grad: Array, place: Place) -> Patch:
    return Patch(grad.reshape(-1), place[:1])
