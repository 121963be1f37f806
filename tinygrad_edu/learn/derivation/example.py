"""The function to derive and its example inputs, which can be traced at any batch size."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...compiler.program import Shape
from ...core.tensor import Tensor, wrap
from ...ops.creation import tensor
from .finding import Surroundings, argument_names
from .naming import Names
from .tracing import NothingToDerive, Trace
from .writing import Writer

Axes = tuple[int | None, ...]  # For each example tensor, which axis counts the batch, if any.
_MOST_GUESSES = 4


class Example:
    """A function, and the inputs on which to run it."""

    def __init__(self, function: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        self.function = function
        self.inputs = dict(zip(argument_names(function, len(inputs)), inputs, strict=True))
        self.tensors = [_as_tensor(x) for given in inputs for _, x in arrays_in(given)]
        self.passed = {name: x for name, x in self.inputs.items() if any(arrays_in(x))}
        others = [((name,), x) for name, x in self.inputs.items() if name not in self.passed]
        self.around = Surroundings([((), function), *others])
        self.wanted = [x.requires_grad for x in self.tensors]
        self.ignores_labels = False

    def first_written(self) -> Writer:
        """If nothing requires grad, as in a plain function of arrays, every float input does."""
        try:
            return self.written()
        except NothingToDerive:
            if any(self.wanted):
                raise
        self.wanted = [x.is_floating_point() for x in self.tensors]
        return self.written()

    def written(self, axes: Axes = (), size: int = 0) -> Writer:
        """Trace the function, on a batch of `size` that repeats the example's samples."""
        arrays = [x._array for x in self.tensors]
        for i, axis in enumerate(axes):
            if axis is not None:
                arrays[i] = arrays[i].take(np.resize(np.arange(arrays[i].shape[axis]), size), axis)
        copies = [
            wrap(x.copy()).requires_grad_(w) for x, w in zip(arrays, self.wanted, strict=True)
        ]
        supply = iter(copies)
        inputs = [refilled(x, supply) for x in self.inputs.values()]
        trace = Trace(self.around, self.ignores_labels)
        trace.run(lambda: self.function(*inputs), copies)
        self.ignores_labels = trace.builder.ignores_labels
        return Writer(trace, self._name_inputs(names := Names()), names)

    def _name_inputs(self, names: Names) -> list[str]:
        """A name for each tensor. Those in a list or a dict are taken out in the `opening`."""
        self.arguments = [names.fresh(name) for name in self.passed]
        self.opening, found = [], []
        for name, given in zip(self.arguments, self.passed.values(), strict=True):
            for keys, _ in arrays_in(given):
                found.append(names.fresh("_".join(map(str, [name, *keys]))) if keys else name)
                if keys:
                    self.opening.append(f"{found[-1]} = {name}" + "".join(f"[{k!a}]" for k in keys))
        return found

    def guesses(self) -> list[Axes]:
        """Which axes might count the batch, the likeliest first."""
        data = [x for x, wanted in zip(self.tensors, self.wanted, strict=True) if not wanted]
        found: list[Axes] = []
        for axis in 0, 1:  # Recurrent layers put time first.
            for size in [x.shape[axis] for x in data + self.tensors if x.ndim > 2 * axis]:
                for group in data, self.tensors:
                    axes = {id(x): _axis_with(size, x.shape[: axis + 1]) for x in group}
                    found.append(tuple(axes.get(id(x)) for x in self.tensors))
        return [axes for axes in dict.fromkeys(found) if set(axes) != {None}][:_MOST_GUESSES]


def _axis_with(size: int, shape: Shape) -> int | None:
    """The last axis that has this size."""
    return max((axis for axis, n in enumerate(shape) if n == size), default=None)


def arrays_in(x: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each array or tensor in a nest of lists and dicts, with the keys that lead to it."""
    if isinstance(x, (Tensor, np.ndarray, np.generic)):
        yield keys, x
    elif _is_container(x):
        for key, part in x.items() if isinstance(x, dict) else enumerate(x):
            yield from arrays_in(part, (*keys, key))


def _is_container(x: Any) -> bool:
    if isinstance(x, dict):
        return all(type(key) in (str, int) for key in x)
    return isinstance(x, (list, tuple))


def refilled(x: Any, supply: Iterator[Any]) -> Any:
    """`x`, with the next from `supply` in the place of each array."""
    if not any(arrays_in(x)):
        return x
    if isinstance(x, dict):
        return {key: refilled(part, supply) for key, part in x.items()}
    if isinstance(x, (list, tuple)):
        return getattr(x, "_make", type(x))([refilled(part, supply) for part in x])
    return next(supply)


def _as_tensor(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else tensor(np.asarray(x))
