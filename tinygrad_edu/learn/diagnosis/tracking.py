"""What happens to each leaf tensor: gradients, updates, and the clearing of its `.grad`.

Every write stamps a tensor's storage with the time. So this costs a few comparisons per tensor, and
works for hand-written updates as it does for optimizers.
"""

import dataclasses
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from ...core.storage import now
from ...core.tensor import Tensor
from ...nn import Parameter
from .naming import families

MOST_TENSORS = 4096  # Bounds the memory of a run that keeps making new ones.


@dataclasses.dataclass
class Trainer:
    """What is known of one optimizer."""

    searches: bool  # LBFGS tries points, some of them terrible, before it chooses one.
    size: int = 0
    stepped: bool = False
    called_at: int = 0
    waiting: list["Tracked"] = dataclasses.field(default_factory=list)  # For a first gradient.


class Tracked:
    """The history of one leaf tensor, which it does not keep alive."""

    def __init__(self, tensor: Tensor, name: str) -> None:
        self.tensor, self.name = weakref.ref(tensor), name
        self.is_parameter = isinstance(tensor, Parameter)
        self.family: list[Tracked] = [self]
        self.trainer: Trainer | None = None
        self.trainable = False  # Whether it ever required grad while training went on.
        self.passes = self.last_pass = 0  # How many gave it a gradient, and which was the last.
        self.updates = self.stale_updates = 0
        self.on_update: Callable[[Any], None] | None = None
        # A bit for each run with a share in `.grad`: since the last update, and from before it.
        self._fresh = self._spent = 0
        self._storage, self._seen_at = tensor._storage, now()
        self._grad_storage: Any = None

    def look(self, time: int) -> None:
        """See whether it was updated, and its gradient cleared, since the last look."""
        tensor = self.tensor()
        if tensor is None:
            self.on_update = None
            return
        storage, grad = tensor._storage, tensor._grad
        if storage.written_at > self._seen_at or storage is not self._storage:
            self._storage = storage
            self._count_update(tensor)
        if grad is None:
            self._fresh = self._spent = 0
            self._grad_storage = None
        else:
            self._grad_storage = grad._storage
            if (self._fresh or self._spent) and _is_zero(grad._array):
                self._fresh = self._spent = 0
        self._seen_at = time

    def _count_update(self, tensor: Tensor) -> None:
        trainer = self.trainer
        if trainer and trainer.stepped and trainer.called_at < self._seen_at:
            return  # Not its optimizer's doing: a clamp, say.
        self.updates += 1
        # A GAN's generator adds to the critic's spent gradient too, but that is another run.
        if self._fresh & self._spent:
            self.stale_updates += 1
        self._fresh, self._spent = 0, self._spent | self._fresh
        if self.on_update is not None:
            self.on_update(tensor._array)
            self.on_update = None

    def after_pass(self, run_bit: int, number: int) -> None:
        """See whether the pass that followed the last look gave it a gradient."""
        tensor = self.tensor()
        if tensor is None:
            return
        grad = tensor._grad
        if grad is not None and (
            grad._storage is not self._grad_storage or grad._storage.written_at > self._seen_at
        ):
            self.passes, self.last_pass = self.passes + 1, number
            self._fresh |= run_bit
        elif tensor._node is not None:
            self.trainable = True


def _is_zero(array: Any) -> bool:
    return not (array.size and (array.item(-1) or array.any()))


class Tracker:
    """All the leaves that have been seen in a graph, beside one in a model, or in an optimizer."""

    def __init__(self) -> None:
        self.entries: list[Tracked] = []
        self._by_id: dict[int, Tracked] = {}
        self._trainers: weakref.WeakKeyDictionary[Any, Trainer] = weakref.WeakKeyDictionary()

    def get(self, tensor: Tensor | None) -> Tracked | None:
        entry = self._by_id.get(id(tensor))
        return entry if entry is not None and entry.tensor() is tensor else None

    def track(self, tensors: Iterable[Tensor]) -> None:
        """Start to follow these tensors, and the others of their models."""
        new = [x for x in tensors if self.get(x) is None]
        if new:
            self._forget_temporaries()
        if not new or len(self.entries) >= MOST_TENSORS:
            return
        for members in families(new):
            family = list(dict.fromkeys(self._add(x, name) for name, x in members))
            for entry in family:
                entry.family = max(entry.family, family, key=len)
        for x in new:
            self._add(x, f"a tensor of shape {tuple(x.shape)}")

    def _add(self, tensor: Tensor, name: str) -> Tracked:
        entry = self.get(tensor)
        if entry is None:
            entry = Tracked(tensor, name)
            self._by_id[id(tensor)] = entry
            self.entries.append(entry)
        return entry

    def _forget_temporaries(self) -> None:
        """Inputs that require grad come and go. A parameter's history outlives it."""
        self.entries = [
            entry
            for entry in self.entries
            if entry.is_parameter or entry.trainer or entry.passes > 1 or entry.tensor() is not None
        ]
        self._by_id = {i: e for i, e in self._by_id.items() if e.tensor() is not None}

    def on_optimizer(self, optimizer: Any) -> None:
        trainer = self._trainers.get(optimizer)
        if trainer is None:
            trainer = self._trainers[optimizer] = Trainer(type(optimizer).__name__ == "LBFGS")
        trainer.stepped, trainer.called_at = optimizer._stepped, now()
        if trainer.size != len(optimizer.param_groups):  # Groups can be added at any time.
            trainer.size = len(optimizer.param_groups)
            params = [x for group in optimizer.param_groups for x in group["params"]]
            self.track(params)
            trainer.waiting = list(filter(None, map(self.get, params)))
            for entry in trainer.waiting:
                entry.trainer = trainer
        if trainer.waiting:
            trainer.waiting = [entry for entry in trainer.waiting if _still_waits(entry)]


def _still_waits(entry: Tracked) -> bool:
    """A gradient may also be assigned by hand, or come from a graph that was not read."""
    tensor = entry.tensor()
    if tensor is None or entry.passes:
        return False
    entry.trainable |= tensor._node is not None
    if tensor._grad is not None and not _is_zero(tensor._grad._array):
        entry.passes = 1
    return not entry.passes
