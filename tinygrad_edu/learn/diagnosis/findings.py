"""From the record to a list of findings, which names causes and not what follows from them."""

import copy

from . import signals, wiring
from .divergence import diverging
from .recording import Recorder, Run
from .wording import Finding

_SETTLED = 1e4  # A loss that ends over this many times its start is still on its way.


def find_all(record: Recorder) -> list[Finding]:
    found = [x for run in record.runs if run.samples for x in _of_run(record, run)]
    found += [*wiring.no_gradient(record), *wiring.train_mode_in_evaluation(record)]
    # Two losses may show the same fault in one layer. Two models that diverge are two findings.
    distinct: dict[tuple[str, str], Finding] = {}
    for x in found:
        distinct.setdefault((x.kind, repr(x) if x.kind == "diverging" else x.where), x)
    return list(distinct.values())


def _of_run(record: Recorder, run: Run) -> list[Finding]:
    stale = list(wiring.missing_zero_grad(run))  # Gradients that pile up overshoot at any rate.
    blown = list(diverging(run, blame_rate=not stale))
    symmetric = list(signals.symmetric_init(run))
    found = [*stale, *wiring.not_in_optimizer(record, run), *blown, *symmetric]
    found += signals.squashed_twice(run)
    if symmetric or run.broke_at or run.broken_weights:
        return found  # Each of these kills or saturates units in passing.
    if stale:  # So may this, but it is not to blame for what was wrong from the start.
        run = copy.copy(run)
        run.samples = run.samples[:1]
    return found + (_damage(run) if blown else _of_layers(run))


def _damage(run: Run) -> list[Finding]:
    """A loss that blew up and settled may look cured, so what it left behind is worth knowing."""
    if run.last > _SETTLED * abs(run.first):
        return []
    return [*signals.dead_relu(run, mostly=True), *signals.saturated(run)]


def _of_layers(run: Run) -> list[Finding]:
    vanishing = list(signals.vanishing_gradient(run))
    # Where the signal fades away, half of the ReLUs are left off by their biases alone.
    dead = signals.dead_relu(run, mostly=not (vanishing or run.is_learning))
    blocked = [*dead, *signals.saturated(run)]
    if blocked and max((layer.depth for layer in run.samples[-1].layers), default=0) < signals.DEEP:
        return blocked  # In a shallow network, that is why the gradient is small.
    return [*blocked, *vanishing] or list(signals.zero_gradient(run))
