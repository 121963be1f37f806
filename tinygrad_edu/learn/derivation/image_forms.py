"""The forms of convolution and pooling: calls of the `helpers`, with a layer's own options."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.building import as_array
from ...compiler.program import Shape, Value
from ...ops.windows import Windows, image_shape, kernel_shape

Form = tuple[Any, ...] | None  # A template and its operands. None leaves the op to the compiler.


def _options(**named: tuple[Sequence[int], int]) -> str:
    """Keyword arguments, each with a number for every dim, unless they are all the default."""
    return "".join(
        f", {name}={values[0] if len(set(values)) == 1 else tuple(values)}"
        for name, (values, default) in named.items()
        if set(values) != {default}
    )


def _sliding(windows: Windows, groups: int = 1) -> str:
    return _options(
        stride=([x.stride for x in windows], 1),
        padding=([x.padding for x in windows], 0),
        dilation=([x.dilation for x in windows], 1),
        groups=([groups], 1),
    )


def _is_symmetric(windows: Windows) -> bool:
    """Whether the windows are those that fit with as much padding after the image as before."""
    return all(0 <= x.size + 2 * x.padding - x.reach < x.stride for x in windows)


def _with_bias(call: str, x: Value, weight: Value, bias: Value | None) -> Form:
    if bias is None:
        return call, x, weight
    return f"{call} + {{2}}[:{', None' * (x.ndim - 2)}]", x, weight, bias


def _steps(windows: Windows) -> str:
    return "" if _is_symmetric(windows) else f", steps={tuple(x.steps for x in windows)}"


def _convolve(x: Value, weight: Value, bias: Any, windows: Windows, groups: int) -> Form:
    call = f"conv({{0}}, {{1}}{_sliding(windows, groups)}{_steps(windows)})"
    return _with_bias(call, x, weight, bias)


def _convolve_transposed(y: Value, weight: Value, bias: Any, windows: Windows, groups: int) -> Form:
    call = f"conv_transposed({{0}}, {{1}}, {image_shape(windows)}{_sliding(windows, groups)})"
    return _with_bias(call, y, weight, bias)


def _correlate(x: Value, y: Value, windows: Windows, groups: int) -> Form:
    options = f"{kernel_shape(windows)}{_sliding(windows, groups)}"
    return f"conv_weight_gradient({{0}}, {{1}}, {options})", x, y


def _unfold(x: Value, windows: Windows) -> Form:
    return f"unfold({{0}}, {kernel_shape(windows)}{_sliding(windows)})", x


def _fold(columns: Value, windows: Windows) -> Form:
    sizes = f"{image_shape(windows)}, {kernel_shape(windows)}"
    return f"fold({{0}}, {sizes}{_sliding(windows)})", columns


def _pooling(x: Value, table: Value) -> str | None:
    """The arguments of the ordinary max pooling that has this table of windows, if one does."""
    dims, places = table.ndim - 1, as_array(table)
    if places is None or x.ndim != dims + 2:
        return None
    found = []
    for d, along in enumerate(np.unravel_index(places, x.shape[2:])):
        size, lines = x.shape[2 + d], np.moveaxis(along, 1 + d, 0)
        seen = [set(line.ravel().tolist()) for line in lines]
        kernel = max(map(len, seen))
        for stride, padding in itertools.product(range(1, size + 1), range(kernel // 2 + 1)):
            starts = range(-padding, size + padding - kernel + 1, stride)
            if seen == [set(range(max(s, 0), min(s + kernel, size))) for s in starts]:
                found.append((kernel, stride, padding))
                break
        else:
            return None
    kernels, strides, paddings = zip(*found, strict=True)
    return f"{kernels}{_options(stride=(strides, 0), padding=(paddings, 0))}"


def _window_max(x: Value, table: Value) -> Form:
    if options := _pooling(x, table):
        return f"max_pool({{0}}, {options})", x
    return "window_contents({0}, {1}).max(axis=" + f"{-table.ndim})", x, table


def _spread(grad: Value, positions: Value, image: Shape) -> Form:
    if positions.kind == "formula" and positions.args[0].startswith("window_winners"):
        _, x, table = positions.args
        if options := _pooling(x, table):
            return f"max_pool_backward({{0}}, {{1}}, {options})", grad, x
    return f"add_at_places({{0}}, {{1}}, {tuple(image)})", grad, positions


IMAGE_FORMS: dict[str, Callable[..., Form]] = {
    "convolve": _convolve,
    "convolve_transposed": _convolve_transposed,
    "correlate": _correlate,
    "unfold_image": _unfold,
    "fold_image": _fold,
    "window_max": _window_max,
    "window_argmax": lambda x, table: ("window_winners({0}, {1})", x, table),
    "spread": _spread,
}
