"""Mistakes in the training loop, and in how the model is joined to the loss and the optimizer."""

from collections.abc import Iterator

from ..text import counted
from .recording import MOST_RUNS, Recorder, Run
from .tracking import Tracked
from .wording import Finding, finding, listed


def missing_zero_grad(run: Run) -> Iterator[Finding]:
    stale = [x for x in run.watched if x.stale_updates and x in run.leaves]
    if stale:
        worst = max(stale, key=lambda entry: entry.stale_updates)
        yield finding(
            "missing-zero-grad",
            listed(stale),
            run.origin,
            f"{worst.stale_updates:,} of {counted(worst.updates, 'update')} used a gradient that "
            "an earlier one had used already. Backward adds to .grad, and nothing cleared it.",
            "call optimizer.zero_grad(), or set each .grad to None, once for every update.",
        )


def not_in_optimizer(record: Recorder, run: Run) -> Iterator[Finding]:
    def is_weight(entry: Tracked) -> bool:
        return entry.is_parameter or (entry in run.weights and entry.passes > 1)

    idle = [x for x in run.watched if x.passes and is_weight(x) and not (x.updates or x.trainer)]
    # If only an input is being optimised, as in style transfer, the model is meant to stay fixed.
    trained = any(x.updates and is_weight(x) for x in run.watched)
    elsewhere = run.passes > 1 and any(map(_steps_in_vain, record.tracker.entries))
    if idle and (trained or elsewhere):
        uses = (x.origin for x in run.samples[0].layers if x.weight in idle)
        yield finding(
            "not-in-optimizer",
            listed(idle),
            next(uses, run.origin),
            f"{counted(len(idle), 'parameter')} got a gradient in "
            f"{counted(max(x.passes for x in idle), 'step')}, but no optimizer or update of yours "
            "ever applied it.",
            "keep layers in nn.ModuleList, not a plain list, wrap tensors in nn.Parameter, and "
            "make the optimizer once the model is complete. To freeze a layer on purpose, use "
            "requires_grad_(False).",
        )


def _steps_in_vain(entry: Tracked) -> bool:
    return bool(entry.trainer and entry.trainer.stepped and entry.trainable and not entry.passes)


def no_gradient(record: Recorder) -> Iterator[Finding]:
    missed = [x for x in record.tracker.entries if x.trainable and not x.passes and _is_meant(x)]
    if missed and record.passes and len(record.runs) < MOST_RUNS:
        yield finding(
            "no-gradient",
            listed(missed),
            None,
            f"{counted(len(missed), 'parameter')} got no gradient in "
            f"{counted(record.passes, 'step')}: the loss's graph does not lead there.",
            "use each layer in forward, and look for a detach(), .data, .item(), tensor(...) or "
            "no_grad between it and the loss.",
        )


def _is_meant(entry: Tracked) -> bool:
    """Whether it is meant to learn. A target network, which no optimizer holds, is not."""
    if entry.trainer:
        return entry.trainer.stepped or any(x.updates for x in entry.family)
    return any(x.updates and x.passes for x in entry.family) and not (
        entry.updates or any(x.trainer for x in entry.family)
    )


def train_mode_in_evaluation(record: Recorder) -> Iterator[Finding]:
    lines = set()
    for call in [*record.calls.retired, *record.calls.all.values()]:
        count = call.evaluations(record.passes)
        if count and call.origin not in lines:
            lines.add(call.origin)
            harm = {
                "dropout": "Dropout then makes the predictions random.",
                "batch norm": "Batch norm then uses, and learns, the test batch's statistics.",
            }
            yield finding(
                "train-mode-in-evaluation",
                call.layer,
                call.origin,
                f"It ran in training mode {counted(count, 'time')} with no backward pass through "
                f"it. {harm[call.kind]}",
                "pass training=self.training to the function, or register the layer as a module."
                if call.ignores_eval
                else "call model.eval() before evaluating, and model.train() to train again.",
            )
