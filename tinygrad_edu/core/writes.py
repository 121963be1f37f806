"""In-place changes: `x += y`, `x.zero_()` and `x[key] = y`.

The graph only knows values that never change. So a recorded write makes a new node for the new
value and moves the tensor there; the nodes that used the old value are not touched.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .graph import Leaf
from .modes import mode
from .op import Op
from .primitives import put, snapshot
from .record import roles
from .storage import now
from .tensor import Tensor
from .views import lineage


def assign(name: str, target: Tensor, value: Tensor, *key: Any, how: Op = put) -> Tensor:
    """`target[key] = value`, or with `how=add_at`, `target[key] += value`."""
    recorded = check_writable(name, target, value)
    changed = how.apply(value, target, *key)
    target._storage.written_at = now()
    if recorded:
        rewire(target, changed)
    return target


def update(
    name: str, function: Callable[..., Tensor], target: Tensor, *args: Any, **named: Any
) -> Tensor:
    """Replace the target's values with `function(target, *args)`."""
    recorded = check_writable(name, target, *args, *named.values())
    operands = [target, *args]
    if recorded:  # Backward may need the values that are about to be overwritten.
        operands = [snapshot(x) if _overlaps(x, target) else x for x in operands]
    result = function(*operands, **named)
    if result._array.shape != target._array.shape or result._array.dtype != target._array.dtype:
        _check_fits(name, result, target)
        result = result.to(target.dtype)
    put.apply(result.detach(), target.detach(), ...)
    target._storage.written_at = now()
    if recorded:
        rewire(target, result)
    return target


def rewire(target: Tensor, changed: Tensor) -> None:
    """Record that `target` now has the history of `changed`, and so has that part of its root."""
    for _, view, target in lineage(target):  # noqa: B020
        changed = view.op.undo(target, changed, *view.options)  # type: ignore[misc]
    target._move_to(changed._node)
    target._storage.rewired_at = now()


def _overlaps(x: Any, target: Tensor) -> bool:
    if not isinstance(x, Tensor):
        return False
    return x._storage is target._storage or np.may_share_memory(x._array, target._array)


def check_writable(name: str, target: Tensor, *sources: Any) -> bool:
    """Raise if the write is not allowed, and say whether the graph must record it."""
    if not target._array.flags.writeable:
        raise RuntimeError(
            f"{name}: this tensor's memory is read-only. Either it was expanded, so that several "
            "elements share one place, or it came from a read-only NumPy array. Use a clone()."
        )
    if not mode.recording or target._array.dtype.kind != "f":
        return False
    cut = target._view is not None and target._view.cut
    fed = "g" in roles(sources)  # Whether what is written needs a gradient.
    if not (fed or cut or target.node):
        return False
    steps = lineage(target)
    root = steps[-1][2] if steps else target
    if type(root._node) is Leaf:
        raise RuntimeError(
            f"{name}: {'a view of ' if steps else ''}a leaf tensor that requires grad cannot be "
            "changed in place while ops are recorded. To update or initialise a parameter, do it "
            "inside `with no_grad():`. Otherwise change a clone()."
        )
    recorded = fed or root.requires_grad
    if recorded and cut:
        raise RuntimeError(
            f"{name}: this view was taken under no_grad, so a change to it cannot be recorded. "
            "Take the view and change it on the same side of the no_grad block."
        )
    return recorded


def _check_fits(name: str, result: Tensor, target: Tensor) -> None:
    if result.shape != target.shape:
        raise RuntimeError(
            f"{name}: the result has shape {result._array.shape} and does not fit in place into "
            f"shape {target._array.shape}. Make a new tensor: x = x + y instead of x += y."
        )
    have, want = result._array.dtype, target._array.dtype
    if not (np.can_cast(have, want, "same_kind") or have.kind + want.kind == "iu"):
        raise RuntimeError(
            f"{name}: the result is {result.dtype} and does not fit in place into {target.dtype}. "
            "Convert the tensor first, with .float() for example, or make a new one."
        )
