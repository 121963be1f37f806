"""`derive`, and the function that it returns."""

import contextlib
import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...compiler.building import as_array
from ...compiler.program import Shape, Value
from ...compiler.source import Source
from ...core.tensor import raw
from .batches import Tied, for_any_size
from .example import Axes, Example, arrays_in, refilled
from .layout import NAME, page
from .writing import Writer

_TRIAL_SIZES = (11, 13, 17, 19, 23, 29, 31, 37)


class Batch(NamedTuple):
    """Which axes may change, and the text's writers for the two sizes that were tried."""

    axes: Axes
    sizes: tuple[int, int]
    writers: tuple[Writer, Writer]

    def shape(self, value: Value, n: int) -> Shape:
        """The shape of one of the first writer's arguments, for a batch of `n`."""
        (p, q), (first, second) = self.sizes, self.writers
        twin = next(x for x, name in second.names.items() if name == first.names[value])
        sizes = zip(value.shape, twin.shape, strict=True)
        return tuple(a + (b - a) * (n - p) // (q - p) for a, b in sizes)


class Derivation:
    """A function's value and gradients in plain NumPy. Call it, or print it to read it."""

    def __init__(self, example: Example, writer: Writer, batch: Batch | None = None) -> None:
        self._writer, self._batch, self._own = writer, batch, example.arguments
        lines, opening = writer.lines, list(example.opening)
        scope = "For inputs with the example's shapes."
        if batch:
            lines = for_any_size(lines, batch.writers[1].lines, *batch.sizes)
            sized = zip(writer.trace.given, batch.axes, strict=True)
            name, axis = next((writer.names[x], axis) for x, axis in sized if axis is not None)
            size = f"{name}.shape[{axis}]" if axis else f"len({name})"
            if any(re.search(r"\bn\b", line.code) for line in lines):
                opening.append(f"n = {size}")
                scope = "For a batch of any size n."
            else:
                scope = f"For a batch of any size n = {size}."
        notes = [scope, *_notes(writer)]
        arguments = [*self._own, *(writer.names[x] for x in writer.extras)]
        self.source = page(writer, arguments, opening, lines, notes)
        self._function = Source().define(NAME, self.source)
        self.__signature__ = inspect.signature(self._function)

    @property
    def parameters(self) -> dict[str, Any]:
        """Copies of what the model now holds for the text's further arguments, by name."""
        return {name: array.copy() for name, array in self._held().items()}

    def _held(self) -> dict[str, Any]:
        writer, found = self._writer, self._writer.trace.found
        held = [x for x in writer.extras if x not in writer.trace.draws]
        return {writer.names[x]: found[x][0]._array if x in found else x.args[0] for x in held}

    def __call__(self, /, *args: Any, **named: Any) -> tuple[Any, dict[str, Any]]:
        """The value, and a dict of gradients. Parameters that are left out are the model's."""
        given = self.__signature__.bind_partial(*args, **named).arguments
        if missing := [name for name in self._own if name not in given]:
            raise TypeError(f"{NAME}: needs {', '.join(self._own)}, but got no {missing[0]}.")
        given = self._held() | {name: _as_arrays(x) for name, x in given.items()}
        n = self._batch_size([x for name in self._own for _, x in arrays_in(given[name])])
        for value in self._writer.trace.draws:
            if (name := self._writer.names.get(value)) and name not in given:
                given[name] = self._drawn(value, n)
        with np.errstate(all="ignore"):
            return self._function(**given)  # type: ignore[no-any-return]

    def _batch_size(self, arrays: list[Any]) -> int:
        """Also checks the shapes, as the text would give wrong numbers for some."""
        batch, writer, n = self._batch, self._writer, 0
        for x, axis in reversed(list(zip(arrays, batch.axes if batch else (), strict=False))):
            n = x.shape[axis] if axis is not None and axis < x.ndim else n
        for value, x in zip(writer.trace.given, arrays, strict=False):
            if x.shape != (shape := batch.shape(value, n) if batch else value.shape):
                raise ValueError(
                    f"{NAME}: {writer.names[value]} should have shape {shape}, but has {x.shape}. "
                    "For other shapes, call derive again with an example that has them."
                )
        return n

    def _drawn(self, value: Value, n: int) -> Any:
        """New random numbers, as the model itself would draw them."""
        recipe, *options = self._writer.trace.draws[value]
        shape = self._batch.shape(value, n) if self._batch else value.shape
        if any(type(x) is Value and as_array(x) is None for x in options):
            raise TypeError(
                f"{NAME}: pass {self._writer.names[value]}, of shape {shape}. It cannot be drawn "
                "beforehand, as its chances depend on values that the function computes."
            )
        options = [as_array(x) if type(x) is Value else x for x in options]
        return np.asarray(recipe(*([shape] if shape != value.shape else options)))

    def __repr__(self) -> str:
        return self.source.rstrip()

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.source}```"


def _notes(writer: Writer) -> list[str]:
    trace, notes = writer.trace, []
    if drawn := [writer.names[x] for x in writer.extras if x in trace.draws]:
        notes.append(f"Random, to be drawn anew for each call: {', '.join(drawn)}.")
    if trace.builder.assumes_labels:
        notes.append("No label may be -100.")
    if any(block.value is not block.input for block in trace.inputs if block.input in trace.found):
        notes.append("It does not update buffers, such as running statistics.")
    return notes


def _as_arrays(x: Any) -> Any:
    arrays = [np.asarray(raw(part)) for _, part in arrays_in(x)]
    return refilled(x, iter(arrays)) if arrays or x is None else np.asarray(x)


def _disagreement(derivation: Derivation, example: Example, writer: Writer) -> str | None:
    """Run the text on the inputs that `writer` traced, and name a result that is not autograd's."""
    trace = writer.trace
    supply = (x._array for x in trace.given.values())
    inputs = [refilled(x, supply) for x in example.passed.values()]
    draws = {writer.names[x]: trace.numbers[x] for x in trace.draws if x in writer.names}
    value, gradients = derivation(*inputs, **draws)
    pairs = {"the value": (value, trace.numbers[trace.output])}
    for source, gradient in trace.gradients.items():
        name = writer.names[source]
        pairs[f"the gradient of {name}"] = gradients[name], trace.numbers[gradient]
    # A gradient that should be zero is all rounding error, so it is judged beside the others.
    scale = max(np.abs(x[np.isfinite(x)]).max(initial=1e-3) for _, x in pairs.values())
    precision = max(np.finfo(x.dtype).eps for x in writer.values if x.dtype.kind == "f") ** 0.4
    for name, (ours, real) in pairs.items():
        if np.shape(ours) != real.shape:
            return name
        if not (np.isclose(ours, real, 0, precision * scale) | ~np.isfinite(real)).all():
            return name
    return None


def _for_any_batch(example: Example, writer: Writer, axes: Axes) -> Derivation:
    used = {size for value in writer.values for size in value.shape}
    p, q = sorted(_TRIAL_SIZES, key=used.__contains__)[:2]
    first, second = example.written(axes, p), example.written(axes, q)
    for (a, (_, *options)), b in zip(first.trace.draws.items(), second.trace.draws, strict=True):
        if a.shape != b.shape and options != [a.shape]:
            raise Tied  # The recipe knows only one size.
    for a, b in zip(first.extras, second.extras, strict=True):
        if a.kind == "constant" and not np.array_equal(a.args[0], b.args[0]):
            raise Tied
    derivation = Derivation(example, first, Batch(axes, (p, q), (first, second)))
    if any(_disagreement(derivation, example, x) for x in (writer, second)):
        raise Tied
    return derivation


def derive(fn: Callable[..., Any], *example_inputs: Any) -> Derivation:
    """Write out `fn` and its backward pass as a NumPy function, whose text is in `.source`.

    That takes the inputs and then the parameters, and returns the value and a dict of gradients.
    """
    if not callable(fn):
        raise TypeError(
            f"derive: needs a function or a module, not a {type(fn).__name__}. Pass the code that "
            "computes the loss, as in derive(lambda x, y: F.mse_loss(model(x), y), x, y)."
        )
    if all(type(x) is float for x in example_inputs):  # A function of plain numbers.
        example_inputs = tuple(map(np.float64, example_inputs))
    example = Example(fn, example_inputs)
    writer = example.first_written()
    for axes in example.guesses():
        # Whatever goes wrong at another size only shows that those axes are not a batch.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="error"):
            return _for_any_batch(example, writer, axes)
    derivation = Derivation(example, writer)
    if wrong := _disagreement(derivation, example, writer):
        raise RuntimeError(
            f"derive: on the example, the text and autograd disagree about {wrong}. The function "
            "may change values without tensor ops, or be so badly scaled that rounding decides."
        )
    return derivation
