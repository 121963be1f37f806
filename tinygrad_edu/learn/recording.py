"""Following a training run: every backward pass cheaply, and some of them closely."""

import dataclasses
import math
import sys
import weakref
from collections import deque
from typing import Any

import numpy as np

from ..core.modes import is_grad_enabled
from ..core.storage import now
from ..core.tensor import Tensor
from ..nn import Module, Parameter
from ..nn.module import LIVING
from ..watching import Origin, Watcher, user_origin
from .graphs import user_variables
from .measuring import Layer, Reader, Sample, rms

MOST_SAMPLES = 128  # When there are this many, every second one goes and sampling slows by half.
_FIRST_INTERVAL, _MOST_SITES, _MOST_TENSORS = 16, 8, 4096


@dataclasses.dataclass
class Tracked:
    """What has happened to one leaf tensor."""

    tensor: "weakref.ref[Tensor]"
    name: str
    is_parameter: bool
    model: int | None = None  # The id of the outermost module that holds it.
    trainable: bool = True
    in_optimizer: bool = False
    passes: int = 0  # That gave it a gradient.
    updates: int = 0
    stale: int = 0  # Updates since its gradient was last cleared,
    most_stale: int = 0  # and the most that there ever were.
    ever_cleared: bool = False
    array: int = 0  # The ids of its array and of its gradient, as last seen.
    grad: int = 0


class Site:
    """The backward passes that start from one line of the user's code."""

    def __init__(self, origin: Origin | None) -> None:
        self.origin, self.passes = origin, 0
        self.samples: list[Sample] = []
        self.interval, self.due = _FIRST_INTERVAL, 0
        self.first = self.peak = math.nan
        self.recent: deque[float] = deque(maxlen=8)
        self.broke_at: int | None = None  # The first pass whose loss was not finite.

    def note(self, loss: float) -> bool:
        """Count a pass, and say whether to look at it closely."""
        if not self.passes:
            self.first = self.peak = loss
        surge = abs(loss) > 10 * max(abs(self.peak), 1e-3)
        self.peak = loss if loss > self.peak else self.peak
        if self.broke_at is None and not math.isfinite(loss):
            self.broke_at = self.passes
        self.recent.append(loss)
        self.passes += 1
        if self.passes <= self.due and not surge:
            return False
        if len(self.samples) >= MOST_SAMPLES:
            self.samples, self.interval = self.samples[::2], 2 * self.interval
        self.due = self.passes + min(self.passes, self.interval) - 1
        return True


@dataclasses.dataclass
class TrainingCall:
    """Calls from one line in which dropout or batch norm ran in training mode."""

    layer: str
    origin: Origin | None
    model: int | None
    forgot_flag: bool  # The module was in eval mode, and did not pass that on.
    unused: int = 0  # Calls that no backward pass has gone through yet.
    excused: bool = False
    evaluations: int = 0
    with_graph: bool = False


class Recorder(Watcher):
    def __init__(self) -> None:
        self.sites: dict[Origin | None, Site] = {}
        self.tracked: dict[int, Tracked] = {}
        self.optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.calls: dict[Any, TrainingCall] = {}
        self.passes, self.stepped = 0, False
        self._time = now()  # When the last pass ended.
        self._open: list[tuple[Sample | None, list[Tensor]] | None] = []
        self._before_update: list[tuple[Layer, weakref.ref[Tensor], Any]] = []

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        self._open[:] = [None]
        if not fills_grad:
            return
        output, origin = outputs[0], user_origin()
        self.catch_up()
        if origin not in self.sites and len(self.sites) < _MOST_SITES:
            self.sites[origin] = Site(origin)
        site = self.sites.get(origin)
        self._open[:] = [(None, [])]
        if site and site.note(output._array.item() if output._array.size == 1 else 1.0):
            reader = Reader(output._node)
            self._track(reader.leaves.values())
            with np.errstate(all="ignore"):
                self._open[:] = [reader.sample(self.passes, site.recent[-1])]
            site.samples.append(self._open[0][0])  # type: ignore[arg-type, index]

    def after_backward(self) -> None:
        opened = self._open.pop() if self._open else None
        if opened is None:
            return
        self.passes += 1
        models = set()
        for entry in self.tracked.values():
            tensor = entry.tensor()
            grad = None if tensor is None else tensor._grad
            if grad is not None and (
                id(grad) != entry.grad or grad._storage.touched_at > self._time
            ):
                entry.passes, entry.grad = entry.passes + 1, id(grad)
                models.add(entry.model)
        if self.calls:
            self._settle_calls(models)
        sample, weights = opened
        if sample is not None:
            self._finish(sample, weights)
        self._time = now()

    def _finish(self, sample: Sample, weights: list[Tensor]) -> None:
        waiting = {id(ref()) for _, ref, _ in self._before_update}
        with np.errstate(all="ignore"):
            for layer, weight in zip(sample.layers, weights, strict=True):
                layer.gradient = math.nan if weight._grad is None else rms(weight._grad._array)
                if id(weight) not in waiting:
                    self._before_update.append((layer, weakref.ref(weight), weight._array.copy()))

    def catch_up(self) -> None:
        """See which tensors were updated, and which gradients cleared, since the last pass."""
        time = self._time
        for entry in self.tracked.values():
            tensor = entry.tensor()
            if tensor is None:
                continue
            if tensor._storage.touched_at > time or id(tensor._array) != entry.array:
                entry.array, entry.updates = id(tensor._array), entry.updates + 1
                entry.stale += entry.grad != 0
                if entry.stale > entry.most_stale:
                    entry.most_stale = entry.stale
            grad = tensor._grad
            if grad is None or (grad._storage.touched_at > time and not grad._array.any()):
                entry.ever_cleared |= entry.grad != 0
                entry.stale = entry.grad = 0
                if grad is not None:
                    entry.grad = id(grad)
            elif id(grad) != entry.grad:  # The user put another in its place.
                entry.stale, entry.grad = entry.stale * bool(grad._array.any()), id(grad)
        if self._before_update:
            self._measure_updates()
        self._time = now()

    @np.errstate(all="ignore")
    def _measure_updates(self) -> None:
        waiting = []
        for layer, ref, before in self._before_update:
            weight = ref()
            if weight is not None and weight._array.shape == before.shape:
                if weight._storage.touched_at > self._time or self.tracked[id(weight)].updates:
                    change = rms(weight._array - before)
                    layer.update = change / layer.size if layer.size and change else math.nan
                else:
                    waiting.append((layer, ref, before))
        self._before_update = waiting

    def _track(self, tensors: Any) -> None:
        """Start following these tensors, and the other parameters of their models."""
        new = {id(x): x for x in tensors if not self._is_tracked(x)}
        if not new:
            return
        # Leaves that come and go, such as inputs, are dropped. Parameters stay, for their names.
        self.tracked = {
            i: e for i, e in self.tracked.items() if e.is_parameter or e.tensor() is not None
        }
        if any(isinstance(x, Parameter) for x in new.values()):
            for model in _outermost(new):
                for name, x in model.named_parameters():
                    self._add(x, _qualified(model, name), id(model))
        for x in new.values():
            self._add(x, _unnamed(x), None)

    def _is_tracked(self, x: Tensor) -> bool:
        return id(x) in self.tracked and self.tracked[id(x)].tensor() is x

    def _add(self, x: Tensor, name: str, model: int | None) -> None:
        if not self._is_tracked(x) and len(self.tracked) < _MOST_TENSORS:
            entry = Tracked(
                weakref.ref(x), name, isinstance(x, Parameter), model, array=id(x._array)
            )
            entry.trainable = x.requires_grad
            entry.grad = 0 if x._grad is None else id(x._grad)
            self.tracked[id(x)] = entry

    def on_optimizer(self, optimizer: Any) -> None:
        self.stepped |= self.passes > 0
        if optimizer not in self.optimizers or not self.passes % 64:  # Groups can be added later.
            self.optimizers.add(optimizer)
            params = [x for group in optimizer.param_groups for x in group["params"]]
            self._track(params)
            for x in filter(self._is_tracked, params):
                self.tracked[id(x)].in_optimizer = True

    def on_training_layer(self, name: str, result: Tensor) -> None:
        if is_grad_enabled() and result._node is None:
            return  # A frozen part of a model that is training.
        modules, origin, outer = _calling_modules()
        key = origin, outer, result._node is None
        if key not in self.calls and len(self.calls) < _MOST_TENSORS:
            model, layer = (modules[-1], modules[0]) if modules else (None, None)
            paths = [path for path, m in model.named_modules() if m is layer] if model else []
            label = f"{_qualified(model, paths[0])} ({name})" if paths and paths[0] else name
            forgot = layer is not None and not layer.training
            self.calls[key] = TrainingCall(label, outer or origin, model and id(model), forgot)
        call = self.calls.get(key)
        if call is not None:
            call.unused += 1
            call.forgot_flag |= bool(modules) and not modules[0].training
            if result._node is not None:
                call.with_graph = True
                result._node.hooks = {**(result._node.hooks or {}), 0: lambda _: _use(call)}

    def _settle_calls(self, trained: set[int | None]) -> None:
        """A model that runs in training mode while another one learns is no mistake: see GANs."""
        for call in self.calls.values():
            if call.unused and not call.with_graph:
                if call.model in trained or call.model is None:
                    call.evaluations += call.unused * (self.passes > 1)
                else:
                    call.excused = True
                call.unused = 0


def _use(call: TrainingCall) -> None:
    call.unused, call.excused = 0, True


def _calling_modules() -> tuple[list[Module], Origin | None, Origin | None]:
    """The modules being run, innermost first; the user's line; and the line that called them all."""
    modules, frame, outer = [], sys._getframe(2), None
    while frame.f_back is not None:
        if frame.f_code.co_name in ("forward", "__call__"):
            owner = frame.f_locals.get("self")
            if isinstance(owner, Module):
                modules.append(owner)
                outer = frame.f_back.f_code, frame.f_back.f_lasti
        frame = frame.f_back
    return modules, user_origin(), outer


def _outermost(tensors: dict[int, Tensor]) -> list[Module]:
    """The modules that hold any of the tensors and are not inside another: the best match first."""
    modules = list(LIVING.values())
    inner = {id(child) for module in modules for child in module._modules.values()}
    scored = []
    for module in (module for module in modules if id(module) not in inner):
        ids = {id(x) for x in module.parameters()}
        if shared := ids & tensors.keys():
            scored.append((-len(shared), len(ids), shared, module))
    chosen, named = [], set[int]()
    for *_, shared, module in sorted(scored, key=lambda entry: entry[:2]):
        if shared - named:
            chosen.append(module)
            named |= shared
    return chosen


def _qualified(model: Any, path: str) -> str:
    return f"{type(model).__name__}.{path}"


def _unnamed(x: Tensor) -> str:
    """The name of one of the user's variables that holds `x`, if there is one."""
    names = [name for name, value in user_variables().items() if value is x]
    return names[0] if names else f"a tensor of shape {tuple(x.shape)}"
