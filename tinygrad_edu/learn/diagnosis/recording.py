"""Following a training run: every backward pass cheaply, and a thinning sample of them closely.

Nothing here sees single ops, as that would switch off the engine's shortcuts.
"""

import math
from collections import deque
from statistics import median
from typing import Any

import numpy as np

from ...core.graph import Leaf, Node, topological_order
from ...core.storage import now
from ...core.tensor import Tensor
from ...watching import Origin, Watcher, user_origin
from .evaluating import TrainingCalls
from .measuring import Reader, leaves_of
from .samples import Sample
from .tracking import Tracked, Tracker

MOST_RUNS = 64  # Later ones are not watched, which bounds the memory.
MOST_SAMPLES = 128  # At this many, every second one goes and sampling slows by half.
_FIRST_INTERVAL = 24  # A close look costs several steps of a tiny model.
_SURGE = 4  # A loss this many times the highest that was sampled gets a close look at once.


class Run:
    """The backward passes of one model that start from one line of the user's code."""

    def __init__(self, origin: Origin | None, number: int) -> None:
        self.origin, self.bit, self.passes = origin, 1 << number, 0
        self.leaves: set[Tracked] = set()  # Those that were seen in its graphs,
        self.watched: list[Tracked] = []  # and those with the rest of their models.
        self.weights: set[Tracked] = set()  # Those that serve as a weight, a bias or a scale.
        self.samples: list[Sample] = []
        self.first = self.peak = 0.0  # The first loss other than 0, and the highest finite one.
        self.signed = False  # Whether a loss was negative, so that its size means little.
        self.recent: deque[float] = deque(maxlen=5)
        self.broke_at = 0  # The pass since which no loss has been finite.
        self.broken_weights = False
        self._interval, self._due, self._alarm = _FIRST_INTERVAL, 1, 0.0

    @property
    def last(self) -> float:
        """Where the loss has got to, without the noise of one batch."""
        latest = list(self.recent)[-max(1, self.passes // 2) :]
        return median(latest) if all(map(math.isfinite, latest)) else latest[-1]

    @property
    def is_learning(self) -> bool:
        return self.last < self.first / 2

    def note(self, loss: float) -> bool:
        """Count a pass, and say whether to look at it closely."""
        self.passes += 1
        self.recent.append(loss)
        if not math.isfinite(loss):
            self.broke_at = self.broke_at or self.passes
            return self.passes == self.broke_at and len(self.samples) < MOST_SAMPLES
        self.broke_at, self.first = 0, self.first or loss
        if loss > self.peak:
            self.peak = loss
        elif loss < 0:
            self.signed = True
        return self.passes >= self._due or loss > self._alarm

    def read(self, reader: Reader, step: int) -> Sample:
        if len(self.samples) >= MOST_SAMPLES:
            self.samples, self._interval = self.samples[::2], 2 * self._interval
        self._due = self.passes + min(1 + self.passes // 2, self._interval, self.passes)
        self._alarm = _SURGE * self.peak
        self.samples.append(reader.sample(step, self.recent[-1]))
        if not self.leaves.issuperset(reader.leaves.values()):
            self._widen(reader)
        return self.samples[-1]

    def _widen(self, reader: Reader) -> None:
        known = [entry for entry in self.watched if entry.tensor() is not None]
        self.leaves = self.leaves.intersection(known).union(reader.leaves.values())
        related = [x for entry in reader.leaves.values() for x in entry.family]
        self.watched = list(dict.fromkeys([*known, *related]))
        self.weights &= self.leaves
        self.weights.update(
            reader.biases_and_scales(), (use.weight for use in reader.uses.values())
        )


class Recorder(Watcher):
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.tracker, self.calls = Tracker(), TrainingCalls()
        self.passes = 0
        self._by_leaf: dict[tuple[Origin | None, Tracked | None], Run] = {}
        # Passes can nest. One that fails leaves its entry behind, until that is pushed out.
        self._open: deque[tuple[Run | None, Sample | None]] = deque(maxlen=8)

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        run = sample = None
        output: Any = next(iter(outputs), None)
        if fills_grad and output is not None:
            run = self._run_of(output._node, user_origin())
        if run is not None:
            time = now()
            for entry in run.watched:
                entry.look(time)
            if run.note(_value(output._array)):
                sample = self._read(run, output._node)
        self._open.append((run, sample))

    def _read(self, run: Run, root: Node) -> Sample:
        watched = run.watched
        sample = run.read(Reader(root, self.tracker), self.passes + 1)
        if run.watched is not watched:
            self._by_leaf = {(r.origin, x): r for r in self.runs for x in r.leaves}
            time = now()
            for entry in run.watched:
                entry.look(time)
        return sample

    def _run_of(self, root: Node, origin: Origin | None) -> Run | None:
        """One line, in a function such as `train(model)`, may serve several models."""
        node = root
        while node.edges:  # The last edges soon lead to a weight or bias, which is enough.
            node = node.edges[-1]
        tensor = node.variable if type(node) is Leaf else None
        if run := self._by_leaf.get((origin, self.tracker.get(tensor))):
            return run
        tensors = leaves_of(topological_order([root])).values()
        for tensor in tensors:
            if run := self._by_leaf.get((origin, self.tracker.get(tensor))):
                return run
        # `w = (w - lr * w.grad).detach().requires_grad_()` makes new leaves at every step.
        for run in reversed(self.runs):
            if run.origin == origin and not any(x.is_parameter or x.passes > 1 for x in run.leaves):
                return run
        if len(self.runs) == MOST_RUNS:
            return None
        self.runs.append(Run(origin, len(self.runs)))
        return self.runs[-1]

    def after_node(self, node: Any, memory: Any, grad: Any, sent: Any) -> None:
        if node.time in self.calls.awaited:
            self.calls.awaited.pop(node.time).trains = True

    def after_backward(self) -> None:
        run, sample = self._open.pop() if self._open else (None, None)
        if run is None:
            return
        self.passes += 1
        for entry in run.watched:
            entry.after_pass(run.bit, self.passes)
        if self.calls.pending:
            self.calls.settle(self.passes)
        if sample is not None:
            with np.errstate(all="ignore"):
                for layer in sample.layers:
                    if (weight := layer.weight.tensor()) is not None:
                        layer.read_gradient(weight)

    def on_optimizer(self, optimizer: Any) -> None:
        self.tracker.on_optimizer(optimizer)

    def on_training_layer(self, name: str, result: Tensor) -> None:
        if len(self.runs) < MOST_RUNS:
            self.calls.note(name, result, self.tracker)

    def catch_up(self) -> None:
        """Take in what has happened since the last pass. The next may have failed to start."""
        time = now()
        for entry in self.tracker.entries:
            entry.look(time)
        for run in self.runs:
            tensors = [entry.tensor() for entry in run.leaves if entry.updates]
            run.broken_weights = any(
                x is not None and not np.isfinite(x._array).all() for x in tensors
            )

    def close(self) -> None:
        self.catch_up()
        for entry in self.tracker.entries:
            entry.on_update = None  # It holds a copy of the weight.


def _value(loss: Any) -> float:
    if loss.size == 1:
        return float(loss.item())
    with np.errstate(all="ignore"):
        return float(loss.sum(dtype=np.float64) / max(loss.size, 1))
