"""The backward pass: the chain rule, applied from the last node to the first. In essence:

    pending = {loss.node: 1}
    while pending:
        node = the youngest in pending
        for edge, grad in node.backward(pending.pop(node)):
            pending[edge] += grad

Whatever uses a value is younger than the value, so when a node's turn comes its gradient is
complete: youngest first is a reverse topological order.

To save copies, the engine writes into the gradients that it owns, and keeps them as `.grad`. It
owns an array that has memory of its own, since only a rule can have made that. A view is borrowed:
others may see the same memory. So `grad[...]` lends a gradient, and `owned(grad)` claims one.
"""

import threading
from collections.abc import Collection, Sequence
from heapq import heappop, heappush

import numpy as np
from numpy import ndarray

from ..kernels import ERROR_STATE, IGNORE_ERRORS, copied
from ..watching import watchers
from .graph import Array, Leaf, Node, Patch, leading_to
from .modes import mode
from .primitives import add_at, cast, copy, owned, sum_to
from .storage import now
from .tensor import Tensor, raw, wrap

_accumulating = threading.RLock()  # Threads may share a parameter.


def propagate(
    arrivals: Sequence[tuple[Node, Array]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Node] | None = None,
    found: dict[Node, Tensor] | None = None,
) -> None:
    """Send gradients back from the nodes at which they arrive, into the leaves' `.grad`.

    With `targets`, go only where that leads to one. With `found`, put their gradients in it.
    """
    on_the_way = needed = None
    if targets is not None:
        on_the_way = leading_to(targets, [node for node, _ in arrivals])
        needed = on_the_way.union(targets)
        arrivals = [(node, grad) for node, grad in arrivals if node in needed]
    pending: dict[Node, Array] = {}
    queue: list[tuple[int, Node]] = []
    on_tensors = create_graph or mode.tracing
    was_recording, mode.recording = mode.recording, create_graph
    was_warning = ERROR_STATE.set(IGNORE_ERRORS)  # Overflow gives inf and 0/0 NaN, quietly.
    try:
        while True:
            for node, grad in arrivals:
                if node in pending:  # The value was used more than once: the paths add up.
                    pending[node] = _add(pending[node], grad, node)
                    continue
                if type(grad) is Patch or grad.shape != node.shape or grad.dtype is not node.dtype:
                    grad = _fit(grad, node)
                pending[node] = grad
                if type(node) is not Leaf:
                    heappush(queue, (-node.time, node))
            if not queue:
                return _finish(pending, found)

            node = heappop(queue)[1]
            grad, arrivals = pending.pop(node), ()
            if node.hooks:
                grad = _run_hooks(node, grad)
            if node.owner:  # The user called `retain_grad`.
                with _accumulating:
                    _accumulate(node, grad)
            if found is not None and node in targets:  # type: ignore[operator]
                found[node] = _for_user(grad)
            if on_the_way is None or node in on_the_way:
                memory = node.memory if watchers else None
                arrivals = node.backward(grad, needed, retain_graph, on_tensors)
                if watchers:
                    for watcher in watchers:
                        watcher.after_node(node, memory, grad, arrivals)
    finally:
        mode.recording = was_recording
        ERROR_STATE.reset(was_warning)


def _finish(leaves: dict[Node, Array], found: dict[Node, Tensor] | None) -> None:
    """The leaves come last, so that a pass that fails leaves their `.grad` as it was."""
    for node in leaves:
        if node.hooks:
            leaves[node] = _run_hooks(node, leaves[node])
    if found is not None:
        return found.update((node, _for_user(grad)) for node, grad in leaves.items())
    with _accumulating:
        for node, grad in leaves.items():
            _accumulate(node, grad)


def _fit(grad: Array, node: Node) -> Array:
    """Give a gradient the shape and dtype of the value that it belongs to."""
    if type(grad) is Patch:
        zeros = np.zeros(node.shape, node.dtype)
        return add_at(
            grad.values, wrap(zeros) if isinstance(grad.values, Tensor) else zeros, *grad.key
        )
    array = raw(grad)
    if array.shape != node.shape:
        grad = sum_to(grad, node.shape)  # Broadcasting used each element several times.
    return grad if array.dtype == node.dtype else cast(grad, node.dtype)


def _add(total: Array, grad: Array, node: Node) -> Array:
    if type(grad) is Patch:
        return add_at(grad.values, owned(total), *grad.key)
    if isinstance(total, Tensor) or total.base is not None:
        return total + _fit(grad, node)
    total += _fit(grad, node)
    return total


def _for_user(grad: Array) -> Tensor:
    """The gradient as a tensor with memory of its own."""
    if not isinstance(grad, Tensor):
        return wrap(np.asarray(copied(grad, "C")))
    return copy(grad, "C") if grad.is_leaf else owned(grad)


def _accumulate(node: Node, grad: Array) -> None:
    tensor = node.owner()  # type: ignore[misc]
    if tensor is None or tensor._node is not node:  # Dropped, frozen or resized since forward.
        if tensor is not None and tensor._array.shape != node.shape:
            raise RuntimeError(
                f"backward: a tensor had shape {node.shape} in the forward pass and now has "
                f"{tensor._array.shape}. Compute the loss again after assigning to .data."
            )
    elif tensor._grad is None:
        # A leaf's gradient goes no further, so if the engine owns it, it needs no copy.
        ours = type(node) is Leaf and type(grad) is ndarray and grad.base is None
        tensor._grad = first = wrap(grad) if ours and grad.flags.c_contiguous else _for_user(grad)
        first._storage.grad_of = (node.owner,)
    elif (
        mode.recording or tensor._grad._node is not None or not tensor._grad._array.flags.writeable
    ):
        tensor.grad = tensor._grad + _for_user(grad)
    else:
        add_at(grad, tensor._grad if isinstance(grad, Tensor) else tensor._grad._array, ...)
        tensor._grad._storage.written_at = now()


def _run_hooks(node: Node, grad: Array) -> Array:
    tensor = _for_user(grad)
    for hook in list(node.hooks.values()):  # type: ignore[union-attr]
        result = hook(tensor)
        if result is not None:
            tensor._check_fits_as_grad(result, "a hook's result")
            tensor = result
    return tensor if isinstance(grad, Tensor) else tensor._array[...]
