"""Backward passes from several outputs, and ones that return their gradients."""

from collections.abc import Iterable
from typing import Any

from ..core.graph import Array, Node
from ..core.start import run, seed
from ..core.tensor import Tensor
from ..ops import stack, zeros_like
from ..ops.arguments import require_tensors

Tensors = Tensor | Iterable[Tensor]
Gradients = Tensor | Iterable[Tensor | None] | None


def as_tuple(values: Any) -> tuple[Any, ...]:
    several = isinstance(values, Iterable) and not isinstance(values, Tensor)
    return tuple(values) if several else (values,)


def _seeds(
    name: str, outputs: tuple[Tensor, ...], grads: Gradients, create_graph: bool
) -> list[tuple[Node, Array]]:
    require_tensors(name, *outputs)
    grads = (None,) * len(outputs) if grads is None else as_tuple(grads)
    if len(grads) != len(outputs):
        raise RuntimeError(f"{name}: got {len(outputs)} outputs but {len(grads)} gradients.")
    return [seed(name, *pair, create_graph) for pair in zip(outputs, grads, strict=True)]


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """`Tensor.backward`, from several tensors at once."""
    tensors = as_tuple(tensors)
    seeds = _seeds("backward", tensors, grad_tensors, create_graph)
    run(tensors, seeds, retain_graph, create_graph, inputs)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradient of the outputs with respect to each input. No leaf's `.grad` is changed.

    An input that the outputs do not depend on is an error, unless `allow_unused` makes its
    gradient None or `materialize_grads` makes it zeros. With `is_grads_batched`, there is one pass
    for each row of `grad_outputs`, and the results are stacked.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported. Use backward.")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True contradicts allow_unused=False.")
    outputs, inputs = as_tuple(outputs), as_tuple(inputs)
    require_tensors("grad", *inputs)
    if is_grads_batched:
        batches = as_tuple(grad_outputs)
        require_tensors("grad", *batches)
        options = True, create_graph, True, allow_unused, False, materialize_grads
        rows = [grad(outputs, inputs, row, *options) for row in zip(*batches, strict=True)]
        columns = zip(*rows, strict=True)
        stacked: list[Any] = [None if xs[0] is None else stack(xs) for xs in columns]
        return tuple(stacked)
    nodes = [x._tracked_node(f"grad, input {i}") for i, x in enumerate(inputs)]
    found: dict[Node, Tensor] = {}
    seeds = _seeds("grad", outputs, grad_outputs, create_graph)
    run(outputs, seeds, retain_graph, create_graph, inputs, found)
    results: list[Any] = [found.get(node) for node in nodes]
    for i, x in enumerate(inputs):
        if results[i] is None and materialize_grads:
            results[i] = zeros_like(x, requires_grad=create_graph)
        elif results[i] is None and not allow_unused:
            raise RuntimeError(
                f"grad: input {i}, of shape {x._array.shape}, was not used to compute the outputs. "
                "Pass the tensor that was used, not a slice or copy made later; or set "
                "allow_unused=True to get None for it."
            )
    return tuple(results)
