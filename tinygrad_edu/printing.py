"""How tensors print: character for character as in PyTorch."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from .core import dtypes
from .core.tensor import Tensor
from .watching import numbers_of

_PREFIX = "tensor("


@dataclasses.dataclass
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=float("inf")),
}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose the digits shown, the size above which only `edgeitems` at each end are, and so on."""
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: the profiles are {', '.join(_PROFILES)}.")
    given = dict(precision=precision, threshold=threshold, edgeitems=edgeitems, linewidth=linewidth)
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    base = _options if profile is None else _PROFILES[profile]
    _options = dataclasses.replace(base, sci_mode=sci_mode, **changes)


def to_text(tensor: Tensor) -> str:
    array, notes = numbers_of(tensor), []
    usual = [dtypes.get_default_dtype(), *([dtypes.int64, dtypes.bool_] if array.size else [])]
    if not array.size and array.ndim != 1:
        notes.append(f"size={array.shape}")
    if tensor.dtype not in usual:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        notes.append(f"grad_fn=<{tensor.grad_fn.label}>")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")

    text = _PREFIX + (_elements(array) if array.size else "[]")
    used = len(text) - text.rfind("\n") + 1
    for note in notes:
        fits = used + len(note) + 2 <= _options.linewidth
        text += (", " if fits else ",\n" + " " * len(_PREFIX)) + note
        used = used + len(note) + 2 if fits else len(_PREFIX) + len(note)
    return text + ")"


def formatted(tensor: Tensor, spec: str) -> str:
    """`f"{loss:.4f}"` formats a 0-d tensor as its number."""
    if tensor.ndim == 0 and (spec or type(tensor) is Tensor):
        return format(tensor.item(), spec)
    if spec:
        raise TypeError(
            f"The format {spec!r} is for one number, but the shape is {tensor._array.shape}. "
            "Format tensor.item(), or print the tensor as it is."
        )
    return repr(tensor)


def _elements(array: Any) -> str:
    edge, shown = _options.edgeitems, array
    cut = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    for dim, size in enumerate(array.shape):
        if cut[dim]:
            shown = shown[(slice(None),) * dim + (np.r_[:edge, size - edge : size],)]
    spell, width = _notation(shown)

    def block(values: Any, dim: int) -> str:
        if dim == array.ndim:
            return spell(values).rjust(width)
        items, indent = [block(value, dim + 1) for value in values], len(_PREFIX) + dim
        innermost = dim == array.ndim - 1
        if cut[dim]:
            items.insert(edge, " ..." if innermost and edge else "...")
        if innermost:
            count = max(1, (_options.linewidth - indent) // (width + 2))
            items = [", ".join(items[i : i + count]) for i in range(0, len(items), count)]
        gap = "," + "\n" * max(1, array.ndim - dim - 1) + " " * (indent + 1)
        return f"[{gap.join(items)}]"

    return block(shown.tolist(), 0)


def _notation(values: Any) -> tuple[Callable[[Any], str], int]:
    """One way to write all the values, and the width that lines them up."""
    if values.dtype.kind != "f":
        return str, max((len(str(value)) for value in values.ravel().tolist()), default=1)
    telling = values[np.isfinite(values) & (values != 0)].astype(np.float64)
    whole = bool((telling == np.ceil(telling)).all())
    scientific = _options.sci_mode if telling.size else False
    if scientific is None:
        smallest, largest = float(abs(telling).min()), float(abs(telling).max())
        scientific = largest > 1e8 or largest / smallest > 1000 or smallest < 1e-4

    def spell(value: float) -> str:
        if scientific:
            return f"{value:.{_options.precision}e}"
        return f"{value:#.0f}" if whole else f"{value:.{_options.precision}f}"

    return spell, max(map(len, map(spell, telling.tolist())), default=1)
