"""The errors that more than one part of the engine raises."""

import numpy as np


def spent_error(label: str) -> RuntimeError:
    return RuntimeError(
        f"backward: this would go through {label} a second time, but its saved values were freed "
        "after the first. Compute the loss again, detach() any tensor that is carried over from "
        "the previous step, or pass retain_graph=True to the first call."
    )


def changed_error(name: str, shape: tuple[int, ...]) -> RuntimeError:
    return RuntimeError(
        f"{name}: backward needs a tensor of shape {shape} that was modified in place after the "
        "forward pass (by +=, a method ending in _, item assignment, an optimizer step, .data or "
        "NumPy). Write x = x + y instead of x += y, change a clone(), or call backward first."
    )


def broadcast_error(name: str, *values: object) -> RuntimeError | None:
    """The error for arrays that do not broadcast, or None if they do."""
    shapes = [x.shape for x in values if isinstance(x, np.ndarray)]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        return RuntimeError(
            f"{name}: the shapes {' and '.join(map(str, shapes))} do not broadcast. Compared from "
            "the right, sizes must be equal or 1. Line them up with unsqueeze, reshape or .T."
        )
    return None
