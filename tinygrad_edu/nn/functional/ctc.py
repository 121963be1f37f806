"""Connectionist temporal classification: a loss for labels that are not aligned with the input.

A path gives each time step a label or a blank. It spells the target if that is what is left after
merging repeats and dropping blanks. The loss is -log of the total probability of those paths.
"""

import math
from collections.abc import Sequence

from ... import ops
from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops.compare import only_where
from ...ops.padding import pad
from ...ops.validation import ensure
from .activations import require_floats
from .loss_arguments import ShapeError, chosen_reduction, reduced

__all__ = ["ctc_loss"]

_NEVER = -1e30  # Stands for log(0), which would make gradients NaN.


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """For `log_probs` of shape (T, N, C). The targets are padded rows, or joined end to end."""
    require_floats("ctc_loss", log_probs)
    reduction = chosen_reduction("ctc_loss", reduction)
    batch = log_probs.unsqueeze(1) if log_probs.ndim == 2 else log_probs
    steps, sizes = (ops.as_tensor(n).long().reshape(-1) for n in (input_lengths, target_lengths))
    targets = targets[None] if log_probs.ndim == 2 and targets.ndim == 1 else targets
    _check(batch, targets, steps, sizes, blank)

    losses = -_log_total(batch, _with_blanks(targets.long(), sizes, blank), steps, sizes)
    # PyTorch's gradient includes this term. It is worth zero, and log_softmax cancels its gradient.
    mass = only_where(batch.exp().sum(2), ops.arange(len(batch))[:, None] < steps).sum(0)
    losses = losses + (mass - mass.detach())
    losses = losses.masked_fill(losses > -_NEVER / 2, 0 if zero_infinity else math.inf)
    if reduction == "mean":
        return (losses / sizes.clamp(min=1)).mean()
    losses = labelled(losses, "CtcLossBackward0")
    return reduced(losses.squeeze(0) if log_probs.ndim == 2 else losses, reduction)


def _with_blanks(targets: Tensor, sizes: Tensor, blank: int) -> Tensor:
    """The states that a path goes through: each target's labels, with blanks on every side."""
    places = ops.arange(int(sizes.max()) if targets.ndim == 1 else targets.shape[1])
    used = places < sizes[:, None]
    states = targets.new_full((len(sizes), 2 * len(places) + 1), blank)
    if targets.ndim == 1:
        states[:, 1::2][used] = targets
    else:
        states[:, 1::2] = targets.masked_fill(~used, blank)
    return states


def _log_total(log_probs: Tensor, states: Tensor, steps: Tensor, sizes: Tensor) -> Tensor:
    """The log of the total probability of the paths through `states`, one time step at a time."""
    emitted = log_probs.gather(2, states.expand(len(log_probs), -1, -1)).clamp(min=_NEVER)
    needs_blank = pad(states, (2, 0), value=-1)[:, :-2] == states  # Between equal labels.
    reached = log_probs.new_full(states.shape, _NEVER)
    reached[:, 0] = 0
    for time, scores in enumerate(emitted):
        behind = pad(reached, (2, 0), value=_NEVER)
        advanced, skipped = behind[:, 1:-1], behind[:, :-2].masked_fill(needs_blank, _NEVER)
        moved = ops.stack([reached, advanced, skipped]).logsumexp(0) + scores
        reached = ops.where(time < steps[:, None], moved, reached)
    # A path ends on the last label, or on the blank after it.
    ends = 2 * sizes[:, None] + ops.arange(2)
    return pad(reached, (1, 0), value=_NEVER).gather(1, ends).logsumexp(1)


def _check(log_probs: Tensor, targets: Tensor, steps: Tensor, sizes: Tensor, blank: int) -> None:
    if log_probs.ndim != 3 or not len(steps) == len(sizes) == log_probs.shape[1]:
        raise ShapeError(
            f"ctc_loss: needs log_probs of shape (T, N, C) and N lengths of each kind, but got "
            f"{tuple(log_probs.shape)}, {len(steps)} and {len(sizes)}. Time is the first dim."
        )
    longest, _, classes = log_probs.shape
    if not 0 <= blank < classes:
        raise RuntimeError(f"ctc_loss: blank is {blank}, but the classes are 0 to {classes - 1}.")
    if not _all((steps >= 0) & (steps <= longest)):
        raise RuntimeError(f"ctc_loss: input_lengths of {steps.tolist()} must be 0 to {longest}.")
    joined = targets.ndim == 1 and _all(sizes.sum() == len(targets))
    padded = targets.ndim == 2 and len(targets) == len(sizes) and _all(sizes <= targets.shape[1])
    if not (_all(sizes >= 0) and (joined or padded)):
        raise ShapeError(
            f"ctc_loss: targets of shape {tuple(targets.shape)} do not fit target_lengths of "
            f"{sizes.tolist()}. Give one padded row each, or join them end to end."
        )


def _all(holds: Tensor) -> bool:
    """`bool(holds.all())`, as an op, so that a compiled step can check it too."""
    try:
        ensure(holds, "")
    except ValueError:
        return False
    return True
