"""Each kind of value, as the NumPy that a person would write."""

import string
from collections.abc import Callable
from typing import Any

from .program import REDUCTIONS, Value

OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "matmul": "@"}
OPERATORS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
OPERATORS |= {"equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|"}
SIGNS = {"negative": "-", "invert": "~"}


def spelled(value: Value, text: Callable[[Value], str]) -> str:
    """An expression for anything but a write, a check or a call.

    `text` gives an operand's name, or an expression that is safe to put beside any operator.
    """
    kind, args = value.kind, value.args
    if kind in OPERATORS:
        return f"{text(args[0])} {OPERATORS[kind]} {text(args[1])}"
    if kind in SIGNS:
        return SIGNS[kind] + text(args[0])
    if kind == "concatenate":
        return f"np.concatenate([{', '.join(map(text, args[1:]))}], axis={args[0]})"
    x = text(args[0])
    if kind == "cast":
        return f"{x}.astype({dtype_name(value.dtype)})"
    if kind == "reshape":
        return f"{x}.reshape({', '.join(map(str, value.shape)) or '()'})"
    if kind == "broadcast":
        return f"np.broadcast_to({x}, {value.shape})"
    if kind == "windows":
        dims = tuple(range(-len(args[1]), 0))
        return f"np.lib.stride_tricks.sliding_window_view({x}, {args[1]}, {dims})"
    if kind == "contract":
        letters = string.ascii_letters[: args[0].ndim]
        kept = "".join(letter for d, letter in enumerate(letters) if d not in args[2])
        return f'np.einsum("{letters},{letters}->{kept}", {x}, {text(args[1])}, optimize=True)'
    if kind == "transpose":
        swaps_last = args[1] == (*range(value.ndim - 2), value.ndim - 1, value.ndim - 2)
        return f"{x}.{'T' if value.ndim == 2 else 'mT' if swaps_last else f'transpose{args[1]}'}"
    if kind in ("slice", "take"):
        return f"{x}[{key_text(args[1] if kind == 'slice' else args[1:], text)}]"
    if kind in REDUCTIONS:
        dims, keepdims = args[1:]
        options = [f"axis={dims[0] if len(dims) == 1 else dims}"] * (len(dims) < args[0].ndim)
        return f"{x}.{kind}({', '.join(options + ['keepdims=True'] * keepdims)})"
    return f"np.{kind}({', '.join(map(text, args))})"


def dtype_name(dtype: Any) -> str:
    return "bool" if dtype.kind == "b" else f"np.{dtype.name}"


def key_text(key: tuple[Any, ...], text: Callable[[Value], str]) -> str:
    def part(k: Any) -> str:
        if type(k) is slice:
            ends = ["" if n is None else str(int(n)) for n in (k.start, k.stop, k.step)]
            return ":".join(ends).removesuffix(":")
        return (
            text(k) if type(k) is Value else "..." if k is ... else str(k if k is None else int(k))
        )

    return ", ".join(map(part, key)) or "()"
