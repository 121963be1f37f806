"""Mistakes that show in the values and gradients inside a network."""

import math
from collections.abc import Iterator
from statistics import median
from typing import Any

import numpy as np

from ..text import counted, number
from .divergence import blame_scale
from .recording import Run
from .samples import Activation, Layer, Sample
from .wording import Finding, finding, listed, progress

_LONG_ENOUGH = 20  # Updates. Rounding may part equal units in the end, but that is no cure.

_ENOUGH_ROWS, _FEWEST_ROWS = 128, 8  # The inputs on which a unit must be silent to count as dead.
_NEARLY_ALL_DEAD = 0.9  # Healthy networks often lose half of a layer, and narrow ones more.
_ALL_DEAD = 0.98  # Only this counts if the loss has fallen tenfold all the same.
_MOSTLY_DEAD = 0.7  # This counts when the loss has stalled too,
_WIDE = 32  # in a layer so wide that it is not chance.

_FLAT_AT_START, _FLAT_AT_END = 0.5, 0.8  # Training itself pushes some units to their limits.
_STARVED = 0.1  # A few confident mistakes are normal,
_STARVED_OF_ALL = 0.02  # but BCE gets nothing at all from those that are counted for it.
_SOLVED = 0.05  # With a loss below this, flat units are a trained network's confidence.

# The first layer's gradient as a share of the last's. Healthy networks stay above about 1/100.
_VANISHED, _FEWEST_LAYERS = 1e-3, 4
_FADED, DEEP = 2e-2, 8  # This counts in a deep stack whose loss has stalled.
_USUAL_UPDATE = 1e-3  # As a share of the weight.
_STEADY = 5  # The late hidden layers must get this many times what the early ones do.


def symmetric_init(run: Run) -> Iterator[Finding]:
    # A layer of zeros between random ones is fine: its gradient differs by unit, at once or soon.
    late = next((s for s in run.samples if _updates(s) >= _LONG_ENOUGH), run.samples[-1])
    still = {layer.weight.name for layer in late.layers if layer.equal_units and not layer.parting}
    layers = [
        layer
        for layer in run.samples[0].layers
        if layer.hidden and layer.equal_units and layer.weight.name in still
    ]
    remade = late.layers and late.layers[0].weight not in {x.weight for x in run.samples[0].layers}
    if layers and (_updates(late) or remade):
        size = f"of size {number(layers[0].size)}" if layers[0].size else "all 0"
        yield finding(
            "symmetric-init",
            listed(layer.weight for layer in layers),
            layers[0].origin,
            f"The {layers[0].equal_units} units of {'the first' if layers[1:] else 'this layer'} "
            f"started with the same weights, {size}. Equal units get equal gradients, so they "
            f"stayed equal and act as one unit at most. {progress(run)}",
            "start the weights at random, as nn.Linear does. Only biases may start at zero.",
        )


def _updates(sample: Sample) -> int:
    return max((layer.updates for layer in sample.layers), default=0)


def dead_relu(run: Run, mostly: bool) -> Iterator[Finding]:
    """The first ReLU whose units are nearly all dead, or, if that is asked for, `mostly`."""
    last = run.samples[-1]
    # A ReLU at the end may be a hinge or a penalty, which is meant to give 0.
    stuck = last.loss > 0 and not any(layer.gradient for layer in last.layers)
    for key, relu in last.activations.items():
        if relu.active is None or not (relu.hidden or stuck):
            continue
        dead, rows = _silent_units(run, key)
        units, at_start = relu.active.size, run.samples[0].activations.get(key, relu).active
        died = at_start is not None and np.mean(at_start) >= 0.5
        limit = _ALL_DEAD if run.last < run.first / 10 else _NEARLY_ALL_DEAD
        limit = _MOSTLY_DEAD if mostly and (units >= _WIDE or died) else limit
        if rows >= _FEWEST_ROWS and dead >= limit * units:
            yield finding(
                "dead-relu",
                _place(relu),
                relu.origin,
                f"{dead} of {counted(units, 'unit')} ({dead / units:.0%}) gave 0 for each of the "
                f"last {rows:,} inputs looked at. Such a unit passes no gradient, so it cannot "
                f"recover. {'Most were alive' if died else 'Most were dead'} at the start.",
                _revive(run, bool(died)),
            )
            return  # The layers after it die of the same cause.


def _revive(run: Run, died: bool) -> str:
    if not died:
        return "start the biases near zero, standardise the inputs, or use LeakyReLU."
    blame = blame_scale(run.samples[0])
    return blame[1] if blame else "lower the learning rate, or use LeakyReLU."


def _silent_units(run: Run, key: tuple[Any, ...]) -> tuple[int, int]:
    """How many units of a ReLU have not fired lately, and on how many inputs."""
    active, rows = False, 0
    for sample in reversed(run.samples[len(run.samples) // 2 :]):
        relu = sample.activations.get(key)
        if relu and relu.active is not None and rows < _ENOUGH_ROWS:
            active, rows = active | relu.active, rows + relu.rows
    return int(np.size(active) - np.count_nonzero(active)), rows


def saturated(run: Run) -> Iterator[Finding]:
    first, last = run.samples[0], run.samples[-1]
    stalled = not run.is_learning and run.last > _SOLVED
    for key, now in last.activations.items():
        start = first.activations.get(key, now)
        least = _STARVED_OF_ALL if stalled and now.loss == "binary_cross_entropy" else _STARVED
        if now.starved > least:
            yield _starved(now, last, "At the end")
        elif start.starved > 2 * _STARVED:
            yield _starved(start, first, "At the start")
        elif now.hidden and start.flat > _FLAT_AT_START and abs(run.first) > _SOLVED:
            yield _flat(start, "At the start", _shrink(first))
        elif stalled and now.flat > _FLAT_AT_END and now.hidden:
            yield _flat(now, "At the end", "lower the learning rate, which drove the weights up.")
        elif stalled and min(start.flat, now.flat) > _FLAT_AT_END and not now.loss:
            yield _flat(start, "From the start", _shrink(first))
        else:
            continue
        return  # One cause usually saturates every layer.


def _shrink(start: Sample) -> str:
    if start.input_scale > 4:
        return f"standardise the inputs: a typical one is {number(start.input_scale)}."
    return "start with smaller weights and biases, as nn.Linear or nn.init.xavier_uniform_ do."


def _starved(activation: Activation, sample: Sample, when: str) -> Finding:
    if activation.loss == "binary_cross_entropy":
        fix = "drop the sigmoid and use BCEWithLogitsLoss, which always has a gradient."
    else:
        fix = f"drop the {activation.op}. For a yes-or-no target, use BCEWithLogitsLoss."
    return finding(
        "saturated",
        _place(activation),
        activation.origin,
        f"{when}, {activation.starved:.0%} of its outputs were at a limit, where it is flat, and "
        f"far from their targets. The loss was {number(sample.loss)}, but {activation.loss} gets "
        "next to no gradient through them.",
        f"{fix} Also {_shrink(sample)}" if sample.input_scale > 4 else fix,
    )


def _flat(activation: Activation, when: str, fix: str) -> Finding:
    evidence = (
        f"{when}, {activation.flat:.0%} of its outputs were within 1% of its limits, where it is "
        "almost flat and lets little gradient through."
    )
    return finding("saturated", _place(activation), activation.origin, evidence, fix)


def _place(activation: Activation) -> str:
    return f"the {activation.op} after {activation.after}"


def vanishing_gradient(run: Run) -> Iterator[Finding]:
    ends = [(sample, *pair) for sample in run.samples if (pair := _ends(sample))]
    if not ends:
        return
    _, first, last = ends[0]
    depth, stalled = last.depth - first.depth + 1, not run.is_learning
    move = median([layer.update for _, layer, _ in ends if layer.update >= 0] or [0])
    limit = _FADED if depth >= DEEP and stalled and move < _USUAL_UPDATE else _VANISHED
    # Training, above all with Adam, may climb out of it. But a loss also falls when the last bias
    # learns the targets' mean, so a falling loss alone does not show that.
    stuck = stalled or move < _USUAL_UPDATE / 100 or _share(*ends[-1][1:]) < _VANISHED
    if stuck and _share(first, last) < limit and _fades_steadily(ends[0][0]):
        yield finding(
            "vanishing-gradient",
            first.weight.name,
            first.origin,
            f"Its gradient starts at {number(first.gradient)}, and that of {last.weight.name} at "
            f"{number(last.gradient)}. It shrinks {number(1 / _share(first, last))} times over "
            f"{depth} layers, so the first ones hardly learn. {progress(run)}",
            "use ReLU with nn.init.kaiming_normal_, fewer layers, normalisation, or residual "
            "connections.",
        )


def _share(first: Layer, last: Layer) -> float:
    return first.gradient / last.gradient


def _fades_steadily(sample: Sample) -> bool:
    """Whether depth is the cause. A small output layer shrinks all the others' gradients alike."""
    by_depth: dict[int, float] = {}
    for layer in sample.layers:
        if layer.depth and layer.hidden and layer.gradient > 0:
            by_depth[layer.depth] = max(layer.gradient, by_depth.get(layer.depth, 0))
    gradients = [by_depth[depth] for depth in sorted(by_depth)]
    third = max(len(gradients) // 3, 1)
    return len(gradients) > 1 and max(gradients[-third:]) > _STEADY * max(gradients[:third])


def _ends(sample: Sample) -> tuple[Layer, Layer] | None:
    """The first and last layers that have a gradient. Of parallel ones, that with the largest."""
    layers = [x for x in sample.layers if x.depth and 0 < x.gradient < math.inf]
    if not layers:
        return None
    first = min(layers, key=lambda layer: (layer.depth, -layer.gradient))
    last = max(layers, key=lambda layer: (layer.depth, layer.gradient))
    return (first, last) if last.depth - first.depth + 1 >= _FEWEST_LAYERS else None


def squashed_twice(run: Run) -> Iterator[Finding]:
    for first, then, origin in dict.fromkeys(x for s in run.samples for x in s.squashed_twice):
        if then == "nll_loss":
            evidence = "nll_loss expects logs of probabilities, and gets the probabilities."
            fix = "use log_softmax in its place."
        else:
            evidence = (
                f"{then if first == 'sigmoid' else 'cross_entropy'} applies a {first} of its own. "
                "Given scores between 0 and 1, it can never become confident."
            )
            fix = f"remove the {first}, and pass the raw scores to the loss."
        evidence = f"{evidence} {progress(run)}"
        yield finding("softmax-before-cross-entropy", f"the {first}", origin, evidence, fix)


def zero_gradient(run: Run) -> Iterator[Finding]:
    """Layers that are in the graph, but behind an op with no slope."""
    moved = {x.weight for sample in run.samples for x in sample.layers if x.gradient != 0}
    layers = [x for x in run.samples[-1].layers if x.hidden and x.weight not in moved]
    if layers and _updates(run.samples[-1]) > 1 and run.last > _SOLVED:
        yield finding(
            "no-gradient",
            listed(layer.weight for layer in layers),
            layers[0].origin,
            f"The gradient was exactly 0 at each of the {len(run.samples)} steps looked at.",
            "look between here and the loss for a product with 0, or an op with no slope, such as "
            "round, sign or floor.",
        )
