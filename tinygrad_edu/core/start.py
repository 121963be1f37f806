"""Starting a backward pass: checking what was asked for, and making the first gradients."""

from collections.abc import Iterable

from ..watching import watchers
from .backward import propagate
from .dtypes import DTYPES
from .forgetting import remember
from .graph import Array, Node
from .modes import mode
from .storage import begin_pass
from .tensor import Tensor

_ONE = {dtype: dtype.type(1) for dtype in DTYPES}


def backward(
    output: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Add the gradient of this tensor to the `.grad` of every leaf that it depends on.

    `gradient` weights the elements, and is needed if there is more than one. `retain_graph` allows
    another pass over the same graph. `create_graph` records this pass, so that the gradients can
    be differentiated in turn. `inputs` limits which tensors get a `.grad`.
    """
    seeds = [seed("backward", output, gradient, create_graph)]
    run([output], seeds, retain_graph, create_graph, inputs)


def seed(name: str, output: Tensor, grad: Tensor | None, create_graph: bool) -> tuple[Node, Array]:
    """The node to start from, and its gradient: d(output) / d(output) = 1, unless one is given."""
    node, array = output._tracked_node(name), output._array
    on_tensors = create_graph or mode.tracing
    if grad is None:
        if array.size != 1:
            raise RuntimeError(
                f"{name}: a gradient needs a scalar output, but this one has shape {array.shape}. "
                "Reduce it with sum() or mean(), or pass a gradient of the same shape."
            )
        if not (on_tensors or array.ndim):
            return node, _ONE[array.dtype]
        grad = output.new_ones(array.shape)
    elif isinstance(grad, Tensor) and grad._array.dtype is not array.dtype:
        grad = grad.to(output.dtype)
    output._check_fits_as_grad(grad, f"{name}: the gradient")
    if on_tensors:
        return node, grad
    # It is only lent to the pass, unless it is a `.grad`, which the pass may add to.
    return node, grad._array.copy() if grad._storage.grad_of else grad._array[...]


def run(
    outputs: Iterable[Tensor],
    seeds: list[tuple[Node, Array]],
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Tensor | Iterable[Tensor] | None,
    found: dict[Node, Tensor] | None = None,
) -> None:
    targets = None
    if inputs is not None:
        inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
        if not inputs:
            raise RuntimeError("backward: `inputs` is empty, so there is nothing to compute.")
        targets = {x._tracked_node("One of the inputs") for x in inputs}
        for x in inputs if found is None else []:
            x.retain_grad()
    retain = create_graph if retain_graph is None else retain_graph
    for watcher in watchers:
        watcher.before_backward(outputs, found is None)
    begin_pass()
    propagate(seeds, retain, create_graph, targets, found)
    for watcher in watchers:
        watcher.after_backward()
    if not retain:
        for node, _ in seeds:
            remember(node)
