"""Whether a run blew up, and what is to blame."""

import math
from collections.abc import Iterator
from itertools import pairwise

from ..text import counted, number
from .recording import Run
from .samples import Sample
from .wording import Finding, finding

# A loss may also rise because batches differ, or because a policy's episodes get longer. What marks
# divergence is that meanwhile one update moves a weight by this share of its size.
_WILD_UPDATE = 0.3
_WILD_FROM_ZERO = 1  # A weight that starts at 0 grows fast at first, so it needs more.
_LEAST_LOSS = 0.01  # A rise is measured from at least this, as a trained model's loss is noise.
_FEW_TERMS, _LUCK = 4, 100  # A first loss over so few values may be this many times too low.
_STAYS_HIGH = 10  # A rise counts if the loss ends this many times higher than it began,
_SPIKE = 100  # or got this high and then learned nothing,
_HUGE_SPIKE = 1e3  # or got this high at all.
_SETTLING = 20  # Steps. Adam's first ones often overshoot and come back within this many.
_BEYOND_DOUBT = 1e7  # This much needs no other evidence,
_LEAP = 1e6  # and nor does an update this many times the weight.

_LARGE = 4  # Inputs, or a network's gain, up to this size are ordinary.
_LARGE_TARGET = 20
_ORDINARY_RATE = 0.01  # The largest stable rate falls with the square of a scale: compare with it.

_INPUT_FIX = "standardise each input column: subtract its mean and divide by its deviation."
_ARITHMETIC = (
    "Nothing grew beforehand, so the cause is a NaN in the data or one op, such as log(0), 0 / 0 "
    "or the slope of sqrt(0).",
    "check the data with isfinite(), then let autograd.detect_anomaly() name the op.",
)


def diverging(run: Run, blame_rate: bool) -> Iterator[Finding]:
    broke = run.broke_at or run.broken_weights
    if not (broke or _blew_up(run) or _last_leap(run)):
        return
    start = run.samples[0]
    blame = blame_scale(start)
    if blame is None and broke and not _overshot(run):
        blame = _ARITHMETIC
    if blame is None and blame_rate:
        blame = (
            "The learning rate is to blame: the data and the starting weights do not explain it, "
            "so each step overshoots.",
            "divide the learning rate by 10, and again if need be.",
        )
    if blame is not None:
        yield finding("diverging", "the loss", run.origin, f"{_course(run)} {blame[0]}", blame[1])


def _rise(run: Run, loss: float) -> float:
    return loss / max(abs(run.first), _LEAST_LOSS)


def _blew_up(run: Run) -> bool:
    searches = any(x.trainer and x.trainer.searches for x in run.leaves)
    if run.signed or (searches and run.last < run.first):
        return False
    if _rise(run, run.peak) > _BEYOND_DOUBT:
        return True
    return _went_high(run) and any(
        _rise(run, after.loss) > _STAYS_HIGH and (_is_wild(run, before) or _is_wild(run, after))
        for before, after in pairwise(run.samples)
    )


def _went_high(run: Run) -> bool:
    luck = _LUCK if run.samples[0].terms < _FEW_TERMS else 1
    peak, last = _rise(run, run.peak) / luck, _rise(run, run.last) / luck
    if run.is_learning or (run.passes < _SETTLING and run.recent[-1] < run.peak / 2):
        return peak > _HUGE_SPIKE
    # With data or weights that are known to be too large, less is convincing.
    return last > _STAYS_HIGH or peak > (_STAYS_HIGH if blame_scale(run.samples[0]) else _SPIKE)


def _last_leap(run: Run) -> float:
    """The size of a last update so large that the run ended before a loss could show it."""
    if run.samples[-1].loss != run.recent[-1]:
        return 0
    changes = [x.change for x in run.samples[-1].layers if x.change > _LEAP * max(x.size, 1)]
    return max(changes, default=0)


def _is_wild(run: Run, sample: Sample) -> bool:
    zeros = {layer.weight.name for layer in run.samples[0].layers if not layer.size}
    early = any(sample is x for x in run.samples[:2])
    return any(
        layer.update > _WILD_FROM_ZERO and not early
        if layer.weight.name in zeros
        else layer.update > _WILD_UPDATE
        for layer in sample.layers
    )


def _overshot(run: Run) -> bool:
    """Whether growth led up to the first NaN or infinity."""
    finite = [sample for sample in run.samples if math.isfinite(sample.loss)]
    return _rise(run, run.peak) > _STAYS_HIGH or any(_is_wild(run, x) for x in finite[-2:])


def _course(run: Run) -> str:
    if run.broke_at == 1:
        return f"It was {run.recent[-1]} from the first step."
    rose = f"rose from {number(run.first)} to {number(run.peak)}"
    text = f"It {rose if run.peak > abs(run.first) else f'began at {number(run.first)}'}"
    if run.broke_at:
        return f"{text}, and was not finite from step {run.broke_at:,}."
    if run.broken_weights:
        return f"{text}, and after step {run.passes:,} the weights were not finite."
    if leap := _last_leap(run):
        return f"{text}, and step {run.passes:,} moved the weights by {number(leap)}."
    if run.recent[-1] == run.peak:
        return f"{text} in {counted(run.passes, 'step')}."
    return f"{text}, and was {number(run.recent[-1])} at step {run.passes:,}."


def blame_scale(start: Sample) -> tuple[str, str] | None:
    """The cause and the fix, if the data or the starting weights are too large."""
    layers = [layer for layer in start.layers if layer.depth]
    scale = start.input_scale if math.isfinite(start.input_scale) else 1
    outputs = [x.activation * x.gain for x in layers if math.isfinite(x.activation)]
    # The start of a single layer has no bearing on which steps are stable.
    gain = max(outputs, default=0) / max(scale, 1) if len(layers) > 1 else 0
    rates = [x.change / x.gradient for x in start.layers if x.gradient > 0 and x.change > 0]
    least = max(_LARGE, math.sqrt(min(rates, default=0) / _ORDINARY_RATE))
    if scale > max(least, gain):
        return (
            f"The input scale is to blame: a typical input is {number(scale)}, where layers "
            "expect about 1.",
            _INPUT_FIX,
        )
    if gain > least:
        return (
            "The initial scale is to blame: the starting weights make the signal "
            f"{number(gain)} times larger on its way through the layers.",
            "keep nn.Linear's own initialisation, or divide each weight by the square root of "
            "its number of inputs.",
        )
    if start.target_scale > max(least, _LARGE_TARGET) and len(layers) > 1:
        return (
            "The input scale is to blame, in the targets: a typical one is "
            f"{number(start.target_scale)}.",
            "standardise the targets: subtract their mean and divide by their deviation.",
        )
    return None
