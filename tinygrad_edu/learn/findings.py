"""What the measurements mean: one function for each kind of mistake."""

import dataclasses
import math
import textwrap
from collections.abc import Iterator
from statistics import median

import numpy as np

from ..watching import Origin, describe
from .measuring import Activation, Sample
from .recording import Recorder, Site, Tracked
from .text import counted, number


@dataclasses.dataclass(frozen=True)
class Finding:
    """One mistake: its kind, the layer or line, the evidence, and what to do."""

    kind: str
    where: str
    evidence: str
    fix: str

    def __str__(self) -> str:
        parts = [self.evidence, f"Fix: {self.fix}"]
        lines = [textwrap.fill(p, 96, initial_indent="  ", subsequent_indent="  ") for p in parts]
        return "\n".join([f"{self.kind}: {self.where}", *lines])


def find_all(run: Recorder) -> list[Finding]:
    found = [*missing_zero_grad(run), *not_in_optimizer(run), *no_gradient(run), *train_mode(run)]
    for site in (site for site in run.sites.values() if site.samples):
        causes = [*diverging(run, site), *symmetric_init(run, site), *squashed_twice(site)]
        # Divergence and identical units kill and saturate, and those make gradients vanish.
        # Name the cause, not what follows from it.
        if not any(f.kind in ("diverging", "symmetric-init") for f in causes) or _recovered(site):
            causes += [*dead_relu(run, site), *saturated(run, site)]
        found += [*causes, *vanishing_gradient(run, site)]
    return list({(f.kind, f.where): f for f in found}.values())


def _recovered(site: Site) -> bool:
    """Whether the loss blew up and came back, which may leave dead units behind."""
    return site.broke_at is None and site.peak > 10 * abs(site.recent[-1])


def _is_learning(site: Site) -> bool:
    return median(site.recent) < 0.5 * site.first


def _layer_name(run: Recorder, key: int | None) -> str:
    return run.tracked[key].name if key in run.tracked else "a layer"


def _at(name: str, origin: Origin | None) -> str:
    return f"{name}, at {describe(origin)}" if origin else name


def _listed(entries: list[Tracked]) -> str:
    names = list(dict.fromkeys(entry.name for entry in entries))
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _place(run: Recorder, activation: Activation) -> str:
    after = "" if activation.after is None else f" after {_layer_name(run, activation.after)}"
    return _at(f"the {activation.op}{after}", activation.origin)


def diverging(run: Recorder, site: Site) -> Iterator[Finding]:
    start = site.samples[0]
    sizes = [max((layer.size for layer in s.layers), default=0) for s in site.samples]
    grown = max(sizes) > 10 * sizes[0] > 0 or not start.layers
    rise = site.peak / max(abs(site.first), 1e-2)
    rising = site.recent[-1] == site.peak
    if site.broke_at is None and not (
        rise > 1e5 or (rise > 20 and grown and (start.layers or rising))
    ):
        return
    if site.broke_at == 0:
        evidence = f"The loss was {site.first} from the first step, before any update."
        fix = "look for NaN or infinity in the data, or find the op with autograd.detect_anomaly()."
    else:
        end = "" if site.broke_at is None else f", and was not finite from step {site.broke_at + 1}"
        cause, fix = _blame(start)
        evidence = f"The loss rose from {number(site.first)} to {number(site.peak)}{end}. {cause}"
        if site.broke_at is not None and rise <= 20:
            evidence = f"The loss went from {number(site.first)} to {site.recent[-1]}{end}. {cause}"
            fix += " If that does not help, autograd.detect_anomaly() finds the op."
    yield Finding("diverging", _at("the loss", site.origin), evidence, fix)


def _blame(start: Sample) -> tuple[str, str]:
    # A ReLU passes half of the signal's power, so each layer may make up for that.
    relus = {a.after for a in start.activations.values() if a.op == "relu"}
    gains = [
        x.gain / (math.sqrt(2) if x.key in relus else 1) for x in start.layers if x.sums_inputs
    ]
    gain, scale = math.prod(gains), start.input_scale
    if scale > 5 and scale > gain:
        return (
            f"The input scale is to blame: a typical input is {number(scale)}, where layers expect 1.",
            "standardise each input column: subtract its mean and divide by its deviation.",
        )
    if gain > 5 and (len(gains) > 1 or gain > 30):
        return (
            f"The initial scale is to blame: the starting weights make the signal about "
            f"{number(gain)} times larger from input to output.",
            "keep nn.Linear's own initialisation, or divide each weight by sqrt(its inputs).",
        )
    if start.target_scale > 20 and len(gains) > 1:
        return (
            f"The input scale is to blame, in the targets: a typical one is {number(start.target_scale)}.",
            "standardise the targets: subtract their mean and divide by their deviation.",
        )
    return (
        "The learning rate is to blame: the data and the starting weights are of ordinary size, so "
        "each step overshoots.",
        "divide the learning rate by 10, and again if need be.",
    )


def symmetric_init(run: Recorder, site: Site) -> Iterator[Finding]:
    still = {layer.key for layer in site.samples[-1].layers if layer.identical_units}
    for layer in site.samples[0].layers if len(site.samples) > 1 else []:
        updated = layer.key in run.tracked and run.tracked[layer.key].updates
        if layer.hidden and layer.identical_units and layer.key in still and updated:
            yield Finding(
                "symmetric-init",
                _at(_layer_name(run, layer.key), layer.origin),
                f"Its {layer.identical_units} units started with the same weights, of size "
                f"{number(layer.size)}, and are still the same after {counted(site.passes, 'step')}. "
                "Equal units get equal gradients, so the layer acts as one unit at most. The loss "
                f"went from {number(site.first)} to {number(site.recent[-1])}.",
                "start the weights at random, as nn.Linear does. Only biases may start at zero.",
            )
            return


def dead_relu(run: Recorder, site: Site) -> Iterator[Finding]:
    last = site.samples[-1]
    starved = not any(layer.gradient for layer in last.layers) and last.loss > 0
    for key, now in last.activations.items():
        if now.active is None or not (now.hidden or starved):
            continue
        active, rows = np.zeros_like(now.active), 0
        for sample in reversed(site.samples):  # Look back until enough inputs have been tried.
            earlier = sample.activations.get(key)
            if earlier and earlier.active.shape == active.shape and rows < 64:
                active, rows = active | earlier.active, rows + earlier.rows
        dead = active.size - np.count_nonzero(active)
        if rows >= 8 and dead >= (0.95 if _is_learning(site) else 0.75) * active.size:
            yield Finding(
                "dead-relu",
                _place(run, now),
                f"{dead} of {active.size} units gave 0 for all of the last {rows:,} inputs looked "
                "at. Such a unit passes no gradient, so it cannot recover.",
                "lower the learning rate, start the biases near zero, or use LeakyReLU.",
            )
            return


def saturated(run: Recorder, site: Site) -> Iterator[Finding]:
    first, last = site.samples[0], site.samples[-1]
    for key, now in last.activations.items():
        start = first.activations.get(key, now)
        if now.starved > 0.02 and (now.starved > 0.1 or not _is_learning(site)):
            bce = now.loss == "binary_cross_entropy"
            yield Finding(
                "saturated",
                _place(run, now),
                f"{now.starved:.0%} of its outputs are at the wrong extreme, where its slope is 0. "
                f"The loss is {number(last.loss)}, but {now.loss} gets no gradient through them.",
                f"{'drop the sigmoid and use' if bce else 'for a yes-or-no target, use'} "
                "BCEWithLogitsLoss; and scale down the inputs or the starting weights.",
            )
        elif now.hidden and start.flat > 0.5 and first.loss > 0.1:
            yield _flat(run, start, start.flat, "At the start")
        elif now.hidden and now.flat > 0.8 and not _is_learning(site) and last.loss > 0.1:
            yield _flat(run, now, now.flat, "At the end")


def _flat(run: Recorder, activation: Activation, share: float, when: str) -> Finding:
    cure = "standardise the inputs, and start with smaller weights (nn.init.xavier_uniform_)."
    return Finding(
        "saturated",
        _place(run, activation),
        f"{when}, {share:.0%} of its outputs were within 1% of its limits, where it is almost flat "
        "and lets little gradient through.",
        cure if when == "At the start" else f"lower the learning rate; {cure}",
    )


def vanishing_gradient(run: Recorder, site: Site) -> Iterator[Finding]:
    def ratio(sample: Sample) -> float:
        layers = [layer for layer in sample.layers if layer.sums_inputs]
        return (
            layers[0].gradient / layers[-1].gradient
            if len(layers) > 3 and layers[-1].gradient
            else 1
        )

    last = site.samples[-1]
    if 0 < ratio(last) < 1e-3 and median(map(ratio, site.samples)) < 1e-3:
        first, *_, final = layers = [layer for layer in last.layers if layer.sums_inputs]
        yield Finding(
            "vanishing-gradient",
            _at(_layer_name(run, first.key), first.origin),
            f"Its gradient is about {number(first.gradient)}, and that of "
            f"{_layer_name(run, final.key)} {number(final.gradient)}. It shrinks "
            f"{number(1 / ratio(last))} times over {len(layers)} layers, so the first hardly learn.",
            "use ReLU with nn.init.kaiming_normal_, fewer layers, normalisation, or residual "
            "connections.",
        )


def squashed_twice(site: Site) -> Iterator[Finding]:
    for first, then, origin in dict.fromkeys(x for s in site.samples for x in s.squashed_twice):
        if then == "nll_loss":
            evidence = "nll_loss expects logs of probabilities, and gets the probabilities."
            fix = "use log_softmax in its place."
        else:
            loss = then if first == "sigmoid" else "cross_entropy"
            evidence = (
                f"{loss} applies a {first} of its own, so it gets scores between 0 and 1 and can "
                "never become confident."
            )
            fix = f"remove the {first}, and pass the raw scores to the loss."
        evidence += f" The loss went from {number(site.first)} to {number(site.recent[-1])}."
        yield Finding("softmax-before-cross-entropy", _at(f"the {first}", origin), evidence, fix)


def missing_zero_grad(run: Recorder) -> Iterator[Finding]:
    # A GAN's other half, with a clamp, gets to two updates on stale gradients but then clears them.
    stale = [e for e in run.tracked.values() if e.most_stale > (2 if e.ever_cleared else 1)]
    stale = [entry for entry in stale if entry.passes > 1]
    if stale:
        yield Finding(
            "missing-zero-grad",
            _at(_listed(stale), next(iter(run.sites), None)),
            f"These were updated {max(e.most_stale for e in stale):,} times without their gradients "
            "being cleared. Backward adds to .grad, so each update used all the earlier ones too.",
            "call optimizer.zero_grad(), or set .grad to None, after each update.",
        )


def not_in_optimizer(run: Recorder) -> Iterator[Finding]:
    entries = list(run.tracked.values())
    idle = [e for e in entries if e.is_parameter and e.passes and not (e.updates or e.in_optimizer)]
    if idle and (run.stepped or any(entry.updates for entry in entries)):
        yield Finding(
            "not-in-optimizer",
            _at(_listed(idle), _first_use(run, idle)),
            f"{counted(len(idle), 'parameter')} got gradients in up to "
            f"{counted(max(e.passes for e in idle), 'step')}, but no optimizer holds or changed them.",
            "keep layers in nn.ModuleList or nn.Sequential, not a plain list, and make the "
            "optimizer after the model is complete. If they are meant to stay fixed, freeze them "
            "with requires_grad_(False).",
        )


def _first_use(run: Recorder, entries: list[Tracked]) -> Origin | None:
    layers = [x for site in run.sites.values() for s in site.samples[:1] for x in s.layers]
    return next(
        (x.origin for x in layers if any(run.tracked.get(x.key) is e for e in entries)), None
    )


def no_gradient(run: Recorder) -> Iterator[Finding]:
    entries = list(run.tracked.values())
    trained = {entry.model for entry in entries if entry.passes} - {None}
    optimized = any(entry.in_optimizer for entry in entries)
    meant = [e for e in entries if (e.in_optimizer if optimized else e.model in trained)]
    missed = [
        e for e in meant if not e.passes and getattr(e.tensor(), "requires_grad", e.trainable)
    ]
    if missed and run.passes:
        yield Finding(
            "no-gradient",
            _listed(missed),
            f"{counted(len(missed), 'parameter')} got no gradient in {counted(run.passes, 'step')}, "
            "so the loss does not depend on them through the graph.",
            "use them in forward, and look for a detach(), .data, .item(), tensor(...) or no_grad "
            "between them and the loss.",
        )


def train_mode(run: Recorder) -> Iterator[Finding]:
    for call in run.calls.values():
        left = 0 if call.excused or (call.with_graph and not run.passes) else call.unused
        if count := call.evaluations + left:
            yield Finding(
                "train-mode-in-evaluation",
                _at(call.layer, call.origin),
                f"It ran in training mode {counted(count, 'time')} with no backward pass to follow. "
                "Dropout then makes the predictions random, and batch norm learns from test data.",
                "pass training=self.training to the function."
                if call.forgot_flag
                else "call model.eval() before evaluating, and model.train() before training again.",
            )
